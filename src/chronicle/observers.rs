//! Observers (projections, reducers and reactors), their clients, and the commands on them.

use serde::Serialize;
use strum::{Display, EnumString, FromRepr, VariantNames};
use uuid::Uuid;

use super::convert::time;
use super::wire::{self, position, rpc};
use super::{Chronicle, EVENT_LOG, EventTypeRef, Namespace};
use crate::base::clock::Timestamp;
use crate::base::names::not_found;
use crate::base::{Failure, Result};
use crate::gate::Target;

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
    /// Known only from [`Namespace::observer_details`].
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

impl Observer {
    /// Whether it is part of Chronicle's own plumbing.
    pub fn is_system(&self) -> bool {
        self.id.starts_with("$system.")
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

impl Namespace<'_> {
    /// Every observer of the store, with its state in this namespace.
    pub async fn observers(&self) -> Result<Vec<Observer>> {
        Ok(self.read(&rpc::OBSERVERS, self.request()).await?.items.into_iter().map(Observer::from).collect())
    }

    /// The observer as the list shows it, or `not_found`.
    pub async fn observer(&self, id: &str) -> Result<Observer> {
        self.observer_on(id, None).await
    }

    /// As [`Self::observer`]; the sequence tells observers of one id apart.
    pub async fn observer_on(&self, id: &str, sequence: Option<&str>) -> Result<Observer> {
        let (named, others): (Vec<_>, Vec<_>) = self.observers().await?.into_iter().partition(|it| it.id == id);
        if named.is_empty() {
            return Err(not_found("observer", id, others.iter().map(|observer| observer.id.as_str())));
        }
        let sequences = named.iter().map(|observer| observer.event_sequence_id.as_str()).collect::<Vec<_>>().join(", ");
        let mut matching =
            named.into_iter().filter(|it| sequence.is_none_or(|sequence| it.event_sequence_id == sequence));
        match (matching.next(), matching.next()) {
            (Some(observer), None) => Ok(observer),
            (Some(_), Some(_)) => Err(Failure::invalid_argument(format!(
                "Several observers have this id, on the event sequences {sequences}."
            ))),
            (None, _) => {
                Err(Failure::not_found(format!("This observer is on {sequences}. Leave eventSequenceId out.")))
            }
        }
    }

    /// The observer with `is_subscribed` filled in. Asking about one that never ran here would start it, so that one
    /// comes back as it is.
    pub async fn observer_details(&self, listed: Observer) -> Result<Observer> {
        if listed.state == RunningState::Unknown {
            return Ok(listed);
        }
        let details = self.read(&rpc::OBSERVER, self.observer_ref(&listed.id, &listed)).await?;
        Ok(Observer { is_subscribed: Some(details.is_subscribed), ..details.into() })
    }

    /// The processes that run the observer. Projections run inside Chronicle, and have none.
    pub async fn observer_clients(&self, listed: &Observer) -> Result<Vec<Client>> {
        if listed.state == RunningState::Unknown {
            return Ok(Vec::new());
        }
        let clients = self.read(&rpc::OBSERVER_CLIENTS, self.observer_ref(&listed.id, listed)).await?;
        Ok(clients.items.into_iter().map(Client::from).collect())
    }

    pub(super) fn observer_ref(&self, id: &str, on_sequence_of: &Observer) -> wire::ObserverRef {
        let wire::Scope { event_store, namespace } = self.request();
        let event_sequence_id = on_sequence_of.event_sequence_id.clone();
        wire::ObserverRef {
            event_store,
            namespace,
            observer_id: id.into(),
            event_sequence_id,
            partition: String::new(),
        }
    }
}

/// The target of each command is the observer's id; `observer` supplies its event sequence.
impl Chronicle {
    /// Starts a replay, and gives its job. None means that Chronicle started nothing.
    pub async fn replay_observer(&self, target: Target<'_>, observer: &Observer) -> Result<Option<Uuid>> {
        let writer = self.writer(target).await?;
        let reply = writer.send(&rpc::REPLAY, writer.observer(observer)).await?;
        Ok(reply.job_id.parse::<Uuid>().ok().filter(|job| !job.is_nil()))
    }

    pub async fn replay_partition(&self, target: Target<'_>, observer: &Observer, partition: &str) -> Result<()> {
        let writer = self.writer(target).await?;
        let request = wire::ObserverRef { partition: partition.into(), ..writer.observer(observer) };
        writer.send(&rpc::REPLAY_PARTITION, request).await.map(drop)
    }

    pub async fn clear_observer_quarantine(&self, target: Target<'_>, observer: &Observer) -> Result<()> {
        let writer = self.writer(target).await?;
        writer.send(&rpc::CLEAR_QUARANTINE, writer.observer(observer)).await.map(drop)
    }
}

impl From<wire::Observer> for Observer {
    fn from(observer: wire::Observer) -> Self {
        let sequence = observer.event_sequence_id;
        Self {
            id: observer.id,
            event_sequence_id: if sequence.is_empty() { EVENT_LOG.into() } else { sequence },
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
