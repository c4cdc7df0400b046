//! Read model instances and their history, folded from the events when asked for.

use prost::Message;
use serde_json::{Map, Value};

use super::events::{as_16, as_19, ids, read, search};
use super::{Answer, Router, Server, thrown};
use crate::chronicle::wire::{
    BuiltBy, EventType, Instances, InstancesRequest, List, Query, ReadModel, RunningState, rpc, v16, v19,
};
use crate::demo::chronicle::{EVENT_LOG, Event, Release};

pub fn route(router: &mut Router) {
    router.on_raw(rpc::INSTANCES, instances);
    if router.server.release == Release::V16 {
        router.on(rpc::SNAPSHOTS_16, snapshots_16);
    } else {
        router.on(rpc::SNAPSHOTS_19, snapshots_19);
    }
}

/// Copies the properties that the read model and an event have in common.
struct Mapping {
    read_model: ReadModel,
    properties: Vec<String>,
    types: Vec<EventType>,
    removals: Vec<EventType>,
}

type Instance = Option<Map<String, Value>>;

impl Mapping {
    fn of(server: &mut Server, store: &str, identifier: &str) -> Option<Self> {
        let store = server.store(store);
        let is_it = |model: &&ReadModel| model.model_type.as_ref().is_some_and(|named| named.identifier == identifier);
        let read_model = store.read_models.iter().find(is_it)?.clone();
        let observer = store.observers.iter().find(|observer| observer.id == read_model.observer_identifier)?;
        let projections = store.projections.iter().filter(|projection| projection.identifier == observer.id);
        let removals =
            projections.flat_map(|each| &each.removed_with).filter_map(|rule| rule.event_type.clone()).collect();
        let schema: Value = serde_json::from_str(&read_model.schema).ok()?;
        let properties = schema.get("properties")?.as_object()?.keys().cloned().collect();
        Some(Self { properties, types: observer.event_types.clone(), removals, read_model })
    }

    fn apply(&self, instance: &mut Instance, event: &Event) {
        if ids(&self.removals).contains(&event.event_type.as_str()) {
            *instance = None;
            return;
        }
        let content: Map<String, Value> = serde_json::from_str(&event.content).unwrap_or_default();
        let fresh = || Map::from_iter([("Id".to_owned(), event.source.clone().into())]);
        instance
            .get_or_insert_with(fresh)
            .extend(content.into_iter().filter(|(name, _)| self.properties.contains(name)));
    }
}

fn instances(server: &mut Server, request: InstancesRequest) -> Answer {
    let InstancesRequest { event_store, namespace, read_model, page, page_size } = request;
    let mapping = Mapping::of(server, &event_store, &read_model).ok_or_else(|| thrown("NullReferenceException"))?;
    let mut reply = Instances { page, page_size, ..Default::default() };
    // A replay starts by emptying the read model.
    let filled = server.find(&event_store, &namespace).filter(|namespace| {
        let observer = namespace.observers.get(&mapping.read_model.observer_identifier);
        observer.is_some_and(|observer| observer.running_state() != RunningState::Replaying)
    });
    if let Some(sequence) = filled.and_then(|namespace| namespace.sequences.get_mut(EVENT_LOG)) {
        let types = ids(&mapping.types);
        let keys = sequence.keys(&read_model, &types, &ids(&mapping.removals));
        let size = if page_size > 0 { page_size as usize } else { keys.len() };
        reply.total_count = keys.len() as i64;
        for key in keys.iter().skip(size.saturating_mul(page.max(0) as usize)).take(size) {
            let (events, mut instance) = (read(Some(sequence), &search(0, None, &types, key)), None);
            events.iter().for_each(|(_, event)| mapping.apply(&mut instance, event));
            let mut instance = instance.unwrap_or_default();
            instance.insert("__initialized".to_owned(), true.into());
            instance.insert("__lastHandledEventSequenceNumber".to_owned(), events.last().map(|(last, _)| *last).into());
            reply.instances.push(Value::Object(instance).to_string());
        }
    }
    Ok(reply.encode_to_vec())
}

/// Each group of events with the instance after it. A reducer's read model has no history.
fn history(
    server: &mut Server,
    [store, namespace, sequence, read_model, key]: [&str; 5],
    per_event: bool,
) -> Vec<(String, Vec<(u64, Event)>)> {
    let mapping = Mapping::of(server, store, read_model);
    let Some(mapping) =
        mapping.filter(|mapping| mapping.read_model.observer_type() == BuiltBy::Projection && !key.is_empty())
    else {
        return Vec::new();
    };
    let sequence = server.sequence(store, namespace, if sequence.is_empty() { EVENT_LOG } else { sequence });
    let (events, mut instance) = (read(sequence, &search(0, None, &ids(&mapping.types), key)), None);
    let groups = events.chunk_by(|(_, a), (_, b)| !per_event && a.correlation_id == b.correlation_id);
    let snapshots = groups.map(|group| {
        group.iter().for_each(|(_, event)| mapping.apply(&mut instance, event));
        (Value::Object(instance.clone().unwrap_or_default()).to_string(), group.to_vec())
    });
    snapshots.collect()
}

fn snapshots_16(server: &mut Server, request: v16::SnapshotsRequest) -> List<v16::Snapshot> {
    let v16::SnapshotsRequest { event_store, namespace, read_model, event_sequence_id, key } = &request;
    let history = history(server, [event_store, namespace, event_sequence_id, read_model, key], false);
    let snapshots = history.into_iter().map(|(instance, events)| v16::Snapshot {
        instance,
        occurred: events.first().map(|(_, event)| event.occurred.clone()),
        correlation_id: events.first().map(|(_, event)| event.correlation_id.into()),
        events: events.into_iter().map(|event| as_16(event).encode_to_vec()).collect(),
    });
    List { items: snapshots.collect() }
}

fn snapshots_19(server: &mut Server, request: v19::SnapshotsRequest) -> Query<v19::Snapshot> {
    let v19::SnapshotsRequest { event_store, namespace, read_model, event_sequence_id, key, grouping } = &request;
    let history = history(server, [event_store, namespace, event_sequence_id, read_model, key], grouping == "Event");
    let snapshots = history.into_iter().map(|(instance, events)| v19::Snapshot {
        instance,
        occurred: events.first().map(|(_, event)| event.occurred.clone()),
        correlation_id: events.first().map(|(_, event)| event.correlation_id.into()),
        events: events
            .into_iter()
            .map(as_19)
            .map(|event| v19::SnapshotEvent { context: event.context, content: event.content }.encode_to_vec())
            .collect(),
    });
    Query { data: snapshots.collect() }
}
