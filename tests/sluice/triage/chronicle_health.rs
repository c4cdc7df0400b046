//! Verdicts on a simulated Chronicle, through the real binary.

use std::time::Duration;

use serde_json::json;
use sluice::chronicle::wire::{self, JobStatus, RunningState};
use sluice::demo::chronicle::{EVENT_LOG, Event, Fault, Release, ago, attempt, job, observer, shop};

use super::{Rig, column, follow, in_europe, the};
use crate::support::eventually;

const SHIPPING: &str = shop::DISCONNECTED;

#[test]
fn a_calm_store_is_healthy_and_its_plumbing_is_not_mentioned() {
    Rig::on_both(shop::calm, json!({}), |rig| {
        let summary = rig.call("summarize_cluster_health", json!({}));
        assert_eq!((&summary.body()["status"], &summary.json["partial"]), (&json!("healthy"), &json!(false)));
        assert_eq!(column(&summary.json["services"], "serviceName"), [shop::STORE, shop::HEALTHY_STORE]);
        rig.call("get_projection_lag", json!({})).says(shop::RARE).omits("$system");
        assert!(rig.call("list_backlog_hotspots", json!({})).items().is_empty());
    });
}

#[test]
fn one_small_answer_names_the_fault_its_cause_and_the_calls_to_make() {
    Rig::on_both(shop::bad_day, json!({}), |rig| {
        rig.edit(|europe| europe.failures[1].attempts.last_mut().unwrap().occurred = Some(ago(1)));
        let summary = rig.call("summarize_cluster_health", json!({}));
        assert!(summary.text.len() < 4_000, "{} bytes", summary.text.len());
        summary.omits(shop::PASSWORD).omits(shop::RARE).omits(shop::ON_OTHER_SEQUENCE);
        let findings = &summary.body()["findings"];
        assert_eq!(
            column(findings, "subject"),
            [shop::FAILING, shop::QUARANTINED, shop::DISCONNECTED, shop::REPLAYING]
        );
        assert_eq!(column(findings, "severity"), ["unhealthy", "unhealthy", "unhealthy", "degraded"]);
        assert!(findings[0]["evidence"].as_str().unwrap().contains("3 different causes"));
        assert!(findings[3]["evidence"].as_str().unwrap().contains("stop_job, then resume_job"));
        assert!(findings[0]["cause"].as_str().unwrap().contains(shop::STUBBORN_CAUSE));
        assert_eq!(
            findings[0]["repair"]["arguments"],
            in_europe(json!({ "ids": [shop::STUBBORN_FAILURE, shop::FAILURE] }))
        );
        for finding in findings.as_array().unwrap() {
            let diagnosis = follow(&mut rig.client, &finding["next"]);
            let deeper =
                &the(&diagnosis.body()["findings"], "condition", finding["condition"].as_str().unwrap())["next"];
            match finding["condition"] == "Disconnected" {
                true => assert!(deeper.is_null()),
                false => _ = follow(&mut rig.client, deeper).ends("ok"),
            }
        }
    });
}

#[test]
fn lag_follows_an_observers_own_types_and_sequence() {
    Rig::on_both(shop::bad_day, json!({}), |rig| {
        let lag = rig.call("get_projection_lag", in_europe(json!({})));
        let row = |name| the(&lag.body()["items"], "name", name);
        for level in [shop::RARE, shop::ON_OTHER_SEQUENCE, shop::PROJECTION, shop::FAILING] {
            assert_eq!(row(level)["gap"], 0, "{level}");
        }
        assert_eq!(row(shop::RARE)["highWaterMark"], 8);
        assert!(row(shop::DISCONNECTED)["gap"].as_u64() > Some(70));
        assert_eq!(
            (&row(shop::REPLAYING)["gap"], &row(shop::REPLAYING)["status"]),
            (&json!(null), &json!("Replaying"))
        );
        let elsewhere = rig.call("diagnose_observer", json!({ "observerId": shop::ON_OTHER_SEQUENCE }));
        assert_eq!(elsewhere.says(shop::OTHER_SEQUENCE).body()["health"], "healthy");
        let hotspots = rig.call("list_backlog_hotspots", json!({}));
        assert_eq!(column(&hotspots.body()["items"], "name"), [shop::REPLAYING, shop::DISCONNECTED, shop::QUARANTINED]);
        assert_eq!(rig.call("get_backlog_state", in_europe(json!({}))).body()["shardsBehind"], 3);
    });
}

#[test]
fn an_active_observer_is_stalled_before_old_events_and_catching_up_once_it_moves() {
    Rig::on_both(shop::calm, json!({}), |rig| {
        rig.edit(|europe| europe.hold_back(SHIPPING, RunningState::Active, 50));
        let stalled = rig.call("diagnose_observer", json!({ "observerId": SHIPPING }));
        assert_eq!(column(&stalled.body()["findings"], "condition"), ["Stalled"]);
        assert_eq!(stalled.json["progress"], "not_advancing");
        rig.edit(|europe| europe.hold_back(SHIPPING, RunningState::Active, 100));
        assert_eq!(column(&rig.call("list_degraded_surfaces", json!({})).body()["items"], "condition"), ["CatchingUp"]);
    });
}

#[test]
fn a_first_call_sees_an_observer_move_or_change_its_state() {
    for (state, position, condition) in
        [(RunningState::Active, 100, "CatchingUp"), (RunningState::Disconnected, 50, "Disconnected")]
    {
        let mut rig = Rig::new(Release::V16, shop::calm(), json!({}));
        rig.edit(|europe| europe.hold_back(SHIPPING, RunningState::Active, 50));
        // The observers have been listed once by the time that a tail is asked for.
        rig.chronicle.inject_once("GetTailSequenceNumber", Fault::Delay(Duration::from_millis(500)));
        let call = rig.client.begin_call("diagnose_observer", json!({ "observerId": SHIPPING }));
        eventually("a tail", || rig.chronicle.take_calls().iter().any(|call| call.is("GetTailSequenceNumber")));
        rig.edit(|europe| europe.hold_back(SHIPPING, state, position));
        assert_eq!(
            column(&rig.client.response(call)["result"]["structuredContent"]["findings"], "condition"),
            [condition]
        );
    }
}

#[test]
fn the_cause_and_the_first_id_are_of_the_same_partition_and_a_short_repair_says_so() {
    let mut rig = Rig::new(Release::V16, shop::incident(), json!({}));
    rig.edit(|europe| {
        (100..112)
            .for_each(|number| europe.fail(shop::id(number), shop::FAILING, &format!("p{number}"), 2, &["Older"]));
        europe.failures[5].attempts.push(attempt(2, "Newest", ago(1)));
    });
    let diagnosis = rig.call("diagnose_observer", json!({ "observerId": shop::FAILING }));
    let finding = &diagnosis.says("only the latest 10").body()["findings"][0];
    assert_eq!(finding["cause"], "Newest");
    follow(&mut rig.client, &finding["next"]).says("Newest");
}

#[test]
fn an_event_that_has_just_arrived_is_no_fault() {
    Rig::on_both(shop::calm, json!({}), |rig| {
        rig.edit(|europe| _ = europe.sequence(EVENT_LOG).append(Event::new(shop::REFUNDED, "purchase-1", "{}")));
        let shards = rig.call("list_shard_health", in_europe(json!({})));
        let rare = the(&shards.body()["items"], "name", shop::RARE);
        assert_eq!(
            (&rare["status"], &rare["health"], &rare["gap"]),
            (&json!("Following"), &json!("healthy"), &json!(192))
        );
    });
}

#[test]
fn a_new_event_for_hundreds_of_observers_is_no_fault_and_costs_few_calls() {
    Rig::on_both(shop::calm, json!({}), |rig| {
        for number in 0..300 {
            let partner =
                observer(&format!("Partner{number}"), wire::ObserverKind::Reactor, &[shop::CHARGED, shop::REFUNDED]);
            rig.chronicle.world().store(shop::STORE).observers.push(partner.clone());
            rig.edit(|europe| _ = europe.run(partner));
        }
        rig.edit(|europe| _ = europe.sequence(EVENT_LOG).append(Event::new(shop::CHARGED, "purchase-1", "{}")));
        let health = rig.call("get_service_health", in_europe(json!({})));
        assert_eq!(health.body()["status"], "healthy", "{}", health.text);
        assert!(health.json["shardsByStatus"]["Following"].as_u64() >= Some(300));
        let calls = rig.chronicle.take_calls().len();
        assert!(calls < 100, "{calls} calls");
    });
}

#[test]
fn a_job_that_runs_although_complete_is_named_in_the_diagnosis() {
    Rig::on_both(shop::calm, json!({}), |rig| {
        rig.edit(|europe| {
            europe.hold_back(SHIPPING, RunningState::Active, 50);
            let mut done = job(shop::id(77), "CatchUpObserver", SHIPPING, JobStatus::Running, ago(900));
            done.progress.as_mut().unwrap().successful_steps = 1;
            europe.jobs.push(done);
        });
        let diagnosis = rig.call("diagnose_observer", json!({ "observerId": SHIPPING }));
        let held = the(&diagnosis.body()["findings"], "condition", "HeldByJob");
        assert_eq!(held["repair"]["arguments"]["jobId"], json!(shop::id(77)));
        assert_eq!(diagnosis.json["jobs"]["rows"][0]["id"], json!(shop::id(77)));
    });
}

#[test]
fn a_diagnosis_shows_the_first_cause_and_the_latest() {
    Rig::on_both(shop::incident, json!({}), |rig| {
        let diagnosis = rig.call("diagnose_observer", json!({ "observerId": shop::FAILING }));
        let row = &diagnosis.body()["failures"]["rows"][0];
        assert_eq!((&row["firstCause"], &row["latestCause"]), (&json!(shop::FIRST_CAUSE), &json!(shop::LATEST_CAUSE)));
        let everywhere =
            rig.call("diagnose_projection", json!({ "serviceName": shop::STORE, "projectionName": shop::FAILING }));
        assert_eq!(column(&everywhere.body()["shards"], "status"), ["FailedPartitions", "Idle", "CaughtUp"]);
        let unused = json!({ "observerId": shop::FAILING, "namespace": shop::UNUSED_NAMESPACE });
        let idle = rig.call("diagnose_observer", unused);
        assert_eq!(idle.says("never run here").omits("healthy").body()["health"], "unknown");
        let well = json!({ "serviceName": shop::STORE, "projectionName": shop::PROJECTION });
        assert_eq!(rig.call("diagnose_projection", well).body()["health"], "healthy");
    });
}

#[test]
fn a_diagnosis_in_an_unused_default_namespace_says_where_else_to_look() {
    let mut rig = Rig::new(Release::V16, shop::incident(), json!({ "Namespace": shop::UNUSED_NAMESPACE }));
    let diagnosis = rig.call("diagnose_observer", json!({ "observerId": shop::FAILING }));
    assert!(diagnosis.omits("caught_up").body()["hint"].as_str().unwrap().contains(shop::NAMESPACE));
    rig.call("query_events", json!({ "serviceName": shop::STORE })).says("hint");
}

#[test]
fn chronicles_own_observer_counts_once_it_has_failed() {
    Rig::on_both(shop::calm, json!({}), |rig| {
        let own = rig.chronicle.world().store("System").observers[0].id.clone();
        rig.chronicle.world().namespace("System", "Default").fail(shop::id(9), &own, "x", 0, &["Out of disk"]);
        rig.call("summarize_cluster_health", json!({})).says(&own).says("Out of disk").says("unhealthy");
    });
}

#[test]
fn a_wrong_name_or_a_filter_that_cannot_apply_is_an_error() {
    Rig::on_both(shop::incident, json!({}), |rig| {
        rig.call("get_service_health", json!({ "serviceName": "bookshp" })).ends("not_found").says(shop::STORE);
        for (tool, arguments, code) in [
            ("get_projection_lag", in_europe(json!({ "tenantId": "europa" })), "not_found"),
            ("diagnose_projection", in_europe(json!({ "projectionName": "Nobody" })), "not_found"),
            ("diagnose_observer", json!({ "observerId": "Nobody" }), "not_found"),
            ("summarize_dead_letters", in_europe(json!({ "observerId": "Nobody" })), "not_found"),
            ("list_degraded_surfaces", json!({ "tenantId": shop::NAMESPACE }), "invalid_argument"),
            ("query_dead_letters", in_europe(json!({ "messageType": "Any" })), "invalid_argument"),
            ("query_events", in_europe(json!({ "userName": "any" })), "invalid_argument"),
            ("list_shard_health", in_europe(json!({ "storeUri": "any" })), "invalid_argument"),
        ] {
            rig.call(tool, arguments).ends(code);
        }
    });
}

#[test]
fn dead_letters_events_and_tenants_have_chronicles_meaning() {
    Rig::on_both(shop::bad_day, json!({}), |rig| {
        let store = json!({ "serviceName": shop::STORE });
        let summary = rig.call("summarize_dead_letters", store.clone());
        assert_eq!(
            column(&summary.omits(shop::PASSWORD).body()["items"], "observerId"),
            [shop::FAILING, shop::QUARANTINED]
        );
        assert_eq!(summary.json["deadLetterCount"], 3);
        assert_eq!(rig.client.all_items("query_dead_letters", in_europe(json!({ "limit": 1 }))).len(), 3);
        let events =
            rig.call("query_events", in_europe(json!({ "eventTypeName": shop::REFUNDED, "includeData": false })));
        assert_eq!(events.omits("content").items()[0]["sequenceNumber"], 8);
        let tenants = rig.call("list_tenants", store);
        assert_eq!(
            column(&tenants.body()["items"], "tenantId"),
            [shop::UNUSED_NAMESPACE, shop::HEALTHY_NAMESPACE, shop::NAMESPACE]
        );
    });
}

#[test]
fn the_health_of_a_million_events_transfers_next_to_none_of_them() {
    for release in [Release::V16, Release::V19, Release::EarlyV19] {
        let mut rig = Rig::new(release, shop::calm(), json!({}));
        rig.edit(|europe| {
            *europe.sequence(EVENT_LOG) = shop::log(1_000_000);
            europe.hold_back(SHIPPING, RunningState::Disconnected, 100);
        });
        assert_eq!(rig.call("get_service_health", in_europe(json!({}))).body()["status"], "unhealthy", "{release:?}");
        let sent: usize = rig.chronicle.take_calls().iter().map(|call| call.reply_bytes).sum();
        assert!(sent < 200_000, "{release:?} sent {sent} bytes");
    }
}
