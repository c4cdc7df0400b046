//! Replaying and discarding dead letters.
//!
//! A replay only sets a flag. A node's recovery pass then copies every flagged row to the inbox in one transaction,
//! so one bad row stops all of them: see [`Obstacle`].

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::ControlFlow;

use futures_util::FutureExt;
use serde::Serialize;
use uuid::Uuid;

use super::backlog::INBOX;
use super::body;
use super::cluster::{Liveness, liveness_at};
use super::dead_letters::{DeadLetterFilter, TABLE};
use super::envelope::Envelope;
use super::recovery;
use crate::base::clock::Timestamp;
use crate::base::{Code, Failure, Result};
use crate::critter::Service;
use crate::critter::layout::{Store, StoreKind};
use crate::critter::postgres::{Filter, Row, array_of};
use crate::critter::site::Site;
use crate::critter::sites::{Subject, ambiguous};
use crate::gate::Permit;
use crate::health::Place;

pub const LARGEST_GROUP: u64 = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disposal {
    Replay,
    Discard,
}

pub enum Choice {
    Ids(Vec<Uuid>),
    /// All that match, provided that there are as many as the caller saw.
    Group(DeadLetterFilter, u64),
}

/// Why a letter is left as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Obstacle {
    #[serde(rename = "no such dead letter there")]
    NotFound,
    #[serde(rename = "already flagged for replay")]
    AlreadyFlagged,
    #[serde(
        rename = "its id is in the inbox, which would stop every replay; a handled message leaves it after about 5 minutes"
    )]
    InInbox,
    #[serde(rename = "it has no listener (received_at), which would stop every replay")]
    NoListener,
    #[serde(rename = "its body is damaged, which would hold up its listener's other messages")]
    Damaged,
}

/// The letters that a change will touch, and those that it will not.
pub struct Selected {
    pub disposal: Disposal,
    batches: Vec<Batch>,
    pub left_out: BTreeMap<Obstacle, Vec<Uuid>>,
    /// The worst of the stores concerned.
    pub liveness: Liveness,
}

/// What was found in one store.
struct Batch {
    site: Site,
    store: Store,
    letters: Vec<Letter>,
    blockers: Vec<Uuid>,
}

pub struct Letter {
    pub id: Uuid,
    pub message_type: String,
    /// Wolverine marks such a message handled without running it.
    pub is_past_delivery: bool,
    received_at: Option<String>,
    obstacle: Option<Obstacle>,
}

impl Selected {
    pub fn letters(&self) -> impl Iterator<Item = &Letter> {
        self.batches.iter().flat_map(|batch| &batch.letters)
    }

    /// The messages that already make every recovery pass fail.
    pub fn blockers(&self) -> Vec<Uuid> {
        self.batches.iter().flat_map(|batch| batch.blockers.clone()).collect()
    }

    /// No node looks at the database of a disabled tenant.
    pub fn is_of_disabled_tenant(&self) -> bool {
        let is_disabled = |batch: &Batch| {
            let tenants = &batch.site.entry.tenants;
            !tenants.is_empty() && tenants.iter().all(|tenant| tenant.is_disabled)
        };
        self.disposal == Disposal::Replay && self.batches.iter().any(is_disabled)
    }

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

impl Service {
    pub async fn select_dead_letters(&self, place: &Place, choice: &Choice, disposal: Disposal) -> Result<Selected> {
        let sites = self.sites(place, Subject::Messages).await?;
        let (batches, coverage) = sites.ask(|site| find(site, choice, disposal).boxed()).await?;
        let mut batches: Vec<_> = batches.into_iter().flatten().filter(|batch| !batch.letters.is_empty()).collect();
        let mut left_out = BTreeMap::<_, Vec<_>>::new();
        let found = batches.iter().map(|batch| batch.letters.len() as u64).sum::<u64>();
        let missing = match choice {
            Choice::Ids(ids) => missing(ids, &batches)?,
            Choice::Group(..) => Vec::new(),
        };
        let is_short = !missing.is_empty() || matches!(choice, Choice::Group(_, expected) if found < *expected);
        if let Some(silent) = coverage.silent.first().filter(|_| is_short) {
            return Err(Failure::unavailable(format!(
                "Some may be in {}, which did not answer. {}",
                silent.database, silent.reason
            )));
        }
        if matches!(choice, Choice::Group(_, expected) if found != *expected) {
            let advice = "The group does not have expectedCount letters. Look again with summarize_dead_letters.";
            return Err(Failure::refused(advice).with("actualCount", found));
        }
        left_out.extend((!missing.is_empty()).then_some((Obstacle::NotFound, missing)));
        let mut liveness = None;
        if disposal == Disposal::Replay && found > 0 {
            let clusters = self.clusters().await?;
            liveness = batches.iter().map(|batch| liveness_at(&clusters, &batch.site, &batch.store)).min();
        }
        for letter in
            batches.iter_mut().flat_map(|batch| batch.letters.extract_if(.., |letter| letter.obstacle.is_some()))
        {
            letter.obstacle.inspect(|obstacle| left_out.entry(*obstacle).or_default().push(letter.id));
        }
        Ok(Selected { disposal, batches, left_out, liveness: liveness.unwrap_or(Liveness::Live) })
    }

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

fn missing(ids: &[Uuid], batches: &[Batch]) -> Result<Vec<Uuid>> {
    let mut found = HashSet::new();
    for batch in batches {
        let own: BTreeSet<_> = batch.letters.iter().map(|letter| letter.id).collect();
        if !own.into_iter().all(|id| found.insert(id)) {
            let places = batches.iter().map(|batch| batch.site.place_of(&batch.store));
            return Err(ambiguous("store's dead letter", "tenantId, databaseIdentifier or storeUri", places));
        }
    }
    Ok(ids.iter().copied().filter(|id| !found.contains(id)).collect())
}

async fn find(site: &Site, choice: &Choice, disposal: Disposal) -> Result<Vec<Batch>> {
    let mut batches = Vec::new();
    for store in site.stores(StoreKind::Messages) {
        let (table, inbox) = (store.require(TABLE)?, store.require(INBOX)?);
        let filter = match choice {
            Choice::Group(group, _) => group.conditions(table, site)?,
            Choice::Ids(ids) => {
                let mut filter = DeadLetterFilter::default().conditions(table, site)?;
                filter.one_of("id", ids);
                filter
            }
        };
        let in_inbox = format!("exists (select from {inbox} i where i.id = d.id)");
        let statement = format!(
            "select id, message_type, received_at, replayable is true as flagged, {in_inbox} as in_inbox, {} \
             from {table} d where {filter} limit {}",
            body::COLUMNS,
            LARGEST_GROUP + 1
        );
        let (session, mut letters) = (site.read().await?, Vec::new());
        let mut take = |row: Row| {
            letters.extend(letter(&row, site, disposal)?);
            Ok(ControlFlow::Continue(()))
        };
        session.each(&statement, &filter, &mut take).await?;
        letters.sort_by_key(|letter| letter.id);
        let matters = disposal == Disposal::Replay && !letters.is_empty();
        let blockers = if matters { recovery::blockers(&store, &session).await? } else { Vec::new() };
        batches.push(Batch { site: site.clone(), store, letters, blockers });
    }
    Ok(batches)
}

/// None if it is another tenant's.
fn letter(row: &Row, site: &Site, disposal: Disposal) -> Result<Option<Letter>> {
    let decoded = body::decode(row)?;
    if !body::is_of_tenant(&decoded, site) {
        return Ok(None);
    }
    let received_at = row.get::<Option<String>>("received_at")?;
    let obstacles = [
        (row.get("flagged")?, Obstacle::AlreadyFlagged),
        (decoded.is_err(), Obstacle::Damaged),
        (received_at.as_ref().is_none_or(String::is_empty), Obstacle::NoListener),
        (row.get("in_inbox")?, Obstacle::InInbox),
    ];
    Ok(Some(Letter {
        id: row.get("id")?,
        message_type: row.get("message_type")?,
        is_past_delivery: decoded.as_ref().ok().and_then(deliver_by).is_some_and(|limit| limit < Timestamp::now()),
        received_at,
        obstacle: obstacles
            .into_iter()
            .find(|(applies, _)| *applies && disposal == Disposal::Replay)
            .map(|(_, obstacle)| obstacle),
    }))
}

/// Wolverine writes some of its times in UTC without saying so.
fn deliver_by(envelope: &Envelope) -> Option<Timestamp> {
    let written = envelope.header("deliver-by")?;
    written.parse().or_else(|_| format!("{written}Z").parse()).ok()
}
