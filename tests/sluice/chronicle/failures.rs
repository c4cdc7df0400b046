use serde_json::{Value, json};
use sluice::demo::chronicle::{EVENT_LOG, Event, Release, shop};

use super::{Rig, both, column};

fn explain(id: uuid::Uuid) -> Value {
    json!({ "failedPartitionId": id })
}

#[test]
fn a_failure_shows_its_first_and_latest_cause_without_the_wrapper() {
    both(|release| {
        let mut rig = Rig::reading(release);
        // "Latest" goes by time, not by place in the list.
        rig.edit(|europe| europe.failures[0].attempts.reverse());
        let list = rig.call("list_failed_partitions", json!({ "observerId": shop::FAILING }));
        let row = list
            .omits("target of an invocation")
            .items()
            .iter()
            .find(|row| row["partition"] == shop::PARTITION)
            .unwrap();
        assert_eq!([&row["firstFailureReason"], &row["lastFailureReason"]], [shop::FIRST_CAUSE, shop::LATEST_CAUSE]);
        let explained = rig.call("explain_failed_partition", explain(shop::FAILURE));
        assert_eq!(
            [&explained.body()["firstCause"], &explained.json["latestCause"]],
            [shop::FIRST_CAUSE, shop::LATEST_CAUSE]
        );
    });
}

#[test]
fn a_wrapper_is_kept_when_there_is_nothing_else() {
    let mut rig = Rig::reading(Release::V16);
    rig.edit(|europe| {
        let [first, latest] = &mut europe.failures[0].attempts[..] else { panic!() };
        first.messages = vec!["One or more errors occurred. (Disk full)".into(), "Disk full".into()];
        latest.messages = vec!["One or more errors occurred. (No inner text)".into()];
    });
    let explained = rig.call("explain_failed_partition", explain(shop::FAILURE));
    assert_eq!(explained.body()["firstCause"], "Disk full");
    assert_eq!(explained.json["latestCause"], "One or more errors occurred. (No inner text)");
}

#[test]
fn a_password_is_masked_and_the_text_around_it_stays() {
    both(|release| {
        let mut rig = Rig::reading(release);
        for (tool, arguments) in
            [("list_failed_partitions", json!({})), ("explain_failed_partition", explain(shop::STUBBORN_FAILURE))]
        {
            rig.call(tool, arguments)
                .omits(shop::PASSWORD)
                .says(shop::STUBBORN_CAUSE)
                .says("Timeout=5")
                .says(r#""diagnosticsRedacted":true"#);
        }
    });
}

#[test]
fn the_failed_event_comes_with_those_before_it() {
    both(|release| {
        let mut rig = Rig::reading(release);
        let explained =
            rig.call("explain_failed_partition", json!({ "failedPartitionId": shop::FAILURE, "precedingCount": 3 }));
        assert_eq!(
            [&explained.body()["status"], &explained.json["failedEvent"]["eventSourceId"]],
            ["explained", shop::PARTITION]
        );
        assert_eq!(column(explained.json["context"]["events"].as_array().unwrap(), "sequenceNumber"), [184, 185, 186]);

        rig.edit(|europe| europe.fail(shop::id(50), shop::ON_OTHER_SEQUENCE, "title-1", 0, &["No shelf"]));
        rig.call("explain_failed_partition", explain(shop::id(50))).says(shop::RESTOCKED).says(shop::OTHER_SEQUENCE);
        rig.edit(|europe| europe.fail(shop::id(51), shop::FAILING, "purchase-9", 9999, &["Too far"]));
        rig.call("explain_failed_partition", explain(shop::id(51))).says("missing_event").says("Too far");
        rig.call("explain_failed_partition", explain(shop::id(52))).ends("not_found");
    });
}

#[test]
fn large_events_and_exceptions_leave_room_for_the_cause() {
    let mut rig = Rig::reading(Release::V19);
    rig.edit(|europe| {
        let large = json!({ "Text": "x".repeat(3000) }).to_string();
        (130..=187)
            .for_each(|position| europe.sequence(EVENT_LOG).put(position, Event::new(shop::CHARGED, "p", &large)));
        europe.failures[0].attempts[1].stack_trace = "   at Deep.Frame()\n".repeat(5000);
    });
    let explained =
        rig.call("explain_failed_partition", json!({ "failedPartitionId": shop::FAILURE, "precedingCount": 500 }));
    assert!(explained.says(shop::FIRST_CAUSE).omits(r#""cut""#).text.len() <= 40_000);
    let Value::Object(context) = &explained.json["context"] else { panic!() };
    assert_eq!([&context["truncated"], &explained.json["attempt"]["stackTraceTruncated"]], [true, true]);
    assert_eq!(context["events"].as_array().unwrap().last().unwrap()["sequenceNumber"], 186);
}

#[test]
fn an_unknown_observer_is_not_one_without_failures() {
    both(|release| {
        let mut rig = Rig::reading(release);
        assert!(rig.call("list_failed_partitions", json!({ "observerId": shop::RARE })).items().is_empty());
        rig.call("list_failed_partitions", json!({ "observerId": "Nobody" })).ends("not_found");
    });
}

#[test]
fn an_observer_id_on_two_sequences_is_told_apart_by_the_caller() {
    let mut rig = Rig::reading(Release::V16);
    rig.edit(|europe| {
        let mut twin = europe.observers[shop::FAILING].clone();
        twin.event_sequence_id = "outbox".into();
        europe.observers.insert("twin".into(), twin);
    });
    rig.call("explain_failed_partition", explain(shop::FAILURE)).ends("invalid_argument").says("event-log or outbox");
    let named = json!({ "failedPartitionId": shop::FAILURE, "eventSequenceId": EVENT_LOG });
    assert_eq!(rig.call("explain_failed_partition", named).body()["status"], "explained");
}
