//! Verdicts, the tools that span backends, and alerts.

mod across_backends;
mod alerts;
mod capabilities;
mod chronicle_health;
mod chronicle_repairs;
mod chronicle_silence;
mod marten_health;
mod verdicts;

use serde_json::{Value, json};
use sluice::demo::chronicle::shop;

use crate::chronicle::rig::{Rig, column};
use crate::critter::fixture::Fixture;
use crate::support::{Answer, Client, merged};

const FERRIES: &str = "ferries";

/// The arguments for the namespace in which things go wrong, and these.
fn in_europe(more: Value) -> Value {
    merged(json!({ "serviceName": shop::STORE, "tenantId": shop::NAMESPACE }), more)
}

fn in_ferries(more: Value) -> Value {
    merged(json!({ "serviceName": FERRIES }), more)
}

fn service_settings(name: &str, database: &Fixture) -> Value {
    json!({ "Services": { name: { "ConnectionString": database.connection_string() } } })
}

/// Makes the call that a finding offers.
fn follow(client: &mut Client, step: &Value) -> Answer {
    client.call(step["tool"].as_str().unwrap(), step["arguments"].clone())
}

/// The one item whose field has this value.
#[track_caller]
fn the<'a>(items: &'a Value, field: &str, value: &str) -> &'a Value {
    let found: Vec<_> = items.as_array().unwrap().iter().filter(|item| item[field] == value).collect();
    assert_eq!(found.len(), 1, "expected one item whose {field} is {value} in {items}");
    found[0]
}
