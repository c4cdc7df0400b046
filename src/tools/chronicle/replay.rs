//! What the replay of a partition and the replay of a whole observer share.

use serde::Serialize;

use crate::base::{Failure, Result};
use crate::chronicle::{JobStatus, Namespace, Observer, ObserverKind, RunningState};
use crate::tools::Report;

/// An observer before or after a repair.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ObserverState<'a> {
    observer_id: &'a str,
    #[serde(rename = "type")]
    kind: ObserverKind,
    running_state: RunningState,
}

impl<'a> From<&'a Observer> for ObserverState<'a> {
    fn from(observer: &'a Observer) -> Self {
        Self { observer_id: &observer.id, kind: observer.kind, running_state: observer.state }
    }
}

/// The observer, unless Chronicle would accept a replay of it and do nothing.
pub async fn replayable(namespace: &Namespace<'_>, id: &str) -> Result<Observer> {
    let observer = namespace.observer_details(namespace.observer(id).await?).await?;
    match obstacle(&observer) {
        Some(why) => Err(Failure::refused(format!("Chronicle would replay nothing for {id}: {why}"))),
        None => Ok(observer),
    }
}

fn obstacle(observer: &Observer) -> Option<&'static str> {
    const NO_CLIENT: &str = "no client is connected to handle its events. Start the service that hosts it first.";
    match observer.state {
        _ if !observer.is_replayable => Some("it is declared as not replayable."),
        RunningState::Replaying => Some("it is already replaying. See its job with list_jobs."),
        RunningState::Quarantined => Some("it is quarantined. Call clear_observer_quarantine first."),
        RunningState::Unknown => Some("it is not running in this namespace, so no client is connected to it here."),
        RunningState::Disconnected => Some(NO_CLIENT),
        _ if observer.is_subscribed == Some(false) => Some(NO_CLIENT),
        _ => None,
    }
}

/// What came of a replay whose job has this status.
pub fn report(job: JobStatus, after: &impl Serialize) -> Report {
    match job {
        JobStatus::CompletedSuccessfully => Report::changed(after),
        JobStatus::Failed | JobStatus::CompletedWithFailures => {
            Report::changed(after).warning(["The replay ran and failed. get_job_steps has the exception."])
        }
        _ => Report::accepted(
            "The replay is under way. Follow it with get_job: its job removes itself when it succeeds.",
            after,
        ),
    }
}
