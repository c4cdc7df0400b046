//! An observer (a projection, reducer or reactor), and the clients that run it.

use serde::Serialize;
use strum::{Display, EnumString, FromRepr, VariantNames};

use super::convert::time;
use super::wire::{self, position};
use super::{EVENT_LOG, EventTypeRef};
use crate::base::clock::Timestamp;

const SYSTEM_PREFIX: &str = "$system.";

#[derive(Clone, Debug)]
pub struct ObserverOutline {
    pub id: String,
    pub event_sequence_id: String,
    pub kind: ObserverKind,
    pub state: RunningState,
    pub next: Option<u64>,
    pub last_handled: Option<u64>,
}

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

impl ObserverOutline {
    pub fn is_system(&self) -> bool {
        self.id.starts_with(SYSTEM_PREFIX)
    }
}

impl Observer {
    /// Whether it is part of Chronicle's own plumbing.
    pub fn is_system(&self) -> bool {
        self.id.starts_with(SYSTEM_PREFIX)
    }

    pub fn outline(&self) -> ObserverOutline {
        let Self { kind, state, next, last_handled, .. } = *self;
        ObserverOutline {
            id: self.id.clone(),
            event_sequence_id: self.event_sequence_id.clone(),
            kind,
            state,
            next,
            last_handled,
        }
    }

    pub fn event_type_ids(&self) -> Vec<String> {
        self.event_types.iter().map(|event_type| event_type.id.clone()).collect()
    }

    /// Why Chronicle would accept a replay of this observer, or of one of its partitions, and do nothing.
    pub fn replay_obstacle(&self) -> Option<&'static str> {
        const NO_CLIENT: &str = "no client is connected to handle its events. Start the service that hosts it first.";
        match self.state {
            _ if !self.is_replayable => Some("it is declared as not replayable."),
            RunningState::Replaying => Some("it is already replaying. See its job with list_jobs."),
            RunningState::Quarantined => Some("it is quarantined. Call clear_observer_quarantine first."),
            RunningState::Unknown => Some("it is not running in this namespace, so no client is connected to it here."),
            RunningState::Disconnected => Some(NO_CLIENT),
            _ if self.is_subscribed == Some(false) => Some(NO_CLIENT),
            _ => None,
        }
    }
}

impl From<wire::Observer> for Observer {
    fn from(observer: wire::Observer) -> Self {
        Self {
            id: observer.id,
            event_sequence_id: or_event_log(observer.event_sequence_id),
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

impl From<wire::ObserverOutline> for ObserverOutline {
    fn from(observer: wire::ObserverOutline) -> Self {
        Self {
            id: observer.id,
            event_sequence_id: or_event_log(observer.event_sequence_id),
            kind: ObserverKind::from_repr(observer.kind).unwrap_or_default(),
            state: RunningState::from_repr(observer.running_state).unwrap_or_default(),
            next: position(observer.next_sequence_number),
            last_handled: position(observer.last_handled_sequence_number),
        }
    }
}

fn or_event_log(sequence: String) -> String {
    if sequence.is_empty() { EVENT_LOG.into() } else { sequence }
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
