//! Reading observers without starting one, and the commands on them.

use uuid::Uuid;

use super::convert::decoded;
use super::wire::{self, rpc};
use super::{Chronicle, Client, Namespace, Observer, ObserverOutline, RunningState};
use crate::base::names::not_found;
use crate::base::{Failure, Result};
use crate::gate::Target;

impl Namespace<'_> {
    /// Every observer of the store, with its state in this namespace.
    pub async fn observers(&self) -> Result<Vec<Observer>> {
        Ok(self.read(&rpc::OBSERVERS, self.request()).await?.items.into_iter().map(Observer::from).collect())
    }

    /// The same without their event types, which is several times cheaper.
    pub async fn observer_outlines(&self) -> Result<Vec<ObserverOutline>> {
        Ok(self.read(&rpc::OBSERVER_OUTLINES, self.request()).await?.items.into_iter().map(Into::into).collect())
    }

    /// One, unless there is none, or an id is used on several sequences.
    pub async fn observers_named(&self, id: &str) -> Result<Vec<Observer>> {
        let mut named = Vec::new();
        for encoded in self.read(&rpc::ENCODED_OBSERVERS, self.request()).await?.items {
            if decoded::<wire::Identified>(encoded.clone())?.id == id {
                named.push(decoded::<wire::Observer>(encoded)?.into());
            }
        }
        Ok(named)
    }

    /// The observer as the list shows it, or `not_found`.
    pub async fn observer(&self, id: &str) -> Result<Observer> {
        self.observer_on(id, None).await
    }

    /// As [`Self::observer`]; the sequence tells observers of one id apart.
    pub async fn observer_on(&self, id: &str, sequence: Option<&str>) -> Result<Observer> {
        let named = self.observers_named(id).await?;
        if named.is_empty() {
            return Err(not_found("observer", id, self.observer_outlines().await?.iter().map(|observer| &observer.id)));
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
