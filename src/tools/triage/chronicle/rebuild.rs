//! Replaying a whole observer.

use serde::Serialize;
use uuid::Uuid;

use crate::base::Result;
use crate::chronicle::{JobStatus, Namespace, Observer, RunningState};
use crate::gate::Permit;
use crate::tools::chronicle::replay::{self, ObserverState};
use crate::tools::{Call, Plan, Report, observe};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct After<'a> {
    #[serde(flatten)]
    observer: ObserverState<'a>,
    job_id: Uuid,
    #[serde(skip_serializing_if = "Option::is_none")]
    job_status: Option<JobStatus>,
}

pub async fn plan(namespace: &Namespace<'_>, id: &str) -> Result<Plan<Observer>> {
    let observer = replay::replayable(namespace, id).await?;
    let harm = if observer.kind.builds_a_read_model() {
        "Its read model is emptied, and is incomplete until the replay ends."
    } else {
        "It is not a projection: every side effect that it ever had is repeated."
    };
    let effect = format!("Has {id} handle all of its events in {} again, from the first.", namespace.name());
    let is_unused = observer.last_handled.is_none();
    let unused =
        is_unused.then(|| format!("It has handled nothing in {}: is that the tenantId meant?", namespace.name()));
    let plan = Plan::new(effect, &ObserverState::from(&observer), observer.clone());
    Ok(plan
        .warning([harm, "It handles no new event until the replay ends, also if its job is stopped."])
        .warning(unused))
}

pub async fn apply(call: &Call<'_>, permit: Permit, observer: Observer) -> Result<Report> {
    let chronicle = call.chronicle()?;
    let namespace = chronicle.open(permit.scope()).await?;
    let Some(job_id) = chronicle.replay_observer(permit.target()?, &observer).await? else {
        return Ok(Report::unchanged(
            "Chronicle started no replay. Call diagnose_observer.",
            &ObserverState::from(&observer),
        ));
    };
    let look = || async { tokio::try_join!(namespace.observer(&observer.id), namespace.job(job_id)) };
    let Some((now, job)) = observe(look, |(now, _)| now.state != RunningState::Unknown).await else {
        return Ok(Report::accepted(format!("Chronicle started job {job_id}, but could not be read afterwards."), &()));
    };
    let job_status = job.map(|job| job.status);
    let after = After { observer: (&now).into(), job_id, job_status };
    Ok(match job_status {
        Some(status) => replay::report(status, &after),
        None => Report::accepted(
            "Its job is not listed, which is usual: a short replay ends and removes it. diagnose_observer shows the result.",
            &after,
        ),
    })
}
