//! Failed partitions: the event sources on which an observer threw, and their retry.

use std::collections::HashSet;

use serde::Serialize;
use strum::FromRepr;
use uuid::Uuid;

use super::convert::{guid, time};
use super::wire::{self, position, rpc};
use super::{Chronicle, Exception, Generation, Namespace, Observer};
use crate::base::clock::Timestamp;
use crate::base::{Failure, Result};
use crate::gate::Target;

#[derive(Clone, Debug, PartialEq)]
pub struct FailedPartition {
    pub id: Uuid,
    pub observer_id: String,
    pub partition: String,
    /// Oldest first.
    pub attempts: Vec<Attempt>,
    /// Whether Chronicle has stopped retrying this partition. Generation 16 does not say.
    pub is_quarantined: Option<bool>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    pub occurred: Option<Timestamp>,
    pub sequence_number: Option<u64>,
    pub kind: FailureKind,
    pub exception: Exception,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, FromRepr)]
#[repr(i32)]
pub enum FailureKind {
    #[default]
    Unknown,
    Handling,
    Timeout,
    Disconnected,
    WaitingForHandler,
}

/// What Chronicle said to a retry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RetryOutcome {
    /// Received; only the list of failed partitions shows how it goes.
    Accepted,
    PartitionNotFound,
    ObserverQuarantined,
    PartitionQuarantined,
}

impl FailedPartition {
    pub fn latest(&self) -> Option<&Attempt> {
        self.attempts.last()
    }

    pub fn first_failed(&self) -> Option<Timestamp> {
        self.attempts.first()?.occurred
    }

    pub fn last_failed(&self) -> Option<Timestamp> {
        self.latest()?.occurred
    }

    /// The position of the event on which it last failed.
    pub fn position(&self) -> Option<u64> {
        self.latest()?.sequence_number
    }

    pub fn first_cause(&self, max_bytes: usize) -> Option<String> {
        self.attempts.first()?.exception.cause(max_bytes)
    }

    pub fn latest_cause(&self, max_bytes: usize) -> Option<String> {
        self.latest()?.exception.cause(max_bytes)
    }

    fn from_wire(failure: wire::FailedPartition, generation: Generation) -> Self {
        let mut attempts: Vec<_> = failure.attempts.into_iter().map(Attempt::from).collect();
        attempts.sort_by_key(|attempt| attempt.occurred);
        Self {
            id: guid(failure.id),
            observer_id: failure.observer_id,
            partition: failure.partition,
            attempts,
            is_quarantined: (generation == Generation::V19).then_some(failure.is_quarantined),
        }
    }
}

/// How many different causes the first and the latest attempts of these have.
pub fn count_causes(failures: &[&FailedPartition]) -> usize {
    let ends = failures.iter().flat_map(|failure| failure.attempts.first().into_iter().chain(failure.latest()));
    ends.map(|attempt| attempt.exception.unmasked_messages()).collect::<HashSet<_>>().len()
}

impl Namespace<'_> {
    /// The unresolved failures of one observer, or of all. An observer that does not exist has none.
    pub async fn failed_partitions(&self, observer_id: Option<&str>) -> Result<Vec<FailedPartition>> {
        let wire::Scope { event_store, namespace } = self.request();
        let request = wire::FailedPartitionsRequest {
            event_store,
            namespace,
            observer_id: observer_id.unwrap_or_default().into(),
        };
        let failures = self.read(&rpc::FAILED_PARTITIONS, request).await?.items.into_iter();
        Ok(failures.filter(|it| !it.is_resolved).map(|it| FailedPartition::from_wire(it, self.generation())).collect())
    }
}

impl Chronicle {
    /// Retries the failed partition whose id is the target.
    pub async fn retry_partition(
        &self,
        target: Target<'_>,
        observer: &Observer,
        failure: &FailedPartition,
    ) -> Result<RetryOutcome> {
        let writer = self.writer(target).await?;
        if writer.guid()? != failure.id || failure.observer_id != observer.id {
            return Err(Failure::refused("This is not the failed partition that was granted."));
        }
        let request = wire::ObserverRef {
            observer_id: failure.observer_id.clone(),
            partition: failure.partition.clone(),
            ..writer.observer(observer)
        };
        Ok(match writer.send(&rpc::RETRY_PARTITION, request).await?.outcome() {
            wire::RetryOutcome::Started | wire::RetryOutcome::Accepted => RetryOutcome::Accepted,
            wire::RetryOutcome::PartitionNotFound => RetryOutcome::PartitionNotFound,
            wire::RetryOutcome::ObserverQuarantined => RetryOutcome::ObserverQuarantined,
            wire::RetryOutcome::PartitionQuarantined => RetryOutcome::PartitionQuarantined,
        })
    }
}

impl From<wire::Attempt> for Attempt {
    fn from(attempt: wire::Attempt) -> Self {
        Self {
            occurred: time(attempt.occurred),
            sequence_number: position(attempt.sequence_number),
            kind: FailureKind::from_repr(attempt.kind).unwrap_or_default(),
            exception: Exception::new(attempt.messages, attempt.stack_trace),
        }
    }
}
