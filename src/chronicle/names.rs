//! Names that are known to exist. A read that names an unknown store would create it, and other unknown names read as
//! empty, so each is checked first. Names are remembered, and listed again only on a miss.

use std::ops::Deref;

use prost::Message;
use uuid::Uuid;

use super::connection::{Fault, Kind, Session};
use super::wire::rpc::{self, Rpc};
use super::wire::{self, v19};
use super::{Chronicle, EVENT_LOG, EventFilter, Generation};
use crate::base::names::not_found;
use crate::base::{Result, Scope};

/// Every namespace has these, even while they are empty.
const STANDARD_SEQUENCES: [&str; 3] = [EVENT_LOG, "outbox", "system"];

/// An event store that exists.
#[derive(Clone)]
pub struct Store<'a> {
    session: Session<'a>,
    name: String,
}

/// A namespace that exists. It also has the methods of its store.
#[derive(Clone)]
pub struct Namespace<'a> {
    store: Store<'a>,
    name: String,
}

impl Chronicle {
    /// Every event store, listed now.
    pub async fn stores(&self) -> Result<Vec<Store<'_>>> {
        let session = self.connection.session().await?;
        let names = list_stores(&session).await?;
        Ok(names.into_iter().map(|name| Store { session: session.clone(), name }).collect())
    }

    /// The store of this name, or `not_found` with the nearest names.
    pub async fn store(&self, name: &str) -> Result<Store<'_>> {
        let session = self.connection.session().await?;
        if !session.knows(Kind::Store, "", name) {
            require("event store", name, &list_stores(&session).await?)?;
        }
        Ok(Store { session, name: name.into() })
    }

    pub async fn open(&self, scope: &Scope) -> Result<Namespace<'_>> {
        self.store(&scope.store).await?.namespace(&scope.namespace).await
    }
}

impl<'a> Store<'a> {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn generation(&self) -> Generation {
        self.session.generation()
    }

    /// Every namespace, listed now.
    pub async fn namespaces(&self) -> Result<Vec<Namespace<'a>>> {
        Ok(self.list_namespaces().await?.into_iter().map(|name| Namespace { store: self.clone(), name }).collect())
    }

    /// The namespace of this name, or `not_found` with the nearest names.
    pub async fn namespace(self, name: &str) -> Result<Namespace<'a>> {
        if !self.session.knows(Kind::Namespace, &self.name, name) {
            require("namespace", name, &self.list_namespaces().await?)?;
        }
        Ok(Namespace { store: self, name: name.into() })
    }

    async fn list_namespaces(&self) -> Result<Vec<String>> {
        let names = decode_names(self.read(&rpc::NAMESPACES, self.request()).await?)?;
        self.session.remember(Kind::Namespace, &self.name, &names);
        Ok(names)
    }

    pub(super) fn session(&self) -> &Session<'a> {
        &self.session
    }

    pub(super) async fn read<Q: Message, R: Message + Default>(&self, rpc: &Rpc<Q, R>, request: Q) -> Result<R, Fault> {
        self.session.read(rpc, request).await
    }

    pub(super) fn request(&self) -> wire::Store {
        wire::Store { event_store: self.name.clone() }
    }
}

impl<'a> Namespace<'a> {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn store(&self) -> &Store<'a> {
        &self.store
    }

    pub fn scope(&self) -> Scope {
        Scope::new(&self.store.name, &self.name)
    }

    /// The store's other namespaces as they were last listed, sorted. No call is made.
    pub fn siblings(&self) -> Vec<String> {
        let mut names = self.store.session.known(Kind::Namespace, &self.store.name);
        names.retain(|name| *name != self.name);
        names.sort();
        names
    }

    /// `not_found`, with the nearest names, if the filter names a sequence or an event type that does not exist.
    pub async fn check_filter(&self, filter: &EventFilter) -> Result<()> {
        self.check_sequence(&filter.sequence).await?;
        let (session, store) = (&self.store.session, self.store.name());
        let is_unknown = |id: &&String| !session.knows(Kind::EventType, store, id);
        if !filter.event_types.iter().any(|id| is_unknown(&id)) {
            return Ok(());
        }
        let registered: Vec<_> = self.event_types().await?.into_iter().map(|event_type| event_type.id).collect();
        session.remember(Kind::EventType, store, &registered);
        for id in filter.event_types.iter().filter(is_unknown) {
            // A sequence can hold events whose type this store never registered.
            let of_type = EventFilter { event_types: vec![id.clone()], ..EventFilter::all(&filter.sequence) };
            if self.tail(&of_type).await?.is_none() {
                return Err(not_found("event type", id, &registered));
            }
        }
        Ok(())
    }

    /// Chronicle lists only the standard sequences. Another exists if it holds an event, or has an observer.
    async fn check_sequence(&self, name: &str) -> Result<()> {
        let (session, store) = (&self.store.session, self.store.name());
        if STANDARD_SEQUENCES.contains(&name) || session.knows(Kind::Sequence, store, name) {
            return Ok(());
        }
        if self.tail(&EventFilter::all(name)).await?.is_none() {
            let observers = self.observers().await?;
            let observed = observers.all()?.into_iter().map(|observer| observer.event_sequence_id);
            let mut known: Vec<_> = observed.chain(STANDARD_SEQUENCES).map(String::from).collect();
            known.sort();
            known.dedup();
            require("event sequence", name, &known)?;
        }
        session.remember(Kind::Sequence, store, &[name.into()]);
        Ok(())
    }

    pub(super) fn request(&self) -> wire::Scope {
        wire::Scope { event_store: self.store.name.clone(), namespace: self.name.clone() }
    }

    pub(super) fn item(&self, id: Uuid) -> wire::ItemRef {
        wire::ItemRef { event_store: self.store.name.clone(), namespace: self.name.clone(), id: Some(id.into()) }
    }
}

impl<'a> Deref for Namespace<'a> {
    type Target = Store<'a>;

    fn deref(&self) -> &Store<'a> {
        &self.store
    }
}

async fn list_stores(session: &Session<'_>) -> Result<Vec<String>> {
    let names = decode_names(session.read(&rpc::EVENT_STORES, wire::Empty {}).await?)?;
    session.remember(Kind::Store, "", &names);
    Ok(names)
}

fn require(kind: &str, name: &str, known: &[String]) -> Result<()> {
    if known.iter().any(|known| known == name) { Ok(()) } else { Err(not_found(kind, name, known)) }
}

/// Goes by each entry's shape, not by the generation: a garbled name that was then read would become a store.
fn decode_names(names: wire::Names) -> Result<Vec<String>, Fault> {
    const NAMED_TAG: u8 = 0x0A;
    let decode = |entry: Vec<u8>| match entry.first() {
        Some(&NAMED_TAG) => v19::Named::decode(entry.as_slice()).ok().map(|named| named.name),
        _ => String::from_utf8(entry).ok(),
    };
    let mut names = names.data.into_iter().map(decode).collect::<Option<Vec<_>>>().ok_or(Fault::Garbled)?;
    names.sort();
    names.dedup();
    Ok(names)
}
