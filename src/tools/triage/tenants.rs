//! The tenants of any service.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::service::{self, Service, fleet_has_no};
use super::{Listing, NOT_CHRONICLES_DEFAULT};
use crate::base::page::{Page, Paging};
use crate::base::{Result, Scope};
use crate::health::Coverage;
use crate::tools::{Call, Read, Toolset};

/// Lists a service's tenants, which other tools take as `tenantId`: those of a Marten or Wolverine service with their
/// database and whether they are disabled, or the namespaces of a Chronicle event store.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListTenants {
    /// A Marten or Wolverine service, or a Chronicle event store.
    service_name: String,
    #[serde(flatten)]
    paging: Paging,
}

impl Read for ListTenants {
    const NAME: &str = "list_tenants";
    const TOOLSETS: &[Toolset] = NOT_CHRONICLES_DEFAULT;
    type Answer = Listing;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(Some(Scope::of_tenant(&self.service_name, None)))
    }

    async fn run(self, call: &Call<'_>) -> Result<Listing> {
        let (paging, room) = (&self.paging, Listing::room(call));
        match service::resolve(call, &self.service_name).await? {
            Service::Chronicle(store) => {
                let names = store.namespaces().await?.into_iter().map(|namespace| namespace.name().to_owned());
                let page = Page::of(names, String::clone, |name| json!({ "tenantId": name }), paging, &room)?;
                Ok(Listing::new(page, Coverage::one()))
            }
            Service::Critter(service) => {
                let (tenants, coverage) = service.tenants().await?;
                let page = Page::of(tenants, |tenant| tenant.tenant_id.clone(), |tenant| tenant, paging, &room)?;
                Ok(Listing::new(page, coverage))
            }
            Service::Fleet(_) => Err(fleet_has_no("tenants")),
        }
    }
}
