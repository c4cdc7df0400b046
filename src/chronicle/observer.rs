//! An observer (a projection, reducer or reactor), and the clients that run it.

use serde::Serialize;
use strum::{Display, EnumString, FromRepr, VariantNames};

use super::convert::time;
use super::wire::{self, position};
use super::{EVENT_LOG, EventTypeRef};
use crate::base::clock::Timestamp;

#[derive(Clone, Debug, PartialEq)]
pub struct Observer {
    pub id: String,
    pub event_sequence_id: String,
    pub kind: ObserverKind,
    pub owner: ObserverOwner,
    pub event_types: Vec<EventTypeRef>,
    pub next: Option<u64>,
    pub last_handled: Option<u64>,
    pub state: RunningState,
    pub state_changed_at: Option<Timestamp>,
    /// Known only from [`observer_details`](super::Namespace::observer_details).
    pub is_subscribed: Option<bool>,
    pub is_replayable: bool,
    /// Follows the observer's own progress, so it says nothing about lag.
    pub own_tail: Option<u64>,
    pub handled_event_count: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Display, FromRepr)]
#[repr(i32)]
pub enum ObserverKind {
    #[default]
    Unknown,
    Reactor,
    Projection,
    Reducer,
    External,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, FromRepr)]
#[repr(i32)]
pub enum ObserverOwner {
    #[default]
    None,
    Client,
    Kernel,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Display, FromRepr, EnumString, VariantNames,
)]
#[strum(ascii_case_insensitive)]
#[repr(i32)]
pub enum RunningState {
    /// It never ran in this namespace, or is between two states.
    Unknown,
    Active,
    Suspended,
    Replaying,
    Disconnected,
    Quarantined,
    /// A value of a later Chronicle.
    #[default]
    Unrecognized = -1,
}

/// A process that runs an observer.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Client {
    pub connection_id: String,
    pub client_type: String,
    pub version: String,
    pub machine_name: String,
    pub process_id: i32,
    pub last_seen: Option<Timestamp>,
    pub is_running_with_debugger: bool,
}

impl ObserverKind {
    pub fn builds_a_read_model(self) -> bool {
        matches!(self, Self::Projection | Self::Reducer)
    }
}

impl From<wire::Observer> for Observer {
    fn from(observer: wire::Observer) -> Self {
        Self {
            id: observer.id,
            event_sequence_id: or_event_log(&observer.event_sequence_id).to_owned(),
            kind: ObserverKind::from_repr(observer.kind).unwrap_or_default(),
            owner: ObserverOwner::from_repr(observer.owner).unwrap_or_default(),
            event_types: observer.event_types.into_iter().map(EventTypeRef::from).collect(),
            next: position(observer.next_sequence_number),
            last_handled: position(observer.last_handled_sequence_number),
            state: RunningState::from_repr(observer.running_state).unwrap_or_default(),
            state_changed_at: time(observer.running_state_changed_at),
            is_subscribed: None,
            is_replayable: observer.is_replayable.unwrap_or(true),
            own_tail: position(observer.tail_sequence_number),
            handled_event_count: observer.handled_event_count,
        }
    }
}

pub(super) fn or_event_log(sequence: &str) -> &str {
    if sequence.is_empty() { EVENT_LOG } else { sequence }
}

impl From<wire::Client> for Client {
    fn from(client: wire::Client) -> Self {
        Self {
            connection_id: client.connection_id,
            client_type: client.client_type,
            version: client.version,
            machine_name: client.machine_name,
            process_id: client.process_id,
            last_seen: time(client.last_seen),
            is_running_with_debugger: client.is_running_with_debugger,
        }
    }
}
