//! Deleting the progress row of a retired shard. Done to a live one, it would apply old events a second time.

use std::collections::BTreeSet;

use futures_util::FutureExt;
use serde::Serialize;

use super::distribution::Distribution;
use super::progress::{Progress, TABLE};
use crate::base::{Failure, Result, names};
use crate::critter::Service;
use crate::critter::layout::{Store, StoreKind};
use crate::critter::postgres::Filter;
use crate::critter::site::Site;
use crate::critter::sites::{Subject, ambiguous, require_all_answered};
use crate::critter::wolverine::cluster::Cluster;
use crate::gate::Permit;
use crate::health::Place;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RetiredShard {
    pub shard_name: String,
    position: Option<u64>,
    #[serde(flatten)]
    place: Place,
    #[serde(skip)]
    projection: String,
    #[serde(skip)]
    reason_to_keep: Option<&'static str>,
    #[serde(skip)]
    home: (Site, Store),
}

impl Service {
    /// The one shard that the name means, in each database that has it.
    pub async fn retired_shards(&self, place: &Place, name: &str) -> Result<Vec<RetiredShard>> {
        let (clusters, sites) = (self.clusters().await?, self.sites(place, Subject::Events).await?);
        let (all, coverage) = sites.ask(|site| shards_of(site, &clusters).boxed()).await?;
        require_all_answered(&coverage)?;
        let (meant, others): (Vec<_>, Vec<_>) =
            all.into_iter().flatten().partition(|shard| shard.shard_name == name || shard.projection == name);
        let Some(first) = meant.first() else {
            return Err(names::not_found(
                "shard",
                name,
                others.iter().map(|shard| &shard.shard_name).collect::<BTreeSet<_>>(),
            ));
        };
        if meant.iter().any(|shard| shard.shard_name != first.shard_name) {
            return Err(ambiguous(
                "shard",
                "projectionName",
                meant.iter().map(|shard| &shard.shard_name).collect::<BTreeSet<_>>(),
            ));
        }
        if meant.iter().any(|shard| shard.place.store_uri != first.place.store_uri) {
            return Err(ambiguous("store's shard", "storeUri", meant.iter().map(|shard| &shard.place)));
        }
        if place.tenant_id.is_some() && meant.iter().any(|shard| shard.place.tenant_id != place.tenant_id) {
            return Err(Failure::refused(
                "That shard is not this tenant's alone. Leave out tenantId, which needs a grant for the namespace *.",
            ));
        }
        match meant.iter().find_map(|shard| shard.reason_to_keep) {
            Some(reason) => Err(Failure::refused(format!(
                "{} may be in use: {reason}. Ejecting a shard in use makes it apply its events twice.",
                first.shard_name
            ))),
            None => Ok(meant),
        }
    }

    /// False if it has moved or gone since it was read.
    pub async fn eject(&self, permit: &Permit, shard: &RetiredShard) -> Result<bool> {
        self.check_reach(permit, shard.place.tenant_id.as_deref())?;
        let ((site, store), mut filter) = (&shard.home, Filter::default());
        filter.compare("name =", Some(&shard.shard_name));
        filter.compare("coalesce(last_seq_id, 0) =", Some(shard.position.unwrap_or_default()));
        let statement = format!("delete from {} where {filter}", store.require(TABLE)?);
        Ok(site.entry.database.change(permit, &statement, &filter).await? > 0)
    }
}

async fn shards_of(site: &Site, clusters: &[Cluster]) -> Result<Vec<RetiredShard>> {
    let (distribution, mut shards) = (Distribution::at(clusters, site), Vec::new());
    for store in site.stores(StoreKind::Events) {
        let rows = Progress::read(&store, &site.read().await?).await?.shards;
        shards.extend(rows.iter().map(|row| RetiredShard {
            shard_name: row.stored_name.clone(),
            position: row.position.sequence,
            place: Place { tenant_id: site.tenant_of(row.name.tenant.as_deref()), ..site.place_of(&store) },
            projection: row.name.projection.clone(),
            reason_to_keep: distribution.reason_to_keep(row, &rows),
            home: (site.clone(), store.clone()),
        }));
    }
    Ok(shards)
}
