//! What the commands on observers and recommendations do, and when they do nothing.

use std::time::Duration;

use uuid::Uuid;

use super::{Namespace, ago, job};
use crate::chronicle::wire::{Attempt, FailedPartition, JobStatus, Observer, RetryOutcome, RunningState};

/// A retry is acknowledged this long before it has run.
const RETRY_TIME: Duration = Duration::from_millis(50);

impl Namespace {
    pub(super) fn retry(&mut self, observer: &str, partition: &str) -> RetryOutcome {
        let (observer, partition) = (observer.to_owned(), partition.to_owned());
        let state = self.observers.get(&observer).map(Observer::running_state);
        let is_it = move |failure: &FailedPartition| failure.observer_id == observer && failure.partition == partition;
        match self.failures.iter().find(|failure| is_it(failure)) {
            _ if state == Some(RunningState::Quarantined) => return RetryOutcome::ObserverQuarantined,
            None => return RetryOutcome::PartitionNotFound,
            Some(failure) if failure.is_quarantined => return RetryOutcome::PartitionQuarantined,
            Some(_) if state == Some(RunningState::Disconnected) => {}
            Some(_) => self.after(RETRY_TIME, move |namespace| namespace.run_retry(&is_it)),
        }
        RetryOutcome::Accepted
    }

    fn run_retry(&mut self, is_it: &dyn Fn(&FailedPartition) -> bool) {
        let Some(failure) = self.failures.iter_mut().find(|failure| is_it(failure)) else { return };
        if !self.still_failing.contains(&failure.partition) {
            return self.failures.retain(|failure| !is_it(failure));
        }
        let again = Attempt { occurred: Some(ago(0)), ..failure.attempts.last().cloned().unwrap_or_default() };
        failure.attempts.push(again.clone());
        let (observer, partition) = (failure.observer_id.clone(), failure.partition.clone());
        self.record_failed_retry(Uuid::new_v4(), &observer, &partition, &again);
    }

    /// The failed partitions stay as they are.
    pub(super) fn clear_quarantine(&mut self, observer: &str) {
        if self.observers.get(observer).is_some_and(|observer| observer.running_state() == RunningState::Quarantined) {
            self.catch_up(observer);
        }
    }

    /// The id of the job, which is nil if none started.
    pub(super) fn replay(&mut self, observer: &str) -> Uuid {
        if !self.can_replay(observer) {
            return Uuid::nil();
        }
        let id = Uuid::new_v4();
        self.stick_replay(id, observer, ago(0), 0, 1);
        self.finish_job_soon(id);
        id
    }

    /// This kind of job does not say what it works on.
    pub(super) fn replay_partition(&mut self, observer: &str) {
        if self.can_replay(observer) {
            let id = Uuid::new_v4();
            self.jobs.push(job(id, "ReplayObserverPartition", "[Not set]", JobStatus::Running, ago(0)));
            self.finish_job_soon(id);
        }
    }

    fn can_replay(&self, observer: &str) -> bool {
        let able = |observer: &Observer| {
            observer.running_state() == RunningState::Active && observer.is_replayable != Some(false)
        };
        self.observers.get(observer).is_some_and(able)
    }

    /// Removes a recommendation, and gives the observer that it was about.
    pub(super) fn take_recommendation(&mut self, id: Uuid) -> Option<String> {
        let position =
            self.recommendations.iter().position(|(recommendation, _)| recommendation.id == Some(id.into()))?;
        Some(self.recommendations.remove(position).1)
    }
}
