//! The rights that a database role lacks, as the statements that would grant them.

use super::database::Database;
use super::layout::{Layout, Table};
use super::postgres::{Filter, array_of, quote_name};
use crate::base::Result;
use crate::base::doctor::Check;
use crate::settings::Profile;

/// Each kind of change, with the rights beyond SELECT that it needs on a table.
const CHANGES: [(&str, &str, &[&str]); 8] = [
    ("replaying or discarding dead letters", "wolverine_dead_letters", &["UPDATE", "DELETE"]),
    ("moving or cancelling a scheduled message", "wolverine_incoming_envelopes", &["UPDATE", "DELETE"]),
    ("pausing or restarting a worker", "wolverine_agent_restrictions", &["INSERT", "DELETE"]),
    ("controlling a schedule", "wolverine_recurring_messages", &["INSERT", "UPDATE"]),
    ("changing a tenant", "wolverine_tenants", &["INSERT", "UPDATE", "DELETE"]),
    ("changing a tenant", "mt_tenant_databases", &["INSERT", "UPDATE", "DELETE"]),
    ("changing a tenant", "mt_tenant_assignments", &["UPDATE"]),
    ("ejecting a shard", "mt_event_progression", &["DELETE"]),
];

struct Standing<'a> {
    table: &'a Table,
    has_rights: bool,
    /// Row security would hide some of its rows.
    is_filtered: bool,
}

pub async fn check(database: &Database, layout: &Layout, profile: Profile, subject: &str) -> Result<Vec<Check>> {
    let (role, about) = (quote_name(&database.address().username), |topic| format!("{subject}: {topic}"));
    let reads = standings(database, layout.tables.iter().collect(), &["SELECT"]).await?;
    let unreadable: Vec<_> = lacking(&reads).collect();
    let mut checks = Vec::new();
    for tables in unreadable.chunk_by(|one, other| one.schema == other.schema) {
        let schema = tables.first().map(|table| quote_name(&table.schema)).unwrap_or_default();
        let fix = format!("GRANT USAGE ON SCHEMA {schema} TO {role}; {}", grant(&["SELECT"], tables, &role));
        let found = format!("it cannot read {} tables in {schema}", tables.len());
        checks.push(Check::failed(about("rights to read"), found, fix));
    }
    checks.extend(unreadable.is_empty().then(|| Check::ok(about("rights to read"), "it can read every table")));
    if let filtered @ 1.. = reads.iter().filter(|standing| standing.is_filtered).count() {
        let found = format!("policies would hide rows of {filtered} tables");
        checks.push(Check::failed(about("row security"), found, format!("ALTER ROLE {role} BYPASSRLS;")));
    }
    if profile != Profile::Mutation {
        return Ok(checks);
    }
    let before = checks.len();
    for (change, name, rights) in CHANGES {
        let tables = layout.tables.iter().filter(|table| kind_of(table) == name).collect();
        let tables: Vec<_> = lacking(&standings(database, tables, rights).await?).collect();
        if !tables.is_empty() {
            let fix = format!("If you grant that: {}", grant(rights, &tables, &role));
            checks.push(Check::warning(about("rights to change"), format!("{change} would be denied"), fix));
        }
    }
    if checks.len() == before {
        checks.push(Check::ok(about("rights to change"), "it can make every change"));
    }
    Ok(checks)
}

fn grant(rights: &[&str], tables: &[&Table], role: &str) -> String {
    let tables: Vec<_> = tables.iter().map(ToString::to_string).collect();
    format!("GRANT {} ON {} TO {role};", rights.join(", "), tables.join(", "))
}

/// A queue's scheduled messages are changed as the inbox's are.
fn kind_of(table: &Table) -> &str {
    let is_scheduled_queue = table.name.starts_with("wolverine_queue_") && table.has("execution_time");
    if is_scheduled_queue { "wolverine_incoming_envelopes" } else { &table.name }
}

fn lacking<'a>(standings: &[Standing<'a>]) -> impl Iterator<Item = &'a Table> {
    standings.iter().filter(|standing| !standing.has_rights).map(|standing| standing.table)
}

async fn standings<'a>(database: &Database, tables: Vec<&'a Table>, rights: &[&str]) -> Result<Vec<Standing<'a>>> {
    if tables.is_empty() {
        return Ok(Vec::new());
    }
    let mut filter = Filter::default();
    let schemas = filter.bind(array_of(tables.iter().map(|table| &table.schema)));
    let names = filter.bind(array_of(tables.iter().map(|table| &table.name)));
    let rights = filter.bind(array_of(rights));
    let statement = format!(
        "select (select bool_and(has_schema_privilege(n.oid, 'USAGE') and has_table_privilege(c.oid, privilege)) \
                 from unnest({rights}::text[]) privilege) is true as held, \
                row_security_active(c.oid) is true as filtered \
         from unnest({schemas}::text[], {names}::text[]) with ordinality w(schema, name, place) \
         left join pg_namespace n on n.nspname = w.schema \
         left join pg_class c on c.relnamespace = n.oid and c.relname = w.name order by place"
    );
    let rows = database.read().await?.rows(&statement, &filter).await?;
    let standings = tables.into_iter().zip(rows);
    standings
        .map(|(table, row)| Ok(Standing { table, has_rights: row.get("held")?, is_filtered: row.get("filtered")? }))
        .collect()
}
