//! Which read capabilities each tool needs, and that no other tool shows what they guard.

use serde_json::{Value, json};
use sluice::demo::chronicle::{Release, shop};

use super::Rig;
use crate::support::PRINCIPAL;

const EVENTS: &str = "mcp.events.query";
const DOCUMENTS: &str = "mcp.documents.read";
const DEAD_LETTERS: &str = "mcp.dlq.read";
const STEPS: &str = "mcp.projection.step";

fn granting(capabilities: &[&str]) -> Value {
    let read = json!({ "Principal": PRINCIPAL, "EventStore": shop::STORE, "Namespace": shop::NAMESPACE, "Capabilities": capabilities });
    let reads = if capabilities.is_empty() { json!([]) } else { json!([read]) };
    json!({ "Authorization": { "Principal": PRINCIPAL, "ExpiresAt": crate::support::in_seconds(3600), "Reads": reads } })
}

#[test]
fn each_tool_needs_exactly_the_capabilities_of_what_it_shows() {
    let mut rig = Rig::reading(Release::V16);
    for (tool, arguments, needs) in [
        ("get_events", json!({}), &[EVENTS][..]),
        ("get_read_model_instances", json!({ "readModel": shop::READ_MODEL }), &[DOCUMENTS]),
        ("list_failed_partitions", json!({}), &[DEAD_LETTERS]),
        ("get_job_steps", json!({ "jobId": shop::FINISHED_JOB }), &[DEAD_LETTERS]),
        ("explain_failed_partition", json!({ "failedPartitionId": shop::FAILURE }), &[DEAD_LETTERS, EVENTS]),
        (
            "step_projection",
            json!({ "readModel": shop::READ_MODEL, "readModelKey": shop::PARTITION }),
            &[STEPS, EVENTS, DOCUMENTS],
        ),
    ] {
        for lacking in needs {
            let others: Vec<_> =
                [EVENTS, DOCUMENTS, DEAD_LETTERS, STEPS].into_iter().filter(|other| other != lacking).collect();
            rig.deployment.write(granting(&others));
            rig.call(tool, arguments.clone()).ends("not_authorized");
        }
        rig.deployment.write(granting(needs));
        rig.call(tool, arguments).ends("ok");
    }
}

#[test]
fn a_jobs_exception_shows_only_with_its_capability() {
    let mut rig = Rig::new(Release::V19, shop::bad_day(), granting(&[]));
    rig.edit(|europe| {
        for job in &mut europe.jobs {
            job.status_changes[0].exception_messages = vec!["GUARDED".into()];
            job.status_changes[0].exception_stack_trace = "GUARDED".into();
        }
    });
    let job = || json!({ "jobId": shop::STUCK_JOB });
    rig.call("list_jobs", json!({})).ends("ok").omits("GUARDED");
    rig.call("get_job", job()).ends("ok").omits("GUARDED");
    rig.deployment.write(granting(&[DEAD_LETTERS]));
    rig.call("get_job", job()).says("GUARDED");
}

#[test]
fn redacted_properties_are_masked_wherever_content_shows() {
    let mut rig = Rig::new(Release::V19, shop::bad_day(), json!({ "Redact": ["method"] }));
    for (tool, arguments) in [
        ("get_events", json!({ "eventSourceId": shop::PARTITION })),
        ("get_read_model_instances", json!({ "readModel": shop::READ_MODEL })),
        ("explain_failed_partition", json!({ "failedPartitionId": shop::FAILURE })),
        ("step_projection", json!({ "readModel": shop::READ_MODEL, "readModelKey": shop::PARTITION })),
    ] {
        let answer = rig.call(tool, arguments);
        let count = |text| answer.text.matches(text).count();
        assert!(
            count(r#""Method":"#) > 0 && count(r#""Method":"#) == count(r#""Method":"[redacted]""#),
            "{}",
            answer.text
        );
    }
}
