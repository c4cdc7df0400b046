//! The simulated fleet.

use serde_json::json;

use super::rig::unattended;
use super::rollouts::ended;
use crate::support::{Client, Deployment};

#[test]
fn its_broken_collector_can_be_found_explained_and_mended() {
    let deployment = Deployment::new(json!({}));
    deployment.write(unattended());
    let mut client = Client::launch(deployment.command().arg("--demo"));
    let broken = client.call("fleet_list_agents", json!({ "environment": "production", "status": "degraded" }));
    assert_eq!(broken.says("connection refused").items().len(), 1);
    client
        .call("templates_drift", json!({}))
        .says("+    endpoint: telemetry.shop.example:4371")
        .omits("not-a-real-key");
    client
        .call("governor_top_patterns", json!({ "serviceName": "storefront" }))
        .says("a routine probe")
        .omits("not-a-real-key");
    assert_eq!(
        client.call("fleet_list_packages", json!({ "version": "v0.141.0", "architecture": "arm64" })).items().len(),
        1
    );

    let config = "exporters: {otlp: {endpoint: 'telemetry.shop.example:4317'}}";
    let push = json!({ "environment": "production", "instanceIds": [broken.items()[0]["id"]], "config": config });
    client.call("fleet_push_config", push).ends("accepted");
    assert_eq!(ended(&mut client, 1)["state"], "succeeded");
    assert_eq!(client.call("fleet_health_summary", json!({})).body()["status"], "healthy");
}
