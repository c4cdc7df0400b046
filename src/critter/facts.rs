//! Everything that a verdict on a service needs, from all of its databases at once.

use futures_util::FutureExt;
use futures_util::future::try_join_all;
use uuid::Uuid;

use super::Service;
use super::layout::StoreKind;
use super::marten::shards;
use super::postgres::Session;
use super::site::Site;
use super::sites::Subject;
use super::wolverine::backlog;
use super::wolverine::cluster::Cluster;
use super::wolverine::dead_letter_groups::{self, Group};
use super::wolverine::dead_letters::DeadLetterFilter;
use super::wolverine::recovery::{self, Hindrance};
use crate::base::{Code, Result};
use crate::health::{BlockedReplays, DeadLetterGroup, Facts, Place, Silent};

/// The part of the facts that a question needs. Counting dead letters takes longer than all the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Aspect {
    #[default]
    Everything,
    /// Shards, marks and nodes.
    Projections,
    /// Those, and the messages that wait.
    Backlog,
}

impl Service {
    /// With a tenant, what is that tenant's or shared.
    pub async fn facts(&self, place: &Place, aspect: Aspect) -> Result<Facts> {
        let sites = self.sites(place, Subject::Everything).await?;
        let is_main_down = sites.has_lost_main();
        let clusters = if is_main_down { Ok(Vec::new()) } else { self.clusters().await };
        let known = clusters.as_deref().unwrap_or_default();
        let (parts, mut coverage) = sites.ask(|site| of_site(site, known, aspect).boxed()).await?;
        if let Err(failure) = &clusters {
            sites.note_loss_of_main(&mut coverage, failure);
        }
        let nodes = known.iter().flat_map(|cluster| cluster.nodes.iter().chain(&cluster.departed).cloned()).collect();
        let mut facts = Facts { coverage, nodes, ..Facts::default() };
        parts.into_iter().for_each(|part| facts.absorb(part));
        if facts.dead_letters.is_empty() && facts.backlog.is_empty() && !facts.coverage.is_partial() {
            sites.confirm_tenant().await?;
        }
        Ok(facts)
    }
}

/// A message table that is locked or slow does not hide what the projections showed.
async fn of_site(site: &Site, clusters: &[Cluster], aspect: Aspect) -> Result<Facts> {
    let mut facts = Facts::default();
    for store in site.stores(StoreKind::Events) {
        facts.absorb(shards::of_store(site, &store, &site.read().await?, clusters).await?);
    }
    match messages(site, clusters, aspect).await {
        Ok(messages) => facts.absorb(messages),
        Err(failure) if failure.code() == Code::Timeout && !facts.marks.is_empty() => {
            let reason = format!("Its projections were read, but not its messages. {failure}");
            facts.coverage.silent.push(Silent { database: site.entry.label(), reason });
        }
        Err(failure) => return Err(failure),
    }
    Ok(facts)
}

async fn messages(site: &Site, clusters: &[Cluster], aspect: Aspect) -> Result<Facts> {
    if aspect == Aspect::Projections {
        return Ok(Facts::default());
    }
    let session = site.read().await?;
    let dead_letters = async {
        match aspect {
            Aspect::Everything => dead_letters(site, &session, clusters).await,
            Aspect::Projections | Aspect::Backlog => Ok(Facts::default()),
        }
    };
    let (dead_letters, backlog) = tokio::try_join!(dead_letters, backlog::of_site(site, &session, clusters))?;
    Ok(Facts { backlog, ..dead_letters })
}

async fn dead_letters(site: &Site, session: &Session, clusters: &[Cluster]) -> Result<Facts> {
    let (stores, all) = (site.stores(StoreKind::Messages), DeadLetterFilter::default());
    let blockers = try_join_all(stores.iter().map(|store| recovery::blockers(store, session)));
    let (groups, blockers) = tokio::try_join!(dead_letter_groups::of_site(site, session, &all), blockers)?;
    let blocked = stores.iter().zip(blockers).filter(|_| !groups.is_empty()).filter_map(|(store, blockers)| {
        let (hindrance, ids) = match Hindrance::of(site, store, &blockers, clusters)? {
            // They may be another tenant's.
            Hindrance::Blocked(_) if site.tenant_filter().is_some() => (Hindrance::Blocked(Vec::new()), Vec::new()),
            blocked @ Hindrance::Blocked(_) => (blocked, blockers.iter().map(Uuid::to_string).collect()),
            paused @ Hindrance::WorkerPaused(_) => (paused, Vec::new()),
            // The one is meant, and the other passes within seconds.
            Hindrance::TenantDisabled | Hindrance::WorkerUnassigned(_) => return None,
        };
        Some(BlockedReplays { place: site.place_of(store), reason: hindrance.to_string(), ids })
    });
    Ok(Facts { blocked_replays: blocked.collect(), dead_letters: across_listeners(groups), ..Facts::default() })
}

fn across_listeners(groups: Vec<Group>) -> Vec<DeadLetterGroup> {
    let mut merged: Vec<DeadLetterGroup> = Vec::new();
    for Group { place, message_type, exception_type, count, count_is_floor, flagged, sample_message, newest, .. } in
        groups
    {
        // Groups that differ only in their listener follow one another.
        match merged.last_mut().filter(|last| {
            (&last.place, &last.message_type, &last.exception_type) == (&place, &message_type, &exception_type)
        }) {
            Some(last) => {
                (last.count, last.flagged, last.newest) =
                    (last.count + count, last.flagged + flagged, last.newest.max(newest))
            }
            None => merged.push(DeadLetterGroup {
                place,
                message_type,
                exception_type,
                count,
                count_is_floor,
                flagged,
                sample_message,
                newest,
            }),
        }
    }
    merged
}
