//! Verdicts on a simulated Chronicle that answers only in part.

use serde_json::json;
use sluice::chronicle::wire;
use sluice::demo::chronicle::{Fault, Release, shop};

use super::{Rig, in_europe, the};

#[test]
fn the_system_store_may_refuse_us_but_its_silence_counts() {
    let mut rig = Rig::new(Release::V19, shop::calm(), json!({}));
    for (code, status) in [(tonic::Code::PermissionDenied, "healthy"), (tonic::Code::Internal, "unknown")] {
        rig.chronicle.intercept(move |call| {
            (call.decode::<wire::Store>().event_store == "System").then_some(Fault::Status(code))
        });
        assert_eq!(rig.call("summarize_cluster_health", json!({})).body()["status"], status);
        rig.chronicle.mend();
    }
}

#[test]
fn what_does_not_answer_is_unknown_and_hides_nothing_else() {
    Rig::on_both(shop::incident, json!({}), |rig| {
        rig.chronicle.intercept(|call| {
            let wire::Scope { event_store, namespace } = call.decode();
            let is_down = event_store == shop::HEALTHY_STORE || namespace == shop::HEALTHY_NAMESPACE;
            (is_down && call.is("GetObservers")).then_some(Fault::Status(tonic::Code::Internal))
        });
        let summary = rig.call("summarize_cluster_health", json!({}));
        assert_eq!(summary.says(shop::FAILING).body()["partial"], true);
        assert_eq!(the(&summary.json["services"], "serviceName", shop::HEALTHY_STORE)["status"], "unknown");
        let silent = rig.call("get_service_health", json!({ "serviceName": shop::HEALTHY_STORE }));
        assert_eq!(silent.body()["findings"][0]["next"], json!({ "tool": "get_server_version", "arguments": {} }));
        let lag = rig.call("get_projection_lag", json!({ "serviceName": shop::STORE }));
        assert_eq!((&lag.body()["databasesAnnounced"], &lag.json["databasesAnswered"]), (&json!(3), &json!(2)));
        rig.call("get_projection_lag", json!({ "serviceName": shop::HEALTHY_STORE })).ends("unavailable");
        rig.chronicle.mend();
        assert_eq!(rig.call("summarize_cluster_health", json!({})).body()["partial"], false);
    });
}

#[test]
fn a_read_that_fails_or_hangs_costs_only_what_it_would_have_shown() {
    let mut rig = Rig::new(Release::V16, shop::incident(), json!({ "CallTimeoutSeconds": 1 }));
    for (method, fault) in [("AllJobs", Fault::Hang), ("GetTailSequenceNumber", Fault::Garbage)] {
        rig.chronicle.inject(method, fault);
        assert_eq!(
            rig.call("get_service_health", in_europe(json!({}))).says(shop::LATEST_CAUSE).body()["partial"],
            true
        );
        rig.chronicle.mend();
    }
    rig.chronicle.inject("GetFailedPartitions", Fault::Garbage);
    let diagnosis = rig.call("diagnose_observer", json!({ "observerId": shop::FAILING }));
    assert_eq!(
        (&diagnosis.body()["health"], &diagnosis.json["failures"]["status"]),
        (&json!("unknown"), &json!("unavailable"))
    );
}
