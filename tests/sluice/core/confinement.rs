//! The limits under which tests run the binary are real, and so is a disk that takes no more.
#![cfg(target_os = "linux")]

use std::time::Duration;

use serde_json::json;
use sluice::demo::chronicle::Fault;

use super::{allowing, incident, job, stop, summary, trail};
use crate::support::{Client, Deployment, WITH_FILLABLE_DISK, fill_disk, free_disk, within};

#[test]
fn a_server_that_is_told_to_hold_200_megabytes_dies_of_the_cap() {
    let (chronicle, deployment) = incident();
    let mut server = deployment.launch(json!({ "MaxReplyBytes": 1 << 30 }));
    chronicle.inject("AllJobs", Fault::Huge(200_000_000));
    server.begin("tools/call", json!({ "name": "list_jobs" }));
    assert_eq!(server.read_line(), None);
    assert!(!server.close().success());
    assert!(server.log().contains("memory allocation of"), "{}", server.log());
}

#[test]
#[should_panic = "no answer within"]
fn an_answer_that_does_not_come_fails_the_test() {
    let deployment = Deployment::new(json!({}));
    let mut server = deployment.launch(json!({}));
    within(Duration::from_millis(1), server.process.id(), || server.read_line());
}

#[test]
fn while_the_disk_is_full_no_change_is_sent_and_reads_are_audited_later() {
    let (chronicle, deployment) = incident();
    deployment.write(allowing());
    let mut server = Client::launch(&mut deployment.command_through(&WITH_FILLABLE_DISK));
    let pid = server.process.id();

    // It fills while the change is being planned, and is already full when the second one arrives.
    chronicle.intercept(move |call| {
        call.is("AllJobs").then(|| fill_disk(pid));
        None
    });
    for _ in 0..2 {
        stop(&mut server).ends("unavailable").says("Nothing was sent");
    }
    chronicle.mend();
    assert_eq!(server.call("get_job", json!({ "jobId": job() })).body()["status"], "Running");
    server.call("audit_query", json!({})).ends("unavailable");
    assert!(chronicle.commands().is_empty());

    free_disk(pid);
    stop(&mut server).ends("changed");
    let expected = [
        "stop_job allowed unavailable",
        "stop_job allowed unavailable",
        "get_job allowed ok",
        "audit_query allowed unavailable",
        "stop_job allowed sending",
        "stop_job allowed changed",
    ];
    assert_eq!(trail(&deployment).iter().map(summary).collect::<Vec<_>>(), expected);
    deployment.run(&["audit", "verify"]).exits(0);
}
