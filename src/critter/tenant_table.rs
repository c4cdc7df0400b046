//! Changes to the table that lists tenants with their databases. No connection string leaves this module.

use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;

use super::Service;
use super::directory::{assignment_tables, tenant_tables};
use super::layout::{Layout, Table};
use super::marten::events;
use super::postgres::{Filter, Session};
use super::wolverine::cluster::NODES;
use super::wolverine::envelope::DEFAULT_TENANT;
use crate::base::{Failure, Result, Scope, names};
use crate::gate::Permit;
use crate::settings::services::ConnectionString;

#[derive(Clone, Debug)]
pub enum TenantChange {
    Add { database: String },
    Enable,
    Disable,
    Remove,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TenantRow {
    pub database: Option<String>,
    pub disabled: bool,
}

pub struct TenantPlan {
    /// None if the tenant is not listed.
    pub before: Option<TenantRow>,
    pub after: Option<TenantRow>,
    change: TenantChange,
    tables: Vec<Table>,
    connection_string: Option<SecretString>,
}

impl Service {
    pub async fn plan_tenant_change(&self, tenant: &str, change: TenantChange) -> Result<TenantPlan> {
        self.forget();
        let layout = self.main.layout().await?;
        let mut tables = tenant_tables(&layout);
        if matches!(change, TenantChange::Enable | TenantChange::Disable) {
            tables.extend(assignment_tables(&layout));
            tables.retain(|table| table.has("disabled"));
        }
        if tables.is_empty() {
            return Err(Failure::unsupported(
                "This service has no tenant table that takes this change. Its tenants share tables, are listed in \
                 its code, or its library is older.",
            ));
        }
        let listed = self.listed().await?;
        let own = listed.iter().find(|each| each.tenant.id == tenant);
        let before = own.map(|own| TenantRow {
            database: own.address.as_ref().ok().map(|address| address.database.clone()),
            disabled: own.tenant.is_disabled,
        });
        let (after, connection_string) = match (&change, before.clone()) {
            (TenantChange::Add { database }, None) => {
                let (text, address) = self.new_tenant_address(tenant, database).await?;
                (Some(TenantRow { database: Some(address.database), disabled: false }), Some(text))
            }
            (TenantChange::Add { .. }, Some(_)) => {
                return Err(Failure::refused("That tenant is listed already. See list_tenants."));
            }
            (_, None) => return Err(names::not_found("tenant", tenant, listed.iter().map(|each| &each.tenant.id))),
            (TenantChange::Remove, Some(_)) if own.is_some_and(|own| own.is_sharded) => {
                return Err(Failure::unsupported(
                    "Marten's own code removes a tenant from a pool of databases. Use disable_tenant.",
                ));
            }
            (TenantChange::Remove, Some(_)) => (None, None),
            (_, Some(row)) => (Some(TenantRow { disabled: matches!(change, TenantChange::Disable), ..row }), None),
        };
        Ok(TenantPlan { before, after, change, tables: tables.into_iter().cloned().collect(), connection_string })
    }

    /// The database must exist, and be nobody else's: a grant for one tenant must not open another's data.
    async fn new_tenant_address(&self, tenant: &str, database: &str) -> Result<(SecretString, ConnectionString)> {
        if [Scope::ALL, DEFAULT_TENANT].contains(&tenant) || tenant.len() > 250 || tenant.contains(char::is_control) {
            return Err(Failure::invalid_argument("tenantId is reserved, too long, or holds a control character."));
        }
        let template = self.settings.tenant_template.as_ref().ok_or_else(|| {
            Failure::unsupported(format!("The operator has not set Services:{}:TenantConnectionTemplate.", self.name()))
        })?;
        let filled = template
            .fill(database)
            .and_then(|text| Some((text.expose_secret().parse::<ConnectionString>().ok()?, text)));
        let (address, text) =
            filled.ok_or_else(|| Failure::invalid_argument("databaseName is up to 63 letters, digits, _ and -."))?;
        let taken = || {
            Failure::refused(
                "That database is the service's own or another tenant's, or holds data that may be. Name an empty one.",
            )
        };
        // By name alone, as one server can go by many addresses.
        if self.directory().await.entries.iter().any(|entry| entry.database.address().database == address.database) {
            return Err(taken());
        }
        let opened = self.open(address.clone());
        let layout = opened
            .layout()
            .await
            .map_err(|failure| Failure::refused(format!("The database must exist first. {failure}")))?;
        if is_free_for(tenant, &layout, &opened.read().await?).await? { Ok((text, address)) } else { Err(taken()) }
    }

    /// False if the table was no longer as the plan found it.
    pub async fn change_tenant(&self, permit: &Permit, plan: &TenantPlan) -> Result<bool> {
        let tenant = permit.target()?.id();
        self.check_reach(permit, Some(tenant))?;
        let (session, mut changed) = (self.main.write(permit).await?, 0);
        for table in &plan.tables {
            let mut filter = Filter::default();
            let id = filter.bind(tenant);
            let statement = match &plan.change {
                TenantChange::Add { .. } => {
                    let text = filter
                        .bind(plan.connection_string.as_ref().map(ExposeSecret::expose_secret).unwrap_or_default());
                    format!(
                        "insert into {table} (tenant_id, connection_string) values ({id}, {text}) on conflict do nothing"
                    )
                }
                TenantChange::Enable => {
                    format!("update {table} set disabled = false where tenant_id = {id} and disabled")
                }
                TenantChange::Disable => {
                    format!("update {table} set disabled = true where tenant_id = {id} and disabled is not true")
                }
                TenantChange::Remove => format!("delete from {table} where tenant_id = {id}"),
            };
            changed += session.execute(&statement, &filter).await?;
        }
        let committed = session.commit().await;
        self.forget_directory();
        committed.map(|()| changed > 0)
    }
}

/// Whether a database is empty, or has events that show it to have been this tenant's before.
async fn is_free_for(tenant: &str, layout: &Layout, session: &Session) -> Result<bool> {
    let (mut is_empty, mut has_own_events) = (true, false);
    let holds_data = |table: &&Table| table.has("data") || table.has("body");
    for table in layout.tables.iter().filter(holds_data) {
        let owner = if table.has("tenant_id") && table.name != "mt_doc_deadletterevent" { "tenant_id" } else { "null" };
        let statement =
            format!("select distinct owner from (select {owner}::text as owner from {table} limit 1000) sample");
        for row in session.rows(&statement, Filter::NONE).await? {
            if row.get::<Option<&str>>("owner")?.is_some_and(|owner| owner != tenant) {
                return Ok(false);
            }
            is_empty = false;
            has_own_events |= table.name == events::TABLE;
        }
    }
    Ok((is_empty || has_own_events) && layout.named(NODES).next().is_none())
}
