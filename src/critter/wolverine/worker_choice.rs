//! Finds the workers that a projection's or a listener's name means.

use std::collections::BTreeSet;

use super::backlog;
use super::cluster::{Cluster, Liveness, RESTRICTIONS};
use super::restrictions::Workers;
use super::worker::listener_endpoint;
use crate::base::{Failure, Result, names};
use crate::critter::Service;
use crate::critter::layout::StoreKind;
use crate::critter::marten::distribution::{Distribution, Runner};
use crate::critter::marten::progress::Progress;
use crate::critter::marten::shard_name::alike;
use crate::critter::site::Site;
use crate::critter::sites::{Subject, ambiguous};
use crate::health::Place;

impl Service {
    /// With a tenant, only workers that serve no other.
    pub async fn projection_workers(&self, place: &Place, name: &str, worker_uri: Option<&str>) -> Result<Workers> {
        let (clusters, sites) = (self.clusters().await?, self.sites(place, Subject::Events).await?);
        let is_narrowed = place.tenant_id.is_some() || place.database_identifier.is_some();
        let sites = if is_narrowed { sites.all_or_failure()? } else { sites.open };
        let mut runners = match is_narrowed {
            true => sites.iter().flat_map(|site| Distribution::at(&clusters, site).runners).collect(),
            false => Distribution::everywhere(&clusters).runners,
        };
        let known: BTreeSet<_> = runners.iter().map(|runner| runner.projection.shard.projection.clone()).collect();
        runners.retain(|runner| runner.projection.shard.is_meant_by(name));
        if runners.is_empty() {
            return Err(no_worker(&sites, name, known).await?);
        }
        if let Some(tenant) = sites.iter().find_map(Site::tenant_filter) {
            runners.retain(|runner| runner.projection.shard.tenant.as_ref().is_some_and(|own| alike(own, tenant)));
            if runners.is_empty() {
                return Err(Failure::refused(
                    "No worker runs this projection for that tenant alone. Leave out tenantId to act for every tenant, \
                     which needs a grant for the namespace *.",
                ));
            }
        }
        let uris: Vec<_> = runners.iter().map(|runner| runner.uri).collect();
        if place.store_uri.is_some() && is_also_in_another_store(&sites, name).await? && worker_uri.is_none() {
            return Err(ambiguous("store's projection", "workerUri", uris));
        }
        runners.retain(|runner| worker_uri.is_none_or(|uri| uri == runner.uri));
        let first = runners.first().ok_or_else(|| names::not_found("worker", worker_uri.unwrap_or_default(), &uris))?;
        // Nothing in the database ties a store's name in a URI to its schema.
        let is_elsewhere = |runner: &Runner| {
            runner.projection.store != first.projection.store || !std::ptr::eq(runner.cluster, first.cluster)
        };
        if runners.iter().any(is_elsewhere) {
            return Err(ambiguous("store's projection", "workerUri", uris));
        }
        workers(
            first.cluster,
            runners.iter().map(|runner| runner.uri.to_owned()).collect(),
            place.tenant_id.clone(),
            false,
        )
    }

    /// By the queue's name, the endpoint's URI or the worker's.
    pub async fn listener_workers(&self, name: &str) -> Result<Workers> {
        let clusters = self.require_clusters().await?;
        let all: Vec<_> = clusters.iter().flat_map(listeners).collect();
        let is_meant = |listener: &&Listener| {
            let queue = listener.endpoint.rsplit('/').next().unwrap_or_default();
            [listener.uri.as_str(), &listener.endpoint, queue]
                .iter()
                .any(|own| alike(own.trim_end_matches('/'), name.trim_end_matches('/')))
        };
        match all.iter().filter(is_meant).collect::<Vec<_>>().as_slice() {
            [] => Err(names::not_found(
                "exclusive listener or PostgreSQL queue",
                name,
                all.iter().map(|listener| &listener.endpoint),
            )),
            [only] if only.cluster.liveness == Liveness::Solo => Err(Failure::refused(
                "No node is registered, as in Solo mode, where listeners ignore pauses in the database.",
            )),
            [only] => workers(only.cluster, vec![only.uri.clone()], None, only.is_ordinary),
            several => Err(ambiguous("listener", "listener", several.iter().map(|listener| &listener.uri))),
        }
    }
}

struct Listener<'a> {
    cluster: &'a Cluster,
    /// What a restriction must name.
    uri: String,
    endpoint: String,
    /// It runs on every node, and is no worker.
    is_ordinary: bool,
}

fn listeners(cluster: &Cluster) -> Vec<Listener<'_>> {
    let workers = cluster.current_workers().filter_map(|(uri, _)| Some((uri.clone(), listener_endpoint(uri)?)));
    let mut listeners: Vec<_> =
        workers.map(|(uri, endpoint)| Listener { cluster, uri, endpoint, is_ordinary: false }).collect();
    for queue in backlog::queues(&cluster.site) {
        let endpoint = queue.uri.trim_end_matches('/').to_owned();
        if !listeners.iter().any(|listener| alike(&listener.endpoint, &endpoint)) {
            listeners.push(Listener { cluster, uri: queue.uri, endpoint, is_ordinary: true });
        }
    }
    listeners
}

fn workers(
    cluster: &Cluster,
    uris: Vec<String>,
    tenant: Option<String>,
    waits_for_node_start: bool,
) -> Result<Workers> {
    cluster.store.require(RESTRICTIONS)?;
    Ok(Workers { cluster: cluster.clone(), uris, tenant, waits_for_node_start })
}

/// Tells a projection that has no worker from a name that means none.
async fn no_worker(sites: &[Site], name: &str, mut known: BTreeSet<String>) -> Result<Failure> {
    for site in sites.iter().take(4) {
        for store in site.stores(StoreKind::Events) {
            let shards = Progress::read(&store, &site.read().await?).await?.shards;
            if shards.iter().any(|shard| shard.name.is_meant_by(name)) {
                return Ok(Failure::unsupported(
                    "Wolverine has no worker for this projection there: Marten's own daemon runs it, or it is retired. \
                     The database cannot reach that daemon. Restart the service, or use IProjectionDaemon in its code.",
                ));
            }
            for shard in shards {
                known.remove(&shard.name.projection.to_lowercase());
                known.insert(shard.name.projection);
            }
        }
    }
    Ok(names::not_found("projection", name, known))
}

/// Fails unless the store that the call names has the projection.
async fn is_also_in_another_store(sites: &[Site], name: &str) -> Result<bool> {
    let (mut known, mut is_there, mut is_elsewhere) = (BTreeSet::new(), false, false);
    for site in sites {
        for store in site.layout.stores(StoreKind::Events) {
            let shards = Progress::read(&store, &site.read().await?).await?.shards;
            let has_it = shards.iter().any(|shard| shard.name.is_meant_by(name));
            if site.stores(StoreKind::Events).iter().any(|named| named.schema == store.schema) {
                is_there |= has_it;
                known.extend(shards.into_iter().map(|shard| shard.name.projection));
            } else {
                is_elsewhere |= has_it;
            }
        }
    }
    if is_there { Ok(is_elsewhere) } else { Err(names::not_found("projection of that store", name, known)) }
}
