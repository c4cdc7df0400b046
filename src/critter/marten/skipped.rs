//! Events that a projection could not apply and went past, which Marten keeps as documents.

use super::shard_name::ShardName;
use crate::base::{Result, mask};
use crate::critter::layout::Store;
use crate::critter::postgres::{Filter, Session};
use crate::health::{Cause, Failures};

const MOST_COUNTED: u64 = 100_000;

pub struct Skipped {
    projection: String,
    key: String,
    tenant: Option<String>,
    pub failures: Failures,
}

impl Skipped {
    /// The record has no version.
    pub fn may_be_of(&self, shard: &ShardName) -> bool {
        self.projection == shard.projection
            && self.key == shard.key
            && (shard.tenant.is_none() || shard.tenant == self.tenant)
    }

    pub fn shard(&self) -> ShardName {
        ShardName { projection: self.projection.clone(), version: 1, key: self.key.clone(), tenant: None }
    }
}

/// By projection and tenant. With a tenant, leaves out what is not known to be that tenant's.
pub async fn read(store: &Store, session: &Session, tenant: Option<&str>) -> Result<Vec<Skipped>> {
    let Some(table) = store.table("mt_doc_deadletterevent") else { return Ok(Vec::new()) };
    let (events, mut filter) = (store.require(super::events::TABLE)?, Filter::default());
    filter.compare("tenant =", tenant);
    let sequence = format!("case when {0} ~ '^[0-9]{{1,18}}$' then {0}::bigint end", field("Event", "Sequence"));
    // Older releases do not record the tenant, which the event still has.
    let statement = format!(
        "select distinct on (projection, key, tenant) projection, key, tenant, sequence, \
                count(*) over (partition by projection, key, tenant), {exception} as exception, \
                left({message}, 2000) as message \
         from (select {projection} as projection, {key} as key, {sequence} as sequence, data, coalesce({tenant}, \
                      (select tenant_id from {events} where seq_id = {event} limit 1)) as tenant \
               from {table} d limit {MOST_COUNTED}) d \
         where {filter} order by projection, key, tenant, sequence desc",
        projection = field("Projection", "Name"),
        key = field("Shard", "Name"),
        tenant = field("Tenant", "Id"),
        exception = field("Exception", "Type"),
        message = field("Exception", "Message"),
        event = sequence,
    );
    let rows = session.rows(&statement, &filter).await?;
    let skipped = rows.iter().map(|row| {
        let message = mask::credentials(row.get::<Option<&str>>("message")?.unwrap_or_default()).into_owned();
        let cause = Some(Cause { exception_type: row.get("exception")?, message });
        Ok(Skipped {
            projection: row.get::<Option<String>>("projection")?.unwrap_or_default(),
            key: row.get::<Option<String>>("key")?.unwrap_or_else(|| "All".to_owned()),
            tenant: row.get("tenant")?,
            failures: Failures {
                count: row.count("count")?,
                event_sequence: row.number("sequence")?,
                cause,
                ..Failures::default()
            },
        })
    });
    skipped.collect()
}

/// A property of two words, in whichever casing the service's serializer gives it.
fn field(first: &str, second: &str) -> String {
    let (lower, snake) = (first.to_lowercase(), second.to_lowercase());
    format!("coalesce(d.data ->> '{first}{second}', d.data ->> '{lower}{second}', d.data ->> '{lower}_{snake}')")
}
