//! Profiles, start-up refusals, and the chain of checks.

use std::fs;

use serde_json::{Value, json};
use sluice::demo::chronicle::{Fault, shop};

use super::{allowing, amended, incident, job, job_grant, revoked, stop, variables, verdict, with_grant};
use crate::support::{Client, Deployment, Finished, PRINCIPAL, grant, in_seconds, merged, mutation};

const MARK: &str = "Marked-value";

#[test]
fn read_only_is_the_default_and_neither_lists_nor_runs_a_change() {
    let (chronicle, deployment) = incident();
    let mut server = deployment.launch(json!({ "Authorization": allowing()["Authorization"] }));
    assert!(server.tools().iter().all(|tool| tool["annotations"]["readOnlyHint"] == true));
    server.call("list_jobs", json!({})).says(&job());
    stop(&mut server).ends("-32602").says("ReadOnly");
    deployment.write(allowing());
    stop(&mut server).ends("-32602");
    assert!(chronicle.commands().is_empty());
}

#[test]
fn mutation_lists_the_job_controls_and_asks_for_confirmation_of_a_deletion() {
    let (_chronicle, deployment) = incident();
    let tools = deployment.launch(allowing()).tools();
    for (name, is_destructive) in [("stop_job", false), ("resume_job", false), ("delete_job", true)] {
        let tool = tools.iter().find(|tool| tool["name"] == name).unwrap();
        assert_eq!(
            tool["annotations"],
            json!({ "readOnlyHint": false, "destructiveHint": is_destructive, "openWorldHint": false })
        );
        assert_eq!(tool["_meta"]["anthropic/requiresUserInteraction"] == true, is_destructive);
    }
}

#[test]
fn start_up_names_each_faulty_setting_and_no_value() {
    let deployment = Deployment::new(json!({}));
    for (path, settings) in [
        ("Profile", merged(allowing(), json!({ "Profile": MARK }))),
        ("Profile", merged(allowing(), json!({ "Profile": "mutation" }))),
        ("Authorization:Principal", amended(json!({ "Principal": " " }))),
        ("Authorization:ExpiresAt", amended(json!({ "ExpiresAt": null }))),
        ("Authorization:ExpiresAt", amended(json!({ "ExpiresAt": in_seconds(-1) }))),
        ("Authorization:ExpiresAt is ambiguous", amended(json!({ "ExpiresAt": "2099-01-01T00:00:00" }))),
        ("Authorization:Grants", with_grant(json!({ "Principal": MARK }))),
        ("Authorization:Grants:1:Principal", mutation([job_grant(), merged(job_grant(), json!({ "Principal": "" }))])),
        ("Authorization:Grants:0:EventStore", with_grant(json!({ "EventStore": "" }))),
        ("Authorization:Grants:0:Namespace", with_grant(json!({ "Namespace": null }))),
        ("Authorization:Grants:0:Operations", with_grant(json!({ "Operations": [] }))),
        ("Authorization:Grants:0:Operations:0", with_grant(json!({ "Operations": ["*"] }))),
        ("Authorization:Grants:0:Operations:1", with_grant(json!({ "Operations": ["stop_job", "list_jobs"] }))),
        ("Authorization:Grants:0:Operations:0", with_grant(json!({ "Operations": ["actions_run"] }))),
        ("Authorization:Grants:0:Targets", with_grant(json!({ "Targets": [] }))),
        ("Authorization:Grants:0:Approval", with_grant(json!({ "Approval": MARK }))),
        ("Authorization:Grants:0:Approval", with_grant(json!({ "Approval": true }))),
        (
            "Authorization:Revoked is not a known setting; the nearest is RevokedPrincipals",
            amended(json!({ "Revoked": [MARK] })),
        ),
        ("Authorization:RevokedPrincipals", amended(json!({ "RevokedPrincipals": MARK }))),
        ("Authorization:Approvers:0:PublicKey", amended(json!({ "Approvers": [{ "Name": MARK, "PublicKey": MARK }] }))),
    ] {
        deployment.write(settings);
        deployment
            .run(&[])
            .exits(4)
            .says(&format!("Cratis:Chronicle:Mcp:{path}"))
            .omits(MARK)
            .omits(PRINCIPAL)
            .omits(&job());
    }
}

#[test]
fn start_up_reports_all_faults_at_once() {
    let deployment = Deployment::new(json!({ "Limits": { "MaxTargets": "many" } }));
    deployment.write(merged(with_grant(json!({ "Targets": [] })), json!({ "Authorization": { "ExpiresAt": "soon" } })));
    let refusal = deployment.run(&[]);
    refusal.exits(4).says("Limits:MaxTargets").says("ExpiresAt is not an RFC 3339").says("Grants:0:Targets");
    assert_eq!((refusal.stdout.as_str(), refusal.stderr.lines().count()), ("", 3));
}

#[test]
fn the_first_failing_check_decides() {
    let (chronicle, deployment) = incident();
    let mut server = deployment.launch(allowing());
    let faults = [
        ("not_authenticated", json!({ "Authorization": { "Principal": "" } })),
        ("policy_invalid", json!({ "Profile": "ReadOnly" })),
        ("policy_expired", json!({ "Authorization": { "ExpiresAt": null } })),
        ("principal_revoked", json!({ "Authorization": { "RevokedPrincipals": [PRINCIPAL] } })),
        ("not_authorized", with_grant(json!({ "Targets": ["another"] }))),
    ];
    for (first, (code, _)) in faults.iter().enumerate() {
        deployment.write(
            faults[first..].iter().rev().fold(allowing(), |settings, (_, fault)| merged(settings, fault.clone())),
        );
        for arguments in [
            json!({}),
            json!({ "jobId": 7 }),
            json!({ "jobId": "*" }),
            json!({ "jobId": job(), "dry_run": true }),
            json!({ "jobId": job(), "principal": "admin" }),
        ] {
            server.call("stop_job", arguments).ends("bad_request");
        }
        assert_eq!(stop(&mut server).text, format!(r#"{{"error":{{"code":"{code}","operation":"stop_job"}}}}"#));
    }
    assert!(chronicle.take_calls().is_empty(), "a denied call reaches no backend, not even to read");
}

#[test]
fn a_denial_is_one_warning_with_only_its_code_and_operation() {
    let (_chronicle, deployment) = incident();
    let mut server = deployment.launch(allowing());
    server.call("delete_job", json!({ "jobId": job() })).ends("not_authorized");
    server.close();
    let log = server.log();
    let lines: Vec<_> =
        log.lines().filter(|line| line.contains("denied")).map(|line| line.split_once(' ').unwrap().1.trim()).collect();
    assert_eq!(lines, ["WARN denied code=not_authorized operation=delete_job"]);
}

#[test]
fn matching_is_exact_and_within_one_grant() {
    let (_chronicle, deployment) = incident();
    let mut server = deployment.launch(allowing());
    let varied = |changes: Value| merged(job_grant(), changes);
    for grants in [
        vec![varied(json!({ "EventStore": shop::STORE.to_uppercase() }))],
        vec![varied(json!({ "Namespace": format!("{} ", shop::NAMESPACE) }))],
        vec![varied(json!({ "EventStore": "book*" }))],
        vec![varied(json!({ "Targets": [job().to_uppercase()] })), varied(json!({ "Operations": ["resume_job"] }))],
        vec![varied(json!({ "Principal": "*" })), varied(json!({ "Namespace": "other" }))],
    ] {
        deployment.write(mutation(grants.clone()));
        assert_eq!(verdict(&mut server), "not_authorized", "{grants:?}");
    }
    deployment.write(mutation([grant("*", "*", &["stop_job"], &["*"])]));
    assert_eq!(verdict(&mut server), "dry_run");
}

#[test]
fn a_blank_scope_is_judged_as_the_default_that_was_fixed_at_start() {
    let (_chronicle, deployment) = incident();
    let mut server = deployment.launch(allowing());
    let blank = json!({ "jobId": job(), "eventStore": " ", "namespace": null, "dryRun": "true" });
    server.call("stop_job", blank.clone()).ends("dry_run").says(shop::NAMESPACE);
    deployment.write(merged(with_grant(json!({ "Namespace": "Default" })), json!({ "Namespace": "Default" })));
    server.call("stop_job", blank).ends("not_authorized");
}

#[test]
fn the_environment_alone_configures_a_deployment_and_adds_to_a_file() {
    let (chronicle, deployment) = incident();
    let address = json!({ "ConnectionString": chronicle.connection_string(), "EventStore": shop::STORE, "Namespace": shop::NAMESPACE });
    for (settings, expected) in [(allowing(), "dry_run"), (revoked(), "principal_revoked")] {
        let mut server = Client::launch(
            deployment.command().env_remove("SLUICE_CONFIG").envs(variables(&merged(address.clone(), settings))),
        );
        assert_eq!(verdict(&mut server), expected);
    }
    deployment.write(allowing());
    let second = json!({ "Authorization": { "Grants": { "1": grant("other", "*", &["stop_job"], &["*"]) } } });
    assert_eq!(verdict(&mut Client::launch(deployment.command().envs(variables(&second)))), "dry_run");
}

#[test]
fn a_file_in_the_working_directory_is_never_read() {
    let (_chronicle, deployment) = incident();
    fs::write(deployment.home().join("work/appsettings.json"), deployment.text(allowing())).unwrap();
    let mut server = Client::launch(deployment.command().env_remove("SLUICE_CONFIG"));
    stop(&mut server).ends("-32602");
    server.close();
    assert!(server.log().contains("--config"));
    Finished::of(deployment.command().env_remove("SLUICE_CONFIG").envs(variables(&allowing())))
        .exits(4)
        .says("working directory");
}

#[test]
fn chronicle_remains_the_authority() {
    let (chronicle, deployment) = incident();
    let mut server = deployment.launch(allowing());
    for status in [tonic::Code::PermissionDenied, tonic::Code::Unauthenticated] {
        chronicle.inject("StopJob", Fault::Status(status));
        assert_eq!(stop(&mut server).json, json!({ "error": { "code": "chronicle_denied", "operation": "stop_job" } }));
        chronicle.inject("AllJobs", Fault::Status(status));
        server.call("list_jobs", json!({})).ends("chronicle_denied");
        chronicle.mend();
    }
}
