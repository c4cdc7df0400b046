//! An application as its store describes it: the event types, and who consumes each.

use std::collections::{BTreeMap, HashMap};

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
    /// For each event type's id, the indexes of the consumers that name it.
    named_by: HashMap<String, Vec<usize>>,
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
    /// Each id, with the highest generation named.
    #[serde(skip)]
    pub event_types: BTreeMap<String, u32>,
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
        let mut consumers = BTreeMap::new();
        for Projection { identifier: id, read_model, event_types, subscribes_to_all_events, .. } in projections {
            let projection = Consumer::new(ObserverKind::Projection, &id, Some(read_model));
            consumers.entry(id).or_insert(Consumer { subscribes_to_all_events, ..projection }).add(event_types);
        }
        for Observer { id, kind, event_types, .. } in observers.into_iter().filter(|observer| !observer.is_system()) {
            let observer = Consumer::new(kind, &id, built.get(&id).copied().cloned());
            consumers.entry(id).or_insert(observer).add(event_types);
        }
        let consumers: Vec<_> = consumers.into_values().collect();
        let mut named_by = HashMap::<_, Vec<_>>::new();
        for (index, consumer) in consumers.iter().enumerate().filter(|(_, consumer)| !consumer.subscribes_to_all_events)
        {
            consumer.event_types.keys().for_each(|id| named_by.entry(id.clone()).or_default().push(index));
        }
        Self { registered, consumers, named_by }
    }

    /// The application's own event types.
    pub fn event_types(&self) -> impl Iterator<Item = &EventType> {
        self.registered.iter().filter(|event_type| !event_type.is_system())
    }

    pub fn consumers_of(&self, id: &str) -> impl Iterator<Item = &Consumer> {
        let named = self.named_by.get(id).into_iter().flatten().filter_map(|index| self.consumers.get(*index));
        named.chain(self.consumers.iter().filter(|consumer| consumer.subscribes_to_all_events))
    }

    pub fn unconsumed(&self) -> impl Iterator<Item = &EventType> {
        self.event_types().filter(|event_type| self.consumers_of(&event_type.id).next().is_none())
    }

    /// A generation that consumers use although Chronicle does not report it, as version 16 on MongoDB does not.
    pub fn unreported_generation(&self, reported: &EventType) -> Option<u32> {
        let used = self.consumers_of(&reported.id).filter_map(|consumer| consumer.event_types.get(&reported.id));
        used.max().copied().filter(|used| *used > reported.generation)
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
    fn new(kind: ObserverKind, id: &str, read_model: Option<String>) -> Self {
        Self { kind, id: id.to_owned(), read_model, subscribes_to_all_events: false, event_types: BTreeMap::new() }
    }

    fn add(&mut self, event_types: Vec<EventTypeRef>) {
        for EventTypeRef { id, generation } in event_types {
            let highest = self.event_types.entry(id).or_default();
            *highest = generation.max(*highest);
        }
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
