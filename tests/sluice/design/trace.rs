use serde_json::{Value, json};
use sluice::chronicle::wire::{Causation, Identity};
use sluice::demo::chronicle::shop::{self, NAMESPACE, STORE};
use sluice::demo::chronicle::{EVENT_LOG, Event, Release};

use super::system::assert_plain_mermaid;
use super::{HOSTILE, Rig, column, keep};

const TOOL: &str = "explain_causal_trace";

#[test]
fn one_source_among_a_million_events_costs_only_its_own() {
    for release in Release::BOTH {
        let mut rig = Rig::calm(release);
        *rig.chronicle.world().namespace(STORE, NAMESPACE).sequence(EVENT_LOG) = shop::log(1_000_000);
        let trace = rig.call(TOOL, json!({ "eventSourceId": "purchase-101000", "mermaid": true }));
        assert_eq!(column(&trace.body()["items"], "sequenceNumber"), [500_001, 500_002, 500_003, 500_004]);
        assert_eq!(
            [&trace.json["totalCount"], &trace.json["items"][0]["causation"][1]["properties"]],
            [&json!(4), &json!({ "route": "/checkout" })]
        );
        let diagram = trace.json["mermaid"].as_str().unwrap();
        assert_eq!(["subgraph", "-->", "-.->"].map(|part| diagram.matches(part).count()), [3, 3, 4], "{diagram}");
        assert!(rig.chronicle.take_calls().iter().map(|call| call.reply_bytes).sum::<usize>() < 10_000);

        let paged = Value::from(rig.client.all_items(TOOL, json!({ "eventSourceId": "purchase-101000", "limit": 3 })));
        assert_eq!(paged, trace.json["items"]);
        rig.call(TOOL, json!({ "eventSourceId": "nobody" })).says("No event has this eventSourceId");
        rig.call(TOOL, json!({ "eventSourceId": " " })).ends("invalid_argument");
    }
}

#[test]
fn neither_the_trace_nor_its_diagram_shows_what_is_masked_or_redacted() {
    let mut rig = Rig::calm(Release::V19);
    for name in HOSTILE {
        let caused_by = Some(Identity { name: name.into(), user_name: "private-person".into(), ..Default::default() });
        let properties = [("Authorization", "marked-secret"), ("url", "https://me:marked-secret@host/")]
            .map(|(key, value)| (key.into(), value.into()));
        let causation = vec![Causation { kind: name.into(), properties: properties.into(), occurred: None }];
        rig.chronicle.world().namespace(STORE, NAMESPACE).sequence(EVENT_LOG).append(Event {
            caused_by,
            causation,
            ..Event::new(name, "odd", "{}")
        });
    }
    rig.deployment.write(json!({ "Redact": ["userName"] }));
    let trace = rig.call(TOOL, json!({ "eventSourceId": "odd", "mermaid": true }));
    assert_eq!(trace.omits("marked-secret").omits("private-person").items().len(), HOSTILE.len());
    assert_plain_mermaid(trace.json["mermaid"].as_str().unwrap());
    keep("trace.mmd", trace.json["mermaid"].as_str().unwrap());
}

#[test]
fn an_empty_answer_says_what_was_searched_and_where_else_to_look() {
    let mut rig = Rig::calm(Release::V19);
    let filtered = json!({ "eventSourceId": "purchase-1000", "eventType": shop::CANCELLED, "namespace": NAMESPACE });
    rig.call(TOOL, filtered).says("No event of these types").omits("hint");
    rig.call(TOOL, json!({ "eventSourceId": "nobody" })).says(shop::HEALTHY_NAMESPACE);
    rig.call("run_ad_hoc_projection", json!({ "eventTypes": shop::RESTOCKED })).says(shop::HEALTHY_NAMESPACE);
}

#[test]
fn a_long_history_is_read_only_as_far_as_an_answer_has_room() {
    let mut rig = Rig::calm(Release::V19);
    for _ in 0..1000 {
        rig.chronicle
            .world()
            .namespace(STORE, NAMESPACE)
            .sequence(EVENT_LOG)
            .append(Event::new("Ticked", "clock", "{}"));
    }
    assert_eq!(rig.call(TOOL, json!({ "eventSourceId": "clock", "limit": 1000 })).body()["truncated"], true);
    assert!(rig.chronicle.take_calls().iter().map(|call| call.reply_bytes).sum::<usize>() < 40_000);
}
