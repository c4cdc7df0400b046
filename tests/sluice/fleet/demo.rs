//! The simulated fleet and its traces.

use serde_json::json;

use super::operator::ended;
use super::rig::unattended;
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

    client
        .call("fleet_get_agent", json!({ "instanceId": "gateway-3" }))
        .says("the one that 3 others")
        .says("templates_drift");
    client.call("fleet_get_agent", json!({ "instanceId": "gateway-1" })).omits("templates_drift");

    let config = "exporters: {otlp: {endpoint: 'telemetry.shop.example:4317'}}";
    let push = json!({ "environment": "production", "instanceIds": ["gateway-3"], "config": config });
    client.call("fleet_push_config", push).ends("accepted").omits("local files");
    client.call("config_history_get", json!({ "revision": 1 })).says("Ask again in 3 s");
    assert_eq!(ended(&mut client, 1)["state"], "succeeded");
    assert_eq!(client.call("fleet_health_summary", json!({})).body()["status"], "healthy");
}

#[test]
fn its_traces_show_a_failed_payment_and_a_slow_query() {
    let deployment = Deployment::new(json!({}));
    deployment.write(json!({}));
    let mut client = Client::launch(deployment.command().arg("--demo"));
    client.call("check_trace_provider_health", json!({})).says(r#"["catalog","payments","storefront"]"#);
    let mut newest = |search| {
        let id = client.call("query_recent_traces", search).items()[0]["traceId"].clone();
        client.call("get_trace", json!({ "traceId": id })).omits("not-a-real-key").body().clone()
    };
    let failed = newest(json!({ "serviceName": "storefront", "errorsOnly": true }));
    assert_eq!([&failed["errors"][0]["service"], &failed["errors"][1]["service"]], ["payments", "storefront"]);
    let slow = newest(json!({ "serviceName": "catalog", "minDurationMs": 1000 }));
    assert_eq!(slow["slowestPath"][2]["operation"], "SELECT prices");
}
