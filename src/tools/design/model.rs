//! An application as its store describes it: the event types, and who consumes each.

use std::collections::BTreeMap;

use serde::Serialize;

use super::lifecycle::{self, Stage};
use super::schema::{Property, Schema};
use crate::base::Result;
use crate::base::names::not_found;
use crate::chronicle::{EventType, Namespace, ObserverKind, ObserverList, Projection, ReadModel, Store};

/// What a store's services have registered.
#[derive(Default)]
pub struct Definitions {
    pub registered: Vec<EventType>,
    projections: Vec<Projection>,
    observers: ObserverList,
    read_models: Vec<ReadModel>,
}

pub struct Model<'a> {
    /// Chronicle's own among them.
    pub registered: &'a [EventType],
    /// By id, and without Chronicle's own.
    pub consumers: Vec<Consumer<'a>>,
    /// The highest generation that any consumer names, of each type that one does.
    named: BTreeMap<&'a str, u32>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Consumer<'a> {
    #[serde(rename = "type")]
    pub kind: ObserverKind,
    pub id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_model: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub subscribes_to_all_events: bool,
    /// The ids that it names, sorted, each once.
    #[serde(skip)]
    pub event_types: Vec<&'a str>,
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

impl Definitions {
    pub async fn of(namespace: &Namespace<'_>) -> Result<Self> {
        let (registered, projections, observers, read_models) = tokio::try_join!(
            namespace.event_types(),
            namespace.projections(),
            namespace.observers(),
            namespace.read_models()
        )?;
        Ok(Self { registered, projections, observers, read_models })
    }

    /// Every namespace lists all of a store's observers, so any one will do. Nearly every store has `Default`.
    pub async fn of_store(store: &Store<'_>) -> Result<Self> {
        if let Ok(default) = store.clone().namespace("Default").await {
            return Self::of(&default).await;
        }
        match store.namespaces().await?.first() {
            Some(namespace) => Self::of(namespace).await,
            None => Ok(Self { projections: store.projections().await?, ..Self::without_consumers(store).await? }),
        }
    }

    pub async fn without_consumers(store: &Store<'_>) -> Result<Self> {
        Ok(Self { registered: store.event_types().await?, ..Self::default() })
    }
}

impl<'a> Model<'a> {
    pub fn new(Definitions { registered, projections, observers, read_models }: &'a Definitions) -> Result<Self> {
        let mut named = BTreeMap::new();
        let mut note = |(id, generation): (&'a str, u32)| {
            let highest = named.entry(id).or_insert(generation);
            *highest = generation.max(*highest);
            id
        };
        let mut consumers: Vec<_> = projections
            .iter()
            .map(|it| Consumer {
                kind: ObserverKind::Projection,
                id: &it.identifier,
                read_model: Some(&it.read_model),
                subscribes_to_all_events: it.subscribes_to_all_events,
                event_types: it.event_types.iter().map(|each| note((&each.id, each.generation))).collect(),
            })
            .collect();
        let built: BTreeMap<&str, &str> = read_models.iter().map(|it| (&*it.observer_id, &*it.identifier)).collect();
        for observer in observers.all()?.iter().filter(|observer| !observer.is_system()) {
            consumers.push(Consumer {
                kind: observer.kind,
                id: observer.id,
                read_model: built.get(observer.id).copied(),
                subscribes_to_all_events: false,
                event_types: observer.event_types().map(|it| it.map(&mut note)).collect::<Result<_, _>>()?,
            });
        }
        // A projection is an observer too. Its definition comes first, and takes in the observer's types.
        consumers.sort_by_key(|consumer| consumer.id);
        consumers.dedup_by(|later, first| {
            (later.id == first.id).then(|| first.event_types.append(&mut later.event_types)).is_some()
        });
        for Consumer { event_types, .. } in &mut consumers {
            event_types.sort_unstable();
            event_types.dedup();
        }
        Ok(Self { registered, consumers, named })
    }

    /// The application's own event types.
    pub fn event_types(&self) -> impl Iterator<Item = &EventType> {
        self.registered.iter().filter(|event_type| !event_type.is_system())
    }

    pub fn consumers_of(&self, id: &str) -> impl Iterator<Item = &Consumer<'a>> {
        self.consumers.iter().filter(move |consumer| consumer.subscribes_to_all_events || consumer.names(id))
    }

    pub fn unconsumed(&self) -> impl Iterator<Item = &EventType> {
        let all_are_consumed = self.consumers.iter().any(|consumer| consumer.subscribes_to_all_events);
        self.event_types().filter(move |it| !all_are_consumed && !self.named.contains_key(it.id.as_str()))
    }

    /// Each consumer with each type that it names, and that is not registered.
    pub fn dangling(&self) -> impl Iterator<Item = (&Consumer<'a>, &'a str)> {
        let mut unknown = self.named.clone();
        self.registered.iter().for_each(|it| _ = unknown.remove(it.id.as_str()));
        let references = self.consumers.iter().flat_map(|by| by.event_types.iter().map(move |id| (by, *id)));
        references.filter(move |(_, id)| unknown.contains_key(id))
    }

    /// A generation that consumers use although Chronicle does not report it, as version 16 on MongoDB does not.
    pub fn unreported_generation(&self, reported: &EventType) -> Option<u32> {
        self.named.get(reported.id.as_str()).copied().filter(|used| *used > reported.generation)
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

impl Consumer<'_> {
    pub fn names(&self, event_type: &str) -> bool {
        self.event_types.binary_search(&event_type).is_ok()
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
