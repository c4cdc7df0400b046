//! The audit trail: what it holds, and that it holds under faults.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use proptest::prelude::Strategy;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::json;
use sluice::base::clock::Timestamp;
use sluice::demo::chronicle::{Fault, shop};

use sluice::state::Durability;
use sluice::state::audit::Record;

use super::{allowing, amended, database, incident, job, job_grant, state, stop, summary, trail};
use crate::support::{Answer, Client, Deployment, PRINCIPAL, eventually, in_seconds, merged, seeded};

#[test]
fn every_call_is_recorded_in_order_without_its_payload() {
    let (chronicle, deployment) = incident();
    let mut server = deployment.launch(allowing());
    server.call("get_events", json!({})).says(shop::STARTED);
    server.call("get_events", json!({ "oops": "Marked-value" }));
    server.call("made_up", json!({}));
    server.call("delete_job", json!({ "jobId": job() }));
    super::verdict(&mut server);
    stop(&mut server).ends("changed");
    chronicle.inject("ResumeJob", Fault::DropReply);
    server.call("resume_job", json!({ "jobId": job() }));
    server.close();

    let records = trail(&deployment);
    let expected = [
        "get_events allowed ok",
        "get_events allowed invalid_argument",
        "made_up allowed not_found",
        "delete_job not_authorized denied",
        "stop_job allowed dry_run",
        "stop_job allowed sending",
        "stop_job allowed changed",
        "resume_job allowed sending",
        "resume_job allowed outcome_unknown",
    ];
    assert_eq!(records.iter().map(summary).collect::<Vec<_>>(), expected);
    let (sending, changed) = (&records[5], &records[6]);
    let stated = json!({ "principal": PRINCIPAL, "client": "tests 1", "eventStore": shop::STORE, "namespace": shop::NAMESPACE, "targets": [job()], "changeId": sending["changeId"] });
    assert_eq!(merged(changed.clone(), stated), *changed);
    assert!(changed["durationMicros"].as_u64() > sending["durationMicros"].as_u64());
    deployment.run(&["audit", "export"]).omits("Marked-value").omits(shop::STARTED);
    assert_eq!(
        deployment.run(&["audit", "--denied", "--since", "1h"]).says("not_authorized").stdout.lines().count(),
        1
    );
    assert_eq!(
        deployment
            .run(&["audit", "--changes", "--tool", "stop_job", "--target", &job(), "--json"])
            .stdout
            .lines()
            .count(),
        2
    );
    deployment.run(&["audit", "--until", "1h"]).says("No record");
}

#[test]
fn reads_are_written_while_the_server_runs_and_can_be_followed() {
    let (_chronicle, deployment) = incident();
    let mut server = deployment.launch(json!({}));
    let mut follower = deployment.command().args(["audit", "--follow"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    for tool in ["list_jobs", "list_observers"] {
        server.call(tool, json!({}));
        assert!(lines.next().unwrap().unwrap().contains(tool));
    }
    follower.kill().and_then(|()| follower.wait()).unwrap();
}

#[test]
fn a_principal_sees_only_its_own_records() {
    let (_chronicle, deployment) = incident();
    let mut server = deployment.launch(allowing());
    server.call("list_observers", json!({}));
    deployment.write(amended(
        json!({ "Principal": "day-shift", "Grants": [merged(job_grant(), json!({ "Principal": "day-shift" }))] }),
    ));
    for tool in ["list_jobs", "list_namespaces", "list_event_stores"] {
        server.call(tool, json!({}));
    }
    let tools: Vec<_> =
        server.all_items("audit_query", json!({ "limit": 2 })).iter().map(|record| record["tool"].clone()).collect();
    assert_eq!(tools, ["list_event_stores", "list_namespaces", "list_jobs"]);
}

#[test]
fn verify_finds_the_first_record_that_was_altered_or_removed() {
    for (tampering, broken_at) in [
        ("UPDATE audit SET record = replace(record, 'allowed', 'denied') WHERE sequence = 2", 2),
        ("UPDATE audit SET record = '{' WHERE sequence = 2", 2),
        ("DELETE FROM audit WHERE sequence = 1", 1),
        ("DELETE FROM audit WHERE sequence = 3", 3),
        ("DELETE FROM audit; UPDATE audit_ends SET sequence = 0, hash = ''", 3),
    ] {
        let deployment = Deployment::new(json!({}));
        deployment.run(&["audit", "verify"]).exits(1).says("no audit trail");
        let mut server = deployment.launch(json!({}));
        (0..3).for_each(|_| drop(server.call("describe_permissions", json!({}))));
        server.close();
        let head = deployment.run(&["audit", "verify", "--json"]).exits(0).json()["head"]["hash"].take();
        let head = format!("3:{}", head.as_str().unwrap());
        deployment.run(&["audit", "verify", "--head", &head]).exits(0);
        database(&deployment).execute_batch(tampering).unwrap();
        deployment.run(&["audit", "verify", "--head", &head]).exits(1).says(&format!("record {broken_at} "));
    }
}

#[test]
fn old_records_go_and_the_chain_still_verifies() {
    let deployment = Deployment::new(json!({}));
    let day = Duration::from_secs(86_400);
    let state = state(&deployment, 90 * day);
    let aged = |days: u32| Record {
        time: Timestamp::now().minus(days * day),
        ..Record::new(String::new(), "list_jobs".into(), "ok")
    };
    state.append(&[aged(92), aged(91), aged(89), aged(0)], Durability::Crash).unwrap();
    let verification = state.verify_audit().unwrap();
    assert_eq!((verification.records, verification.head.sequence, verification.broken_at), (2, 4, None));
}

#[test]
fn without_a_writable_state_folder_mutation_refuses_and_read_only_runs_on() {
    let (_chronicle, deployment) = incident();
    let unwritable = json!({ "StateDirectory": deployment.file().join("state") });
    deployment.write(merged(allowing(), unwritable.clone()));
    deployment.run(&[]).exits(4).says("StateDirectory");
    let mut server = deployment.launch(unwritable);
    server.call("list_jobs", json!({})).ends("ok");
    eventually("a warning", || server.log().contains("not being audited"));
    server.call("list_jobs", json!({})).ends("ok");
}

#[cfg(unix)]
#[test]
fn the_state_is_private_and_a_deleted_database_is_made_again() {
    use std::os::unix::fs::PermissionsExt;
    let (_chronicle, deployment) = incident();
    let mut server = deployment.launch(allowing());
    std::fs::remove_dir_all(deployment.home().join("state")).unwrap();
    stop(&mut server).ends("changed");
    assert_eq!(trail(&deployment).len(), 2);
    let mode = |path| deployment.home().join(path).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(["state", "state/sluice.db", "state/sluice.db-wal"].map(mode), [0o700, 0o600, 0o600]);
}

#[test]
fn state_from_a_newer_version_is_left_alone() {
    let deployment = Deployment::new(json!({}));
    deployment.launch(allowing()).close();
    database(&deployment).pragma_update(None, "user_version", 99).unwrap();
    deployment.run(&[]).exits(4).says("newer Sluice");
}

#[test]
fn a_server_killed_at_any_moment_leaves_no_write_without_its_record() {
    let (chronicle, deployment) = incident();
    deployment.write(allowing());
    let mut runner = TestRunner::new(seeded(1));
    let mut sent = 0;
    for round in 0..200 {
        let mut server = Client::launch(&mut deployment.command());
        let tool = if super::verdict(&mut server) == "refused" { "resume_job" } else { "stop_job" };
        // Scaled to this machine, so that the kills fall before, during and after the write.
        let started = std::time::Instant::now();
        server.call(tool, json!({ "jobId": job(), "dryRun": true }));
        let moment = started.elapsed().mul_f64((0.0..6.0_f64).new_tree(&mut runner).unwrap().current());
        server.begin_call(tool, json!({ "jobId": job() }));
        std::thread::sleep(moment);
        drop(server);
        sent = chronicle.commands().len();

        let recorded: u32 = database(&deployment)
            .query_row("SELECT count(*) FROM audit WHERE record ->> 'outcome' = 'sending'", [], |row| row.get(0))
            .unwrap();
        assert!(sent <= recorded as usize, "after {round} kills, {sent} writes have {recorded} records");
    }
    assert!(sent > 0, "every kill came before the write");
    deployment.run(&["audit", "verify"]).exits(0);
}

#[test]
fn a_search_goes_straight_past_other_records_and_else_stops_early_with_a_cursor() {
    let deployment = Deployment::new(json!({}));
    let state = state(&deployment, Duration::MAX);
    let time = Timestamp::now().minus(Duration::from_secs(600));
    let record = |principal: &str, tool: &str| Record {
        time,
        principal: Some(principal.into()),
        ..Record::new(String::new(), tool.into(), "ok")
    };
    let change =
        |principal| Record { change_id: Some("1".into()), targets: vec!["a".into()], ..record(principal, "stop_job") };
    let denial = |principal| Record { decision: "not_authorized".into(), ..record(principal, "delete_job") };
    state.append(&[change("reader"), denial("reader"), change("prober"), change("prober")], Durability::Crash).unwrap();
    state.append(&vec![record("reader", "list_jobs"); 10_001], Durability::Crash).unwrap();
    state.append(&vec![denial("prober"); 9_999], Durability::Crash).unwrap();

    let mut server = deployment.launch(json!({ "Authorization": { "Principal": "reader" } }));
    let found = |answer: &Answer| (answer.items().len(), answer.json["truncated"] == true);
    for (filter, count) in [
        (json!({ "since": in_seconds(-60) }), 0),
        (json!({ "tool": "stop_job" }), 1),
        (json!({ "onlyChanges": true }), 1),
        (json!({ "onlyDenied": true }), 1),
        (json!({ "target": "a" }), 1),
    ] {
        assert_eq!(found(&server.call("audit_query", filter.clone())), (count, false), "{filter}");
    }
    deployment.write(json!({ "Authorization": { "Principal": "prober" } }));
    let first = server.call("audit_query", json!({ "onlyChanges": true }));
    let rest = server.call("audit_query", json!({ "onlyChanges": true, "cursor": first.json["nextCursor"] }));
    assert_eq!([&first, &rest].map(found), [(1, true), (1, false)]);
}

#[test]
fn state_of_the_first_format_opens_whole() {
    let deployment = Deployment::new(json!({}));
    std::fs::create_dir(deployment.home().join("state")).unwrap();
    database(&deployment).execute_batch(include_str!("state_v1.sql")).unwrap();
    assert_eq!(
        trail(&deployment).iter().map(summary).collect::<Vec<_>>(),
        ["list_jobs allowed ok", "stop_job allowed pending_approval"]
    );
    deployment.run(&["audit"]).says("bookshop/europe").omits("unreadable");
    deployment.run(&["audit", "verify"]).exits(0).says("over 2 records");
    assert_eq!(deployment.run(&["approvals", "--all", "--json"]).json()[0]["preview"]["before"]["status"], "Running");
    let mut server = deployment.launch(json!({ "Authorization": { "Principal": "agent" } }));
    server.call("audit_query", json!({ "tool": "stop_job" })).says("act-a046d7be0b73");
}

#[test]
fn a_server_waits_for_a_migration_that_another_has_begun() {
    let (_chronicle, deployment) = incident();
    std::fs::create_dir(deployment.home().join("state")).unwrap();
    let migrating = database(&deployment);
    migrating.execute_batch(include_str!("state_v1.sql")).unwrap();
    migrating.execute_batch("PRAGMA journal_mode = WAL; BEGIN IMMEDIATE").unwrap();
    std::thread::spawn(move || {
        std::thread::sleep(std::time::Duration::from_secs(6));
        drop(migrating);
    });
    stop(&mut deployment.launch(allowing())).ends("changed");
}
