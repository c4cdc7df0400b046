//! The client of the hub, and the words and messages that the two share.

mod client;
mod facts;
mod failures;
pub mod ottl;
mod terms;

#[allow(clippy::all, clippy::indexing_slicing, clippy::unwrap_used, reason = "generated")]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/hub/mod.rs"));
}

pub use client::Fleet;
pub use failures::status_of;
pub use generated::sluice::hub::v1 as api;
pub use terms::{Phase, RolloutState, Signal, Status, Trouble};

/// What grants call the fleet, in place of an event store.
pub const STORE: &str = "fleet";
/// On one page of drift, where each costs a diff.
pub const MAX_TEMPLATES: usize = 30;
