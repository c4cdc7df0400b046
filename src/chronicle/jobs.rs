//! Jobs, their steps, and the three commands on them.

use prost::Message;
use serde::Serialize;
use strum::{Display, EnumString, FromRepr, VariantNames};
use uuid::Uuid;

use super::convert::{guid, masked, time};
use super::wire::{self, rpc};
use super::{Chronicle, Exception, Namespace};
use crate::base::Result;
use crate::base::clock::Timestamp;
use crate::base::entries::{self, EVERY_LEVEL, MOST_ENTRIES};
use crate::gate::Target;

#[derive(Clone, Debug)]
pub struct Job {
    pub id: Uuid,
    /// What the job works on; see [`Job::works_on`].
    pub details: String,
    pub kind: String,
    pub status: JobStatus,
    pub created: Option<Timestamp>,
    pub progress: JobProgress,
    pub(super) encoded: Vec<u8>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JobProgress {
    pub total_steps: i32,
    pub successful_steps: i32,
    pub failed_steps: i32,
    pub stopped_steps: i32,
    pub is_completed: bool,
    pub is_stopped: bool,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub id: Uuid,
    pub kind: String,
    pub name: String,
    pub status: StepStatus,
    pub status_changes: Vec<StatusChange<StepStatus>>,
    pub progress: Option<StepProgress>,
}

#[derive(Clone, Debug, Serialize)]
pub struct StepProgress {
    pub percentage: i32,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
}

#[derive(Clone, Debug)]
pub struct StatusChange<Status> {
    pub status: Status,
    pub occurred: Option<Timestamp>,
    pub exception: Exception,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Display, FromRepr, EnumString, VariantNames,
)]
#[strum(ascii_case_insensitive)]
#[repr(i32)]
pub enum JobStatus {
    None,
    PreparingJob,
    PreparingSteps,
    StartingSteps,
    Running,
    CompletedSuccessfully,
    CompletedWithFailures,
    Stopped,
    Failed,
    Removing,
    /// A value of a later Chronicle.
    #[default]
    Unrecognized = -1,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Display, FromRepr, EnumString, VariantNames,
)]
#[strum(ascii_case_insensitive)]
#[repr(i32)]
pub enum StepStatus {
    Unknown,
    Scheduled,
    Running,
    CompletedSuccessfully,
    CompletedWithFailure,
    Stopped,
    Failed,
    Removing,
    #[default]
    Unrecognized = -1,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JobCommand {
    Stop,
    Resume,
    Delete,
}

impl JobStatus {
    pub(super) fn of(number: i32) -> Self {
        Self::from_repr(number).unwrap_or_default()
    }

    pub fn is_underway(self) -> bool {
        matches!(self, Self::PreparingJob | Self::PreparingSteps | Self::StartingSteps | Self::Running)
    }

    pub fn is_finished(self) -> bool {
        matches!(self, Self::CompletedSuccessfully | Self::CompletedWithFailures | Self::Failed)
    }
}

impl Job {
    /// Oldest first. It is decoded only now; None if it does not decode, or is far too long.
    pub fn status_changes(&self) -> Option<Vec<StatusChange<JobStatus>>> {
        entries::has_at_most(&self.encoded, MOST_ENTRIES, EVERY_LEVEL).then_some(())?;
        Some(changes(wire::Job::decode(&*self.encoded).ok()?.status_changes, JobStatus::of))
    }

    /// Whether this job replays a whole observer, which handles no new event until the job ends.
    pub fn is_replay(&self) -> bool {
        self.kind == "ReplayObserver"
    }

    pub fn is_partition_replay(&self) -> bool {
        self.kind == "ReplayObserverPartition"
    }

    /// Whether this job replays the observer, or catches it up.
    pub fn works_on(&self, observer_id: &str) -> bool {
        self.details == observer_id && (self.is_replay() || self.kind == "CatchUpObserver")
    }

    /// Whether the job still says Running although it has no step left to run.
    pub fn is_running_although_complete(&self) -> bool {
        let JobProgress { total_steps, successful_steps, failed_steps, is_completed, .. } = self.progress;
        let has_run_all = total_steps > 0 && successful_steps.saturating_add(failed_steps) >= total_steps;
        self.status == JobStatus::Running && (is_completed || has_run_all)
    }
}

impl Namespace<'_> {
    /// The steps of a job. A job that does not exist has none.
    pub async fn job_steps(&self, job: Uuid) -> Result<Vec<Step>> {
        Ok(self.read(&rpc::JOB_STEPS, self.item(job)).await?.data.into_iter().map(Step::from).collect())
    }
}

impl Chronicle {
    /// Sends the command to the job that is the target. Success means only that Chronicle received it.
    pub async fn command_job(&self, target: Target<'_>, command: JobCommand) -> Result<()> {
        let rpc = match command {
            JobCommand::Stop => &rpc::STOP_JOB,
            JobCommand::Resume => &rpc::RESUME_JOB,
            JobCommand::Delete => &rpc::DELETE_JOB,
        };
        let writer = self.writer(target).await?;
        writer.send(rpc, writer.item()?).await.map(drop)
    }
}

impl From<wire::Step> for Step {
    fn from(step: wire::Step) -> Self {
        let status = |number| StepStatus::from_repr(number).unwrap_or_default();
        Self {
            id: guid(step.id),
            kind: step.kind,
            name: step.name,
            status: status(step.status),
            status_changes: changes(step.status_changes, status),
            progress: step.progress.map(|it| StepProgress { percentage: it.percentage, message: masked(it.message) }),
        }
    }
}

fn changes<Status>(changes: Vec<wire::StatusChange>, status: fn(i32) -> Status) -> Vec<StatusChange<Status>> {
    let convert = |change: wire::StatusChange| StatusChange {
        status: status(change.status),
        occurred: time(change.occurred),
        exception: Exception::new(change.exception_messages, change.exception_stack_trace),
    };
    changes.into_iter().map(convert).collect()
}
