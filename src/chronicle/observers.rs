//! An observer's details, read without starting it, and the commands on it.

use uuid::Uuid;

use super::wire::{self, rpc};
use super::{Chronicle, Client, Namespace, Observer, RunningState};

use crate::base::Result;
use crate::gate::Target;

impl Namespace<'_> {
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
