//! One reader of an event sequence: a Chronicle observer in one namespace, or a Marten projection shard.

use std::time::Duration;

use serde::Serialize;

use super::{Cause, Place};

/// A large store has tens of thousands, so what few of them have is boxed.
#[derive(Clone, Debug, Default)]
pub struct Shard {
    pub place: Place,
    /// Its whole name, such as `Name:V2:All`.
    pub name: String,
    /// The name that tools take as `projectionName`, such as `Name`.
    pub projection: String,
    pub state: ShardState,
    /// The last sequence number that it handled.
    pub position: Option<u64>,
    /// The sequence number that it should have reached.
    pub mark: Option<u64>,
    /// How many sequence numbers it is behind. None if that cannot be measured.
    pub gap: Option<u64>,
    pub movement: Movement,
    /// The age of the first event that it has not handled, or at least of one. Needed only if there is a gap.
    pub waiting_for: Option<Duration>,
    /// The error that halted it.
    pub halt: Option<Box<Halt>>,
    /// Events that it could not apply, and went past.
    pub skipped: Option<Box<Failures>>,
    /// Partitions that it does not handle until a retry succeeds.
    pub failed_partitions: Option<Box<Failures>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub enum ShardState {
    /// Nothing records whether it runs, as with Marten's own daemon by default.
    #[default]
    Unknown,
    Running,
    /// It has never run in this namespace, which is normal while no event is meant for it.
    NeverRan,
    Replaying,
    /// Somebody paused it.
    Paused,
    /// It is recorded as stopped, and nobody paused it.
    Stopped,
    /// An error stopped it.
    Halted,
    Quarantined,
    /// The client that runs it is gone.
    Disconnected,
    /// Live nodes distribute projections, and none of them runs or offers this one.
    Retired,
}

/// What is known of a shard's position over time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Movement {
    #[default]
    Unknown,
    /// It last advanced this long ago.
    LastMoved(Duration),
    /// It did not advance while it was watched for this long.
    NoneSeenFor(Duration),
}

#[derive(Clone, Debug, Default)]
pub struct Halt {
    /// Such as `ApplyEvent`.
    pub category: Option<String>,
    pub event_sequence: Option<u64>,
    pub event_type: Option<String>,
    pub cause: Option<Cause>,
}

#[derive(Clone, Debug, Default)]
pub struct Failures {
    pub count: u64,
    /// The ids of the latest few, newest first, where a tool takes them.
    pub ids: Vec<String>,
    /// The event of the latest.
    pub event_sequence: Option<u64>,
    /// The cause of the latest.
    pub cause: Option<Cause>,
    /// How many causes differ from that one, where that is known.
    pub other_causes: u64,
}
