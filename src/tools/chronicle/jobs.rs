//! Reading jobs and their steps.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::failures::{clipped_messages, clipped_stack};
use super::{Hinted, Place, TOOLSETS, guid};
use crate::base::clock::Timestamp;
use crate::base::page::{Page, Paging};
use crate::base::{Result, Scope, names};
use crate::chronicle::{
    Job, JobProgress, JobStatus, ListedJob, Namespace, StatusChange, Step, StepProgress, StepStatus,
};
use crate::settings::Capability;
use crate::tools::{Call, Read, Toolset};

/// Jobs and steps are long, so a page holds fewer than other lists do.
const DEFAULT_LIMIT: usize = 20;

/// Lists Chronicle's background jobs (replays, catch-ups, retries), newest first. `countsByStatus` covers all jobs of
/// the namespace; `details` names the observer that a job works on. Jobs that succeed remove themselves. Every failed
/// retry leaves a CompletedWithFailures job behind: that is history, not a fault.
#[derive(Deserialize, JsonSchema)]
pub struct ListJobs {
    #[serde(flatten)]
    place: Place,
    /// Only these, comma-separated: PreparingJob, PreparingSteps, StartingSteps, Running, Stopped, Failed, Removing,
    /// CompletedSuccessfully, CompletedWithFailures.
    status: Option<String>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Counted<Status> {
    counts_by_status: BTreeMap<Status, usize>,
    #[serde(flatten)]
    page: Page,
}

impl Read for ListJobs {
    const NAME: &str = "list_jobs";
    const TOOLSETS: &[Toolset] = TOOLSETS;
    type Answer = Hinted<Counted<JobStatus>>;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        self.place.scope(call).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<Self::Answer> {
        let wanted: Vec<JobStatus> = names::choices("status", self.status.as_deref().unwrap_or_default())?;
        let place = self.place.open(call).await?;
        let list = place.jobs().await?;
        let mut jobs = list.all()?;
        let counts_by_status = counts(jobs.iter().map(|job| job.status));
        jobs.retain(|job| wanted.is_empty() || wanted.contains(&job.status));
        let newest_first = |job: &&ListedJob| (Reverse(job.created()), job.id);
        let mut garbled = Ok(());
        let show = |job: &ListedJob| {
            job.whole().map(|job| JobItem::new(job, ChangeItem::bare)).map_err(|it| garbled = Err(it)).ok()
        };
        let page = Page::of(&jobs, newest_first, show, &short(self.paging), call.bound())?;
        garbled.map(|()| self.place.hinted(&place, jobs.is_empty(), Counted { counts_by_status, page }))
    }
}

/// Shows one job: its status, the history of that status, and its progress. get_job_steps has the exceptions of its
/// steps.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GetJob {
    /// A GUID from list_jobs.
    job_id: String,
    #[serde(flatten)]
    place: Place,
}

impl Read for GetJob {
    const NAME: &str = "get_job";
    const TOOLSETS: &[Toolset] = TOOLSETS;
    type Answer = JobItem;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        self.place.scope(call).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<JobItem> {
        let id = guid("jobId", &self.job_id)?;
        let place = self.place.open(call).await?;
        let may_quote = call.may(Capability::DeadLetters, &place.scope());
        let show = if may_quote { ChangeItem::with_exception } else { ChangeItem::bare };
        Ok(JobItem::new(require(&self.place, &place, id).await?, show))
    }
}

/// Lists the steps of a job, each with the history of its status, and the exception where one failed.
/// `countsByStatus` covers all steps that Chronicle lists, which can be fewer than the job's `totalSteps`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GetJobSteps {
    /// A GUID from list_jobs.
    job_id: String,
    #[serde(flatten)]
    place: Place,
    /// Only these, comma-separated: Scheduled, Running, Stopped, Failed, Removing, CompletedSuccessfully,
    /// CompletedWithFailure.
    status: Option<String>,
    #[serde(flatten)]
    paging: Paging,
}

impl Read for GetJobSteps {
    const NAME: &str = "get_job_steps";
    const TOOLSETS: &[Toolset] = TOOLSETS;
    const NEEDS: &[Capability] = &[Capability::DeadLetters];
    type Answer = Counted<StepStatus>;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        self.place.scope(call).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<Self::Answer> {
        let id = guid("jobId", &self.job_id)?;
        let wanted: Vec<StepStatus> = names::choices("status", self.status.as_deref().unwrap_or_default())?;
        let place = self.place.open(call).await?;
        let mut steps = place.job_steps(id).await?;
        if steps.is_empty() {
            require(&self.place, &place, id).await?;
        }
        let counts_by_status = counts(steps.iter().map(|step| step.status));
        steps.retain(|step| wanted.is_empty() || wanted.contains(&step.status));
        let page = Page::of(steps, |step| step.id, StepItem::from, &short(self.paging), call.bound())?;
        Ok(Counted { counts_by_status, page })
    }
}

pub(super) async fn require(named: &Place, place: &Namespace<'_>, id: Uuid) -> Result<Job> {
    let gone = || named.lacks(place, "job", "Jobs that succeed remove themselves; list_jobs shows the rest.");
    place.job(id).await?.ok_or_else(gone)
}

pub(super) fn counts<T: Ord>(values: impl Iterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_default() += 1);
    counts
}

fn short(paging: Paging) -> Paging {
    Paging { limit: paging.limit.or(Some(DEFAULT_LIMIT)), ..paging }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JobItem {
    id: Uuid,
    details: String,
    #[serde(rename = "type")]
    kind: String,
    status: JobStatus,
    created: Option<Timestamp>,
    status_changes: Option<Vec<ChangeItem<JobStatus>>>,
    progress: JobProgress,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct StepItem {
    id: Uuid,
    #[serde(rename = "type")]
    kind: String,
    name: String,
    status: StepStatus,
    status_changes: Vec<ChangeItem<StepStatus>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    progress: Option<StepProgress>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ChangeItem<Status> {
    status: Status,
    occurred: Option<Timestamp>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    exception_messages: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    exception_stack_trace: Option<String>,
}

impl JobItem {
    fn new(job: Job, show: fn(StatusChange<JobStatus>) -> ChangeItem<JobStatus>) -> Self {
        let status_changes = job.status_changes().map(|history| history.into_iter().map(show).collect());
        let Job { id, details, kind, status, created, progress, .. } = job;
        Self { id, details, kind, status, created, status_changes, progress }
    }
}

impl From<Step> for StepItem {
    fn from(Step { id, kind, name, status, status_changes, progress }: Step) -> Self {
        let status_changes = status_changes.into_iter().map(ChangeItem::with_exception).collect();
        Self { id, kind, name, status, status_changes, progress }
    }
}

impl<Status> ChangeItem<Status> {
    fn bare(StatusChange { status, occurred, .. }: StatusChange<Status>) -> Self {
        Self { status, occurred, exception_messages: Vec::new(), exception_stack_trace: None }
    }

    fn with_exception(change: StatusChange<Status>) -> Self {
        Self {
            exception_messages: clipped_messages(&change.exception).0,
            exception_stack_trace: clipped_stack(&change.exception).0,
            ..Self::bare(change)
        }
    }
}
