//! A service's tenants: those with a database, and those that share tables.

use std::collections::BTreeMap;

use futures_util::FutureExt;
use serde::Serialize;

use super::Service;
use super::layout::StoreKind;
use super::marten::{documents, tenancy};
use super::postgres::Filter;
use super::site::Site;
use super::sites::Subject;
use super::wolverine::envelope::DEFAULT_TENANT;
use crate::base::{Failure, Result, names};
use crate::health::{Coverage, Place};

const MOST_LISTED: usize = 50_000;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TenantInfo {
    pub tenant_id: String,
    pub storage: Storage,
    /// None if its connection string is unusable.
    pub database_identifier: Option<String>,
    pub disabled: bool,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Storage {
    OwnDatabase,
    SharedTables,
}

impl Service {
    /// By id. A tenant that so far has only messages is not among them.
    pub async fn tenants(&self) -> Result<(Vec<TenantInfo>, Coverage)> {
        self.tenants_at(&Place::default()).await
    }

    async fn tenants_at(&self, place: &Place) -> Result<(Vec<TenantInfo>, Coverage)> {
        let sites = self.sites(place, Subject::Everything).await?;
        let (sharing, coverage) = sites.ask(|site| sharing_tables(site).boxed()).await?;
        let directory = self.last_directory();
        let listed =
            directory.entries.iter().flat_map(|entry| entry.tenants.iter().map(move |tenant| (tenant, Some(entry))));
        let listed =
            listed.chain(directory.unusable.iter().map(|(tenant, _)| (tenant, None))).map(|(tenant, entry)| {
                TenantInfo {
                    tenant_id: tenant.id.clone(),
                    storage: if entry.is_none_or(|entry| entry.owner().is_some()) {
                        Storage::OwnDatabase
                    } else {
                        Storage::SharedTables
                    },
                    database_identifier: entry.map(|entry| entry.identifier.clone()),
                    disabled: tenant.is_disabled,
                }
            });
        let by_id: BTreeMap<_, _> =
            sharing.into_iter().flatten().chain(listed).map(|tenant| (tenant.tenant_id.clone(), tenant)).collect();
        Ok((by_id.into_values().collect(), coverage))
    }

    /// Tells an empty answer from a misspelt tenant.
    pub(super) async fn confirm_tenant(&self, place: &Place) -> Result<()> {
        let Some(tenant) = place.tenant_id.as_ref().filter(|tenant| *tenant != DEFAULT_TENANT) else { return Ok(()) };
        if self.last_directory().tenants().any(|listed| listed.id == *tenant) {
            return Ok(());
        }
        let (known, coverage) = self.tenants_at(&Place::tenant(tenant)).await?;
        match known.as_slice() {
            _ if coverage.is_partial() || known.iter().any(|known| known.tenant_id == *tenant) => Ok(()),
            [] => Err(Failure::not_found(
                "Nothing that matches has that tenant, and the service lists no tenants. Leave out tenantId.",
            )),
            _ => Err(names::not_found("tenant", tenant, known.iter().map(|known| &known.tenant_id))),
        }
    }
}

async fn sharing_tables(site: &Site) -> Result<Vec<TenantInfo>> {
    let stores = site.stores(StoreKind::Events);
    let documents = documents::tables(site).map(|(_, table)| table).filter(|table| table.has("tenant_id"));
    let tables = stores.iter().filter_map(tenancy::streams_by_tenant).chain(documents).map(tenancy::distinct_tenants);
    let partitions = site
        .layout
        .named("mt_tenant_partitions")
        .map(|table| format!("(select partition_value::text as tenant_id from {table})"));
    let selects: Vec<_> = tables.chain(partitions).collect();
    if selects.is_empty() || site.entry.owner().is_some() {
        return Ok(Vec::new());
    }
    let statement =
        format!("select * from ({}) tenants where tenant_id is not null limit {MOST_LISTED}", selects.join(" union "));
    let rows = site.read().await?.rows(&statement, Filter::NONE).await?;
    let tenants = rows.iter().map(|row| {
        let database_identifier = Some(site.entry.identifier.clone());
        Ok(TenantInfo {
            tenant_id: row.get("tenant_id")?,
            storage: Storage::SharedTables,
            database_identifier,
            disabled: false,
        })
    });
    tenants.collect()
}
