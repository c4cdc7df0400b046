use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};
use sluice::demo::chronicle::{EVENT_LOG, Event, Release, shop};

use super::{Rig, both, column};
use crate::support::{merged, seeded};

const MILLION: u64 = 1_000_000;

/// From, to, newest first, limit, event types and event source.
type Query<'a> = (Option<u64>, Option<u64>, bool, usize, Vec<&'a str>, Option<&'a str>);

fn with_a_million(release: Release) -> Rig {
    let mut rig = Rig::reading(release);
    rig.edit(|europe| *europe.sequence(EVENT_LOG) = shop::log(MILLION));
    rig.call("get_tail_sequence_number", json!({ "eventType": shop::CHARGED })).ends("ok");
    rig.methods();
    rig
}

fn numbers(items: &[Value]) -> Vec<u64> {
    items.iter().map(|event| event["sequenceNumber"].as_u64().unwrap()).collect()
}

#[test]
fn ten_events_of_a_million_transfer_about_ten() {
    both(|release| {
        let mut rig = with_a_million(release);
        for (arguments, expected) in [
            (json!({}), (0..10).collect::<Vec<_>>()),
            (json!({ "from": 500_000 }), (500_000..500_010).collect()),
            (json!({ "from": 500_000, "to": 900_000 }), (500_000..500_010).collect()),
            (json!({ "from": 999_997, "to": u64::MAX }), (999_997..MILLION).collect()),
            (json!({ "newestFirst": true }), (999_990..MILLION).rev().collect()),
            (json!({ "newestFirst": true, "to": 700_000 }), (699_991..=700_000).rev().collect()),
            (json!({ "eventSourceId": "purchase-151000" }), (750_001..750_005).collect()),
            (json!({ "eventType": shop::CANCELLED, "from": 300_000 }), (0..10).map(|nth| 300_049 + nth * 50).collect()),
        ] {
            assert_eq!(
                numbers(rig.call("get_events", merged(json!({ "limit": 10 }), arguments.clone())).items()),
                expected
            );
            let calls = rig.chronicle.take_calls();
            let bytes: usize = calls.iter().map(|call| call.reply_bytes).sum();
            assert!(bytes < 12_000 && calls.len() <= 8, "{bytes} bytes in {} calls for {arguments}", calls.len());
        }
    });
}

#[test]
fn a_busy_event_source_that_starts_late_is_not_read_whole() {
    let mut rig = with_a_million(Release::V16);
    rig.edit(|europe| {
        (0..20_000).for_each(|_| _ = europe.sequence(EVENT_LOG).append(Event::new(shop::WRAPPED, "sensor", "{}")))
    });
    let page = rig.call("get_events", json!({ "eventSourceId": "sensor", "from": 990_000, "limit": 3 }));
    assert_eq!(numbers(page.items()), [MILLION, MILLION + 1, MILLION + 2]);
    let largest = rig.chronicle.take_calls().iter().map(|call| call.reply_bytes).max().unwrap();
    assert!(largest < 1 << 20, "a reply of {largest} bytes");
}

#[test]
fn pages_in_either_direction_give_what_a_plain_filter_would() {
    let types = [shop::STARTED, shop::CHARGED, shop::WRAPPED];
    // Uneven, so that windows meet both runs and gaps.
    let event = |position: u64| {
        (
            types[(position * position / 97 % 7 % 3) as usize],
            ["a", "b", "b", "c"][(position / 40 * position % 4) as usize],
        )
    };
    for release in [Release::V16, Release::V19, Release::EarlyV19] {
        let rig = std::cell::RefCell::new(Rig::reading(release));
        rig.borrow().edit(|europe| {
            (0..150)
                .map(event)
                .for_each(|(kind, source)| _ = europe.sequence("outbox").append(Event::new(kind, source, "{}")));
        });
        let (bound, source) =
            (|| prop::option::of(0..170_u64), prop::option::of(prop::sample::select(vec!["a", "b", "c", "z"])));
        let cases =
            (bound(), bound(), any::<bool>(), 5..90_usize, prop::sample::subsequence(types.to_vec(), 0..3), source);
        let agrees = |(from, to, newest_first, limit, kinds, source): Query<'_>| {
            let to = to.map(|to| to.max(from.unwrap_or(0)));
            let matches =
                |(kind, of)| (kinds.is_empty() || kinds.contains(&kind)) && source.is_none_or(|source| source == of);
            let mut expected: Vec<_> =
                (from.unwrap_or(0)..=to.unwrap_or(149).min(149)).filter(|at| matches(event(*at))).collect();
            if newest_first {
                expected.reverse();
            }
            let arguments = json!({ "eventSequenceId": "outbox", "from": from, "to": to, "newestFirst": newest_first,
                "limit": limit, "eventType": kinds.join(","), "eventSourceId": source });
            prop_assert_eq!(
                numbers(&rig.borrow_mut().client.all_items("get_events", arguments)),
                expected,
                "{:?}",
                release
            );
            Ok(())
        };
        TestRunner::new(seeded(60)).run(&cases, agrees).unwrap();
    }
}

#[test]
fn a_server_without_bounded_reads_is_read_only_near_its_tail() {
    let mut rig = with_a_million(Release::EarlyV19);
    for arguments in [json!({}), json!({ "from": 5, "to": 9 }), json!({ "newestFirst": true, "to": 9 })] {
        rig.call("get_events", arguments).ends("unsupported").says("19.153");
    }
    rig.call("explain_failed_partition", json!({ "failedPartitionId": shop::FAILURE }))
        .says(r#""status":"unsupported""#)
        .says(shop::FIRST_CAUSE);
    assert!(!rig.methods().contains(&"FromSequenceNumber".into()));
    assert_eq!(numbers(rig.call("get_events", json!({ "newestFirst": true, "limit": 2 })).items()), [999_999, 999_998]);
    assert_eq!(numbers(rig.call("get_events", json!({ "eventSourceId": "reader-1001" })).items()), [5]);
}

#[test]
fn events_too_large_for_one_reply_come_in_smaller_ones() {
    both(|release| {
        let mut rig = Rig::new(release, shop::calm(), json!({ "MaxReplyBytes": 100_000 }));
        let append =
            |size: usize| Event::new(shop::WRAPPED, "poster", &json!({ "Image": "x".repeat(size) }).to_string());
        rig.edit(|europe| (0..6).for_each(|_| _ = europe.sequence("outbox").append(append(45_000))));
        let all = rig.client.all_items("get_events", json!({ "eventSequenceId": "outbox" }));
        assert_eq!(numbers(&all), [0, 1, 2, 3, 4, 5]);
        assert!(all[0]["cut"].as_str().unwrap().contains("content.Image"));
        rig.edit(|europe| _ = europe.sequence("outbox").append(append(200_000)));
        rig.call("get_events", json!({ "eventSequenceId": "outbox", "from": 6 })).ends("refused").says("MaxReplyBytes");
    });
}

#[test]
fn content_keeps_its_digits_and_is_marked_when_it_does_not_parse() {
    both(|release| {
        let mut rig = Rig::reading(release);
        let contents = [
            r#"{ "Price": 1.10, "Serial": 18446744073709551615 }"#,
            r#"{"Price": 1."#,
            r#"{"Login":{"Password":"HUSH"},"Urls":["amqp://app:HUSH@queue"],"Tokens":2.50}"#,
            r#"{"Body":"{\u0022secret\u0022:\u0022HUSH\u0022}"}"#,
            r#"{"Headers":{"Cookie":["id=HUSH"],"X-Api-Key":["HUSH"]},"Password":"","Token":7}"#,
        ];
        rig.edit(|europe| {
            contents
                .iter()
                .for_each(|content| _ = europe.sequence("outbox").append(Event::new(shop::WRAPPED, "a", content)))
        });
        let read = rig.call("get_events", json!({ "eventSequenceId": "outbox" }));
        read.says(r#"{"Price":1.10,"Serial":18446744073709551615}"#).omits("HUSH").says(r#"@queue"],"Tokens":2.50"#);
        read.says(r#""Password":"","Token":7"#);
        assert_eq!(read.items()[1]["content"], json!({ "unparsable": contents[1] }));
    });
}

#[test]
fn an_empty_sequence_has_a_null_tail_and_one_event_has_tail_zero() {
    both(|release| {
        let mut rig = Rig::reading(release);
        let outbox = || json!({ "eventSequenceId": "outbox", "namespace": shop::NAMESPACE });
        assert_eq!(rig.call("get_tail_sequence_number", outbox()).body(), &json!({ "sequenceNumber": null }));
        rig.edit(|europe| _ = europe.sequence("outbox").append(Event::new(shop::WRAPPED, "a", "{}")));
        assert_eq!(rig.call("get_tail_sequence_number", outbox()).body()["sequenceNumber"], 0);
        assert_eq!(
            rig.call("get_tail_sequence_number", json!({ "eventType": format!("{}+1", shop::REFUNDED) })).body()["sequenceNumber"],
            8
        );
    });
}

#[test]
fn a_filter_that_cannot_be_applied_is_an_error() {
    both(|release| {
        let mut rig = Rig::reading(release);
        for tool in ["get_events", "get_tail_sequence_number"] {
            rig.call(tool, json!({ "eventType": format!("{},PurchaseCharge", shop::STARTED) }))
                .ends("not_found")
                .says(shop::CHARGED);
            rig.call(tool, json!({ "eventSequenceId": "supplier-fed" })).ends("not_found").says(shop::OTHER_SEQUENCE);
            rig.call(tool, json!({ "eventType": "," })).ends("invalid_argument");
        }
        rig.call("get_events", json!({ "from": 9, "to": 8 })).ends("invalid_argument");
        let cursor = rig.call("get_events", json!({ "limit": 1 })).json["nextCursor"].clone();
        rig.call("get_events", json!({ "cursor": cursor, "newestFirst": true })).ends("invalid_argument");

        rig.edit(|europe| _ = europe.sequence("inbox-partner").append(Event::new("NeverRegistered", "a", "{}")));
        let foreign =
            rig.call("get_events", json!({ "eventSequenceId": "inbox-partner", "eventType": "NeverRegistered" }));
        assert_eq!(column(foreign.items(), "eventType"), ["NeverRegistered"]);
    });
}

#[test]
fn an_event_shows_its_tags_its_revision_and_its_correlation() {
    both(|release| {
        let mut rig = Rig::reading(release);
        let (tags, revisions) = (vec!["gift".into(), "rush".into()], vec![Default::default()]);
        let event = Event {
            tags,
            revisions,
            correlation_id: shop::id(7),
            generation: 3,
            ..Event::new(shop::WRAPPED, "a", "{}")
        };
        rig.edit(|europe| _ = europe.sequence(EVENT_LOG).append(event));
        let read = rig.call("get_events", json!({ "newestFirst": true, "limit": 2 }));
        assert_eq!(column(read.items(), "tags"), [json!(["gift", "rush"]), json!(null)]);
        assert_eq!(column(read.items(), "isRevised"), [json!(true), json!(null)]);
        let newest = &read.items()[0];
        assert_eq!([&newest["correlationId"], &newest["generation"]], [&json!(shop::id(7)), &json!(3)]);
        assert!(newest["occurred"].is_string());
    });
}
