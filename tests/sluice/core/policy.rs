//! Profiles, start-up refusals, the chain of checks, and reloading.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use sluice::demo::chronicle::{Fault, shop};

use super::{allowing, amended, incident, job, job_grant, revoked, stop, variables, verdict, with_grant};
use crate::support::{Client, Deployment, Finished, PRINCIPAL, eventually, grant, in_seconds, merged, mutation};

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
fn the_next_call_sees_an_edit_however_it_was_saved() {
    let (_chronicle, deployment) = incident();
    let mut server = deployment.launch(allowing());
    let file = deployment.file();
    let in_place = |text: String| {
        fs::write(&file, format!("{text:4000}")).unwrap();
        fs::File::options().write(true).open(&file).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    };
    let by_rename = |text: String| {
        fs::write(file.with_extension("new"), text).unwrap();
        fs::rename(file.with_extension("new"), &file).unwrap();
    };
    #[cfg(unix)]
    let by_config_map = |text: String| {
        let version = tempfile::tempdir_in(file.parent().unwrap()).unwrap().keep();
        fs::write(version.join("appsettings.json"), text).unwrap();
        for (link, target) in
            [(file.with_file_name("..data"), version), (file.clone(), "..data/appsettings.json".into())]
        {
            std::os::unix::fs::symlink(target, file.with_file_name("..next")).unwrap();
            fs::rename(file.with_file_name("..next"), link).unwrap();
        }
    };
    let ways: &[&dyn Fn(String)] = &[
        &in_place,
        &by_rename,
        #[cfg(unix)]
        &by_config_map,
    ];
    for save in ways {
        for (settings, expected) in [(allowing(), "dry_run"), (revoked(), "principal_revoked")].iter().cycle().take(6) {
            save(deployment.text(settings.clone()));
            assert_eq!(verdict(&mut server), *expected);
        }
    }
}

#[test]
fn a_damaged_file_denies_until_it_is_mended_and_is_logged_without_a_call() {
    let (_chronicle, deployment) = incident();
    let mut server = deployment.launch(allowing());
    eventually("the log to report the edit", || {
        fs::write(deployment.file(), "{ oops").unwrap();
        std::thread::sleep(std::time::Duration::from_millis(100));
        server.log().contains("is not JSON at line 1")
    });
    for damage in [
        Some(String::new()),
        Some("[".repeat(100_000)),
        Some(format!("{}{}", deployment.text(allowing()), " ".repeat(4 << 20))),
        None,
    ] {
        damage.map_or_else(|| fs::remove_file(deployment.file()), |text| fs::write(deployment.file(), text)).unwrap();
        assert_eq!(verdict(&mut server), "policy_invalid");
        server.call("list_jobs", json!({})).ends("ok");
        deployment.write(allowing());
        assert_eq!(verdict(&mut server), "dry_run");
    }
}

#[test]
fn calls_that_race_a_rewrite_never_pass_between_two_policies_that_deny() {
    let (chronicle, deployment) = incident();
    let mut server = deployment.launch(allowing());
    // The start of either, joined to the end of the other, would allow the call.
    let text = |first: &str, second: &str| {
        let grants = [merged(job_grant(), json!({ "EventStore": first, "Targets": ["x".repeat(50_000), job()] }))];
        deployment.text(merged(mutation(grants), json!({ "Authorization": { "RevokedPrincipals": [second] } })))
    };
    let versions = [text(shop::STORE, PRINCIPAL), text(&"x".repeat(shop::STORE.len()), &"x".repeat(PRINCIPAL.len()))];
    fs::write(deployment.file(), &versions[0]).unwrap();
    let is_done = AtomicBool::new(false);
    let endings: Vec<_> = std::thread::scope(|scope| {
        scope.spawn(|| {
            versions
                .iter()
                .cycle()
                .take_while(|_| !is_done.load(Ordering::Relaxed))
                .for_each(|text| fs::write(deployment.file(), text).unwrap())
        });
        let endings = (0..400).map(|_| stop(&mut server).ending().to_owned()).collect();
        is_done.store(true, Ordering::Relaxed);
        endings
    });
    assert!(
        endings
            .iter()
            .all(|ending| ["principal_revoked", "not_authorized", "policy_invalid"].contains(&ending.as_str())),
        "{endings:?}"
    );
    assert!(chronicle.take_calls().is_empty());
}

#[test]
fn a_revocation_that_lands_while_the_target_is_being_read_stops_the_change() {
    let (chronicle, deployment) = incident();
    let mut server = deployment.launch(allowing());
    let (file, text) = (deployment.file(), deployment.text(revoked()));
    chronicle.intercept(move |call| {
        call.is("AllJobs").then(|| fs::write(&file, &text).unwrap());
        None
    });
    stop(&mut server).ends("principal_revoked");
    assert!(chronicle.commands().is_empty());
}

#[test]
fn a_policy_expires_with_no_edit() {
    let (_chronicle, deployment) = incident();
    let mut server = deployment.launch(allowing());
    deployment.write(amended(json!({ "ExpiresAt": in_seconds(1) })));
    eventually("the expiry", || verdict(&mut server) == "policy_expired");
    server.call("list_jobs", json!({})).ends("ok");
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

#[test]
fn an_edit_to_read_only_is_a_brake_that_no_flag_overrides() {
    let (_chronicle, deployment) = incident();
    deployment.write(allowing());
    let mut server = Client::launch(deployment.command().args(["--profile", "Mutation"]));
    for (profile, expected) in [("ReadOnly", "policy_invalid"), ("ReadOnly", "policy_invalid"), ("Mutation", "dry_run")]
    {
        deployment.write(merged(allowing(), json!({ "Profile": profile })));
        assert_eq!(verdict(&mut server), expected);
    }
}
