//! A service's databases: the main one, those in its settings, and those in its tenant table.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::database::Database;
use super::layout::{Layout, Table};
use super::postgres::{Filter, Session};
use crate::base::{Failure, Result};
use crate::settings::services::ConnectionString;

/// Tables with a row for each tenant that has a database of its own.
const TENANT_TABLES: [&str; 2] = ["mt_tenant_databases", "wolverine_tenants"];
const ASSIGNMENTS: &str = "mt_tenant_assignments";

#[derive(Clone, Default)]
pub struct Directory {
    /// The main database is first.
    pub entries: Vec<Entry>,
    /// Tenants whose connection string is of no use, and why.
    pub unusable: Vec<(Tenant, Failure)>,
    /// Why the tenant table could not be read, so that there may be more databases than these.
    pub unread: Option<Failure>,
}

#[derive(Clone)]
pub struct Entry {
    pub database: Arc<Database>,
    /// Its name, with its server if another has that name too.
    pub identifier: String,
    pub tenants: Vec<Tenant>,
    /// It may hold what belongs to no tenant, or to one that it does not list.
    pub is_shared: bool,
}

#[derive(Clone, Debug)]
pub struct Tenant {
    pub id: String,
    pub is_disabled: bool,
}

/// A row of the tenant table.
pub struct Listed {
    pub tenant: Tenant,
    pub address: Result<ConnectionString>,
    pub is_sharded: bool,
}

impl Entry {
    pub fn new(database: Arc<Database>, tenants: Vec<Tenant>, is_shared: bool) -> Self {
        Self { identifier: database.address().database.clone(), database, tenants, is_shared }
    }

    pub fn lists(&self, tenant: &str) -> bool {
        self.tenants.iter().any(|listed| listed.id == tenant)
    }

    /// The tenant to whom everything in it belongs.
    pub fn owner(&self) -> Option<&str> {
        match self.tenants.as_slice() {
            [only] if !self.is_shared => Some(&only.id),
            _ => None,
        }
    }

    /// What to call it in an answer's coverage.
    pub fn label(&self) -> String {
        self.owner().unwrap_or(&self.identifier).to_owned()
    }

    fn full_name(&self) -> String {
        let address = self.database.address();
        format!("{}/{}", address.server(), address.database)
    }

    /// By its name, by `host:port/name`, or by that as a `postgresql://` URI.
    pub fn is_named(&self, name: &str) -> bool {
        name == self.database.address().database
            || name.trim_start_matches("postgresql://").trim_end_matches('/') == self.full_name()
    }
}

impl Directory {
    /// Adds the rows of the tenant table. The settings have the last word on how to reach a database.
    pub fn add(&mut self, listed: Vec<Listed>, open: impl Fn(ConnectionString) -> Arc<Database>) {
        let disabled: HashSet<_> =
            listed.iter().filter(|row| row.tenant.is_disabled).map(|row| row.tenant.id.clone()).collect();
        let mut known = HashSet::new();
        for tenant in self.entries.iter_mut().flat_map(|entry| &mut entry.tenants) {
            tenant.is_disabled = disabled.contains(&tenant.id);
            known.insert(tenant.id.clone());
        }
        for Listed { tenant, address, is_sharded } in
            listed.into_iter().filter(|row| known.insert(row.tenant.id.clone()))
        {
            let is_it = |entry: &&mut Entry| {
                address.as_ref().is_ok_and(|address| entry.database.address().is_same_database(address))
            };
            match (self.entries.iter_mut().find(is_it), address) {
                (Some(entry), _) => entry.tenants.push(tenant),
                (None, Ok(address)) => self.entries.push(Entry::new(open(address), vec![tenant], is_sharded)),
                (None, Err(failure)) => self.unusable.push((tenant, failure)),
            }
        }
    }

    pub fn tell_namesakes_apart(&mut self) {
        let mut counts = HashMap::<String, usize>::new();
        let name = |entry: &Entry| entry.database.address().database.clone();
        self.entries.iter().for_each(|entry| *counts.entry(name(entry)).or_default() += 1);
        for entry in self.entries.iter_mut().filter(|entry| counts.get(&name(entry)) > Some(&1)) {
            entry.identifier = entry.full_name();
        }
    }

    pub fn tenants(&self) -> impl Iterator<Item = &Tenant> {
        self.entries.iter().flat_map(|entry| &entry.tenants).chain(self.unusable.iter().map(|(tenant, _)| tenant))
    }
}

pub fn tenant_tables(layout: &Layout) -> Vec<&Table> {
    TENANT_TABLES.iter().flat_map(|name| layout.named(name)).collect()
}

/// The tables that place tenants in a pool of shared databases.
pub fn assignment_tables(layout: &Layout) -> Vec<&Table> {
    layout.named(ASSIGNMENTS).collect()
}

/// The statement that lists tenants with their databases, if the layout has a table for that.
pub fn listing_statement(layout: &Layout) -> Option<String> {
    let select = |table: &Table, is_sharded: bool, from: String| {
        let disabled = if table.has("disabled") { "t.disabled" } else { "false" };
        format!(
            "select t.tenant_id::text, connection_string::text, {disabled} is true as disabled, {is_sharded} as sharded \
             from {table} t {from}"
        )
    };
    let own = tenant_tables(layout).into_iter().map(|table| select(table, false, String::new()));
    let sharded = assignment_tables(layout).into_iter().filter_map(|table| {
        let pool = layout.named("mt_database_pool").find(|pool| pool.schema == table.schema)?;
        Some(select(table, true, format!("join {pool} using (database_id)")))
    });
    let selects: Vec<_> = own.chain(sharded).collect();
    (!selects.is_empty()).then(|| format!("{} order by 1", selects.join(" union all ")))
}

pub async fn read_listed(session: &Session, statement: &str) -> Result<Vec<Listed>> {
    let rows = session.rows(statement, Filter::NONE).await?;
    let listed = rows.iter().map(|row| {
        let address = row.get::<Option<&str>>("connection_string")?.unwrap_or_default().parse();
        let unusable =
            |error| Failure::unavailable(format!("Its connection string in the tenant table is unusable: {error}."));
        Ok(Listed {
            tenant: Tenant { id: row.get("tenant_id")?, is_disabled: row.get("disabled")? },
            address: address.map_err(unusable),
            is_sharded: row.get("sharded")?,
        })
    });
    listed.collect()
}
