//! A caller's own SELECT.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::address::{Address, WholeService};
use crate::base::{Failure, Result, Scope};
use crate::critter::sql::{SqlAnswer, SqlQuery};
use crate::settings::Capability;
use crate::tools::{Call, Read, Toolset};

const DEFAULT_ROWS: usize = 100;

/// Runs one read-only PostgreSQL SELECT on a Marten store's own tables (mt_events, mt_streams, mt_doc_*), for the
/// joins and aggregates that query_events and query_documents cannot express. The operator must have enabled it.
/// Each row is a list of cells, in the order of columns.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct QuerySql {
    #[serde(flatten)]
    service: WholeService,
    /// Picks a tenant's own database. In shared tables, filter on tenant_id instead.
    tenant_id: Option<String>,
    /// One of the service's several databases.
    database_identifier: Option<String>,
    /// One of several stores in a database, such as marten://schema.
    store_uri: Option<String>,
    /// One SELECT. `select * from TABLE limit 1` shows a table's columns, and a wrong name lists allowedTables.
    sql: String,
    /// The value of each @name in the statement.
    #[serde(default)]
    parameters: Map<String, Value>,
    /// 100 by default. There is no paging.
    #[schemars(range(min = 1, max = 1000))]
    max_rows: Option<usize>,
    /// It cannot exceed the service's own limit, 5 by default.
    #[schemars(range(min = 1))]
    timeout_seconds: Option<u64>,
}

impl Read for QuerySql {
    const NAME: &str = "query_sql";
    const TOOLSETS: &[Toolset] = super::TOOLSETS;
    const NEEDS: &[Capability] = &[Capability::Sql];
    type Answer = SqlAnswer;

    /// A statement cannot be held to one tenant, so a grant for one does not open it.
    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(Some(self.service.scope()))
    }

    fn statement(&self) -> Option<&str> {
        Some(&self.sql)
    }

    async fn run(self, call: &Call<'_>) -> Result<SqlAnswer> {
        if !call.bound().redaction().is_empty() {
            return Err(Failure::refused(
                "SQL is off while Redact is set, as a statement could rename what it masks. Use query_events or query_documents.",
            ));
        }
        let query = SqlQuery {
            statement: &self.sql,
            parameters: &self.parameters,
            max_rows: self.max_rows.unwrap_or(DEFAULT_ROWS),
            timeout: self.timeout_seconds.map(Duration::from_secs),
        };
        let Self { service, tenant_id, database_identifier, store_uri, .. } = self;
        let address = Address { service, tenant_id, database_identifier, store_uri };
        address.service.find(call).await?.query_sql(&address.place(), &query, call.bound()).await
    }
}
