//! Replaying and discarding dead letters.
//!
//! A replay only sets a flag. A node's recovery pass then copies every flagged row to the inbox in one transaction,
//! so one bad row stops all of them. `selection` has left such rows out.

use std::collections::HashSet;

use uuid::Uuid;

use super::backlog::INBOX;
use super::dead_letters::TABLE;
use super::selection::{Batch, Disposal, Letter, Selected};
use crate::base::{Code, Failure, Result};
use crate::critter::Service;
use crate::critter::postgres::{Filter, array_of};
use crate::gate::Permit;

impl Service {
    /// Gives the number of rows changed, and the failure that ended the work early after some were.
    pub async fn dispose(&self, permit: &Permit, selected: &Selected) -> Result<(u64, Option<Failure>)> {
        let named: HashSet<Uuid> = permit.targets().filter_map(|target| target.id().parse().ok()).collect();
        let is_covered = match permit.is_for_group() {
            true => selected.letters().count() as u64 <= permit.count(),
            false => selected.letters().all(|letter| named.contains(&letter.id)),
        };
        is_covered.then_some(()).ok_or(Code::NotAuthorized)?;
        let mut changed = 0;
        for batch in selected.batches.iter().filter(|batch| !batch.letters.is_empty()) {
            self.check_reach(permit, batch.site.tenant.as_deref())?;
            match write(permit, batch, selected.disposal).await {
                Ok(rows) => changed += rows,
                Err(failure) if changed == 0 || failure.code() == Code::OutcomeUnknown => return Err(failure),
                Err(failure) => return Ok((changed, Some(failure))),
            }
        }
        Ok((changed, None))
    }
}

impl Selected {
    /// How many are still flagged, and how many are back without the flag, having failed again.
    pub async fn count_remaining(&self) -> Result<(u64, u64)> {
        let (mut flagged, mut returned) = (0, 0);
        for batch in self.batches.iter().filter(|batch| !batch.letters.is_empty()) {
            let filter = rows_of(batch.letters.iter());
            let table = batch.store.require(TABLE)?;
            let statement =
                format!("select count(*), count(*) filter (where replayable) as flagged from {table} d where {filter}");
            for row in batch.site.read().await?.rows(&statement, &filter).await? {
                flagged += row.count("flagged")?;
                returned += row.count("count")?.saturating_sub(row.count("flagged")?);
            }
        }
        Ok((flagged, returned))
    }
}

/// Up to Wolverine 6.29, a recovery pass deletes every flagged row, also one flagged after it made its copies. The
/// lock waits for a pass to end, and keeps the next from starting. It also keeps a discard from being reported for a
/// letter that a pass has already copied.
async fn write(permit: &Permit, batch: &Batch, disposal: Disposal) -> Result<u64> {
    let (table, inbox) = (batch.store.require(TABLE)?, batch.store.require(INBOX)?);
    let mut filter = rows_of(batch.letters.iter());
    if table.has("archived_at") {
        filter.require("archived_at is null");
    }
    let statement = match disposal {
        Disposal::Discard => format!("delete from {table} d where {filter}"),
        Disposal::Replay => format!(
            "update {table} d set replayable = true where {filter} and replayable is not true \
             and not exists (select from {inbox} i where i.id = d.id)"
        ),
    };
    let lock = format!("lock table {table} in access exclusive mode");
    let session = batch.site.entry.database.write(permit).await?;
    session.execute(&lock, Filter::NONE).await?;
    let changed = session.execute(&statement, &filter).await?;
    session.commit().await.map(|()| changed)
}

/// An id can be in the table once for each listener.
fn rows_of<'a>(letters: impl Iterator<Item = &'a Letter> + Clone) -> Filter {
    let mut filter = Filter::default();
    let ids = filter.bind(array_of(letters.clone().map(|letter| letter.id)));
    let listeners = filter.bind(array_of(letters.map(|letter| letter.received_at.as_deref().unwrap_or_default())));
    filter.require(format!(
        "(d.id, coalesce(d.received_at, '')) in (select * from unnest({ids}::uuid[], {listeners}::text[]))"
    ));
    filter
}
