//! What the bookshop has registered: event types, observers, projections and read models.

use serde_json::{Map, Value, json};

use super::*;
use crate::chronicle::wire::{
    AutoMap, BuiltBy, Observer, ObserverKind, Owner, Projection, ReadModel, ReadModelType, Rule, Source,
};
use crate::demo::chronicle::world::event_type;
use crate::demo::chronicle::{Registration, observer};

pub fn store() -> Store {
    let reactor = |id, types: &[&str]| observer(id, ObserverKind::Reactor, types);
    let readers =
        Observer { event_types: vec![event_type(REGISTERED, 2)], ..observer(READERS, ObserverKind::Projection, &[]) };
    let mut store = Store { event_types: event_types(), ..bare_store() };
    store.observers.extend([
        observer(PROJECTION, ObserverKind::Projection, &[STARTED, CHARGED, DISPATCHED, CANCELLED]),
        readers,
        observer(REDUCER, ObserverKind::Reducer, &[STARTED, CHARGED]),
        reactor(FAILING, &[CHARGED]),
        reactor(REPLAYING, &[STARTED]),
        reactor(QUARANTINED, &[DISPATCHED]),
        reactor(DISCONNECTED, &[DISPATCHED, CANCELLED]),
        Observer { is_replayable: Some(false), ..reactor(RARE, &[REFUNDED]) },
        Observer { event_sequence_id: OTHER_SEQUENCE.to_owned(), ..reactor(ON_OTHER_SEQUENCE, &[RESTOCKED]) },
    ]);
    store.projections = vec![
        projection(PROJECTION, READ_MODEL, rules(&[STARTED, CHARGED, DISPATCHED], 1), rules(&[CANCELLED], 1)),
        projection(READERS, "Bookshop.Reader", rules(&[REGISTERED], 2), Vec::new()),
    ];
    let key = ("Id", "string");
    store.read_models = vec![
        read_model(
            "Purchase",
            BuiltBy::Projection,
            PROJECTION,
            &[key, ("Total", "number decimal"), ("Method", "string"), ("Courier", "string")],
        ),
        read_model("Reader", BuiltBy::Projection, READERS, &[key, ("Alias", "string"), ("Language", "string")]),
        read_model(
            "Balance",
            BuiltBy::Reducer,
            REDUCER,
            &[key, ("Total", "number decimal"), ("Charged", "number decimal")],
        ),
    ];
    store
}

/// A store with only what Chronicle itself puts there, unmarked.
pub fn bare_store() -> Store {
    let hooks = observer(
        "$system.Simulation.Webhooks",
        ObserverKind::Reactor,
        &["WebhookAdded", "WebhookRemoved", "TargetUrlSetForWebhook"],
    );
    Store {
        event_types: ["EventTypeAdded", "EventRedacted", "WebhookAdded", "WebhookRemoved"]
            .map(|id| registered(id, 1, &[]))
            .into(),
        observers: vec![Observer { event_sequence_id: "system".to_owned(), is_replayable: Some(false), ..hooks }],
        namespaces: [(UNUSED_NAMESPACE.to_owned(), Namespace::default())].into(),
        ..Default::default()
    }
}

fn event_types() -> Vec<Registration> {
    let mut started = properties(&[
        ("ReaderId", "string guid"),
        ("Total", "number decimal"),
        ("StartedAt", "string date-time-offset"),
        ("Receipt", "integer uint64"),
    ]);
    let book = record("Book", properties(&[("Title", "string"), ("Copies", "integer int32")]));
    started.extend([
        (
            "Delivery".to_owned(),
            json!({ "type": "integer", "enum": [0, 1, 2], "x-enumNames": ["Post", "Locker", "Counter"] }),
        ),
        ("Books".to_owned(), json!({ "type": "array", "items": book })),
        ("Voucher".to_owned(), json!({ "type": ["string", "null"] })),
    ]);
    let mut all = bare_store().event_types;
    all.extend([
        registered(REGISTERED, 1, &[("Alias", "string")]),
        registered(REGISTERED, 2, &[("Alias", "string"), ("Language", "string")]),
        Registration { id: STARTED.to_owned(), generation: 1, schema: record(STARTED, started).to_string() },
        registered(CHARGED, 1, &[("Charged", "number decimal"), ("Method", "string")]),
        registered(WRAPPED, 1, &[("Paper", "string")]),
        registered(DISPATCHED, 1, &[("Courier", "string"), ("Grams", "integer int32"), ("Transit", "string duration")]),
        registered(CANCELLED, 1, &[("Why", "string")]),
        registered(REFUNDED, 1, &[("Refunded", "number decimal")]),
        registered(RESTOCKED, 1, &[("Copies", "integer int64")]),
    ]);
    all
}

/// Each property is a name, and a JSON type with perhaps a format after it.
fn properties(properties: &[(&str, &str)]) -> Map<String, Value> {
    let schema = |ty: &str| match ty.split_once(' ') {
        Some((json_type, format)) => json!({ "type": json_type, "format": format }),
        None => json!({ "type": ty }),
    };
    properties.iter().map(|(name, ty)| ((*name).to_owned(), schema(ty))).collect()
}

fn record(title: &str, properties: Map<String, Value>) -> Value {
    json!({ "type": "object", "required": properties.keys().collect::<Vec<_>>(), "properties": properties, "title": title })
}

pub fn registered(id: &str, generation: u32, members: &[(&str, &str)]) -> Registration {
    Registration { id: id.to_owned(), generation, schema: record(id, properties(members)).to_string() }
}

fn rules(types: &[&str], generation: u32) -> Vec<Rule> {
    types.iter().map(|id| Rule { event_type: Some(event_type(id, generation)) }).collect()
}

fn projection(identifier: &str, read_model: &str, from: Vec<Rule>, removed_with: Vec<Rule>) -> Projection {
    Projection {
        event_sequence_id: EVENT_LOG.to_owned(),
        identifier: identifier.to_owned(),
        read_model: read_model.to_owned(),
        is_active: true,
        is_rewindable: true,
        auto_map: AutoMap::Enabled.into(),
        from,
        removed_with,
        ..Default::default()
    }
}

fn read_model(name: &str, built_by: BuiltBy, observer: &str, members: &[(&str, &str)]) -> ReadModel {
    ReadModel {
        model_type: Some(ReadModelType { identifier: format!("Bookshop.{name}"), generation: 1 }),
        container_name: format!("{name}s"),
        display_name: name.to_owned(),
        schema: record(name, properties(members)).to_string(),
        observer_type: built_by.into(),
        observer_identifier: observer.to_owned(),
        owner: Owner::Client.into(),
        source: Source::Code.into(),
    }
}
