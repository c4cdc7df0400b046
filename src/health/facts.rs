//! What a backend observed of one service. Durations are measured on the backend's own clock where it has one.

use std::time::Duration;

use serde::Serialize;

use super::{Coverage, Finding, Shard};
use crate::base::clock::Timestamp;

/// The kind of system behind a service, which decides what a repair is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Backend {
    Chronicle,
    /// Marten, Wolverine or both.
    #[serde(rename = "martenWolverine")]
    Critter,
    Fleet,
}

/// Everything that verdicts on a service rest on. A backend leaves empty what it does not have.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub coverage: Coverage,
    pub shards: Vec<Shard>,
    /// Shards that were left out of `shards`, since they run, are level and have no failure.
    pub caught_up_shards: usize,
    pub marks: Vec<Mark>,
    pub dead_letters: Vec<DeadLetterGroup>,
    pub blocked_replays: Vec<BlockedReplays>,
    pub nodes: Vec<Node>,
    pub jobs: Vec<Job>,
    pub backlog: Vec<Backlog>,
    pub collectors: Vec<TroubledCollectors>,
    /// What the backend raised by itself.
    pub incidents: Vec<Finding>,
}

impl Facts {
    /// Adds what another database or namespace of the same service showed.
    pub fn absorb(&mut self, other: Self) {
        self.coverage.absorb(other.coverage);
        self.shards.extend(other.shards);
        self.caught_up_shards += other.caught_up_shards;
        self.marks.extend(other.marks);
        self.dead_letters.extend(other.dead_letters);
        self.blocked_replays.extend(other.blocked_replays);
        self.nodes.extend(other.nodes);
        self.jobs.extend(other.jobs);
        self.backlog.extend(other.backlog);
        self.collectors.extend(other.collectors);
        self.incidents.extend(other.incidents);
    }
}

/// Where in a service something is, in the words that tools take as arguments. Each part is set only if it is needed
/// to tell two places apart, and `tenant_id` only if all that is there belongs to that tenant.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Place {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tenant_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub database_identifier: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub store_uri: Option<String>,
}

impl Place {
    pub fn tenant(tenant_id: &str) -> Self {
        Self { tenant_id: Some(tenant_id.to_owned()), ..Self::default() }
    }
}

/// What an exception said, with credentials masked. It is business data, shown only under `mcp.dlq.read`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cause {
    pub exception_type: Option<String>,
    /// The innermost message, not a wrapper's, and no stack.
    pub message: String,
}

/// The position up to which the projections of one Marten event store may read.
#[derive(Clone, Debug, Default)]
pub struct Mark {
    /// That of the shards that read up to it, or without their tenant if they share it.
    pub place: Place,
    /// None if the store has no mark.
    pub position: Option<u64>,
    /// None if the store has no events.
    pub highest_sequence: Option<u64>,
    /// The age of the first event above the mark.
    pub waiting_for: Option<Duration>,
    /// The time since a projection daemon last touched any of its bookkeeping rows.
    pub daemon_silent_for: Option<Duration>,
}

/// Dead letters that failed alike.
#[derive(Clone, Debug, Default)]
pub struct DeadLetterGroup {
    pub place: Place,
    pub message_type: String,
    pub exception_type: Option<String>,
    pub count: u64,
    /// Counting stopped early, so there are at least `count`.
    pub count_is_floor: bool,
    /// How many of them are flagged for replay, and wait for a node to move them.
    pub flagged: u64,
    /// The exception message of one of them.
    pub sample_message: Option<String>,
    pub newest: Option<Timestamp>,
}

/// A message store in which no replay goes through.
#[derive(Clone, Debug, Default)]
pub struct BlockedReplays {
    pub place: Place,
    pub reason: String,
    /// The first few of the messages that it fails on, if the caller may know of them.
    pub ids: Vec<String>,
}

/// A process of the service that registered itself.
#[derive(Clone, Debug, Default)]
pub struct Node {
    pub number: i64,
    pub host: String,
    /// The time since its last health check.
    pub silent_for: Duration,
    /// It stopped cleanly, and is known only from the record of that.
    pub has_left: bool,
}

/// A Chronicle job that has not ended.
#[derive(Clone, Debug, Default)]
pub struct Job {
    pub place: Place,
    pub id: String,
    /// The shard that it works on, if the job says.
    pub shard: Option<String>,
    pub kind: JobKind,
    pub state: JobState,
    pub steps_done: u64,
    pub steps_total: u64,
    /// The time since it was created.
    pub age: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum JobKind {
    Replay,
    CatchUp,
    #[default]
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum JobState {
    #[default]
    Running,
    /// Every step is done, and yet the job has not ended.
    RunningThoughComplete,
    Stopped,
    Failed,
}

/// Messages that wait in one place.
#[derive(Clone, Debug, Default)]
pub struct Backlog {
    pub place: Place,
    pub kind: BacklogKind,
    /// The listener, the destination or the queue.
    pub name: String,
    pub count: u64,
    /// Counting stopped early, so there are at least `count`.
    pub count_is_floor: bool,
    /// How many of them are owned by a node that is stale or not there at all.
    pub orphaned: u64,
    /// How long the oldest has waited, where that is stored. For `Overdue`, since it fell due.
    pub oldest: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum BacklogKind {
    /// Received and not yet handled.
    #[default]
    Inbox,
    /// Not yet sent.
    Outbox,
    /// In a queue table.
    Queue,
    /// Scheduled for later, so not a fault however many there are.
    Scheduled,
    /// Scheduled for a time that has passed.
    Overdue,
}

/// The collectors of one environment that have the same trouble.
#[derive(Clone, Debug)]
pub struct TroubledCollectors {
    pub environment: String,
    pub trouble: CollectorTrouble,
    pub count: u64,
    /// The instance ids of a few of them.
    pub instance_ids: Vec<String>,
    /// What the first of those reported, with secrets masked.
    pub reported: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CollectorTrouble {
    Unhealthy,
    /// It runs, but a component, such as an exporter, reports an error.
    Degraded,
    Disconnected,
    /// It refused the configuration that it was sent, or a rollout failed on it.
    ConfigurationFailed,
}
