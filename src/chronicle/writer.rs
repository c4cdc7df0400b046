//! The only way to send a command. It takes the store, the namespace and the id from the gate's target.

use prost::Message;
use uuid::Uuid;

use super::wire::{self, rpc::Rpc};
use super::{Chronicle, Generation, Namespace, Observer};
use crate::base::{Failure, Result};
use crate::gate::Target;

pub(super) struct Writer<'a> {
    place: Namespace<'a>,
    id: &'a str,
}

impl Chronicle {
    pub(super) async fn writer<'a>(&'a self, target: Target<'a>) -> Result<Writer<'a>> {
        Ok(Writer { place: self.open(target.scope()).await?, id: target.id() })
    }
}

impl Writer<'_> {
    pub fn generation(&self) -> Generation {
        self.place.generation()
    }

    pub fn guid(&self) -> Result<Uuid> {
        self.id.parse().map_err(|_| Failure::invalid_argument("The id is not a GUID."))
    }

    pub fn item(&self) -> Result<wire::ItemRef> {
        Ok(self.place.item(self.guid()?))
    }

    pub fn observer(&self, on_sequence_of: &Observer) -> wire::ObserverRef {
        self.place.observer_ref(self.id, on_sequence_of)
    }

    pub async fn send<Q: Message, R: Message + Default>(&self, rpc: &Rpc<Q, R>, request: Q) -> Result<R> {
        self.place.session().write(rpc, request).await
    }
}
