//! Marten's tables: events, documents and the progress of projections.

pub mod compaction;
pub mod distribution;
pub mod documents;
pub mod ejection;
pub mod events;
mod halt;
pub mod progress;
pub mod shard_name;
pub mod shards;
mod skipped;
pub mod tenancy;
