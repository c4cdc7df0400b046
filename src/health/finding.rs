//! One thing that is wrong with a service, and the evidence for it.

use std::cmp::Reverse;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::{Cause, Place};
use crate::base::clock::describe_span;

/// What has waited or been silent for this long is stuck, and no longer just busy.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Ordered worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Status {
    Unhealthy,
    Degraded,
    Unknown,
    Healthy,
}

/// Among findings of one severity, a cause comes before its symptoms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, IntoStaticStr)]
pub enum Condition {
    NoLiveNode,
    FailedPartitions,
    Quarantined,
    Halted,
    ReplayStopped,
    HeldByJob,
    MarkStuck,
    ReplaysBlocked,
    Disconnected,
    Stalled,
    Stopped,
    CollectorsUnhealthy,
    CollectorsDegraded,
    ConfigurationFailed,
    CollectorsDisconnected,
    SkippedEvents,
    ReplayWaiting,
    DeadLetters,
    Backlog,
    NeverRan,
    Paused,
    Replaying,
    CatchingUp,
    JobStopped,
    JobNotEnding,
    StaleNode,
    Retired,
    /// Raised by Chronicle itself.
    Incident,
    NoAnswer,
    NoSignOfLife,
    Unmeasurable,
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub severity: Status,
    pub condition: Condition,
    pub place: Place,
    /// What it is about. With the place and the condition, it identifies the finding for as long as it lasts.
    pub subject: String,
    /// Holds no payload and no exception text.
    pub evidence: String,
    pub cause: Option<Cause>,
    /// The projection or observer, if it is about one.
    pub projection: Option<String>,
    /// The failed partitions, job or collectors to act on.
    pub ids: Vec<String>,
    /// How much is affected, which orders findings of one kind.
    pub size: u64,
    /// The sequence number or time of the latest failure, which tells one occurrence from the next.
    pub latest: Option<u64>,
}

impl Finding {
    pub fn new(severity: Status, condition: Condition, place: &Place, subject: &str, evidence: String) -> Self {
        Self {
            severity,
            condition,
            place: place.clone(),
            subject: subject.to_owned(),
            evidence,
            cause: None,
            projection: None,
            ids: Vec::new(),
            size: 0,
            latest: None,
        }
    }

    /// Sorts worst first.
    pub fn rank(&self) -> (Status, Condition, Reverse<u64>) {
        (self.severity, self.condition, Reverse(self.size))
    }
}

pub(super) fn spoken(duration: Duration) -> String {
    if duration.as_secs() == 0 { format!("{}ms", duration.as_millis()) } else { describe_span(duration) }
}

/// A number and its noun, such as `2 events`.
pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(super) fn at_least(is_floor: bool) -> &'static str {
    if is_floor { "at least " } else { "" }
}
