//! Several backends behind one server.

use serde_json::json;
use sluice::demo::chronicle::{Release, shop};

use super::{FERRIES, Rig, column, follow, in_ferries, service_settings, the};
use crate::critter::fixture::{Fixture, id};
use crate::support::{Deployment, grant, merged, mutation};

fn beside_chronicle(name: &str) -> (Rig, Fixture) {
    let database = Fixture::new();
    database.sql("select fixture.dead_letter(1)");
    let granted =
        mutation([grant(name, "*", &["replay_dead_letters", "discard_dead_letters", "pause_projection"], &["*"])]);
    (Rig::new(Release::V19, shop::incident(), merged(service_settings(name, &database), granted)), database)
}

#[test]
fn one_answer_covers_both_backends_and_one_that_is_down_does_not_hide_the_other() {
    let (mut rig, database) = beside_chronicle(FERRIES);
    let summary = rig.call("summarize_cluster_health", json!({}));
    assert_eq!(column(&summary.body()["services"], "serviceName"), [shop::STORE, FERRIES, shop::HEALTHY_STORE]);
    rig.call("get_projection_lag", json!({})).says(shop::RARE).says("Manifest:All");
    rig.call("get_service_health", json!({ "serviceName": "feries" })).ends("not_found").says(FERRIES);
    rig.chronicle.stop();
    assert_eq!(rig.call("summarize_cluster_health", json!({})).says("dead letter").body()["partial"], true);
    assert_eq!(rig.call("query_dead_letters", in_ferries(json!({}))).items().len(), 1);
    rig.call("replay_dead_letters", in_ferries(json!({ "ids": [id(1)] }))).ends("unavailable");
    assert_eq!(database.sql("select count(*) from bus.wolverine_dead_letters where replayable"), "0");
}

#[test]
fn a_name_that_means_two_services_is_refused() {
    let (mut rig, database) = beside_chronicle(shop::STORE);
    for (tool, more) in [
        ("get_service_health", json!({})),
        ("query_events", json!({})),
        ("replay_dead_letters", json!({ "ids": [id(1)] })),
        ("discard_dead_letters", json!({ "ids": [id(1)] })),
        ("pause_projection", json!({ "projectionName": "Manifest" })),
    ] {
        rig.call(tool, merged(json!({ "serviceName": shop::STORE }), more)).ends("refused").says("ambiguous");
    }
    assert_eq!(database.sql("select count(*) from bus.wolverine_dead_letters where not replayable"), "1");
    assert!(rig.chronicle.commands().is_empty());
}

#[test]
fn the_demos_fleet_is_in_the_summary_and_the_alerts() {
    let deployment = Deployment::new(json!({}));
    let mut client = crate::support::Client::launch(deployment.command().arg("--demo"));
    crate::support::eventually("the broken collector", || {
        client.call("list_degraded_surfaces", json!({})).text.contains("fleet_get_agent")
    });
    let summary = client.call("summarize_cluster_health", json!({}));
    assert!(summary.text.len() < 4_000, "{} bytes", summary.text.len());
    assert_ne!(the(&summary.body()["services"], "serviceName", "fleet")["status"], "healthy");
    let alert = client.call("list_active_alerts", json!({ "serviceName": "fleet" })).items()[0].clone();
    follow(&mut client, &alert["next"]).ends("ok");
    client.call("get_alert", json!({ "alertId": alert["id"] })).ends("ok");
    client.call("get_projection_lag", json!({ "serviceName": "fleet" })).ends("unsupported");
}
