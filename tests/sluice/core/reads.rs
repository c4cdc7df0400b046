//! Business data as capabilities, redaction, and what a caller is told of its own rights.

use serde_json::{Value, json};
use sluice::demo::chronicle::shop;

use super::{amended, incident, job, revoked};
use crate::support::{Deployment, PRINCIPAL, grant, in_seconds, merged, mutation};

fn reading(capabilities: &[&str]) -> Value {
    let entry = json!({ "Principal": PRINCIPAL, "EventStore": shop::STORE, "Namespace": shop::NAMESPACE, "Capabilities": capabilities });
    json!({ "Authorization": { "Principal": PRINCIPAL, "ExpiresAt": in_seconds(3600), "Reads": [entry] } })
}

#[test]
fn without_reads_data_is_open_unless_the_file_is_broken_or_the_principal_revoked() {
    let (_chronicle, deployment) = incident();
    let mut server = deployment.launch(json!({}));
    for (text, expected) in [
        (deployment.text(json!({})), "ok"),
        (deployment.text(amended(json!({ "ExpiresAt": in_seconds(-1) }))), "ok"),
        (deployment.text(revoked()), "principal_revoked"),
        ("{".into(), "policy_invalid"),
    ] {
        std::fs::write(deployment.file(), text).unwrap();
        server.call("get_events", json!({})).ends(expected);
        server.call("list_observers", json!({})).ends("ok");
    }
}

#[test]
fn with_reads_each_kind_of_data_needs_its_own_capability() {
    let (_chronicle, deployment) = incident();
    let mut server = deployment.launch(json!({}));
    let calls = [
        ("mcp.events.query", "get_events", json!({})),
        ("mcp.documents.read", "get_read_model_instances", json!({ "readModel": shop::READ_MODEL })),
        ("mcp.dlq.read", "list_failed_partitions", json!({})),
        ("mcp.dlq.read", "get_job_steps", json!({ "jobId": job() })),
    ];
    for (granted, ..) in &calls {
        deployment.write(reading(&[granted]));
        for (needed, tool, arguments) in &calls {
            server.call(tool, arguments.clone()).ends(if needed == granted { "ok" } else { "not_authorized" });
        }
    }
}

#[test]
fn with_reads_a_read_passes_the_chain_of_a_change() {
    let (_chronicle, deployment) = incident();
    let mut server = deployment.launch(reading(&["mcp.events.query"]));
    server.call("get_events", json!({ "namespace": shop::HEALTHY_NAMESPACE })).ends("not_authorized");
    let mut ended = reading(&["mcp.events.query"])["Authorization"]["Reads"].take();
    ended[0]["ExpiresAt"] = in_seconds(-1).into();
    for (change, code) in [
        (json!({ "Principal": null }), "not_authenticated"),
        (json!({ "Reads": [{ "Principal": PRINCIPAL }] }), "policy_invalid"),
        (json!({ "ExpiresAt": in_seconds(-1) }), "policy_expired"),
        (json!({ "Reads": ended }), "policy_expired"),
        (json!({ "RevokedPrincipals": [PRINCIPAL] }), "principal_revoked"),
        (json!({ "Reads": [] }), "not_authorized"),
    ] {
        deployment.write(merged(reading(&["mcp.events.query"]), json!({ "Authorization": change })));
        assert_eq!(
            server.call("get_events", json!({})).json,
            json!({ "error": { "code": code, "operation": "get_events" } })
        );
    }
}

#[test]
fn a_redacted_property_is_masked_in_every_answer_and_while_the_file_is_broken() {
    let (_chronicle, deployment) = incident();
    let mut server = deployment.launch(json!({ "Redact": ["DETAILS"] }));
    for _ in 0..2 {
        server.call("list_jobs", json!({})).says(r#""details":"[redacted]""#).omits(shop::REPLAYING);
        std::fs::write(deployment.file(), "{").unwrap();
    }
}

#[test]
fn a_caller_is_told_its_own_live_grants_and_nobody_elses() {
    let (_chronicle, deployment) = incident();
    let until = in_seconds(600);
    let grants = [
        json!({ "Approval": "Required" }),
        json!({ "Principal": "someone-else", "Targets": ["theirs"] }),
        json!({ "ExpiresAt": in_seconds(-1), "Targets": ["over"] }),
    ];
    let settings =
        amended(json!({ "ExpiresAt": until, "Grants": grants.map(|changes| merged(super::job_grant(), changes)) }));
    let mut server = deployment.launch(settings.clone());
    let told = server.call("describe_permissions", json!({}));
    let only = json!({
        "eventStore": shop::STORE, "namespace": shop::NAMESPACE, "operations": ["stop_job", "resume_job"], "targets": [job()],
        "maxTargets": 10, "approval": "Required", "needsApproval": ["stop_job", "resume_job"],
    });
    assert_eq!(told.json["changes"], json!({ "expiresAt": until, "grants": [only] }));
    told.says("mcp.sql.query").omits("someone-else");
    deployment.write(merged(settings, revoked()));
    let told = server.call("describe_permissions", json!({})).json;
    assert_eq!([&told["changes"], &told["businessData"]], [&json!({ "denied": "principal_revoked", "grants": [] }); 2]);
}

#[test]
fn a_caller_can_learn_what_was_wrong_with_a_call_or_which_grant_it_takes() {
    let (chronicle, deployment) = incident();
    let mut server = deployment.launch(json!({}));
    let mut ask =
        |tool: &str, arguments| server.call("describe_permissions", json!({ "tool": tool, "arguments": arguments }));
    assert_eq!(
        ask("delete_job", json!({ "jobId": job(), "dryRun": true })).says("sluice policy grant").json["callNeeds"],
        json!({ "operation": "delete_job", "eventStore": shop::STORE, "namespace": shop::NAMESPACE, "targets": [job()] })
    );
    assert_eq!(ask("get_events", json!({})).json["callNeeds"]["capabilities"], json!(["mcp.events.query"]));
    ask("delete_job", json!({ "jobId": job(), "dry_run": true })).ends("invalid_argument").says("Did you mean dryRun?");
    ask("delete_jobs", json!({})).ends("not_found").says("see nearest");
    ask("xyzzy", json!({})).ends("not_found").says("None is like it");
    assert!(chronicle.take_calls().is_empty());
}

#[test]
fn a_grant_shows_the_approval_that_its_tool_asks_for() {
    let deployment = Deployment::new(json!({}));
    let mut server = deployment.launch(mutation([grant("*", "*", &["stop_job", "fleet_restart_agent"], &["*"])]));
    let told = server.call("describe_permissions", json!({})).json;
    assert_eq!(told["changes"]["grants"][0]["needsApproval"], json!(["fleet_restart_agent"]));
}
