//! From Chronicle's observers, failures, jobs and incidents to the plain data of `health`.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::{LONGEST_CAUSE, MOST_IDS};
use crate::base::clock::Timestamp;
use crate::chronicle::{self, FailedPartition, Incidents, JobStatus, ListedObserver, RunningState, count_causes};
use crate::health::{Cause, Condition, Failures, Finding, Job, JobKind, JobState, Place, Shard, ShardState, Status};

/// `mark` is None if it was not read, and holds None if no event is meant for the observer.
pub fn shard(
    place: &Place,
    observer: &ListedObserver,
    mark: Option<Option<u64>>,
    failures: &[&FailedPartition],
) -> Shard {
    let has_no_work = observer.last_handled.is_none() && mark == Some(None);
    let state = match observer.state {
        RunningState::Active => ShardState::Running,
        RunningState::Replaying => ShardState::Replaying,
        RunningState::Quarantined => ShardState::Quarantined,
        RunningState::Suspended => ShardState::Stopped,
        // Any tool that asks about an observer where it never ran leaves it listed as Disconnected.
        RunningState::Disconnected if has_no_work => ShardState::NeverRan,
        RunningState::Disconnected => ShardState::Disconnected,
        RunningState::Unknown if observer.last_handled.is_none() => ShardState::NeverRan,
        RunningState::Unknown | RunningState::Unrecognized => ShardState::Unknown,
    };
    // A replaying observer keeps the positions that it had before, which say nothing of where it is.
    let is_measurable = state != ShardState::Replaying;
    Shard {
        place: place.clone(),
        name: observer.id.to_owned(),
        projection: observer.id.to_owned(),
        state,
        position: observer.last_handled.filter(|_| is_measurable),
        mark: mark.flatten(),
        gap: mark.filter(|_| is_measurable).map(|mark| gap(observer.last_handled, mark)),
        failed_partitions: summary(failures).map(Box::new),
        ..Shard::default()
    }
}

/// Sequences start at 0, so an observer that has handled nothing is one behind that.
fn gap(position: Option<u64>, mark: Option<u64>) -> u64 {
    let count_up_to = |position: Option<u64>| position.map_or(0, |position| position.saturating_add(1));
    count_up_to(mark).saturating_sub(count_up_to(position))
}

fn summary(failures: &[&FailedPartition]) -> Option<Failures> {
    let mut failures = failures.to_vec();
    failures.sort_by_key(|failure| Reverse((failure.last_failed(), failure.position())));
    let latest = failures.first()?;
    Some(Failures {
        count: failures.len() as u64,
        ids: failures.iter().take(MOST_IDS).map(|failure| failure.id.to_string()).collect(),
        event_sequence: latest.position(),
        cause: latest.latest_cause(LONGEST_CAUSE).map(cause),
        other_causes: count_causes(&failures).saturating_sub(1) as u64,
    })
}

fn cause(message: String) -> Cause {
    Cause { exception_type: None, message }
}

/// None for a job that is only history, as every failed retry leaves one.
pub fn job(place: &Place, job: &chronicle::Job) -> Option<Job> {
    let is_about_an_observer = job.works_on(&job.details);
    let state = match job.status {
        _ if job.is_running_although_complete() => JobState::RunningThoughComplete,
        status if status.is_underway() => JobState::Running,
        JobStatus::Stopped => JobState::Stopped,
        JobStatus::Failed if job.is_replay() => JobState::Failed,
        _ => return None,
    };
    let steps = |count: i32| u64::try_from(count).unwrap_or(0);
    Some(Job {
        place: place.clone(),
        id: job.id.to_string(),
        shard: is_about_an_observer.then(|| job.details.clone()),
        kind: match (job.is_replay(), is_about_an_observer) {
            (true, _) => JobKind::Replay,
            (false, true) => JobKind::CatchUp,
            (false, false) => JobKind::Other,
        },
        state,
        steps_done: steps(job.progress.successful_steps) + steps(job.progress.failed_steps),
        steps_total: steps(job.progress.total_steps),
        age: job.created.map(|created| Timestamp::now().since(created)),
    })
}

/// Without those about a failed partition, which has a finding already.
pub fn incidents(place: &Place, mut incidents: Incidents, failures: &[FailedPartition]) -> Vec<Finding> {
    let failed: HashSet<_> = failures.iter().map(|it| (it.observer_id.as_str(), it.partition.as_str())).collect();
    incidents.items.retain(|it| !failed.contains(&(it.observer_id.as_str(), it.partition.as_str())));
    let raised = incidents.items.into_iter().map(|incident| {
        let severity = if incident.is_critical { Status::Unhealthy } else { Status::Degraded };
        let when = incident.raised_at.map(|time| format!(" at {time}")).unwrap_or_default();
        let evidence = format!("Chronicle raised {} for {}{when}.", incident.condition, incident.observer_id);
        Finding {
            cause: incident.exception.cause(LONGEST_CAUSE).map(cause),
            projection: Some(incident.observer_id),
            ..Finding::new(severity, Condition::Incident, place, &incident.id.to_string(), evidence)
        }
    });
    let incomplete = (!incidents.is_complete).then(|| {
        let evidence = "Chronicle's own list of incidents is not complete, so more may be open.".to_owned();
        Finding::new(Status::Unknown, Condition::Incident, place, "incidents", evidence)
    });
    raised.chain(incomplete).collect()
}
