//! Marten's projections and streams.

use schemars::JsonSchema;
use serde::Deserialize;

use super::address::{Address, permitted};
use super::workers;
use crate::base::page::Paging;
use crate::base::{Json, Result, Scope};
use crate::critter::Listing;
use crate::critter::marten::ejection::RetiredShard;
use crate::critter::wolverine::restrictions::Workers;
use crate::gate::Permit;
use crate::policy::Claim;
use crate::tools::{Call, Change, Plan, Read, Report, Toolset};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct NamedProjection {
    #[serde(flatten)]
    address: Address,
    /// Such as Trips, or one shard's whole name such as Trips:V2:All.
    projection_name: String,
    /// Needed only if two stores have a projection of that name.
    worker_uri: Option<String>,
}

impl NamedProjection {
    fn claim(&self) -> Claim {
        Claim::one(self.address.scope(), &self.projection_name)
    }

    async fn workers(&self, call: &Call<'_>) -> Result<Workers> {
        let service = self.address.service.find(call).await?;
        service.projection_workers(&self.address.place(), &self.projection_name, self.worker_uri.as_deref()).await
    }
}

/// Pauses a Marten projection that Wolverine distributes, until restart_projection. Its documents go stale
/// meanwhile. It cannot reach Marten's own daemon.
#[derive(Deserialize, JsonSchema)]
pub struct PauseProjection {
    #[serde(flatten)]
    projection: NamedProjection,
}

impl Change for PauseProjection {
    const NAME: &str = "pause_projection";
    const TOOLSETS: &[Toolset] = super::TOOLSETS;
    const DESTRUCTIVE: bool = false;
    type State = Workers;

    fn claim(&self, _: &Call) -> Result<Claim> {
        Ok(self.projection.claim())
    }

    async fn plan(&self, call: &Call<'_>, _: &Claim) -> Result<Plan<Workers>> {
        let workers = self.projection.workers(call).await?;
        let freezes = "No other projection of a database is left running, so its high-water mark will stand still too.";
        let freezes = workers.are_last_projections().then_some(freezes);
        Ok(workers::plan_pause(workers).warning(freezes))
    }

    async fn apply(&self, call: &Call<'_>, permit: Permit, workers: Workers) -> Result<Report> {
        workers::pause(call, permit, workers).await
    }
}

/// Resumes a paused Marten projection that Wolverine distributes, or stops and starts one that an error halted. It
/// goes on from where it was, and halts again if the cause remains: check with diagnose_projection. Waits up to 45 s.
#[derive(Deserialize, JsonSchema)]
pub struct RestartProjection {
    #[serde(flatten)]
    projection: NamedProjection,
}

impl Change for RestartProjection {
    const NAME: &str = "restart_projection";
    const TOOLSETS: &[Toolset] = super::TOOLSETS;
    const DESTRUCTIVE: bool = false;
    type State = Workers;

    fn claim(&self, _: &Call) -> Result<Claim> {
        Ok(self.projection.claim())
    }

    async fn plan(&self, call: &Call<'_>, _: &Claim) -> Result<Plan<Workers>> {
        let may_halt =
            "If an event halted it, it meets that event again. diagnose_projection shows whether it gets past.";
        Ok(workers::plan_restart(self.projection.workers(call).await?)?.warning([may_halt]))
    }

    async fn apply(&self, call: &Call<'_>, permit: Permit, workers: Workers) -> Result<Report> {
        workers::restart(call, permit, workers).await
    }
}

/// Deletes the progress row of a retired Marten shard, so that it no longer shows as lagging. Refused unless live
/// nodes distribute projections and none of them runs or offers this one. Its documents stay.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EjectProjection {
    #[serde(flatten)]
    address: Address,
    /// The shard's whole name, such as Trips:V2:All.
    projection_name: String,
}

impl Change for EjectProjection {
    const NAME: &str = "eject_projection";
    const TOOLSETS: &[Toolset] = super::TOOLSETS;
    const DESTRUCTIVE: bool = true;
    type State = Vec<RetiredShard>;

    fn claim(&self, _: &Call) -> Result<Claim> {
        Ok(Claim::one(self.address.scope(), &self.projection_name))
    }

    async fn plan(&self, call: &Call<'_>, _: &Claim) -> Result<Plan<Self::State>> {
        let shards =
            self.address.service.find(call).await?.retired_shards(&self.address.place(), &self.projection_name).await?;
        let redeployed =
            "If this version is ever deployed again, it must be rebuilt first, or it applies old events twice.";
        Ok(Plan::new("Deletes the shard's record of its progress.", &Json::of(&shards), shards).warning([redeployed]))
    }

    async fn apply(&self, call: &Call<'_>, permit: Permit, shards: Self::State) -> Result<Report> {
        let (service, mut kept, mut failures) = (permitted(call, &permit)?, Vec::new(), Vec::new());
        for (done, shard) in shards.iter().enumerate() {
            match service.eject(&permit, shard).await {
                Ok(true) => continue,
                Ok(false) => failures.push("A row that had moved or gone in the meantime was left alone.".to_owned()),
                Err(failure) if done == kept.len() => return Err(failure),
                Err(failure) => failures.push(failure.to_string()),
            }
            kept.push(shard);
        }
        failures.dedup();
        Ok(if kept.len() < shards.len() {
            Report::changed(&kept).warning(failures)
        } else {
            Report::unchanged(failures.concat(), &kept)
        })
    }
}

/// Lists the Marten streams that have been compacted, and up to which version.
#[derive(Deserialize, JsonSchema)]
pub struct GetCompactionActivity {
    #[serde(flatten)]
    address: Address,
    #[serde(flatten)]
    paging: Paging,
}

impl Read for GetCompactionActivity {
    const NAME: &str = "get_compaction_activity";
    const TOOLSETS: &[Toolset] = super::TOOLSETS;
    type Answer = Listing;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(Some(self.address.scope()))
    }

    async fn run(self, call: &Call<'_>) -> Result<Listing> {
        self.address
            .service
            .find(call)
            .await?
            .compacted_streams(&self.address.place(), &self.paging, call.bound())
            .await
    }
}
