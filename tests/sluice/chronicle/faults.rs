//! Each fault gets a true answer in time, and the next call works once it is gone.

use std::time::Duration;

use serde_json::json;
use sluice::demo::chronicle::{Fault, Release, TOKEN_PATH, shop};
use tonic::Code;

use super::{Rig, allowing, both};
use crate::support::{Answer, eventually};

fn exception() -> Fault {
    Fault::Exception("No route to Server=db;Password=HUSH;\n   at Storage.Open()".into())
}

#[test]
fn a_failed_read_is_never_an_empty_list() {
    both(|release| {
        let mut rig = Rig::reading(release);
        for (fault, code) in [
            (Fault::Drop, "unavailable"),
            (Fault::Garbage, "unavailable"),
            (Fault::Http(502), "unavailable"),
            (Fault::Http(200), "unavailable"),
            (Fault::Http(401), "chronicle_denied"),
            (Fault::Status(Code::PermissionDenied), "chronicle_denied"),
            (Fault::Status(Code::Unimplemented), "unsupported"),
            (Fault::Huge(200 << 20), "refused"),
            (exception(), "unavailable"),
        ] {
            for (method, tool) in [("AllJobs", "list_jobs"), ("GetObservers", "list_observers")] {
                rig.chronicle.inject(method, fault.clone());
                rig.call(tool, json!({})).ends(code).omits("HUSH").omits("Storage.Open");
                rig.chronicle.mend();
                assert!(!rig.call(tool, json!({})).items().is_empty(), "after {fault:?}");
            }
        }
        #[cfg(target_os = "linux")]
        assert!(crate::support::memory_mib(rig.client.process.id(), "VmHWM") < 100.0);
    });
}

#[test]
fn millions_of_empty_entries_are_refused_before_they_are_decoded() {
    let empty = |key: u8| [key, 0].repeat(2 << 20);
    let within = |key: u8, inner: Vec<u8>| {
        let mut message = vec![key];
        prost::encode_length_delimiter(inner.len(), &mut message).unwrap();
        [message, inner].concat()
    };
    let mut rig = Rig::reading(Release::V16);
    for (method, tool, reply) in [
        ("GetEventsFromEventSequenceNumber", "get_events", empty(0x0A)),
        ("AllJobs", "list_jobs", empty(0x32)),
        ("GetFailedPartitions", "list_failed_partitions", within(0x0A, empty(0x22))),
    ] {
        rig.chronicle.inject(method, Fault::Reply(reply));
        rig.call(tool, json!({})).ends("refused").says("MaxReplyBytes");
        rig.chronicle.mend();
        rig.call(tool, json!({})).ends("ok");
    }
    rig.chronicle.inject("AllJobs", Fault::Reply(within(0x32, empty(0x32))));
    assert!(rig.call("list_jobs", json!({})).items()[0]["statusChanges"].is_null());
    #[cfg(target_os = "linux")]
    assert!(crate::support::memory_mib(rig.client.process.id(), "VmHWM") < 100.0);
}

#[test]
fn a_fault_while_connecting_passes() {
    for (method, fault) in [
        (TOKEN_PATH, Fault::Http(503)),
        (TOKEN_PATH, Fault::Garbage),
        (TOKEN_PATH, Fault::Huge(200 << 20)),
        ("GetVersionInfo", Fault::Garbage),
        ("AllEventStores", exception()),
        ("AllNamespaces", Fault::Garbage),
    ] {
        let mut rig = Rig::reading(Release::V16);
        rig.chronicle.inject_once(method, fault);
        rig.call("list_jobs", json!({})).ends("unavailable");
        rig.call("list_jobs", json!({})).ends("ok");
    }
}

#[test]
fn it_starts_while_chronicle_is_down_and_recovers_at_once() {
    let mut rig = Rig::reading(Release::V19);
    for _ in 0..2 {
        rig.chronicle.stop();
        rig.call("list_jobs", json!({})).ends("unavailable").says("ConnectionString");
        rig.chronicle.restart().unwrap();
        rig.call("list_jobs", json!({})).ends("ok");
    }
}

#[test]
fn a_hang_ends_at_the_deadline_for_reads_and_writes() {
    let mut rig = Rig::new(Release::V16, shop::incident(), allowing(&["stop_job"], json!({ "CallTimeoutSeconds": 2 })));
    rig.call("list_jobs", json!({})).ends("ok");
    rig.chronicle.intercept(|call| (call.is_command() || call.is("GetObservers")).then_some(Fault::Hang));
    let calls = [("list_observers", json!({})), ("stop_job", json!({ "jobId": shop::STUCK_JOB }))];
    let [read, write] = calls.map(|(tool, arguments)| rig.client.begin_call(tool, arguments));
    Answer::of(&rig.client.response(read)).ends("timeout");
    Answer::of(&rig.client.response(write)).ends("outcome_unknown");
    rig.chronicle.mend();
    rig.call("list_observers", json!({})).ends("ok");
    assert_eq!(rig.commands(), ["StopJob"]);
}

#[test]
fn calls_that_wait_for_a_connection_share_one_attempt() {
    let mut rig = Rig::reading(Release::V16);
    rig.chronicle.inject("GetVersionInfo", Fault::Hang);
    let calls: Vec<_> = (0..8).map(|_| rig.client.begin_call("list_jobs", json!({}))).collect();
    eventually("the attempt", || rig.chronicle.hanging() == 1);
    rig.client.request("ping", json!({}));
    std::thread::sleep(Duration::from_millis(300));
    rig.chronicle.mend();
    rig.chronicle.restart().unwrap();
    for id in calls {
        Answer::of(&rig.client.response(id)).ends("unavailable");
    }
    rig.call("list_jobs", json!({})).ends("ok");
}

#[test]
fn cancelling_a_read_stops_its_backend_call() {
    let mut rig = Rig::reading(Release::V19);
    rig.chronicle.inject_once("AllJobs", Fault::Hang);
    let id = rig.client.begin_call("list_jobs", json!({}));
    eventually("the call to arrive", || rig.chronicle.hanging() == 1);
    let cancelled = std::time::Instant::now();
    rig.client.cancel(id);
    eventually("the call to end", || rig.chronicle.hanging() == 0);
    assert!(cancelled.elapsed() < Duration::from_secs(10), "only the deadline ended it");
    rig.call("list_jobs", json!({})).ends("ok");
}

#[test]
fn a_command_is_sent_once_whatever_becomes_of_its_reply() {
    both(|release| {
        let mut rig = Rig::allowing(release, &["stop_job"]);
        let faults = [
            (Fault::Drop, "outcome_unknown"),
            (Fault::Garbage, "outcome_unknown"),
            (Fault::Http(504), "outcome_unknown"),
            (exception(), "outcome_unknown"),
            (Fault::Http(401), "chronicle_denied"),
            (Fault::DropReply, "outcome_unknown"),
        ];
        for (sent, (fault, code)) in faults.into_iter().enumerate() {
            rig.chronicle.inject_once("StopJob", fault);
            rig.call("stop_job", json!({ "jobId": shop::STUCK_JOB })).ends(code).omits("HUSH");
            assert_eq!(rig.commands().len(), sent + 1);
        }
        assert_eq!(rig.call("get_job", json!({ "jobId": shop::STUCK_JOB })).body()["status"], "Stopped");
    });
}

#[test]
fn a_command_whose_effect_cannot_be_read_is_accepted_not_failed() {
    let mut rig = Rig::allowing(Release::V16, &["stop_job"]);
    let mut is_sent = false;
    rig.chronicle.intercept(move |call| {
        is_sent |= call.is_command();
        (is_sent && call.is("AllJobs")).then_some(Fault::Garbage)
    });
    rig.call("stop_job", json!({ "jobId": shop::STUCK_JOB })).ends("accepted").says("get_job");
}
