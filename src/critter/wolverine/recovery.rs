//! What keeps a node's recovery pass from moving any flagged dead letter.

use std::fmt;

use uuid::Uuid;

use super::backlog::INBOX;
use super::cluster::{Cluster, Liveness};
use super::dead_letters::TABLE;
use super::worker::recovered_store;
use crate::base::Result;
use crate::critter::layout::Store;
use crate::critter::marten::shard_name::alike;
use crate::critter::postgres::{Filter, Session};
use crate::critter::site::Site;

/// Why even a live node would leave a flagged letter where it is.
#[derive(Clone, Debug)]
pub enum Hindrance {
    Blocked(Vec<Uuid>),
    TenantDisabled,
    WorkerPaused(String),
    WorkerUnassigned(String),
}

impl Hindrance {
    pub fn of(site: &Site, store: &Store, blockers: &[Uuid], clusters: &[Cluster]) -> Option<Self> {
        let tenants = &site.entry.tenants;
        if !blockers.is_empty() {
            return Some(Self::Blocked(blockers.to_vec()));
        }
        if !tenants.is_empty() && tenants.iter().all(|tenant| tenant.is_disabled) {
            return Some(Self::TenantDisabled);
        }
        // The service may know its only database by another name, as behind a proxy.
        let is_of_store = |(database, schema): (String, String)| {
            alike(&schema, &store.schema)
                && (site.is_only_database || alike(&database, &site.entry.database.address().database))
        };
        let live = clusters.iter().filter(|cluster| cluster.liveness == Liveness::Live);
        // No node lists it among its capabilities, so once it is unassigned, only the record of its start names it.
        let workers = live.flat_map(|cluster| &cluster.workers);
        let own: Vec<_> = workers.filter(|(uri, _)| recovered_store(uri).is_some_and(is_of_store)).collect();
        if own.iter().any(|(_, worker)| worker.node.is_some() && !worker.is_paused) {
            return None;
        }
        let (uri, worker) = own.iter().max_by_key(|(_, worker)| worker.is_paused)?;
        Some(if worker.is_paused { Self::WorkerPaused } else { Self::WorkerUnassigned }((*uri).clone()))
    }
}

impl fmt::Display for Hindrance {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Blocked(ids) => {
                formatter.write_str(
                    "Every replay in the store fails because of a message that is flagged while also in the inbox, \
                     or has no listener. Discard such a letter; such an inbox row must be deleted in the database.",
                )?;
                let ids: Vec<_> = ids.iter().map(Uuid::to_string).collect();
                if ids.is_empty() { Ok(()) } else { write!(formatter, " The ids: {}.", ids.join(", ")) }
            }
            Self::TenantDisabled => {
                write!(formatter, "The tenant is disabled, so no node runs its messages until enable_tenant.")
            }
            Self::WorkerPaused(uri) => write!(
                formatter,
                "The worker that replays dead letters, {uri}, is paused. Whoever paused it must delete its row in \
                 wolverine_agent_restrictions."
            ),
            Self::WorkerUnassigned(uri) => write!(
                formatter,
                "No live node runs the worker that replays dead letters, {uri}. The leading node should assign it within 10 s."
            ),
        }
    }
}

/// The first few flagged letters that cannot be copied to the inbox, and unclaimed inbox rows with no listener.
pub async fn blockers(store: &Store, session: &Session) -> Result<Vec<Uuid>> {
    let (letters, inbox) = (store.require(TABLE)?, store.require(INBOX)?);
    let same_listener = if inbox.is_keyed_by("received_at") { "and i.received_at = d.received_at" } else { "" };
    let statement = format!(
        "select id from {letters} d \
         where replayable and (received_at is null or exists (select from {inbox} i where i.id = d.id {same_listener})) \
         union select id from {inbox} where status = 'Incoming' and owner_id = 0 and received_at is null \
         order by id limit 5"
    );
    session.rows(&statement, Filter::NONE).await?.iter().map(|row| row.get("id")).collect()
}
