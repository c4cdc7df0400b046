//! An application as its store describes it: the event types, and who consumes each.

use std::collections::HashMap;

use serde::Serialize;

use super::lifecycle::{self, Stage};
use super::schema::{Property, Schema};
use crate::base::Result;
use crate::base::names::not_found;
use crate::chronicle::{EventType, EventTypeRef, Namespace, Observer, ObserverKind, Projection, ReadModel, Store};

pub struct Model {
    /// Chronicle's own among them.
    pub registered: Vec<EventType>,
    /// By id, and without Chronicle's own.
    pub consumers: Vec<Consumer>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Consumer {
    #[serde(rename = "type")]
    pub kind: ObserverKind,
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_model: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub subscribes_to_all_events: bool,
    /// By id, each once, in the highest generation named.
    #[serde(skip)]
    event_types: Vec<EventTypeRef>,
}

#[derive(Serialize)]
pub struct Entity {
    pub name: String,
    pub events: Vec<Happening>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Happening {
    pub event_type: String,
    pub stage: Stage,
    /// Absent if the schema does not parse, or to save room.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub properties: Option<Vec<Property>>,
}

impl Model {
    pub async fn of(namespace: &Namespace<'_>) -> Result<Self> {
        let (registered, projections, observers, read_models) = tokio::try_join!(
            namespace.event_types(),
            namespace.projections(),
            namespace.observers(),
            namespace.read_models()
        )?;
        Ok(Self::new(registered, projections, observers, &read_models))
    }

    /// Every namespace lists all of a store's observers, so any one will do. Nearly every store has `Default`.
    pub async fn of_store(store: Store<'_>) -> Result<Self> {
        if let Ok(default) = store.clone().namespace("Default").await {
            return Self::of(&default).await;
        }
        match store.namespaces().await?.first() {
            Some(namespace) => Self::of(namespace).await,
            None => Ok(Self::new(store.event_types().await?, store.projections().await?, Vec::new(), &[])),
        }
    }

    pub fn without_consumers(registered: Vec<EventType>) -> Self {
        Self::new(registered, Vec::new(), Vec::new(), &[])
    }

    fn new(
        registered: Vec<EventType>,
        projections: Vec<Projection>,
        observers: Vec<Observer>,
        read_models: &[ReadModel],
    ) -> Self {
        let built: HashMap<_, _> = read_models.iter().map(|model| (&model.observer_id, &model.identifier)).collect();
        let projections = projections.into_iter().map(|it| Consumer {
            kind: ObserverKind::Projection,
            id: it.identifier,
            read_model: Some(it.read_model),
            subscribes_to_all_events: it.subscribes_to_all_events,
            event_types: it.event_types,
        });
        let observers = observers.into_iter().filter(|it| !it.is_system()).map(|it| Consumer {
            kind: it.kind,
            read_model: built.get(&it.id).copied().cloned(),
            id: it.id,
            subscribes_to_all_events: false,
            event_types: it.event_types,
        });
        // A projection is an observer too. Its definition comes first, and takes in the observer's types.
        let mut consumers: Vec<_> = projections.chain(observers).collect();
        consumers.sort_by(|a, b| a.id.cmp(&b.id));
        consumers.dedup_by(|later, first| {
            (later.id == first.id).then(|| first.event_types.append(&mut later.event_types)).is_some()
        });
        for Consumer { event_types, .. } in &mut consumers {
            event_types.sort_unstable_by(|a, b| a.id.cmp(&b.id).then(b.generation.cmp(&a.generation)));
            event_types.dedup_by(|a, b| a.id == b.id);
        }
        Self { registered, consumers }
    }

    /// The application's own event types.
    pub fn event_types(&self) -> impl Iterator<Item = &EventType> {
        self.registered.iter().filter(|event_type| !event_type.is_system())
    }

    pub fn consumers_of(&self, id: &str) -> impl Iterator<Item = &Consumer> {
        self.consumers
            .iter()
            .filter(move |consumer| consumer.subscribes_to_all_events || consumer.generation_of(id).is_some())
    }

    pub fn unconsumed(&self) -> impl Iterator<Item = &EventType> {
        self.event_types().filter(|event_type| self.consumers_of(&event_type.id).next().is_none())
    }

    /// A generation that consumers use although Chronicle does not report it, as version 16 on MongoDB does not.
    pub fn unreported_generation(&self, reported: &EventType) -> Option<u32> {
        let used = self.consumers.iter().filter_map(|consumer| consumer.generation_of(&reported.id));
        used.max().filter(|used| *used > reported.generation)
    }

    /// What to tell a reader of this type's properties, if they may mislead.
    pub fn caveat(&self, reported: &EventType) -> Option<String> {
        let (id, shown) = (&reported.id, reported.generation);
        let used = self.unreported_generation(reported)?;
        Some(format!(
            "{id} is in use as generation {used}, but this Chronicle reports only the schema of generation {shown}. get_events shows its real properties."
        ))
    }
}

impl Consumer {
    /// The highest generation of this type that it names, if it names the type.
    pub fn generation_of(&self, id: &str) -> Option<u32> {
        let found = self.event_types.binary_search_by(|named| named.id.as_str().cmp(id)).ok()?;
        self.event_types.get(found).map(|named| named.generation)
    }

    pub fn event_type_ids(&self) -> impl Iterator<Item = &str> {
        self.event_types.iter().map(|named| named.id.as_str())
    }

    pub fn builds_a_read_model(&self) -> bool {
        matches!(self.kind, ObserverKind::Projection | ObserverKind::Reducer)
    }
}

/// The type with this id, in any case if none has it exactly.
pub fn find<'a>(registered: &'a [EventType], id: &str) -> Result<&'a EventType> {
    let in_any_case = || registered.iter().find(|event_type| event_type.id.to_lowercase() == id.to_lowercase());
    let found = registered.iter().find(|event_type| event_type.id == id).or_else(in_any_case);
    found.ok_or_else(|| not_found("event type", id, registered.iter().filter(|it| !it.is_system()).map(|it| &it.id)))
}

/// The application's event types, grouped by what their names say they are about.
pub fn entities(registered: &[EventType]) -> Vec<Entity> {
    let happening = |(stage, event_type): (Stage, &EventType)| Happening {
        event_type: event_type.id.clone(),
        stage,
        properties: Schema::parse(&event_type.schema).map(|schema| schema.properties),
    };
    let grouped = lifecycle::entities(registered.iter().filter(|it| !it.is_system()), |event_type| &event_type.id);
    grouped
        .into_iter()
        .map(|(name, events)| Entity { name, events: events.into_iter().map(happening).collect() })
        .collect()
}
