//! The event types that a store has registered.

use std::fmt;

use serde::Serialize;
use strum::FromRepr;

use super::wire::{self, rpc, v16, v19};
use super::{Generation, Store};
use crate::base::Result;

/// The events that Chronicle writes about itself. It lists their types among a service's own, unmarked.
const SYSTEM_TYPES: [&str; 10] = [
    "EventRedacted",
    "EventRedactionRequested",
    "EventRevised",
    "EventStoreSubscriptionAdded",
    "EventStoreSubscriptionRemoved",
    "EventTypeAdded",
    "EventTypeGenerationAdded",
    "EventsRedactedForEventSource",
    "WebhookAdded",
    "WebhookRemoved",
];

/// One generation of an event type. It displays as `Id+generation`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventTypeRef {
    pub id: String,
    pub generation: u32,
}

#[derive(Clone, Debug)]
pub struct EventType {
    pub id: String,
    /// Chronicle 16 on MongoDB says 1 even where an observer's event types show a higher one.
    pub generation: u32,
    pub tombstone: bool,
    /// Generation 16 sends neither the owner nor the source.
    pub owner: Option<Owner>,
    pub source: Option<Source>,
    /// JSON Schema, as text.
    pub schema: String,
}

/// Who registered an event type or a read model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, FromRepr)]
#[repr(i32)]
pub enum Owner {
    #[default]
    None,
    Client,
    Server,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, FromRepr)]
#[repr(i32)]
pub enum Source {
    #[default]
    Unknown,
    Code,
    User,
}

impl EventType {
    /// Whether it is part of Chronicle's own plumbing.
    pub fn is_system(&self) -> bool {
        self.owner == Some(Owner::Server) || SYSTEM_TYPES.contains(&self.id.as_str())
    }

    fn new(event_type: Option<wire::EventType>, schema: String) -> Self {
        let wire::EventType { id, generation, tombstone } = event_type.unwrap_or_default();
        Self { id, generation, tombstone, owner: None, source: None, schema }
    }
}

impl Store<'_> {
    /// Each event type once, in the highest generation that Chronicle reports, sorted by id.
    pub async fn event_types(&self) -> Result<Vec<EventType>> {
        let mut types = match self.generation() {
            Generation::V16 => convert(self.read(&rpc::EVENT_TYPES_16, self.request()).await?.items),
            Generation::V19 => convert(self.read(&rpc::EVENT_TYPES_19, self.request()).await?.data),
        };
        types.sort_by(|a, b| a.id.cmp(&b.id).then(b.generation.cmp(&a.generation)));
        types.dedup_by(|a, b| a.id == b.id);
        Ok(types)
    }

    /// Every generation of one type. A type that does not exist has none.
    pub async fn event_type_generations(&self, id: &str) -> Result<Vec<EventType>> {
        let request = wire::EventTypeRef { event_store: self.name().into(), event_type_id: id.into() };
        Ok(match self.generation() {
            Generation::V16 => convert(self.read(&rpc::GENERATIONS_16, request).await?.items),
            Generation::V19 => convert(self.read(&rpc::GENERATIONS_19, request).await?.data),
        })
    }
}

fn convert(types: Vec<impl Into<EventType>>) -> Vec<EventType> {
    types.into_iter().map(Into::into).collect()
}

impl From<v16::Registration> for EventType {
    fn from(registration: v16::Registration) -> Self {
        Self::new(registration.event_type, registration.schema)
    }
}

impl From<v19::EventTypeDetails> for EventType {
    fn from(details: v19::EventTypeDetails) -> Self {
        let (owner, source) = (Owner::from_repr(details.owner), Source::from_repr(details.source));
        Self { owner, source, ..Self::new(details.event_type, details.schema) }
    }
}

impl From<wire::EventType> for EventTypeRef {
    fn from(event_type: wire::EventType) -> Self {
        Self { id: event_type.id, generation: event_type.generation }
    }
}

impl fmt::Display for EventTypeRef {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}+{}", self.id, self.generation)
    }
}
