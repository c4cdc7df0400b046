//! Which dead letters a replay or a discard means, and which of them must be left as they are.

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
use super::recovery::{self, Hindrance};
use crate::base::clock::Timestamp;
use crate::base::{Failure, Result};
use crate::critter::Service;
use crate::critter::layout::{Store, StoreKind};
use crate::critter::postgres::Row;
use crate::critter::site::Site;
use crate::critter::sites::{Subject, ambiguous, require_all_answered};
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
    pub(super) batches: Vec<Batch>,
    pub left_out: BTreeMap<Obstacle, Vec<Uuid>>,
    /// The worst of the stores concerned.
    pub liveness: Liveness,
    pub hindrance: Option<Hindrance>,
}

/// What was found in one store.
pub(super) struct Batch {
    pub site: Site,
    pub store: Store,
    pub letters: Vec<Letter>,
    blockers: Vec<Uuid>,
}

pub struct Letter {
    pub id: Uuid,
    pub message_type: String,
    /// Wolverine marks such a message handled without running it.
    pub is_past_delivery: bool,
    pub(super) received_at: Option<String>,
    obstacle: Option<Obstacle>,
}

impl Selected {
    pub fn letters(&self) -> impl Iterator<Item = &Letter> {
        self.batches.iter().flat_map(|batch| &batch.letters)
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
        if is_short {
            require_all_answered(&coverage)?;
        }
        if matches!(choice, Choice::Group(_, expected) if found != *expected) {
            let advice = "The group does not have expectedCount letters. Look again with summarize_dead_letters.";
            return Err(Failure::refused(advice).with("actualCount", found));
        }
        left_out.extend((!missing.is_empty()).then_some((Obstacle::NotFound, missing)));
        let (mut liveness, mut hindrance) = (None, None);
        if disposal == Disposal::Replay && found > 0 {
            let clusters = self.clusters().await?;
            liveness = batches.iter().map(|batch| liveness_at(&clusters, &batch.site, &batch.store)).min();
            hindrance =
                batches.iter().find_map(|batch| Hindrance::of(&batch.site, &batch.store, &batch.blockers, &clusters));
        }
        for letter in
            batches.iter_mut().flat_map(|batch| batch.letters.extract_if(.., |letter| letter.obstacle.is_some()))
        {
            letter.obstacle.inspect(|obstacle| left_out.entry(*obstacle).or_default().push(letter.id));
        }
        Ok(Selected { disposal, batches, left_out, liveness: liveness.unwrap_or(Liveness::Live), hindrance })
    }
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
        let blockers = async {
            if disposal == Disposal::Replay { recovery::blockers(&store, &session).await } else { Ok(Vec::new()) }
        };
        let ((), blockers) = tokio::try_join!(session.each(&statement, &filter, &mut take), blockers)?;
        letters.sort_by_key(|letter| letter.id);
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
