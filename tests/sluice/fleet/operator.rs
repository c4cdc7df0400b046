//! The steps that an agent takes to change collectors.

use serde_json::{Value, json};
use sluice::otel::opamp::RemoteConfig;

use super::agent::{Agent, id};
use crate::support::{Answer, Client, eventually, merged};

/// These arguments, for collector 1.
pub fn on_first(arguments: Value) -> Value {
    merged(json!({ "environment": "production", "instanceIds": [id(1)] }), arguments)
}

/// Pushes to the collectors with these numbers while `collectors` plays their part.
pub fn push<T>(client: &mut Client, numbers: &[u128], config: &str, collectors: impl FnOnce() -> T) -> (Answer, T) {
    let ids: Vec<_> = numbers.iter().copied().map(id).collect();
    let call = client
        .begin_call("fleet_push_config", json!({ "environment": "production", "instanceIds": ids, "config": config }));
    let played = collectors();
    (Answer::of(&client.response(call)), played)
}

pub fn ended(client: &mut Client, revision: u64) -> Value {
    let mut found = Value::Null;
    eventually("the rollout to end", || {
        found = client.call("config_history_get", json!({ "revision": revision })).body().clone();
        found["state"] != "running"
    });
    found
}

/// Gives a collector a good revision.
pub fn settle(client: &mut Client, agent: &mut Agent, config: &str) -> RemoteConfig {
    let (answer, offer) = push(client, &[agent.number], config, || agent.apply());
    assert_eq!(ended(client, answer.body()["after"]["revision"].as_u64().unwrap())["state"], "succeeded");
    offer
}
