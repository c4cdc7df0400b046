//! Retries and rebuilds on a simulated Chronicle.

use serde_json::{Value, json};
use sluice::chronicle::wire::{self, RunningState};
use sluice::demo::chronicle::{Fault, Release, shop};

use super::{Rig, column, follow, in_europe, the};
use crate::support::{eventually, grant, mutation};

fn granting(targets: &[&str]) -> Value {
    let operations =
        ["replay_dead_letters", "rebuild_projection", "stop_job", "resume_job", "clear_observer_quarantine"];
    mutation([grant(shop::STORE, shop::NAMESPACE, &operations, targets)])
}

#[test]
fn the_repair_that_a_summary_offers_heals_the_observer_once_it_is_granted() {
    Rig::on_both(shop::incident, granting(&["another"]), |rig| {
        let repair = rig.call("summarize_cluster_health", json!({})).body()["findings"][0]["repair"].clone();
        follow(&mut rig.client, &repair).ends("not_authorized");
        rig.deployment.write(granting(&[&shop::FAILURE.to_string()]));
        rig.call("replay_dead_letters", in_europe(json!({ "ids": [shop::FAILURE], "dryRun": true }))).ends("dry_run");
        assert!(rig.chronicle.commands().is_empty());
        follow(&mut rig.client, &repair).ends("changed");
        rig.call("summarize_cluster_health", json!({})).omits(shop::FAILING);
    });
}

#[test]
fn a_retry_says_of_each_partition_how_it_ended() {
    Rig::on_both(shop::bad_day, granting(&["*"]), |rig| {
        let again = rig.call("replay_dead_letters", in_europe(json!({ "ids": [shop::STUBBORN_FAILURE] })));
        again.ends("unchanged").says(shop::STUBBORN_CAUSE).omits(shop::PASSWORD);
        let both =
            rig.call("replay_dead_letters", in_europe(json!({ "ids": [shop::FAILURE, shop::STUBBORN_FAILURE] })));
        assert_eq!(
            column(&both.ends("changed").says("1 of 2 failed again").json["after"], "result"),
            ["recovered", "failedAgain"]
        );
    });
}

#[test]
fn what_chronicle_would_ignore_is_refused_whole() {
    Rig::on_both(shop::bad_day, granting(&["*"]), |rig| {
        let mut retry = |more| rig.call("replay_dead_letters", in_europe(more));
        retry(json!({ "ids": [shop::FAILURE, shop::QUARANTINED_FAILURE] })).ends("refused").says("quarantined");
        retry(json!({ "ids": [shop::FAILURE, shop::id(404)] })).ends("not_found");
        for malformed in [
            json!({}),
            json!({ "ids": [] }),
            json!({ "ids": ["7"] }),
            json!({ "ids": [shop::FAILURE], "messageType": "A" }),
        ] {
            retry(malformed).ends("bad_request");
        }
        for (name, reason) in
            [(shop::DISCONNECTED, "connected"), (shop::REPLAYING, "already"), (shop::RARE, "not replayable")]
        {
            rig.call("rebuild_projection", in_europe(json!({ "projectionName": name }))).ends("refused").says(reason);
        }
        rig.edit(|europe| europe.hold_back(shop::FAILING, RunningState::Disconnected, 190));
        rig.call("replay_dead_letters", in_europe(json!({ "ids": [shop::FAILURE] }))).ends("refused").says("connected");
        assert!(rig.chronicle.commands().is_empty());
    });
}

#[test]
fn a_retry_whose_reply_is_lost_is_not_sent_again() {
    let mut rig = Rig::new(Release::V16, shop::bad_day(), granting(&["*"]));
    rig.chronicle.inject("RetryPartition", Fault::DropReply);
    rig.call("replay_dead_letters", in_europe(json!({ "ids": [shop::FAILURE, shop::STUBBORN_FAILURE] })))
        .ends("outcome_unknown");
    assert_eq!(rig.chronicle.commands().len(), 1);
}

#[test]
fn a_denial_after_one_retry_went_out_does_not_read_as_nothing_sent() {
    let mut rig = Rig::new(Release::V19, shop::bad_day(), granting(&["*"]));
    rig.chronicle.intercept(|call| {
        let is_second =
            call.is("RetryPartition") && call.decode::<wire::ObserverRef>().partition == shop::STUBBORN_PARTITION;
        is_second.then_some(Fault::Status(tonic::Code::PermissionDenied))
    });
    let both = in_europe(json!({ "ids": [shop::FAILURE, shop::STUBBORN_FAILURE] }));
    rig.call("replay_dead_letters", both).ends("changed").says("first 1 of 2").says("chronicle_denied");
}

#[test]
fn a_retry_that_chronicle_turns_down_is_not_pending() {
    let mut rig = Rig::new(Release::V19, shop::incident(), granting(&["*"]));
    let partition_not_found = vec![0x08, 0x01];
    rig.chronicle.inject("RetryPartition", Fault::Reply(partition_not_found));
    rig.call("replay_dead_letters", in_europe(json!({ "ids": [shop::FAILURE] }))).ends("unchanged").says("declined");
}

#[test]
fn a_rebuild_warns_of_its_harm_and_keeps_to_its_namespace() {
    Rig::on_both(shop::calm, granting(&["*"]), |rig| {
        let elsewhere = json!({ "projectionName": shop::PROJECTION, "tenantId": shop::HEALTHY_NAMESPACE });
        rig.call("rebuild_projection", in_europe(elsewhere)).ends("not_authorized");
        let reactor = in_europe(json!({ "projectionName": shop::FAILING, "dryRun": true }));
        rig.call("rebuild_projection", reactor).says("side effect");
        let by_default = json!({ "serviceName": shop::STORE, "projectionName": shop::PROJECTION });
        rig.call("rebuild_projection", by_default).ends("accepted").says("emptied").says("jobId");
        assert_eq!(rig.chronicle.commands().len(), 1);
        eventually("the replay to end", || rig.call("list_degraded_surfaces", json!({})).items().is_empty());
    });
}

#[test]
fn a_stopped_replay_is_an_outage_and_a_quarantine_is_cleared_before_a_retry() {
    Rig::on_both(shop::bad_day, granting(&["*"]), |rig| {
        rig.call("stop_job", json!({ "jobId": shop::STUCK_JOB })).ends("changed");
        let degraded = rig.call("list_degraded_surfaces", json!({}));
        let stopped = the(&degraded.body()["items"], "condition", "ReplayStopped");
        assert_eq!((&stopped["severity"], &stopped["subject"]), (&json!("unhealthy"), &json!(shop::REPLAYING)));
        follow(&mut rig.client, &stopped["repair"]).ends("changed");
        for tool in ["clear_observer_quarantine", "replay_dead_letters"] {
            let degraded = rig.call("list_degraded_surfaces", json!({}));
            let repair = &the(&degraded.body()["items"], "subject", shop::QUARANTINED)["repair"];
            assert_eq!(repair["tool"], tool);
            follow(&mut rig.client, repair).ends("changed");
        }
        rig.call("list_degraded_surfaces", json!({})).omits(shop::QUARANTINED);
    });
}
