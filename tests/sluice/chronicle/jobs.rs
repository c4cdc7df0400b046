use std::collections::HashSet;

use serde_json::{Value, json};
use sluice::demo::chronicle::{Fault, Release, ago, attempt, shop};

use super::{Rig, both, column};

const CONTROLS: &[&str] = &["stop_job", "resume_job", "delete_job"];

fn stuck() -> Value {
    json!({ "jobId": shop::STUCK_JOB })
}

#[test]
fn a_status_filter_takes_any_case_and_names_the_valid_values() {
    both(|release| {
        let mut rig = Rig::reading(release);
        let running = rig.call("list_jobs", json!({ "status": " running,STOPPED, " }));
        assert_eq!(column(running.items(), "id"), [json!(shop::STUCK_JOB)]);
        assert_eq!(running.body()["countsByStatus"], json!({ "Running": 1, "CompletedWithFailures": 1 }));
        rig.call("list_jobs", json!({ "status": "Runing" }))
            .ends("invalid_argument")
            .says("Running, CompletedSuccessfully");
        rig.call("get_job_steps", json!({ "jobId": shop::STUCK_JOB, "status": "Done" }))
            .ends("invalid_argument")
            .says("Scheduled");
    });
}

#[test]
fn five_thousand_jobs_stay_within_the_bound_and_are_counted() {
    let mut rig = Rig::reading(Release::V16);
    let failed = attempt(2, "Out of paper", ago(86_400));
    rig.edit(|europe| {
        (100..5098).for_each(|number| europe.record_failed_retry(shop::id(number), shop::FAILING, "p", &failed))
    });
    let first = rig.call("list_jobs", json!({ "limit": 1000 }));
    assert!(first.text.len() <= 40_000);
    assert_eq!(first.body()["countsByStatus"], json!({ "Running": 1, "CompletedWithFailures": 4999 }));
    assert_eq!([&first.json["totalCount"], &first.json["truncated"]], [&json!(5000), &json!(true)]);
    let second = rig.call("list_jobs", json!({ "cursor": first.json["nextCursor"] }));
    let ids: HashSet<_> = first.items().iter().chain(second.items()).map(|job| job["id"].to_string()).collect();
    assert_eq!(ids.len(), first.items().len() + 20);
}

#[test]
fn a_job_that_does_not_exist_is_not_one_without_steps() {
    both(|release| {
        let mut rig = Rig::allowing(release, CONTROLS);
        for tool in ["get_job", "get_job_steps", "stop_job", "resume_job", "delete_job"] {
            rig.call(tool, json!({ "jobId": shop::id(999) })).ends("not_found");
        }
        for id in [
            shop::STUCK_JOB.simple().to_string(),
            shop::STUCK_JOB.braced().to_string(),
            format!(" {}", shop::STUCK_JOB),
        ] {
            rig.call("get_job", json!({ "jobId": id })).ends("invalid_argument");
            rig.call("stop_job", json!({ "jobId": id })).ends("bad_request");
        }
        rig.call("get_job_steps", json!({ "jobId": shop::FINISHED_JOB })).says(shop::LATEST_CAUSE);
        assert!(rig.commands().is_empty());
    });
}

#[test]
fn a_replay_is_stopped_resumed_and_deleted() {
    both(|release| {
        let mut rig = Rig::allowing(release, CONTROLS);
        rig.call("stop_job", json!({ "jobId": shop::STUCK_JOB, "dryRun": true })).ends("dry_run").says("Replaying");
        rig.call("resume_job", stuck()).ends("refused").says("Running");
        let stopped = rig.call("stop_job", stuck());
        stopped.ends("changed").says(&format!("{} Replaying", shop::REPLAYING)).says("read model stays empty");
        assert_eq!([&stopped.json["before"]["status"], &stopped.json["after"]["status"]], ["Running", "Stopped"]);
        rig.call("stop_job", stuck()).ends("refused").says("Stopped");
        assert_eq!(rig.call("resume_job", stuck()).ends("changed").json["after"]["status"], "Running");
        let deleted = rig.call("delete_job", stuck());
        assert_eq!(deleted.ends("changed").says("rebuild_projection").json["after"], json!({ "exists": false }));
        assert_eq!(rig.commands(), ["StopJob", "ResumeJob", "DeleteJob"]);
    });
}

#[test]
fn what_chronicle_would_ignore_is_not_sent() {
    let mut rig = Rig::allowing(Release::V16, CONTROLS);
    for tool in CONTROLS {
        rig.call(tool, json!({ "jobId": shop::FINISHED_JOB })).ends("refused").says("CompletedWithFailures");
    }
    assert!(rig.commands().is_empty());
}

#[test]
fn what_chronicle_acknowledges_and_ignores_is_unchanged() {
    let mut rig = Rig::allowing(Release::V19, CONTROLS);
    rig.chronicle.intercept(|call| call.is_command().then(|| Fault::Reply(Vec::new())));
    let calls = [("stop_job", shop::STUCK_JOB), ("delete_job", shop::FINISHED_JOB)];
    for id in calls.map(|(tool, job)| rig.client.begin_call(tool, json!({ "jobId": job }))) {
        let answer = crate::support::Answer::of(&rig.client.response(id));
        assert_eq!(answer.ends("unchanged").json["after"]["status"], answer.json["before"]["status"]);
    }
}

#[test]
fn the_catalogue_says_what_is_destructive_and_what_a_stop_costs() {
    let tools = Rig::allowing(Release::V16, CONTROLS).client.tools();
    let tool = |name: &str| tools.iter().find(|tool| tool["name"] == name).unwrap();
    for name in ["delete_job", "replay_partition", "perform_recommendation"] {
        assert_eq!(tool(name)["annotations"]["destructiveHint"], true, "{name}");
    }
    for name in ["stop_job", "resume_job", "clear_observer_quarantine", "ignore_recommendation"] {
        assert_eq!(tool(name)["annotations"]["destructiveHint"], false, "{name}");
    }
    assert!(tool("stop_job")["description"].as_str().unwrap().contains("stays Replaying"));
}
