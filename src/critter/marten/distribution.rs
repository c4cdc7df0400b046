//! Which of Wolverine's workers run the projections of one database.

use super::progress::ShardRow;
use super::shard_name::{ShardName, alike};
use crate::critter::layout::StoreKind;
use crate::critter::site::Site;
use crate::critter::wolverine::cluster::{Cluster, STALE_AFTER, Worker};
use crate::critter::wolverine::worker::ProjectionWorker;

#[derive(Clone, Copy)]
pub struct Runner<'a> {
    pub cluster: &'a Cluster,
    pub uri: &'a str,
    pub worker: &'a Worker,
    pub projection: &'a ProjectionWorker,
}

/// Empty under Marten's own daemon.
pub struct Distribution<'a> {
    pub runners: Vec<Runner<'a>>,
    /// A worker's URI does not say which of several stores in a database it serves.
    pub is_of_one_store: bool,
}

impl Runner<'_> {
    pub fn is_with_live_node(&self) -> bool {
        self.worker.is_offered || self.worker.node.is_some()
    }
}

impl<'a> Distribution<'a> {
    pub fn everywhere(clusters: &'a [Cluster]) -> Self {
        let runners = clusters.iter().flat_map(|cluster| {
            let workers = cluster.current_workers();
            workers.filter_map(move |(uri, worker)| {
                Some(Runner { cluster, uri, worker, projection: worker.projection.as_ref()? })
            })
        });
        Self { runners: runners.collect(), is_of_one_store: false }
    }

    /// The service may know a database by another name than Sluice does, as behind a proxy. So names are compared only
    /// where there is more than one database to choose from.
    pub fn at(clusters: &'a [Cluster], site: &Site) -> Self {
        let mut runners = Self::everywhere(clusters).runners;
        let address = site.entry.database.address();
        let vary = |runners: &[Runner], part: fn(&ProjectionWorker) -> Option<&String>| {
            runners.windows(2).any(|pair| {
                pair.first().map(|one| part(one.projection)) != pair.last().map(|other| part(other.projection))
            })
        };
        if !site.is_only_database || vary(&runners, |worker| Some(&worker.database)) {
            runners.retain(|runner| alike(&runner.projection.database, &address.database));
        }
        if site.entry.identifier != address.database || vary(&runners, |worker| worker.server.as_ref()) {
            let is_host = |server: &String| address.hosts.iter().any(|host| alike(&host.name, server));
            runners.retain(|runner| runner.projection.server.as_ref().is_some_and(is_host));
        }
        Self { runners, is_of_one_store: site.layout.stores(StoreKind::Events).len() == 1 }
    }

    pub fn of(&self, shard: &ShardName) -> impl Iterator<Item = Runner<'a>> {
        self.runners.iter().copied().filter(|runner| runner.projection.shard.overlaps(shard))
    }

    /// Why the shard must be taken to be in use, or none if it is retired. `siblings` are the shards of its store,
    /// which show that Wolverine distributes this store if the database has several.
    pub fn reason_to_keep(&self, shard: &ShardRow, siblings: &[ShardRow]) -> Option<&'static str> {
        let is_live = |name: &ShardName| self.of(name).any(|runner| runner.is_with_live_node());
        let is_distributed = match self.is_of_one_store {
            false => siblings.iter().any(|sibling| is_live(&sibling.name)),
            true => self.runners.iter().any(Runner::is_with_live_node),
        };
        if !is_distributed {
            Some("no live node distributes this store's projections, so nothing shows which of them are still in use")
        } else if is_live(&shard.name) {
            Some("a live node runs or offers it")
        } else if shard.moved_ago.is_some_and(|ago| ago < STALE_AFTER) {
            Some("it advanced within the last minute, so something runs it")
        } else {
            // A member of a composite projection has a row, and no worker of its own.
            let is_level =
                |other: &ShardRow| other.position.sequence == shard.position.sequence && is_live(&other.name);
            let reason = "it is level with a running shard, as a member of a composite projection would be";
            siblings.iter().any(is_level).then_some(reason)
        }
    }
}
