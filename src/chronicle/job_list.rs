//! A namespace's list of jobs, read in place: it can hold thousands, and Chronicle has no way to ask for fewer.

use bytes::Bytes;
use uuid::Uuid;

use super::convert::{guid_in, masked, time_in};
use super::wire::fields::{Field, Garbled, each, pick};
use super::wire::{self, QUERY_DATA, rpc};
use super::{Job, JobProgress, JobStatus, Namespace};
use crate::base::Result;
use crate::base::clock::Timestamp;

pub struct JobList(Bytes);

/// As much of a job as it takes to count, order and choose.
pub struct ListedJob<'a> {
    pub id: Uuid,
    pub status: JobStatus,
    kind: Field<'a>,
    created: Field<'a>,
    encoded: &'a [u8],
}

impl Namespace<'_> {
    pub async fn jobs(&self) -> Result<JobList> {
        // Most of a job is its history, which is counted only if it is decoded.
        Ok(JobList(self.session().read_encoded(&rpc::JOBS, self.request(), 1).await?))
    }

    /// Leaves out the finished jobs that failed retries leave behind by the thousand.
    pub async fn jobs_but_past_retries(&self) -> Result<Vec<Job>> {
        let is_a_retry = |job: &ListedJob| job.kind == Field::Bytes(b"RetryFailedPartition");
        self.jobs().await?.matching(|job| !is_a_retry(job) || !job.status.is_finished()).collect()
    }

    pub async fn job(&self, id: Uuid) -> Result<Option<Job>> {
        self.jobs().await?.matching(|job| job.id == id).next().transpose()
    }
}

impl JobList {
    pub fn all(&self) -> Result<Vec<ListedJob<'_>>> {
        Ok(self.iter().collect::<Result<_, _>>()?)
    }

    fn matching(&self, is_wanted: impl Fn(&ListedJob) -> bool) -> impl Iterator<Item = Result<Job>> {
        self.iter().filter(move |job| job.as_ref().map_or(true, &is_wanted)).map(|job| job?.whole())
    }

    fn iter(&self) -> impl Iterator<Item = Result<ListedJob<'_>, Garbled>> {
        each(&self.0, QUERY_DATA).map(|encoded| ListedJob::read(encoded?))
    }
}

impl<'a> ListedJob<'a> {
    fn read(encoded: &'a [u8]) -> Result<Self, Garbled> {
        let [id, kind, status, created] = pick(encoded, [1, 3, 4, 5])?;
        Ok(Self { id: guid_in(id)?, status: JobStatus::of(status.variant()?), kind, created, encoded })
    }

    pub fn created(&self) -> Option<Timestamp> {
        time_in(self.created)
    }

    pub fn whole(&self) -> Result<Job> {
        let [details, progress] = pick(self.encoded, [2, 7])?;
        let progress: wire::JobProgress = progress.message()?;
        Ok(Job {
            id: self.id,
            details: details.text()?.to_owned(),
            kind: self.kind.text()?.to_owned(),
            status: self.status,
            created: self.created(),
            progress: JobProgress {
                total_steps: progress.total_steps,
                successful_steps: progress.successful_steps,
                failed_steps: progress.failed_steps,
                stopped_steps: progress.stopped_steps,
                is_completed: progress.is_completed,
                is_stopped: progress.is_stopped,
                message: masked(progress.message),
            },
            encoded: self.encoded.to_vec(),
        })
    }
}
