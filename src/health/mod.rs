//! Verdicts on a service, from plain data that its backend fills in. Nothing here does I/O or reads a clock.

mod coverage;
mod facts;
mod finding;
mod mark_verdict;
mod service_verdict;
mod shard;
mod shard_verdict;
mod watch;

pub use coverage::{Coverage, Silent};
pub use facts::{
    Backend, Backlog, BacklogKind, BlockedReplays, Cause, CollectorTrouble, DeadLetterGroup, Facts, Job, JobKind,
    JobState, Mark, Node, Place, TroubledCollectors,
};
pub use finding::{Condition, Finding, PATIENCE, Status};
pub use mark_verdict::{MarksByPlace, judge_marks};
pub use service_verdict::{Verdict, judge, judge_backlog};
pub use shard::{Failures, Halt, Movement, Shard, ShardState};
pub use shard_verdict::{judge_shards, rebuild_command};
pub use watch::Watch;
