//! Marten's tables: events, documents and the progress of projections.

pub mod compaction;
pub mod distribution;
pub mod documents;
pub mod ejection;
mod event_types;
pub mod events;
mod halt;
pub mod progress;
pub mod shard_name;
pub mod shards;
mod skipped;
mod stored_data;
pub mod tenancy;
