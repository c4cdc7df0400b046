//! Each fleet tool beside the call that it makes to the hub. Changes are timed as dry runs.
//! `fleet_validate_ottl` makes no call, and stands beside the same check in this process.

use prost::Message;
use serde_json::json;
use sluice::fleet::api::change::Action;
use sluice::fleet::api::hub_client::HubClient;
use sluice::fleet::api::*;
use sluice::fleet::ottl;
use sluice::otel::otlp::{self, KeyValue};

use super::agent::{Agent, config, id};
use super::jaeger::batch;
use super::rig::{Rig, unattended};
use super::{Servers, comparison, runtime};
use crate::support::{Client, eventually, merged};

const CONDITION: &str = r#"severity_text == "INFO" and IsMatch(body, "healthcheck")"#;

pub fn compare_all(rig: &Rig, agents: &mut [Agent]) {
    let mut client = rig.operator();
    let first = json!({ "environment": "production", "instanceIds": [id(1)] });
    for (revision, timeout) in [(1, "7s"), (2, "8s")] {
        let call = client.begin_call("fleet_push_config", merged(first.clone(), json!({ "config": config(timeout) })));
        agents[0].apply();
        client.response(call);
        eventually("the rollout", || {
            client.call("config_history_get", json!({ "revision": revision })).body()["state"] == "succeeded"
        });
    }
    send_logs(rig, agents.len() / 250, &mut client);

    let mut servers = Servers::start(&rig.deployment, rig.settings(unattended()));
    let runtime = runtime();
    let channel = runtime.block_on(tonic::transport::Endpoint::from_shared(rig.address.clone()).unwrap().connect());
    let mut hub = HubClient::new(channel.unwrap());
    macro_rules! beside {
        ($tool:literal, $arguments:expr, $method:ident($request:expr)) => {
            servers.compare($tool, $arguments, &mut || {
                let mut request = tonic::Request::new($request);
                request.metadata_mut().insert("authorization", format!("Bearer {}", rig.change_token).parse().unwrap());
                runtime.block_on(hub.$method(request)).unwrap();
            })
        };
    }
    let selection = Selection { environment: Some("production".into()), ids: vec![id(1)], ..Default::default() };
    let change = |action| Change { selection: Some(selection.clone()), action: Some(action), ..Default::default() };
    let sample = || SampleRequest { signal: Some("logs".into()), hours: 24, limit: 20, ..Default::default() };
    let push = merged(first.clone(), json!({ "config": config("9s") }));
    let dry = |arguments: &serde_json::Value| merged(arguments.clone(), json!({ "dryRun": true }));

    comparison(&format!("{} collectors", agents.len()));
    beside!("fleet_health_summary", json!({}), summarize(SummaryRequest::default()));
    beside!("fleet_list_agents", json!({}), list_collectors(CollectorsRequest { limit: 51, ..Default::default() }));
    beside!("fleet_get_agent", json!({ "instanceId": id(2) }), get_collector(CollectorRequest { id: id(2) }));
    beside!("fleet_list_packages", json!({}), list_packages(PackagesRequest { limit: 51, ..Default::default() }));
    beside!("templates_drift", json!({}), find_drift(DriftRequest { limit: 31, ..Default::default() }));
    beside!("config_history_list", json!({}), list_revisions(RevisionsRequest { limit: 51, ..Default::default() }));
    beside!("config_history_get", json!({ "revision": 1 }), get_revision(RevisionRequest { revision: 1 }));
    beside!("fleet_preview_config", push.clone(), preview(change(Action::Push(config("9s")))));
    let in_process = &mut || drop(ottl::condition(CONDITION, ottl::Context::Log));
    servers.compare("fleet_validate_ottl", json!({ "expression": CONDITION }), in_process);
    beside!("governor_volume", json!({}), measure_volume(sample()));
    beside!("governor_cardinality", json!({}), measure_cardinality(sample()));
    beside!("governor_top_patterns", json!({}), find_patterns(sample()));
    let dropping = || DropRequest { sample: Some(sample()), condition: CONDITION.into() };
    beside!("governor_optimize_preview", json!({ "condition": CONDITION }), simulate_drop(dropping()));
    beside!("fleet_push_config", dry(&push), preview(change(Action::Push(config("9s")))));
    beside!("fleet_rollback_config", dry(&first), preview(change(Action::Rollback(Rollback::default()))));
    beside!("fleet_restart_agent", dry(&first), preview(change(Action::Restart(Restart {}))));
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
