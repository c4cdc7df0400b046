//! Messages that wait: in the inbox, the outbox and queue tables.

use std::collections::BTreeMap;

use super::body;
use super::cluster::Cluster;
use crate::base::{Result, mask};
use crate::critter::layout::{StoreKind, Table};
use crate::critter::postgres::{Filter, Session, age_of};
use crate::critter::site::Site;
use crate::health::{Backlog, BacklogKind, Place};

pub const INBOX: &str = "wolverine_incoming_envelopes";
pub const OUTBOX: &str = "wolverine_outgoing_envelopes";
/// Past this many rows of one table, counts are lower bounds.
const MOST_COUNTED: u64 = 200_000;

/// When a message was sent, to within two seconds, from the ticks that begin its body. No column has it.
const SENT_AT: &str = "case when octet_length(body) >= 8 and get_byte(body, 7) & 63 = 8 then to_timestamp( \
    (((((8::bigint << 8 | get_byte(body, 6)) << 8 | get_byte(body, 5)) << 8 | get_byte(body, 4)) << 8 | get_byte(body, 3)) << 24) \
    / 10000000 - 62135596800) end";

/// A table of the PostgreSQL transport.
pub struct Queue<'a> {
    pub table: &'a Table,
    /// Such as `postgresql://invoices/`.
    pub uri: String,
    pub holds_scheduled: bool,
}

/// They belong to the database, and to none of its stores.
pub fn queues(site: &Site) -> Vec<Queue<'_>> {
    let tables =
        site.layout.prefixed("wolverine_queue_").filter(|(_, table)| table.has("body") && !site.names_a_store());
    let queues = tables.map(|(name, table)| {
        let scheduled = name.strip_suffix("_scheduled").filter(|_| table.has("execution_time"));
        Queue {
            table,
            uri: format!("postgresql://{}/", scheduled.unwrap_or(name)),
            holds_scheduled: scheduled.is_some(),
        }
    });
    queues.collect()
}

/// One kind of waiting in one table. The other fields are SQL.
struct Source {
    kind: BacklogKind,
    place: Place,
    rows: String,
    name: String,
    owner: &'static str,
    since: String,
}

pub async fn of_site(site: &Site, session: &Session, clusters: &[Cluster]) -> Result<Vec<Backlog>> {
    let mut filter = Filter::default();
    body::narrow_to_tenant(&mut filter, site);
    let sources = sources(site, &mut filter);
    if sources.is_empty() {
        return Ok(Vec::new());
    }
    let selects = sources.iter().enumerate().map(|(index, Source { rows, name, owner, since, .. })| {
        format!(
            "select {index}::bigint as source, name, owner, count(*), {} as oldest, sum(count(*)) over ()::bigint as counted \
             from (select {name}::text as name, {owner}::bigint as owner, {since}::timestamptz as since \
                   from {rows} and {filter} limit {MOST_COUNTED}) waiting group by name, owner",
            age_of("min(since)")
        )
    });
    // Without node rows, as in Solo mode, an owner cannot be told from an orphan.
    let is_gone = |owner| {
        clusters.iter().any(|cluster| !cluster.nodes.is_empty())
            && !clusters.iter().any(|cluster| cluster.is_live(owner))
    };
    let mut backlog = BTreeMap::<(u64, String), Backlog>::new();
    for row in session.rows(&selects.collect::<Vec<_>>().join(" union all "), &filter).await? {
        let (index, count, owner) = (row.count("source")?, row.count("count")?, row.get::<i64>("owner")?);
        let Some(Source { kind, place, .. }) = sources.get(index as usize) else { continue };
        let name = mask::credentials(row.get::<Option<&str>>("name")?.unwrap_or("(no listener)")).into_owned();
        let waiting = backlog.entry((index, name.clone())).or_insert_with(|| Backlog {
            place: place.clone(),
            kind: *kind,
            name,
            ..Backlog::default()
        });
        waiting.count += count;
        waiting.count_is_floor = row.count("counted")? >= MOST_COUNTED;
        waiting.orphaned += if owner != 0 && is_gone(owner) { count } else { 0 };
        waiting.oldest = waiting.oldest.max(row.age("oldest")?);
    }
    Ok(backlog.into_values().collect())
}

fn sources(site: &Site, filter: &mut Filter) -> Vec<Source> {
    use BacklogKind::{Inbox, Outbox, Overdue, Queue, Scheduled};
    let mut sources = Vec::new();
    let mut add = |kind, place: &Place, rows: String, name: &str, owner, since: &str| {
        let place = Place { tenant_id: site.tenant_of(site.tenant.as_deref()), ..place.clone() };
        sources.push(Source { kind, place, rows, name: name.to_owned(), owner, since: since.to_owned() });
    };
    for store in site.stores(StoreKind::Messages) {
        let place = site.place_of(&store);
        if let Some(inbox) = store.table(INBOX) {
            let due = format!("coalesce(execution_time, {SENT_AT})");
            let scheduled = format!("{inbox} where status = 'Scheduled' and execution_time");
            add(Inbox, &place, format!("{inbox} where status = 'Incoming'"), "received_at", "owner_id", &due);
            add(Scheduled, &place, format!("{scheduled} >= now()"), "received_at", "0", "null");
            add(Overdue, &place, format!("{scheduled} < now()"), "received_at", "0", "execution_time");
        }
        if let Some(outbox) = store.table(OUTBOX) {
            add(Outbox, &place, format!("{outbox} where true"), "destination", "owner_id", SENT_AT);
        }
    }
    for queue in queues(site) {
        let (table, name, place) = (queue.table, filter.bind(&queue.uri), site.place());
        if queue.holds_scheduled {
            add(Scheduled, &place, format!("{table} where execution_time >= now()"), &name, "0", "null");
            add(Overdue, &place, format!("{table} where execution_time < now()"), &name, "0", "execution_time");
        } else {
            let since = if table.has("timestamp") { "\"timestamp\"" } else { "null" };
            add(Queue, &place, format!("{table} where true"), &name, "0", since);
        }
    }
    sources
}
