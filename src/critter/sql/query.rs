//! Picks the store, has the statement judged, and runs it.

use std::time::Duration;

use serde_json::{Map, Value};
use tokio_postgres::types::Type;

use super::rows::Rows;
use super::{AllowedTable, Catalog, Judged, Refusal, SqlAnswer, judge};
use crate::base::bound::Bound;
use crate::base::json::plain_text;
use crate::base::{Code, Failure, Result, text};
use crate::critter::Service;
use crate::critter::layout::{Store, StoreKind, Table};
use crate::critter::marten::documents;
use crate::critter::postgres::{Filter, Session, array_of};
use crate::critter::site::Site;
use crate::critter::sites::{Subject, ambiguous};
use crate::health::Place;

const CATALOG: &str = "
    select array(select nspname::text from pg_namespace) as schemas,
           array_agg(distinct proname::text) as functions,
           array_agg(distinct proname::text) filter (
             where provolatile <> 'i' and pronargs >= 1 and pronargs - pronargdefaults <= 1) as field_functions
    from pg_proc where pronamespace = 'pg_catalog'::regnamespace";

pub struct SqlQuery<'a> {
    pub statement: &'a str,
    pub parameters: &'a Map<String, Value>,
    pub max_rows: usize,
    /// It can only shorten the operator's.
    pub timeout: Option<Duration>,
}

impl Service {
    pub async fn query_sql(&self, place: &Place, query: &SqlQuery<'_>, bound: &Bound) -> Result<SqlAnswer> {
        if !self.settings.enable_sql_query {
            let name = self.name();
            return Err(Failure::refused(format!(
                "SQL is off for {name}. Use query_events or query_documents, or have the operator set Services:{name}:EnableSqlQuery."
            )));
        }
        let site = self.sql_site(place).await?;
        let database = &site.entry.database;
        let catalog = database.catalog.get(|| read_catalog(&site)).await?;
        let tables = readable_tables(&site)?;
        let allowed: Vec<_> =
            tables.iter().map(|table| AllowedTable { schema: &table.schema, name: &table.name }).collect();
        let listing_tables = |failure: Failure| {
            failure.with("allowedTables", tables.iter().map(|table| table.label()).collect::<Vec<_>>())
        };
        let judged = judge(query.statement, &allowed, &catalog).map_err(|refusal| match refusal {
            Refusal::Syntax(_) | Refusal::TooLarge(_) => Failure::invalid_argument(refusal.to_string()),
            Refusal::Table(_) | Refusal::AmbiguousTable(_) | Refusal::Schema(_) => {
                listing_tables(Failure::refused(refusal.to_string()))
            }
            _ => Failure::refused(refusal.to_string()),
        })?;
        let parameters = bind(&judged, query.parameters)?;
        // The server types the cells. As a subquery, the statement could not write even if it had been misjudged.
        let statement =
            format!("select row_to_json(q.*) as json from ({}) q limit {}", judged.text, query.max_rows + 1);
        let timeout = query.timeout.map_or(database.timeout(), |own| own.min(database.timeout()));
        let mut rows = Rows::new(query.max_rows, bound);
        match Session::read_json(&database.endpoint, timeout, (&statement, &parameters), &mut |row| rows.take(row))
            .await
        {
            Ok(()) => rows.finish(),
            Err(failure) if failure.code() == Code::InvalidArgument && failure.message().contains("relation \"") => {
                Err(listing_tables(failure))
            }
            Err(failure) => Err(failure),
        }
    }

    async fn sql_site(&self, place: &Place) -> Result<Site> {
        let mut sites = self.sites(place, Subject::Documents).await?;
        sites
            .open
            .retain(|site| !site.stores(StoreKind::Events).is_empty() || documents::tables(site).next().is_some());
        if sites.open.len() > 1 {
            let choices = sites.open.iter().map(|site| &site.entry.identifier);
            return Err(ambiguous("database", "tenantId or databaseIdentifier", choices));
        }
        match sites.all_or_failure()?.pop().ok_or_else(|| Failure::unsupported("There are no Marten tables there."))? {
            site if site.tenant_filter().is_none() => Ok(site),
            _ => Err(Failure::invalid_argument(
                "tenantId picks a tenant's own database, and this one keeps rows by tenant. Leave it out, and filter on tenant_id.",
            )),
        }
    }
}

/// Marten's alone. Wolverine's hold whole envelopes, whose headers may be secrets that no mask would find.
fn readable_tables(site: &Site) -> Result<Vec<&Table>> {
    let stores = site.stores(StoreKind::Events);
    if stores.len() > 1 {
        return Err(ambiguous("event store", "storeUri", stores.iter().map(Store::uri)));
    }
    let is_in_store = |(_, table): &(&str, &Table)| stores.iter().any(|store| store.schema == table.schema);
    let elsewhere = documents::tables(site).filter(|each| !is_in_store(each));
    let tables = site.layout.prefixed("mt_").filter(is_in_store).chain(elsewhere).map(|(_, table)| table);
    Ok(tables.filter(|table| !table.has("connection_string")).collect())
}

async fn read_catalog(site: &Site) -> Result<Catalog> {
    let rows = site.read().await?.rows(CATALOG, Filter::NONE).await?;
    let row = rows.first().ok_or_else(|| Failure::unavailable("The database did not list its functions."))?;
    let names = |column| Ok::<_, Failure>(row.get::<Vec<String>>(column)?.into_iter().collect());
    Ok(Catalog {
        schemas: names("schemas")?,
        functions: names("functions")?,
        field_functions: names("field_functions")?,
    })
}

/// Text and lists take the type that their place calls for, so that a string can be a uuid or a time.
fn bind(judged: &Judged, given: &Map<String, Value>) -> Result<Filter> {
    let bare = |name: &String| name.trim_start_matches('@').to_owned();
    if let Some(unused) = given.keys().map(bare).find(|name| !judged.parameters.contains(name)) {
        return Err(Failure::invalid_argument(format!(
            "The statement does not use the parameter @{}.",
            text::clip(&unused, 80)
        )));
    }
    let mut filter = Filter::default();

    for name in &judged.parameters {
        let value = given.iter().find(|(key, _)| bare(key) == *name).map(|(_, value)| value);
        let value = value.ok_or_else(|| Failure::invalid_argument(format!("parameters has no value for @{name}.")))?;
        match value {
            Value::Null => filter.bind_as(None, Type::UNKNOWN),
            Value::String(own) => filter.bind(own),
            Value::Array(items) => filter.bind(array_of(items.iter().map(plain_text))),
            Value::Bool(_) => filter.bind_as(Some(plain_text(value)), Type::BOOL),
            Value::Object(_) => filter.bind_as(Some(plain_text(value)), Type::JSONB),
            Value::Number(number) => filter.bind_as(
                Some(plain_text(value)),
                match number.as_i64().map(i32::try_from) {
                    Some(Ok(_)) => Type::INT4,
                    Some(Err(_)) => Type::INT8,
                    None => Type::NUMERIC,
                },
            ),
        };
    }
    Ok(filter)
}
