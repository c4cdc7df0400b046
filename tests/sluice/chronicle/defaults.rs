//! A call that leaves out the store or the namespace must not be misled by the default.

use serde_json::json;
use sluice::demo::chronicle::{Release, shop};

use super::Rig;
use crate::support::merged;

#[test]
fn finding_nothing_in_the_default_namespace_names_the_others() {
    let mut rig = Rig::new(Release::V16, shop::bad_day(), json!({ "Namespace": shop::UNUSED_NAMESPACE }));
    let hint = format!("only about Default. bookshop also has {}, {}.", shop::HEALTHY_NAMESPACE, shop::NAMESPACE);
    for (tool, arguments) in [
        ("list_jobs", json!({})),
        ("list_observers", json!({})),
        ("list_failed_partitions", json!({})),
        ("list_recommendations", json!({})),
        ("get_events", json!({})),
        ("get_tail_sequence_number", json!({})),
        ("get_observer", json!({ "observerId": shop::FAILING })),
        ("get_job", json!({ "jobId": shop::STUCK_JOB })),
        ("explain_failed_partition", json!({ "failedPartitionId": shop::FAILURE })),
        ("get_read_model_instances", json!({ "readModel": shop::READ_MODEL })),
        ("step_projection", json!({ "readModel": shop::READ_MODEL, "readModelKey": shop::PARTITION })),
    ] {
        rig.call(tool, arguments.clone()).says(&hint);
        rig.call(tool, merged(arguments, json!({ "namespace": shop::UNUSED_NAMESPACE }))).omits("also has");
    }
    rig.methods();
    rig.call("list_jobs", json!({}));
    assert_eq!(rig.methods(), ["AllJobs"]);
    Rig::reading(Release::V16).call("list_jobs", json!({})).ends("ok").omits("also has");
}

#[test]
fn a_default_that_does_not_exist_is_called_the_default() {
    let mut rig = Rig::new(Release::V19, shop::calm(), json!({ "EventStore": "gone", "Namespace": "gone" }));
    rig.call("list_jobs", json!({})).ends("not_found").says("configured default. Give eventStore");
    rig.call("list_jobs", json!({ "eventStore": shop::STORE })).ends("not_found").says("Give namespace");
    rig.call("list_jobs", json!({ "eventStore": "gone" })).ends("not_found").omits("configured");
}
