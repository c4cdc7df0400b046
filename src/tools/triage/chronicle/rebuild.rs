//! Replaying a whole observer.

use serde::Serialize;
use uuid::Uuid;

use crate::base::{Failure, Result};
use crate::chronicle::{JobStatus, Namespace, Observer, ObserverKind, RunningState};
use crate::gate::Permit;
use crate::tools::{Call, Plan, Report, observe};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct State<'a> {
    observer_id: &'a str,
    #[serde(rename = "type")]
    kind: ObserverKind,
    running_state: RunningState,
    #[serde(skip_serializing_if = "Option::is_none")]
    job_id: Option<Uuid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    job_status: Option<JobStatus>,
}

impl<'a> From<&'a Observer> for State<'a> {
    fn from(observer: &'a Observer) -> Self {
        let Observer { id, kind, state, .. } = observer;
        Self { observer_id: id, kind: *kind, running_state: *state, job_id: None, job_status: None }
    }
}

pub async fn plan(namespace: &Namespace<'_>, id: &str) -> Result<Plan<Observer>> {
    let observer = namespace.observer_details(namespace.observer(id).await?).await?;
    if let Some(obstacle) = observer.replay_obstacle() {
        return Err(Failure::refused(format!("Chronicle would replay nothing for {id}: {obstacle}")));
    }
    let harm = match observer.kind {
        ObserverKind::Projection | ObserverKind::Reducer => {
            "Its read model is emptied, and is incomplete until the replay ends."
        }
        _ => "It is not a projection: every side effect that it ever had is repeated.",
    };
    let effect = format!("Has {id} handle all of its events in {} again, from the first.", namespace.name());
    let is_unused = observer.last_handled.is_none();
    let unused =
        is_unused.then(|| format!("It has handled nothing in {}: is that the tenantId meant?", namespace.name()));
    let plan = Plan::new(effect, &State::from(&observer), observer.clone());
    Ok(plan.warning([harm, "It handles no new event until the replay ends."]).warning(unused))
}

pub async fn apply(call: &Call<'_>, permit: Permit, observer: Observer) -> Result<Report> {
    let chronicle = call.chronicle()?;
    let namespace = chronicle.open(permit.scope()).await?;
    let Some(job_id) = chronicle.replay_observer(permit.target()?, &observer).await? else {
        return Ok(Report::unchanged("Chronicle started no replay. Call diagnose_observer.", &State::from(&observer)));
    };
    let look = || async { tokio::try_join!(namespace.observer(&observer.id), namespace.jobs_but_past_retries()) };
    let Some((now, jobs)) = observe(look, |(now, _)| now.state != RunningState::Unknown).await else {
        return Ok(Report::accepted(format!("Chronicle started job {job_id}, but could not be read afterwards."), &()));
    };
    let job_status = jobs.iter().find(|job| job.id == job_id).map(|job| job.status);
    let after = State { job_id: Some(job_id), job_status, ..State::from(&now) };
    Ok(match job_status {
        Some(JobStatus::CompletedSuccessfully) => Report::changed(&after),
        Some(JobStatus::Failed | JobStatus::CompletedWithFailures) => {
            Report::changed(&after).warning(["The replay ran and failed. get_job_steps has the exception."])
        }
        Some(_) => {
            Report::accepted("The replay is under way. Follow it with get_job; stopping it is an outage.", &after)
        }
        None => Report::accepted(
            "Its job is not listed, which is usual: a short replay ends and removes it. diagnose_observer shows the result.",
            &after,
        ),
    })
}
