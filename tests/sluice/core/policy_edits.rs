//! `sluice policy`.

use std::fs;

use serde_json::{Value, json};
use sluice::demo::chronicle::shop;

use super::{allowing, amended, incident, job, job_grant, revoked, variables, verdict, with_grant};
use crate::support::{Client, Deployment, Finished, PRINCIPAL, in_seconds, merged};

fn grant(deployment: &Deployment, operation: &str) -> Finished {
    deployment.run(&[
        "policy",
        "grant",
        operation,
        "--store",
        shop::STORE,
        "--namespace",
        shop::NAMESPACE,
        "--target",
        &job(),
        "--for",
        "30m",
    ])
}

fn explained(deployment: &Deployment, tool: &str) -> Value {
    let mut arguments = vec!["policy", "explain", tool, "eventStore=bookshop", "namespace=europe", "--json"];
    let target = format!("jobId={}", job());
    arguments.extend(tool.ends_with("_job").then_some(target.as_str()));
    deployment.run(&arguments).json()["decision"].take()
}

#[test]
fn check_reports_every_fault_and_risky_grants() {
    let deployment = Deployment::new(json!({}));
    deployment.write(merged(
        with_grant(json!({ "Operations": ["stop_jobs"], "Target": ["x"] })),
        json!({ "Authorization": { "ExpiresAt": "2099-01-01T00:00:00" } }),
    ));
    deployment
        .run(&["policy", "check"])
        .exits(4)
        .says("3 faults")
        .says("the nearest is stop_job")
        .says("the nearest is Targets");
    deployment.write(with_grant(json!({ "Namespace": "europe " })));
    deployment.run(&["policy", "check"]).exits(0).says("Namespace starts or ends with a space");
    deployment.write(with_grant(json!({ "Targets": ["*"] })));
    deployment.run(&["policy", "check", "--strict"]).exits(4).says("Targets matches every target");
    deployment.write(with_grant(json!({ "EventStore": "*", "Operations": ["delete_job"], "Targets": ["*"] })));
    deployment.run(&["policy", "check"]).exits(0).says("every store").says("destructive");
    assert_eq!(
        deployment.run(&["policy", "check", "--strict", "--json"]).exits(4).json()["warnings"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

#[test]
fn explain_names_the_deciding_check_and_asks_no_backend() {
    let (chronicle, deployment) = incident();
    let target = format!("jobId={}", job());
    for (settings, exit, told) in [
        (allowing(), 0, "allowed: by Authorization:Grants:0"),
        (with_grant(json!({ "Approval": "Required" })), 0, "needs_approval"),
        (with_grant(json!({ "Namespace": "other" })), 3, "not_authorized: no grant matches"),
        (with_grant(json!({ "ExpiresAt": in_seconds(-1) })), 3, "its own ExpiresAt"),
        (revoked(), 3, "principal_revoked"),
        (json!({ "Authorization": allowing()["Authorization"] }), 3, "Profile is not Mutation"),
    ] {
        deployment.write(settings);
        deployment.run(&["policy", "explain", "stop_job", &target]).exits(exit).says(told).says(shop::NAMESPACE);
    }
    deployment
        .run(&["policy", "explain", "stop_job", &target, "dry_run=true"])
        .exits(3)
        .says("bad_request")
        .says("dryRun");
    deployment.write(amended(json!({ "Reads": [] })));
    deployment.run(&["policy", "explain", "get_events"]).exits(3).says("mcp.events.query");
    assert!(chronicle.take_calls().is_empty() && super::trail(&deployment).is_empty());
}

#[test]
fn an_edit_keeps_comments_and_says_which_servers_it_reached() {
    let (_chronicle, deployment) = incident();
    let text = deployment.text(with_grant(json!({ "Operations": ["resume_job"] })));
    fs::write(
        deployment.file(),
        format!("\u{feff}// Ask the on-call lead first.\r\n{}", text.replace("\"Grants\"", "/* tonight */ \"grants\"")),
    )
    .unwrap();
    let mut server = Client::launch(&mut deployment.command());
    fs::write(deployment.home().join("other.json"), deployment.text(json!({}))).unwrap();
    let bystander = Client::launch(deployment.command().arg("--config").arg(deployment.home().join("other.json")));
    let [reached, missed] = [("  reached", &server), ("did not reach", &bystander)]
        .map(|(words, server)| format!("{words} server {}", server.process.id()));

    assert_eq!(verdict(&mut server), "not_authorized");
    grant(&deployment, "stop_job").exits(0).says(&reached).says(&missed).says("other.json").omits("restart");
    assert_eq!(verdict(&mut server), "dry_run");
    deployment.run(&["policy", "revoke", PRINCIPAL]).exits(0).says(&reached);
    assert_eq!(verdict(&mut server), "principal_revoked");
    let edited = fs::read_to_string(deployment.file()).unwrap();
    assert!(
        edited.starts_with("\u{feff}// Ask the on-call lead first.") && edited.contains("/* tonight */ \"grants\"")
    );

    grant(&deployment, "stop_job").exits(1).says("is revoked");
    drop(server);
    deployment.run(&["policy", "revoke", ""]).exits(2);
    deployment
        .run(&["policy", "revoke", "night-shift"])
        .exits(1)
        .omits("Revoked")
        .says("reached no running server")
        .says("names match exactly");
}

#[test]
fn grant_creates_the_file_and_says_when_a_restart_is_needed() {
    let deployment = Deployment::new(json!({}));
    let server = deployment.launch(json!({}));
    grant(&deployment, "stop_job").exits(0).says("restart");
    drop(server);
    fs::remove_dir_all(deployment.file().parent().unwrap()).unwrap();
    grant(&deployment, "stop_job").exits(0);
    deployment.run(&["policy", "check", "--strict"]).exits(0);
    assert_eq!(explained(&deployment, "stop_job"), "allowed");
    grant(&deployment, "list_jobs").exits(2);
}

#[test]
fn extending_the_policy_revives_and_prolongs_nothing() {
    let deployment = Deployment::new(json!({}));
    let reads =
        json!([{ "Principal": PRINCIPAL, "EventStore": "*", "Namespace": "*", "Capabilities": ["mcp.events.query"] }]);
    let outliving = merged(job_grant(), json!({ "Operations": ["resume_job"], "ExpiresAt": in_seconds(9_000) }));
    deployment
        .write(amended(json!({ "ExpiresAt": in_seconds(-5), "Grants": [job_grant(), outliving], "Reads": reads })));
    grant(&deployment, "delete_job").exits(0);
    assert_eq!(
        ["delete_job", "stop_job", "resume_job", "get_events"].map(|tool| explained(&deployment, tool)),
        ["allowed", "policy_expired", "policy_expired", "policy_expired"]
    );

    let soon = in_seconds(60);
    deployment.write(amended(json!({ "ExpiresAt": soon })));
    grant(&deployment, "delete_job").exits(0);
    let edited: Value = serde_json::from_str(&fs::read_to_string(deployment.file()).unwrap()).unwrap();
    assert_eq!(edited["Cratis"]["Chronicle"]["Mcp"]["Authorization"]["Grants"][0]["ExpiresAt"], soon);
}

#[test]
fn grant_does_not_switch_on_grants_that_read_only_holds_back() {
    let deployment = Deployment::new(json!({}));
    deployment.write(merged(allowing(), json!({ "Profile": "ReadOnly" })));
    grant(&deployment, "delete_job").exits(0).says("stays ReadOnly");
    assert_eq!(explained(&deployment, "stop_job"), "policy_invalid");
}

#[test]
fn edits_work_on_a_file_of_flat_keys_and_lose_nothing_when_they_race() {
    let deployment = Deployment::new(json!({}));
    let settings = variables(&amended(json!({ "ExpiresAt": in_seconds(60), "RevokedPrincipals": { "3": "earlier" } })));
    fs::write(
        deployment.file(),
        Value::from_iter(settings.into_iter().map(|(name, value)| (name.replace("__", ":"), value))).to_string(),
    )
    .unwrap();
    grant(&deployment, "delete_job").exits(0);
    assert_eq!(["delete_job", "stop_job"].map(|tool| explained(&deployment, tool)), ["allowed"; 2]);
    let names = ["a", "b", "c", "d", "e", "f"];
    std::thread::scope(|scope| {
        names.iter().for_each(|name| drop(scope.spawn(|| deployment.run(&["policy", "revoke", name]).exits(1).code)))
    });
    let mut revoked =
        sluice::settings::Sources::of_file(deployment.file()).unwrap().load().unwrap().rules.authorization.revoked;
    revoked.sort();
    assert_eq!(revoked, ["a", "b", "c", "d", "e", "earlier", "f"]);
}

#[test]
fn a_file_that_cannot_be_understood_is_left_as_it_is() {
    let deployment = Deployment::new(json!({}));
    for damaged in [
        b"{ oops".to_vec(),
        b"[]".to_vec(),
        b"// caf\xe9\n{}".to_vec(),
        deployment.text(amended(json!({ "RevokedPrincipals": "one" }))).into_bytes(),
    ] {
        fs::write(deployment.file(), &damaged).unwrap();
        assert_ne!(deployment.run(&["policy", "revoke", PRINCIPAL]).code, Some(0));
        assert_ne!(grant(&deployment, "stop_job").code, Some(0));
        assert_eq!(fs::read(deployment.file()).unwrap(), damaged);
    }
}

#[cfg(unix)]
#[test]
fn an_edit_keeps_a_link_and_the_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let deployment = Deployment::new(json!({}));
    deployment.write(allowing());
    let real = deployment.home().join("real.json");
    fs::rename(deployment.file(), &real).and_then(|()| symlink(&real, deployment.file())).unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    deployment.run(&["policy", "revoke", PRINCIPAL]).exits(0);
    assert!(deployment.file().is_symlink() && fs::read_to_string(&real).unwrap().contains("RevokedPrincipals"));
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn an_emptied_file_is_not_rebuilt_without_its_restrictions() {
    let (_chronicle, deployment) = incident();
    let mut server = deployment.launch(amended(json!({ "Reads": [] })));
    fs::write(deployment.file(), "").unwrap();
    deployment.run(&["policy", "revoke", PRINCIPAL]).exits(1).says("empty or missing");
    deployment.run(&["audit"]).exits(0);
    fs::write(deployment.file(), "{}").unwrap();
    server.call("get_events", json!({})).ends("policy_invalid");
}

#[test]
fn grant_does_not_merge_with_a_grant_of_the_environment() {
    let deployment = Deployment::new(json!({}));
    let _server = Client::launch(deployment.command().envs(variables(&allowing())));
    grant(&deployment, "delete_job").exits(1).says("grants in its environment");
    deployment.write(with_grant(json!({ "Operations": ["stop_job", "resume_job", "delete_job"] })));
    Finished::of(deployment.command().args(["policy", "check"]).envs(variables(&allowing())))
        .says("Grants:0 is partly from the file");
}

#[test]
fn a_target_that_no_call_could_name_is_not_granted() {
    let deployment = Deployment::new(json!({}));
    let grant = |operations: &str| {
        let command = format!("policy grant {operations} --store a --namespace b --target JOB_ID --for 1m");
        deployment.run(&command.split(' ').collect::<Vec<_>>())
    };
    grant("stop_job resume_job").exits(2).says("give a GUID");
    assert!(!fs::read_to_string(deployment.file()).unwrap().contains("JOB_ID"));
    grant("stop_job pause_projection").exits(0);
    deployment.write(with_grant(json!({ "Targets": [job(), "JOB_ID"] })));
    deployment.run(&["policy", "check", "--strict"]).exits(4).says("not a GUID");

    let mut by_guid = sluice::tools::operations();
    by_guid.retain(|name| !sluice::tools::find(name).unwrap().can_target("JOB_ID"));
    by_guid.sort_unstable();
    assert_eq!(by_guid, ["delete_job", "ignore_recommendation", "perform_recommendation", "resume_job", "stop_job"]);
}

#[test]
fn a_grant_for_the_demo_stays_out_of_the_usual_file() {
    let deployment = Deployment::new(json!({}));
    let words = "--demo policy grant stop_job --store * --namespace * --target * --for 1m".split(' ');
    Finished::of(deployment.command().env_remove("SLUICE_CONFIG").args(words.clone()))
        .exits(2)
        .says("--config demo.json");
    assert!(!deployment.home().join(".config").exists());
    Finished::of(deployment.command().args(words)).exits(0).says("also holds for real backends");
}

#[test]
fn revoke_knows_a_principal_that_only_a_servers_environment_names() {
    let deployment = Deployment::new(json!({}));
    let _server = Client::launch(deployment.command().envs(variables(&allowing())));
    deployment.run(&["policy", "revoke", "night-shift-agnt"]).exits(1).says(PRINCIPAL);
    deployment.run(&["policy", "revoke", PRINCIPAL]).exits(0).says("Revoked");
}
