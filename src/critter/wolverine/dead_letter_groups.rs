//! Dead letters, counted by how they failed.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use futures_util::FutureExt;
use serde::Serialize;

use super::body;
use super::dead_letters::{DeadLetterFilter, TABLE};
use crate::base::clock::Timestamp;
use crate::base::{Result, mask, names, text};
use crate::critter::Service;
use crate::critter::layout::{Store, StoreKind};
use crate::critter::postgres::{Row, Session};
use crate::critter::site::Site;
use crate::critter::sites::{Sites, Subject};
use crate::health::{Coverage, Place};

/// Past these, counts are lower bounds. One tenant's letters are found by decoding each.
const MOST_COUNTED: u64 = 500_000;
const MOST_DECODED: u64 = 20_000;
const MOST_GROUPS: u64 = 1000;
const SAMPLE_BYTES: usize = 300;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Group {
    pub message_type: String,
    pub exception_type: Option<String>,
    /// The listener's URI.
    pub received_at: Option<String>,
    pub count: u64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub count_is_floor: bool,
    /// How many wait for a node to replay them.
    pub flagged: u64,
    pub sample_message: Option<String>,
    /// When the latest failed, or where that is not stored, was sent.
    pub newest: Option<Timestamp>,
    #[serde(flatten)]
    pub place: Place,
}

impl Service {
    /// Largest first.
    pub async fn summarize_dead_letters(
        &self,
        place: &Place,
        wanted: &DeadLetterFilter,
    ) -> Result<(Vec<Group>, Coverage)> {
        let sites = self.sites(place, Subject::Messages).await?;
        let (mut groups, coverage) = of_sites(&sites, wanted).await?;
        if groups.is_empty() && !coverage.is_partial() {
            sites.confirm_tenant().await?;
            confirm_types(&sites, wanted).await?;
        }
        groups.sort_by_key(|group| Reverse(group.count));
        Ok((groups, coverage))
    }
}

/// Tells an empty answer from a type's name that lacks its namespace, or is in another case.
pub(super) async fn confirm_types(sites: &Sites<'_>, wanted: &DeadLetterFilter) -> Result<()> {
    if wanted.message_type.is_none() && wanted.exception_type.is_none() {
        return Ok(());
    }
    let (groups, _) = of_sites(sites, &DeadLetterFilter::default()).await?;
    let message_types: BTreeSet<_> = groups.iter().map(|group| &group.message_type).collect();
    let exception_types: BTreeSet<_> = groups.iter().flat_map(|group| &group.exception_type).collect();
    for (kind, name, known) in [
        ("message type", &wanted.message_type, message_types),
        ("exception type", &wanted.exception_type, exception_types),
    ] {
        let Some(name) = name.as_ref().filter(|name| !known.contains(name)) else { continue };
        if known.iter().any(|known| known.to_lowercase().ends_with(&name.to_lowercase())) {
            return Err(names::not_found(kind, name, known));
        }
    }
    Ok(())
}

async fn of_sites(sites: &Sites<'_>, wanted: &DeadLetterFilter) -> Result<(Vec<Group>, Coverage)> {
    let (groups, coverage) =
        sites.ask(|site| async move { of_site(site, &site.read().await?, wanted).await }.boxed()).await?;
    Ok((groups.concat(), coverage))
}

pub async fn of_site(site: &Site, session: &Session, wanted: &DeadLetterFilter) -> Result<Vec<Group>> {
    let mut groups = Vec::new();
    for store in site.stores(StoreKind::Messages) {
        groups.extend(of_store(site, &store, session, wanted).await?);
    }
    Ok(groups)
}

async fn of_store(site: &Site, store: &Store, session: &Session, wanted: &DeadLetterFilter) -> Result<Vec<Group>> {
    let table = store.require(TABLE)?;
    let filter = wanted.conditions(table, site)?;
    let failed = if table.has("failed_at") { "coalesce(failed_at, sent_at)" } else { "sent_at" };
    let must_decode = site.tenant.is_some();
    let statement = if must_decode {
        format!(
            "select message_type, exception_type, received_at, 1::bigint as count, {failed} as newest, \
                    (replayable is true)::int::bigint as flagged, left(exception_message, 4000) as sample, {} \
             from {table} where {filter} limit {MOST_DECODED}",
            body::COLUMNS
        )
    } else {
        format!(
            "select message_type, exception_type, received_at, count(*), max({failed}) as newest, \
                    count(*) filter (where replayable) as flagged, \
                    left(min(exception_message collate \"C\"), 4000) as sample \
             from (select * from {table} where {filter} limit {MOST_COUNTED}) letters \
             group by 1, 2, 3 order by 4 desc limit {MOST_GROUPS}"
        )
    };
    let place = Place { tenant_id: site.tenant_of(site.tenant.as_deref()), ..site.place_of(store) };
    let (mut groups, mut seen) = (BTreeMap::new(), 0);
    let mut take = |row: Row| {
        seen += row.count("count")?;
        if !must_decode || body::is_of_tenant(&body::decode(&row)?, site) {
            add(&mut groups, &row, &place)?;
        }
        Ok(ControlFlow::Continue(()))
    };
    session.each(&statement, &filter, &mut take).await?;
    let count_is_floor =
        seen >= if must_decode { MOST_DECODED } else { MOST_COUNTED } || groups.len() as u64 >= MOST_GROUPS;
    Ok(groups.into_values().map(|group| Group { count_is_floor, ..group }).collect())
}

type Alike = (String, Option<String>, Option<String>);

fn add(groups: &mut BTreeMap<Alike, Group>, row: &Row, place: &Place) -> Result<()> {
    let alike = (row.get("message_type")?, row.get("exception_type")?, row.get("received_at")?);
    let sample = row.get::<Option<&str>>("sample")?;
    let group = groups.entry(alike).or_insert_with_key(|(message_type, exception_type, received_at)| Group {
        message_type: message_type.clone(),
        exception_type: exception_type.clone(),
        received_at: received_at.clone(),
        count: 0,
        count_is_floor: false,
        flagged: 0,
        sample_message: sample.map(|sample| text::clip(&mask::credentials(sample), SAMPLE_BYTES).into_owned()),
        newest: None,
        place: place.clone(),
    });
    group.count += row.count("count")?;
    group.flagged += row.count("flagged")?;
    group.newest = group.newest.max(row.time("newest")?);
    Ok(())
}
