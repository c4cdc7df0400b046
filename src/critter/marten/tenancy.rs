//! Tenants that share Marten's tables.

use super::events::STREAMS;
use crate::base::{Failure, Result};
use crate::critter::layout::{Store, Table};
use crate::critter::postgres::Filter;
use crate::critter::site::Site;
use crate::critter::wolverine::envelope::DEFAULT_TENANT;

/// The most rows looked at for tenants where no index begins with them.
const SAMPLE: u64 = 100_000;

/// Every event has a `tenant_id`, but it means something only if it is part of a stream's key.
pub fn streams_by_tenant(store: &Store) -> Option<&Table> {
    store.table(STREAMS).filter(|streams| streams.is_keyed_by("tenant_id"))
}

/// Requires the call's tenant. A table that cannot tell tenants apart is an error, never an empty list.
pub fn narrow_to_tenant(filter: &mut Filter, site: &Site, has_tenants: bool, what: &str) -> Result<()> {
    match site.tenant_filter() {
        Some(tenant) if has_tenants => filter.compare("e.tenant_id =", Some(tenant)),
        None | Some(DEFAULT_TENANT) => {}
        Some(_) => return Err(Failure::invalid_argument(format!("{what} is not kept by tenant. Leave out tenantId."))),
    }
    Ok(())
}

pub fn narrow_events(filter: &mut Filter, site: &Site, store: &Store) -> Result<()> {
    narrow_to_tenant(filter, site, streams_by_tenant(store).is_some(), &format!("The event store {}", store.uri()))
}

/// Selects a table's distinct `tenant_id`s, with one step of the primary key for each where it can.
pub fn distinct_tenants(table: &Table) -> String {
    if leads_with_tenant(table) {
        table.distinct_by_index("tenant_id")
    } else {
        format!("(select distinct tenant_id::text from (select tenant_id from {table} limit {SAMPLE}) sample)")
    }
}

pub fn leads_with_tenant(table: &Table) -> bool {
    table.key.first().is_some_and(|first| first == "tenant_id")
}

/// Lets a search by id alone use an index that begins with the tenant. Every row meets it.
pub fn name_every_tenant(filter: &mut Filter, site: &Site, table: &Table) {
    if site.tenant_filter().is_none() && leads_with_tenant(table) {
        filter.require(format!("e.tenant_id = any(array{})", distinct_tenants(table)));
    }
}
