//! Each fleet tool beside the call that it makes to the hub. Changes are timed as dry runs.
//! `fleet_validate_ottl` makes no call, and stands beside the same check in this process.

use prost::Message;
use serde_json::{Value, json};
use sluice::fleet::api::change::Action;
use sluice::fleet::api::hub_client::HubClient;
use sluice::fleet::api::*;
use sluice::fleet::ottl;
use sluice::otel::otlp::{self, KeyValue};
use tonic::transport::{Channel, Endpoint};

use super::agent::{Agent, config, id};
use super::rig::{Rig, unattended};
use super::runtime;
use crate::compare::{Servers, compare, dry, tool_table};
use crate::measure::peak_mib;
use crate::support::{Client, eventually, merged};
use sluice::demo::fleet::batch;

const CONDITION: &str = r#"severity_text == "INFO" and IsMatch(body, "healthcheck")"#;

struct Fleet {
    servers: Servers,
    hub: HubClient<Channel>,
    rig: Rig,
    _agents: Vec<Agent>,
}

fn first_collector() -> Value {
    json!({ "environment": "production", "instanceIds": [id(1)] })
}

/// Two revisions on the first collector, and logs.
fn give_history(rig: &Rig, agents: &mut [Agent]) {
    let mut client = rig.operator();
    for (revision, timeout) in [(1, "7s"), (2, "8s")] {
        let call =
            client.begin_call("fleet_push_config", merged(first_collector(), json!({ "config": config(timeout) })));
        agents[0].apply();
        client.response(call);
        eventually("the rollout", || {
            client.call("config_history_get", json!({ "revision": revision })).body()["state"] == "succeeded"
        });
    }
    send_logs(rig, agents.len() / 250, &mut client);
}

pub fn compare_all(fleets: [(Rig, Vec<Agent>); 2]) {
    let runtime = runtime();
    let mut fleets = fleets.map(|(rig, mut agents)| {
        give_history(&rig, &mut agents);
        let servers = Servers::start(&rig.deployment, rig.settings(unattended()));
        let channel = runtime.block_on(Endpoint::from_shared(rig.address.clone()).unwrap().connect());
        Fleet { servers, hub: HubClient::new(channel.unwrap()), rig, _agents: agents }
    });
    macro_rules! beside {
        ($label:literal, $arguments:expr, $method:ident($request:expr)) => {
            compare($label, $arguments, &mut fleets, |Fleet { servers, hub, rig, .. }, call| {
                servers.time(call, &mut || {
                    let (mut request, token) = (tonic::Request::new($request), format!("Bearer {}", rig.change_token));
                    request.metadata_mut().insert("authorization", token.parse().unwrap());
                    runtime.block_on(hub.$method(request)).unwrap();
                })
            })
        };
    }
    let selection = Selection { environment: Some("production".into()), ids: vec![id(1)], ..Default::default() };
    let change = |action| Change { selection: Some(selection.clone()), action: Some(action), ..Default::default() };
    let sample = || SampleRequest { signal: Some("logs".into()), hours: 24, limit: 20, ..Default::default() };
    let push = merged(first_collector(), json!({ "config": config("9s") }));

    tool_table();
    beside!("fleet_health_summary", json!({}), summarize(SummaryRequest::default()));
    beside!("fleet_list_agents", json!({}), list_collectors(CollectorsRequest { limit: 51, ..Default::default() }));
    beside!("fleet_get_agent", json!({ "instanceId": id(2) }), get_collector(CollectorRequest { id: id(2) }));
    beside!("fleet_list_packages", json!({}), list_packages(PackagesRequest { limit: 51, ..Default::default() }));
    beside!("templates_drift", json!({}), find_drift(DriftRequest { limit: 31, ..Default::default() }));
    beside!("config_history_list", json!({}), list_revisions(RevisionsRequest { limit: 51, ..Default::default() }));
    beside!("config_history_get", json!({ "revision": 1 }), get_revision(RevisionRequest { revision: 1 }));
    beside!("fleet_preview_config", push.clone(), preview(change(Action::Push(config("9s")))));
    compare("fleet_validate_ottl", json!({ "expression": CONDITION }), &mut fleets, |fleet, call| {
        fleet.servers.time(call, &mut || drop(ottl::condition(CONDITION, ottl::Context::Log)))
    });
    beside!("governor_volume", json!({}), measure_volume(sample()));
    beside!("governor_cardinality", json!({}), measure_cardinality(sample()));
    beside!("governor_top_patterns", json!({}), find_patterns(sample()));
    let dropping = || DropRequest { sample: Some(sample()), condition: CONDITION.into() };
    beside!("governor_optimize_preview", json!({ "condition": CONDITION }), simulate_drop(dropping()));
    beside!("fleet_push_config, dry", dry(push), preview(change(Action::Push(config("9s")))));
    beside!(
        "fleet_rollback_config, dry",
        dry(first_collector()),
        preview(change(Action::Rollback(Rollback::default())))
    );
    beside!("fleet_restart_agent, dry", dry(first_collector()), preview(change(Action::Restart(Restart {}))));
    println!(
        "\nPeak memory of the large fleet's hub, with its samples: {:.0} MiB",
        peak_mib(fleets[1].rig.process.id())
    );
}

/// 10,000 lines from each service.
fn send_logs(rig: &Rig, services: usize, client: &mut Client) {
    let lines = ["GET /healthcheck took #ms", "order # was placed by customer #", "cache miss for basket #"];
    let record = |number: usize| otlp::LogRecord {
        severity_number: 9,
        severity_text: "INFO".into(),
        body: KeyValue::text("", &lines[number % 3].replace('#', &number.to_string())).value,
        attributes: vec![KeyValue::text("request.id", &number.to_string()), KeyValue::text("region", "north")],
    };
    for service in 0..services {
        let export = batch(&format!("service-{service}"), (0..10_000).map(record)).encode_to_vec();
        assert_eq!(rig.post("/v1/logs", &rig.production, "", &export).0, 200);
    }
    println!("\nLogs: {}", client.call("governor_volume", json!({})).body()["coverage"]);
}
