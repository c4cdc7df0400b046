//! The tenant table of a service with a database for each tenant.

use schemars::JsonSchema;
use serde::Deserialize;

use super::address::{WholeService, permitted};
use crate::base::{Result, Scope};
use crate::critter::tenant_table::{TenantChange, TenantPlan};
use crate::critter::wolverine::cluster::Liveness;
use crate::gate::Permit;
use crate::policy::Claim;
use crate::tools::{Call, Change, Plan, Report, Toolset};

const CACHED: &str = "A running node that has cached this tenant keeps accepting its writes until that node restarts.";

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct NamedTenant {
    #[serde(flatten)]
    service: WholeService,
    /// The tenant, which is also the grant's namespace and target.
    tenant_id: String,
}

pub struct Planned {
    plan: TenantPlan,
    /// Why the change will not have its whole effect at once.
    delay: Option<&'static str>,
}

impl NamedTenant {
    async fn plan(&self, call: &Call<'_>, change: TenantChange) -> Result<Plan<Planned>> {
        let service = self.service.find(call).await?;
        let plan = service.plan_tenant_change(&self.tenant_id, change.clone()).await?;
        let is_down = service.liveness().await? == Some(Liveness::NoLiveNode);
        let waits = is_down.then(|| Liveness::NoLiveNode.caveat()).flatten();
        let cached = (!is_down).then_some(CACHED);
        let (effect, delay) = match change {
            TenantChange::Add { database } => {
                (format!("Lists the tenant, with {database} as its database. The service creates the tables."), waits)
            }
            TenantChange::Enable => ("Enables the tenant. Its workers start within 10 s.".to_owned(), waits),
            TenantChange::Disable => ("Disables the tenant. Its data stays.".to_owned(), cached),
            TenantChange::Remove => {
                ("Deletes the tenant's row, connection string included. Its database stays.".to_owned(), cached)
            }
        };
        Ok(Plan::new(effect, &plan.before.clone(), Planned { plan, delay }).warning(delay))
    }
}

async fn apply(call: &Call<'_>, permit: Permit, Planned { plan, delay }: Planned) -> Result<Report> {
    if plan.before == plan.after {
        return Ok(Report::unchanged("The tenant is in that state already.", &plan.before));
    }
    Ok(match (permitted(call, &permit)?.change_tenant(&permit, &plan).await?, delay) {
        (false, _) => Report::unchanged("Somebody else changed the tenant first. See list_tenants.", &()),
        (true, Some(_)) => Report::accepted(
            "The tenant table is changed, but the service has yet to follow: see warnings.",
            &plan.after,
        ),
        (true, None) => Report::changed(&plan.after),
    })
}

macro_rules! tenant_tool {
    ($(#[$description:meta])* $tool:ident { $($fields:tt)* }, $name:literal, destructive: $destructive:literal, $change:expr) => {
        $(#[$description])*
        #[derive(Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase")]
        pub struct $tool {
            #[serde(flatten)]
            tenant: NamedTenant,
            $($fields)*
        }

        impl Change for $tool {
            const NAME: &str = $name;
            const TOOLSETS: &[Toolset] = super::TOOLSETS;
            const DESTRUCTIVE: bool = $destructive;
            type State = Planned;

            fn claim(&self, _: &Call) -> Result<Claim> {
                let NamedTenant { service, tenant_id } = &self.tenant;
                Ok(Claim::one(Scope::new(&service.service_name, tenant_id), tenant_id))
            }

            async fn plan(&self, call: &Call<'_>, _: &Claim) -> Result<Plan<Planned>> {
                let change: fn(&Self) -> TenantChange = $change;
                self.tenant.plan(call, change(self)).await
            }

            async fn apply(&self, call: &Call<'_>, permit: Permit, planned: Planned) -> Result<Report> {
                apply(call, permit, planned).await
            }
        }
    };
}

tenant_tool! {
    /// Adds a tenant to a service that keeps a database for each. The operator's template gives its connection string.
    AddTenant {
        /// A database that exists, and is no other tenant's.
        database_name: String,
    },
    "add_tenant", destructive: false, |tool| TenantChange::Add { database: tool.database_name.clone() }
}

tenant_tool! {
    /// Enables a disabled tenant in the service's tenant table.
    EnableTenant {}, "enable_tenant", destructive: false, |_| TenantChange::Enable
}

tenant_tool! {
    /// Disables a tenant in the service's tenant table. Nodes that have cached it accept its writes until they restart.
    DisableTenant {}, "disable_tenant", destructive: false, |_| TenantChange::Disable
}

tenant_tool! {
    /// Deletes a tenant, with its connection string, from the service's tenant table. Its database is not dropped.
    RemoveTenant {}, "remove_tenant", destructive: true, |_| TenantChange::Remove
}
