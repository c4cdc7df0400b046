//! Reads of collectors, their packages and their configurations.

use serde_json::{Value, json};
use sluice::otel::opamp::{self, AgentToServer};

use super::agent::{Agent, config, described, effective, full_state, health, id};
use super::rig::Rig;
use crate::support::eventually;

fn failing_exporter() -> AgentToServer {
    let status = || "StatusRecoverableError".to_owned();
    let exporter =
        opamp::Health { healthy: true, status: status(), last_error: "queue is full".into(), ..Default::default() };
    let parent = |name: &str, child| opamp::Health {
        healthy: true,
        status: status(),
        children: [(name.into(), child)].into(),
        ..Default::default()
    };
    AgentToServer { health: Some(parent("pipeline:logs", parent("exporter:otlp", exporter))), ..Default::default() }
}

#[test]
fn each_collector_has_its_status_and_problems_are_grouped() {
    let rig = Rig::start();
    let join =
        |number, health| Agent::join_as(&rig, &rig.production, number, AgentToServer { health, ..full_state(number) });
    let crashed = || health(Some("exit code 1")).health;
    let _agents = [
        Agent::join(&rig, 1),
        join(2, failing_exporter().health),
        join(3, crashed()),
        join(4, crashed()),
        join(5, Some(opamp::Health::default())),
        join(6, None),
        Agent::join_as(&rig, &rig.staging, 7, full_state(7)),
    ];
    let mut client = rig.reader();
    let listed = client.all_items("fleet_list_agents", json!({ "environment": "production", "limit": 4 }));
    let statuses: Vec<_> = listed.iter().map(|item| item["status"].as_str().unwrap()).collect();
    assert_eq!(statuses, ["healthy", "degraded", "unhealthy", "unhealthy", "starting", "unknown"]);
    let degraded = client.call("fleet_list_agents", json!({ "environment": "production", "status": "degraded" }));
    assert_eq!(degraded.items()[0]["error"], "pipeline:logs > exporter:otlp: queue is full");

    let summary = client.call("fleet_health_summary", json!({})).body().clone();
    assert_eq!([&summary["status"], &summary["environments"][1]["status"]], ["unhealthy", "healthy"]);
    assert_eq!(
        [&summary["problems"][0]["error"], &summary["problems"][0]["count"]],
        [&json!("exit code 1"), &json!(2)]
    );

    client.call("fleet_list_agents", json!({ "environment": "prod" })).ends("not_found").says("production");
    client.call("fleet_list_agents", json!({ "status": "sick" })).ends("invalid_argument").says("degraded");
    client.call("fleet_get_agent", json!({ "instanceId": "nod-1" })).ends("not_found").says("node-1");
    client.call("config_history_get", json!({ "revision": 9 })).ends("not_found");
}

#[test]
fn after_a_restart_of_the_hub_collectors_are_missed_rather_than_forgotten() {
    let mut rig = Rig::start();
    let _agent = Agent::join(&rig, 1);
    let database = rig.database();
    eventually("it to be stored", || database.query_row("SELECT 1 FROM collectors", [], |_| Ok(())).is_ok());
    rig.restart();
    let summary = rig.reader().call("fleet_health_summary", json!({}));
    summary.says(r#""disconnected":1"#).says("node-1");
}

#[test]
fn drift_ignores_file_names_formatting_and_identity() {
    let rig = Rig::start();
    let own = |number: u128| format!("{}extensions: {{opamp: {{instance_uid: {number}}}}}", config("1s"));
    let join = |number, files: &[(&str, &str)]| {
        Agent::join_as(
            &rig,
            &rig.production,
            number,
            AgentToServer { effective_config: effective(files), ..full_state(number) },
        )
    };
    let _agents = [
        join(1, &[("", &own(1))]),
        join(2, &[("main.yaml", &format!("# a comment\n{}", own(2)))]),
        join(3, &[("a", &own(3).replace("1s", "9s")), ("b", "processors: {batch: {timeout: 1s}}")]),
        join(4, &[("", &own(4).replace("1s", "5s"))]),
        join(5, &[]),
    ];
    let drift = rig.reader().call("templates_drift", json!({}));
    let counts: Vec<_> =
        drift.items().iter().map(|item| (item["count"].as_u64().unwrap(), item["mostCommon"] == true)).collect();
    assert_eq!((counts, &drift.body()["notReporting"]), (vec![(3, true), (1, false)], &json!(1)));
    drift.says(r"-    timeout: 1s\n+    timeout: 5s");
}

#[test]
fn packages_and_upgrades_come_from_what_collectors_report() {
    let rig = Rig::start();
    let build = |version, architecture| AgentToServer {
        description: described(&[
            ("service.name", "otelcol"),
            ("service.version", version),
            ("host.arch", architecture),
        ]),
        ..Default::default()
    };
    let [mut first, mut second] = [1, 2].map(|number| Agent::join(&rig, number));
    first.tell(build("0.140.0", "arm64"));
    first.tell(build("0.141.0", "arm64"));
    let plugin = opamp::Package {
        version: "2.0".into(),
        state: opamp::PackageState::InstallFailed.into(),
        error: "no space".into(),
    };
    second.tell(AgentToServer {
        packages: Some(opamp::Packages { packages: [("geoip".into(), plugin)].into() }),
        ..build("0.141.0", "amd64")
    });
    let mut client = rig.reader();
    let all = client.call("fleet_list_packages", json!({}));
    assert_eq!(all.says("install failed").items().len(), 3);
    assert_eq!(
        ["from", "to"].map(|end| all.body()["versionChanges"][0][end].clone()),
        ["0.140.0", "0.141.0"].map(Value::from)
    );
    let wanted = client.call("fleet_list_packages", json!({ "version": "v0.141.0", "architecture": "arm64" }));
    assert_eq!((wanted.items().len(), &wanted.items()[0]["collectors"]), (1, &json!(1)));
}

#[test]
fn the_fleet_is_part_of_the_clusters_health() {
    let mut rig = Rig::start();
    let mut client = rig.reader();
    let mut verdict = || client.call("summarize_cluster_health", json!({}));
    assert_eq!(verdict().says("no collector is connected").body()["status"], "unknown");
    let mut agent = Agent::join(&rig, 1);
    assert_eq!(verdict().body()["status"], "healthy");
    agent.tell(failing_exporter());
    assert_eq!(verdict().says("queue is full").body()["status"], "degraded");
    agent.tell(health(Some("exit code 1")));
    assert_eq!(verdict().says(&id(1)).body()["status"], "unhealthy");
    rig.kill();
    assert_eq!(verdict().body()["status"], "unknown");
}

#[test]
fn ottl_in_a_shape_that_is_not_read_is_named() {
    let rig = Rig::start();
    let mut client = rig.reader();
    for (processor, finding) in [
        ("filter: {logs: {log_record: 'body == == ('}}", "it is not a list"),
        ("filter: {'logs::log_record': ['(']}", "are not read"),
        ("transform: {log_statements: [{context: span, statements: []}]}", "another signal"),
        ("transform: {log_statements: ['set(body, 1)']}", "may not be inferred"),
        ("transform: {log_statements: [{context: resource, statements: ['set(((']}]}", "not valid OTTL"),
    ] {
        client.call("fleet_preview_config", json!({ "config": format!("processors: {{{processor}}}") })).says(finding);
    }
    client.call("fleet_preview_config", json!({ "config": "a: 1\n---\nb: 2" })).says("several documents");
}

#[test]
fn drift_and_packages_come_a_page_at_a_time() {
    let rig = Rig::start();
    let join = |number: u128| {
        let variant = number.min(35);
        let build = |version: &str| described(&[("service.version", version)]);
        let effective_config = effective(&[("", &config(&format!("{variant}s")))]);
        let first = AgentToServer { effective_config, description: build("0"), ..full_state(number) };
        let mut agent = Agent::join_as(&rig, if number > 2 { &rig.production } else { &rig.staging }, number, first);
        agent.tell(AgentToServer { description: build(&format!("1.{variant}")), ..Default::default() });
        agent
    };
    let _agents: Vec<_> = (1..=36).map(join).collect();
    let mut client = rig.reader();
    for (tool, key) in [("templates_drift", "fingerprint"), ("fleet_list_packages", "version")] {
        let all = client.all_items(tool, json!({ "limit": 1000 }));
        let distinct: std::collections::HashSet<_> = all.iter().map(|item| &item[key]).collect();
        assert_eq!((all.len(), distinct.len()), (35, 35));
        assert_eq!(client.all_items(tool, json!({ "limit": 4 })), all);
        let page = client.call(tool, json!({ "limit": 4 }));
        assert_eq!((page.items().len(), &page.body()["totalCount"]), (4, &json!(35)));
        client.call(tool, json!({ "cursor": "nonsense" })).ends("invalid_argument");
    }
    let drift = client.all_items("templates_drift", json!({ "environment": "production", "limit": 4 }));
    assert_eq!(json!([drift[0]["mostCommon"], drift[0]["count"]]), json!([true, 2]));
    assert!(drift[1..].iter().all(|item| item["diff"].as_str().unwrap().contains("-    timeout: 35s")));
    client.call("fleet_list_packages", json!({})).says("latest 20 of 36");
}
