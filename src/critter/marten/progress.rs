//! The rows of `mt_event_progression`, each with what lies ahead of it.

use std::time::Duration;

use super::events;
use super::shard_name::ShardName;
use crate::base::Result;
use crate::critter::layout::Store;
use crate::critter::postgres::{Filter, Row, Session, age_of, array_of};

pub const TABLE: &str = "mt_event_progression";
const MARK: &str = "HighWaterMark";
/// The daemon's own rows. A projection could be called `HighWaterLevel`, but its rows have a key.
const BOOKKEEPING: [&str; 3] = [MARK, "HighWaterAllocationFence", "HighWaterStuckGap"];

#[derive(Debug, Default)]
pub struct Progress {
    /// One for the store, one for each tenant, or both. A store with none gets one without a position.
    pub marks: Vec<Position>,
    pub shards: Vec<ShardRow>,
    /// The time since a daemon last touched any of its own rows.
    pub daemon_silent_for: Option<Duration>,
}

#[derive(Clone, Debug, Default)]
pub struct Position {
    pub tenant: Option<String>,
    pub sequence: Option<u64>,
    /// Of the store's events, or the tenant's.
    pub highest: Option<u64>,
    /// The age of the first event above it.
    pub waiting_for: Option<Duration>,
}

#[derive(Debug)]
pub struct ShardRow {
    pub stored_name: String,
    pub name: ShardName,
    pub position: Position,
    pub moved_ago: Option<Duration>,
    /// The rest is null unless the service has extended tracking on.
    pub status: Option<String>,
    pub pause_reason: Option<String>,
    pub failure_category: Option<String>,
    pub failure_sequence: Option<u64>,
    pub failure_event_type: Option<String>,
    pub failure_tenant: Option<String>,
}

impl Progress {
    pub async fn read(store: &Store, session: &Session) -> Result<Self> {
        let mut progress = Self::default();
        if let Some(table) = store.table(TABLE) {
            let texts =
                ["agent_status", "pause_reason", "failure_category", "failure_event_type", "failure_event_tenant_id"];
            let statement = format!(
                "select name, last_seq_id, {} as age, {}, {} from {table} order by name",
                age_of("last_updated"),
                texts.map(|column| table.optional(column, "varchar(32768)")).join(", "),
                table.optional("failure_event_sequence", "bigint"),
            );
            session.rows(&statement, Filter::NONE).await?.iter().try_for_each(|row| progress.take(row))?;
        }
        if progress.marks.is_empty() {
            progress.marks.push(Position::default());
        }
        progress.look_ahead(store, session).await?;
        Ok(progress)
    }

    /// The mark up to which a shard may read.
    pub fn mark_of(&self, tenant: Option<&String>) -> Option<&Position> {
        let of = |tenant| self.marks.iter().find(|mark| mark.tenant.as_ref() == tenant);
        of(tenant).or_else(|| of(None))
    }

    fn take(&mut self, row: &Row) -> Result<()> {
        let (stored_name, sequence, age) = (row.get::<String>("name")?, row.number("last_seq_id")?, row.age("age")?);
        let (first, tenant) =
            stored_name.split_once(':').map_or((&*stored_name, None), |(first, rest)| (first, Some(rest)));
        if BOOKKEEPING.contains(&first) || (first.starts_with("HighWater") && tenant.is_none()) {
            self.daemon_silent_for = self.daemon_silent_for.into_iter().chain(age).min();
            self.marks.extend((first == MARK).then(|| Position {
                tenant: tenant.map(str::to_owned),
                sequence,
                ..Position::default()
            }));
            return Ok(());
        }
        let name = ShardName::parse(&stored_name);
        self.shards.push(ShardRow {
            position: Position { tenant: name.tenant.clone(), sequence, ..Position::default() },
            stored_name,
            name,
            moved_ago: age,
            status: row.get("agent_status")?,
            pause_reason: row.get("pause_reason")?,
            failure_category: row.get("failure_category")?,
            failure_sequence: row.number("failure_event_sequence")?,
            failure_event_type: row.get("failure_event_type")?,
            failure_tenant: row.get("failure_event_tenant_id")?,
        });
        Ok(())
    }

    async fn look_ahead(&mut self, store: &Store, session: &Session) -> Result<()> {
        let table = store.require(events::TABLE)?;
        let mut positions: Vec<_> =
            self.marks.iter_mut().chain(self.shards.iter_mut().map(|shard| &mut shard.position)).collect();
        let mut filter = Filter::default();
        let sequences = filter.bind(array_of(positions.iter().map(|position| position.sequence.unwrap_or_default())));
        let tenants =
            filter.bind(array_of(positions.iter().map(|position| position.tenant.as_deref().unwrap_or_default())));
        let own = if positions.iter().any(|position| position.tenant.is_some()) {
            "p.tenant in ('', e.tenant_id)"
        } else {
            "true"
        };
        let statement = format!(
            "select (select seq_id from {table} e where {own} order by seq_id desc limit 1) as highest, \
                    (select {} from {table} e where seq_id > p.reached and {own} order by seq_id limit 1) as waiting_for \
             from unnest({sequences}::bigint[], {tenants}::text[]) with ordinality p(reached, tenant, place) order by place",
            age_of("e.timestamp")
        );
        for (position, row) in positions.iter_mut().zip(session.rows(&statement, &filter).await?) {
            (position.highest, position.waiting_for) = (row.number("highest")?, row.age("waiting_for")?);
        }
        Ok(())
    }
}
