//! Jobs, and what the commands on them do. Like the real server, it ignores in silence those that do not apply.

use std::time::Duration;

use uuid::Uuid;

use super::{Namespace, ago};
use crate::chronicle::wire::{
    Attempt, Job, JobProgress, JobStatus, RunningState, StatusChange, Step, StepProgress, StepStatus, Time,
};

/// How long a replay takes, unless it is stuck.
const REPLAY_TIME: Duration = Duration::from_millis(400);
/// How long a deleted job stays as Removing.
const REMOVAL_TIME: Duration = Duration::from_millis(100);
pub(super) const REPLAY: &str = "ReplayObserver";

/// A job that went through the usual stages to this status.
pub fn job(id: Uuid, kind: &str, details: &str, status: JobStatus, created: Time) -> Job {
    let stages = (JobStatus::PreparingJob as i32..=JobStatus::Running as i32).filter(|stage| *stage < status as i32);
    let failed = matches!(status, JobStatus::CompletedWithFailures | JobStatus::Failed);
    let succeeded = status == JobStatus::CompletedSuccessfully;
    Job {
        id: Some(id.into()),
        details: details.to_owned(),
        kind: kind.to_owned(),
        status: status.into(),
        status_changes: stages.chain([status.into()]).map(|status| change(status, created.clone())).collect(),
        created: Some(created),
        progress: Some(JobProgress {
            total_steps: 1,
            successful_steps: succeeded.into(),
            failed_steps: failed.into(),
            is_completed: failed || succeeded,
            is_stopped: failed || succeeded,
            ..Default::default()
        }),
    }
}

fn change(status: i32, occurred: Time) -> StatusChange {
    StatusChange { status, occurred: Some(occurred), ..Default::default() }
}

fn step(status: StepStatus, occurred: Time) -> Step {
    Step {
        id: Some(Uuid::new_v4().into()),
        kind: "Cratis.Chronicle.Observation.Jobs.IHandleEventsForPartition".to_owned(),
        name: "HandleEventsForPartition".to_owned(),
        status: status.into(),
        status_changes: [StepStatus::Scheduled, status].map(|status| change(status.into(), occurred.clone())).into(),
        progress: Some(StepProgress::default()),
    }
}

impl Namespace {
    pub fn job(&mut self, id: Uuid) -> Option<&mut Job> {
        self.jobs.iter_mut().find(|job| job.id == Some(id.into()))
    }

    /// Starts a replay that never gets further by itself. Its observer keeps the positions that it had.
    pub fn stick_replay(&mut self, id: Uuid, observer: &str, started: Time, steps_done: i32, steps: i32) {
        let progress = JobProgress { total_steps: steps, successful_steps: steps_done, ..Default::default() };
        self.steps.insert(id, (steps_done..steps).map(|_| step(StepStatus::Running, started.clone())).collect());
        self.jobs.push(Job { progress: Some(progress), ..job(id, REPLAY, observer, JobStatus::Running, started) });
        if let Some(observer) = self.observers.get_mut(observer) {
            observer.set_running_state(RunningState::Replaying);
        }
    }

    /// Every failed retry leaves a finished job, with the exception in its step.
    pub fn record_failed_retry(&mut self, id: Uuid, observer: &str, partition: &str, attempt: &Attempt) {
        let occurred = attempt.occurred.clone().unwrap_or_default();
        let mut step = step(StepStatus::CompletedWithFailure, occurred.clone());
        if let Some(last) = step.status_changes.last_mut() {
            (last.exception_messages, last.exception_stack_trace) =
                (attempt.messages.clone(), attempt.stack_trace.clone());
        }
        let details = format!("{observer}-{partition}");
        self.jobs.push(job(id, "RetryFailedPartition", &details, JobStatus::CompletedWithFailures, occurred));
        self.steps.insert(id, vec![step]);
    }

    /// A finished job removes itself, and lets its observer go on.
    pub fn finish_job(&mut self, id: Uuid) {
        self.steps.remove(&id);
        let finished: Vec<_> = self.jobs.extract_if(.., |job| job.id == Some(id.into())).collect();
        for replay in finished.iter().filter(|job| job.kind == REPLAY) {
            self.catch_up(&replay.details);
        }
    }

    pub(super) fn finish_job_soon(&mut self, id: Uuid) {
        self.after(REPLAY_TIME, move |namespace| {
            if namespace.job(id).is_some_and(|job| job.status() == JobStatus::Running) {
                namespace.finish_job(id);
            }
        });
    }

    /// The observer of a stopped replay stays Replaying.
    pub(super) fn stop_job(&mut self, id: Uuid) {
        use JobStatus::*;
        self.move_job(id, &[PreparingJob, PreparingSteps, StartingSteps, Running], Stopped, StepStatus::Stopped);
    }

    pub(super) fn resume_job(&mut self, id: Uuid) {
        if self.move_job(id, &[JobStatus::Stopped], JobStatus::Running, StepStatus::Running) && self.resuming_helps {
            self.finish_job_soon(id);
        }
    }

    /// Failed and completed jobs cannot be deleted.
    pub(super) fn delete_job(&mut self, id: Uuid) {
        use JobStatus::*;
        if self.move_job(
            id,
            &[PreparingJob, PreparingSteps, StartingSteps, Running, Stopped],
            Removing,
            StepStatus::Stopped,
        ) {
            self.after(REMOVAL_TIME, move |namespace| namespace.finish_job(id));
        }
    }

    fn move_job(&mut self, id: Uuid, from: &[JobStatus], to: JobStatus, steps_to: StepStatus) -> bool {
        let Some(job) = self.job(id).filter(|job| from.contains(&job.status())) else { return false };
        job.set_status(to);
        job.status_changes.push(change(to.into(), ago(0)));
        for step in self.steps.get_mut(&id).into_iter().flatten() {
            step.set_status(steps_to);
            step.status_changes.push(change(steps_to.into(), ago(0)));
        }
        true
    }
}
