//! Stopping, resuming and deleting a job. Chronicle acknowledges these even when it ignores them, so each looks at the
//! job before and after.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::place::is_guid;
use super::{Place, TOOLSETS, guid, jobs};
use crate::base::{Failure, Result};
use crate::chronicle::{Generation, Job, JobCommand, JobStatus};
use crate::gate::Permit;
use crate::policy::Claim;
use crate::tools::{Call, Change, Plan, Report, Toolset, observe};

/// Stops a running job; resume_job continues it. Stopping a replay is an outage: its observer stays Replaying and
/// handles no new event, and a projection's read model stays empty, until the job is resumed or deleted.
#[derive(Deserialize, JsonSchema)]
pub struct StopJob {
    #[serde(flatten)]
    job: JobRef,
}

/// Resumes a stopped job from where it was. A job that works on a reactor or reducer needs its client connected.
#[derive(Deserialize, JsonSchema)]
pub struct ResumeJob {
    #[serde(flatten)]
    job: JobRef,
}

/// Deletes a job and its progress, for good. Confirm the job and its store and namespace with the user first.
/// Deleting a replay lets its observer go on with new events, but leaves a read model only partly rebuilt.
#[derive(Deserialize, JsonSchema)]
pub struct DeleteJob {
    #[serde(flatten)]
    job: JobRef,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobRef {
    /// A GUID from list_jobs.
    job_id: String,
    #[serde(flatten)]
    place: Place,
}

pub trait JobControl: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    const NAME: &str;
    const COMMAND: JobCommand;

    fn job(&self) -> &JobRef;
}

impl JobControl for StopJob {
    const NAME: &str = "stop_job";
    const COMMAND: JobCommand = JobCommand::Stop;

    fn job(&self) -> &JobRef {
        &self.job
    }
}

impl JobControl for ResumeJob {
    const NAME: &str = "resume_job";
    const COMMAND: JobCommand = JobCommand::Resume;

    fn job(&self) -> &JobRef {
        &self.job
    }
}

impl JobControl for DeleteJob {
    const NAME: &str = "delete_job";
    const COMMAND: JobCommand = JobCommand::Delete;

    fn job(&self) -> &JobRef {
        &self.job
    }
}

// The change that a control makes.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Commanding<T>(T);

impl<T: JobControl> Change for Commanding<T> {
    const NAME: &str = T::NAME;
    const TOOLSETS: &[Toolset] = TOOLSETS;
    const DESTRUCTIVE: bool = matches!(T::COMMAND, JobCommand::Delete);
    const CAN_TARGET: fn(&str) -> bool = is_guid;
    type State = Job;

    fn claim(&self, call: &Call) -> Result<Claim> {
        let JobRef { job_id, place } = self.0.job();
        guid("jobId", job_id)?;
        place.claim(call, job_id)
    }

    async fn plan(&self, call: &Call<'_>, _: &Claim) -> Result<Plan<Job>> {
        plan(T::COMMAND, self.0.job(), call).await
    }

    async fn apply(&self, call: &Call<'_>, permit: Permit, job: Job) -> Result<Report> {
        apply(T::COMMAND, call, permit, job).await
    }
}

#[derive(Serialize)]
struct Before<'a> {
    id: Uuid,
    #[serde(rename = "type")]
    kind: &'a str,
    details: &'a str,
    status: JobStatus,
}

#[derive(Serialize)]
struct After {
    exists: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<JobStatus>,
}

async fn plan(command: JobCommand, named: &JobRef, call: &Call<'_>) -> Result<Plan<Job>> {
    let place = named.place.open(call).await?;
    let job = jobs::require(&named.place, &place, guid("jobId", &named.job_id)?).await?;
    if let Some(reason) = would_be_ignored(command, job.status, place.generation()) {
        return Err(Failure::refused(format!("The job is {}. {reason}", job.status)));
    }
    let verb = match command {
        JobCommand::Stop => "Stops",
        JobCommand::Resume => "Resumes",
        JobCommand::Delete => "Deletes, for good,",
    };
    let before = Before { id: job.id, kind: &job.kind, details: &job.details, status: job.status };
    Ok(Plan::new(format!("{verb} the {} job {}.", job.kind, job.id), &before, job.clone())
        .warning(warning(command, &job)))
}

fn would_be_ignored(command: JobCommand, status: JobStatus, generation: Generation) -> Option<&'static str> {
    match (command, status) {
        (_, JobStatus::Removing) => Some("It is already deleted, and goes when its steps let go."),
        (JobCommand::Stop, JobStatus::Stopped) => Some("There is nothing to stop; resume_job continues it."),
        (JobCommand::Resume, _) if status.is_underway() => Some("Only a Stopped job can be resumed."),
        (JobCommand::Stop | JobCommand::Resume, _) if status.is_finished() => {
            Some("It has ended, so Chronicle would ignore this.")
        }
        (JobCommand::Delete, _) if status.is_finished() && generation == Generation::V16 => {
            Some("Chronicle 16 does not delete a job that has ended. It is history, and holds nothing back.")
        }
        _ => None,
    }
}

fn warning(command: JobCommand, job: &Job) -> Option<String> {
    let observer = &job.details;
    match command {
        JobCommand::Stop if job.is_replay() => Some(format!(
            "A stopped replay leaves {observer} Replaying: it handles no new event, and a projection's read model stays \
             empty, until resume_job or delete_job."
        )),
        JobCommand::Delete if job.is_replay() && !job.status.is_finished() => Some(format!(
            "{observer} goes on without the rest of its replay. If it fills a read model, rebuild_projection makes that whole."
        )),
        _ => None,
    }
}

async fn apply(command: JobCommand, call: &Call<'_>, permit: Permit, job: Job) -> Result<Report> {
    let chronicle = call.chronicle()?;
    let place = chronicle.open(permit.scope()).await?;
    chronicle.command_job(permit.target()?, command).await?;
    let has_settled = |seen: &Option<Job>| match (command, seen) {
        (_, None) => true,
        (JobCommand::Stop, Some(now)) => !now.status.is_underway() && now.status != job.status,
        (JobCommand::Resume, Some(now)) => now.status != job.status,
        (JobCommand::Delete, Some(_)) => false,
    };
    let Some(seen) = observe(|| place.job(job.id), has_settled).await else {
        return Ok(Report::accepted(
            "Chronicle took the command, but the job could not be read afterwards. Call get_job.",
            &(),
        ));
    };
    let after = After { exists: seen.is_some(), status: seen.map(|job| job.status) };
    Ok(match (command, after.status) {
        (JobCommand::Stop, Some(JobStatus::Stopped)) | (JobCommand::Resume | JobCommand::Delete, None) => {
            Report::changed(&after)
        }
        (JobCommand::Resume, Some(status)) if status != job.status => Report::changed(&after),
        (JobCommand::Delete, Some(JobStatus::Removing)) => {
            Report::accepted("The job stays as Removing until its steps let go. Call get_job to see it gone.", &after)
        }
        (JobCommand::Stop, None) => {
            Report::accepted("The job is no longer listed. It most likely ended by itself.", &after)
        }
        (JobCommand::Stop, Some(status)) if status.is_finished() => {
            Report::unchanged("The job ended by itself before it could be stopped.", &after)
        }
        (JobCommand::Resume, _) => Report::unchanged(
            "Chronicle acknowledged the command, and the job is still Stopped. Is its observer's client connected? Call diagnose_observer.",
            &after,
        ),
        _ => {
            Report::unchanged("Chronicle acknowledged the command and did not carry it out. Its log says why.", &after)
        }
    })
}
