//! The two repairs that have one name in every backend.

use schemars::JsonSchema;
use serde::Deserialize;

use super::EVENT_BACKENDS;
use super::chronicle::retry::{self, Retries};
use super::chronicle::{rebuild, refuse_other_places};
use super::service::{self, Service, fleet_has_no, refuse_on_chronicle, require_unambiguous};
use crate::base::{Failure, Result};
use crate::chronicle::{Namespace, Observer, Store};
use crate::critter::wolverine::selection::{Disposal, Selected};
use crate::gate::Permit;
use crate::health::rebuild_command;
use crate::policy::Claim;
use crate::tools::chronicle::guid;
use crate::tools::critter::DeadLetterSelection;
use crate::tools::{Call, Change, Plan, Report, Toolset};

/// Has dead letters handled again; mend their cause first. On Chronicle, it retries the failed partitions with these
/// `ids` in one namespace (by default the configured one), and says of each whether it recovered. On Wolverine, it
/// flags them, by `ids` or as one summary group, for a live node to run.
#[derive(Deserialize, JsonSchema)]
pub struct ReplayDeadLetters {
    #[serde(flatten)]
    selection: DeadLetterSelection,
}

pub enum Replay {
    Chronicle(Retries),
    Wolverine(Box<Selected>),
}

impl Change for ReplayDeadLetters {
    const NAME: &str = "replay_dead_letters";
    const TOOLSETS: &[Toolset] = EVENT_BACKENDS;
    const DESTRUCTIVE: bool = false;
    type State = Replay;

    fn claim(&self, call: &Call) -> Result<Claim> {
        let (claim, address) = (self.selection.claim()?, &self.selection.address);
        if !service::is_chronicles(call, &address.service.service_name) {
            return Ok(claim);
        }
        refuse_other_places(&address.place())?;
        refuse_on_chronicle(&[("messageType", self.selection.ids.is_none())])?;
        claim.targets().iter().try_for_each(|id| guid("Each of ids", id).map(drop))?;
        let scope = service::scope_of(call, &address.service.service_name, address.tenant_id.as_deref());
        Ok(Claim::many(scope, claim.targets().to_vec()))
    }

    async fn plan(&self, call: &Call<'_>, claim: &Claim) -> Result<Plan<Replay>> {
        match require_unambiguous(call, &self.selection.address.service.service_name).await? {
            Service::Chronicle(store) => {
                Ok(retry::plan(&claimed(store, claim).await?, claim.targets()).await?.map(Replay::Chronicle))
            }
            Service::Critter(_) => {
                let plan = self.selection.plan(call, claim, Disposal::Replay).await?;
                Ok(plan.map(|selected| Replay::Wolverine(selected.into())))
            }
            Service::Fleet(_) => Err(fleet_has_no("dead letters")),
        }
    }

    async fn apply(&self, call: &Call<'_>, permit: Permit, replay: Replay) -> Result<Report> {
        match replay {
            Replay::Chronicle(retries) => retry::apply(call, permit, retries).await,
            Replay::Wolverine(selected) => self.selection.apply(call, permit, *selected).await,
        }
    }
}

/// Replays a Chronicle observer from its first event. This is destructive: a projection's read model is empty until
/// the replay refills it, and a reactor repeats every side effect (mails, payments). To retry only what failed, call
/// replay_dead_letters. A Marten rebuild needs the service's own code, so the answer there is the command to run.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RebuildProjection {
    /// A Chronicle event store, or a Marten service.
    service_name: String,
    /// The namespace. Default: the configured one.
    tenant_id: Option<String>,
    /// The observer's id, or the Marten projection's name. It is the target that a grant names.
    projection_name: String,
}

impl Change for RebuildProjection {
    const NAME: &str = "rebuild_projection";
    const TOOLSETS: &[Toolset] = EVENT_BACKENDS;
    const DESTRUCTIVE: bool = true;
    type State = Observer;

    fn claim(&self, call: &Call) -> Result<Claim> {
        Ok(Claim::one(service::scope_of(call, &self.service_name, self.tenant_id.as_deref()), &self.projection_name))
    }

    async fn plan(&self, call: &Call<'_>, claim: &Claim) -> Result<Plan<Observer>> {
        match require_unambiguous(call, &self.service_name).await? {
            Service::Chronicle(store) => rebuild::plan(&claimed(store, claim).await?, &self.projection_name).await,
            Service::Critter(_) => Err(needs_the_services_code(&self.projection_name)),
            Service::Fleet(_) => Err(fleet_has_no("projections")),
        }
    }

    async fn apply(&self, call: &Call<'_>, permit: Permit, observer: Observer) -> Result<Report> {
        rebuild::apply(call, permit, observer).await
    }
}

fn needs_the_services_code(projection: &str) -> Failure {
    Failure::unsupported(format!(
        "A Marten rebuild runs the projection's own code. In the service's project, run `{}`. To restart a halted \
         shard, call restart_projection.",
        rebuild_command(projection)
    ))
}

async fn claimed<'a>(store: Store<'a>, claim: &Claim) -> Result<Namespace<'a>> {
    store.namespace(&claim.scope().namespace).await
}
