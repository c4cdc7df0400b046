//! Alerts and the marks on them.

use serde_json::{Value, json};
use sluice::chronicle::wire::{JobStatus, ObserverRef, v19};
use sluice::demo::chronicle::{Fault, Release, shop};

use super::{Rig, column, the};
use crate::support::{Client, PRINCIPAL, grant, mutation};

const FAILING: &str = "bookshop/europe/FailedPartitions/Bookshop.Invoicing";
const REPLAYING: &str = "bookshop/europe/Replaying/Bookshop.SearchIndex";

fn granting(namespace: &str, targets: &[&str]) -> Value {
    mutation([grant(shop::STORE, namespace, &["acknowledge_alert", "snooze_alert", "clear_alert"], targets)])
}

fn rig() -> Rig {
    Rig::new(Release::V16, shop::incident(), granting(shop::NAMESPACE, &["*"]))
}

fn listed(client: &mut Client) -> Vec<Value> {
    column(&client.call("list_active_alerts", json!({})).body()["items"], "id")
}

#[test]
fn an_alert_keeps_its_id_while_its_fault_lasts_and_then_ends() {
    let mut rig = rig();
    assert_eq!(listed(&mut rig.client), [FAILING, REPLAYING]);
    rig.edit(|europe| europe.fail(shop::id(50), shop::FAILING, "purchase-1", 2, &["Another"]));
    rig.call("get_alert", json!({ "alertId": FAILING })).says("2 partitions");
    let counts = rig.call("summarize_active_alerts", json!({}));
    assert_eq!(counts.body()["bySeverity"], json!({ "unhealthy": 1, "degraded": 1 }));
    rig.edit(|europe| europe.failures.clear());
    rig.call("get_alert", json!({ "alertId": FAILING })).ends("not_found");
    rig.call("clear_alert", json!({ "alertId": FAILING })).ends("not_found");
    rig.call("get_alert", json!({ "alertId": "7" })).ends("invalid_argument");
}

#[test]
fn an_alert_that_cannot_be_checked_has_not_ended() {
    let mut rig = rig();
    rig.chronicle.inject("GetFailedPartitions", Fault::Garbage);
    rig.call("get_alert", json!({ "alertId": FAILING })).ends("unavailable");
    rig.chronicle.stop();
    let [unanswered] = &listed(&mut rig.client)[..] else { panic!("expected one alert") };
    assert_eq!(rig.call("get_alert", json!({ "alertId": unanswered })).body()["condition"], "NoAnswer");
}

#[test]
fn chronicles_own_incidents_are_alerts_unless_a_failed_partition_says_the_same() {
    for (release, incidents) in [(Release::V19, json!(1)), (Release::EarlyV19, json!(null))] {
        let mut rig = Rig::new(release, shop::incident(), json!({}));
        let target = Some(ObserverRef { observer_id: shop::FAILING.into(), ..Default::default() });
        rig.edit(|europe| europe.incidents.push(v19::Incident { target, ..Default::default() }));
        let counts = rig.call("summarize_active_alerts", json!({}));
        assert_eq!((&counts.body()["byCondition"]["Incident"], &counts.json["partial"]), (&incidents, &json!(false)));
        for id in listed(&mut rig.client) {
            rig.call("get_alert", json!({ "alertId": id })).ends("ok");
        }
    }
}

#[test]
fn a_mark_needs_its_grant_and_outlives_the_process() {
    let mut rig = rig();
    let acknowledge = json!({ "alertId": FAILING, "note": "Renewing the certificate" });
    for denying in [granting(shop::HEALTHY_NAMESPACE, &["*"]), granting(shop::NAMESPACE, &[REPLAYING])] {
        rig.deployment.write(denying);
        rig.call("acknowledge_alert", acknowledge.clone()).ends("not_authorized");
    }
    rig.deployment.write(granting(shop::NAMESPACE, &[FAILING]));
    rig.call("clear_alert", json!({ "alertId": FAILING, "dryRun": true })).ends("dry_run");
    assert_eq!(rig.call("get_alert", json!({ "alertId": FAILING })).body()["state"], "active");
    rig.call("acknowledge_alert", acknowledge).ends("changed");
    let alerts = rig.deployment.launch(json!({})).call("list_active_alerts", json!({}));
    let alert = the(&alerts.says("Renewing").body()["items"], "id", FAILING);
    assert_eq!((&alert["state"], &alert["mark"]["by"]), (&json!("acknowledged"), &json!(PRINCIPAL)));
    assert!(rig.chronicle.commands().is_empty());
}

#[test]
fn a_snooze_hides_only_the_alert_and_only_until_it_gets_worse() {
    let mut rig = rig();
    rig.call("snooze_alert", json!({ "alertId": REPLAYING, "minutes": 20_000 })).ends("bad_request");
    rig.call("snooze_alert", json!({ "alertId": REPLAYING, "minutes": 30 })).ends("changed");
    assert_eq!(rig.call("list_active_alerts", json!({})).omits(REPLAYING).body()["hiddenCount"], 1);
    rig.call("list_active_alerts", json!({ "includeHidden": true })).says("snoozed");
    rig.call("summarize_cluster_health", json!({})).says(shop::REPLAYING);
    rig.edit(|europe| europe.job(shop::STUCK_JOB).unwrap().set_status(JobStatus::Failed));
    assert_eq!(listed(&mut rig.client), [FAILING, REPLAYING]);
}

#[test]
fn a_cleared_alert_returns_with_the_next_failure() {
    let mut rig = rig();
    rig.call("clear_alert", json!({ "alertId": FAILING })).ends("changed");
    assert_eq!(listed(&mut rig.client), [REPLAYING]);
    rig.edit(|europe| {
        europe.failures.clear();
        europe.fail(shop::id(50), shop::FAILING, "purchase-1", 2, &["Another"]);
    });
    assert_eq!(listed(&mut rig.client), [FAILING, REPLAYING]);
}

#[test]
fn a_mark_in_the_first_stored_format_holds_until_it_ends() {
    let mut rig = rig();
    rig.call("acknowledge_alert", json!({ "alertId": FAILING })).ends("changed");
    let state = rusqlite::Connection::open(rig.deployment.home().join("state").join(sluice::state::FILE_NAME)).unwrap();
    for (until, expected) in [("2999-01-01T00:00:00Z", "snoozed"), ("2020-01-01T01:00:00Z", "active")] {
        let said = json!({ "state": "snoozed", "by": "someone", "at": "2020-01-01T00:00:00Z", "until": until });
        let seen = json!({ "severity": "unhealthy", "size": 1, "latest": 187, "ids": [] });
        let mark = json!({ "version": 1, "said": said, "seen": seen }).to_string();
        state.execute("UPDATE alert_marks SET mark = ?1", [mark]).unwrap();
        assert_eq!(rig.call("get_alert", json!({ "alertId": FAILING })).body()["state"], expected);
    }
}
