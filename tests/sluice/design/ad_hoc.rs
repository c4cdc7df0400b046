use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use prost::Message;
use serde_json::{Map, Value, json};
use sluice::base::{Code, Scope};
use sluice::chronicle::fold::{Fold, Limits};
use sluice::chronicle::wire::{self, v19};
use sluice::chronicle::{Chronicle, EventFilter, EventRange};
use sluice::demo::chronicle::shop::{self, NAMESPACE, STORE};
use sluice::demo::chronicle::{EVENT_LOG, Event, Fault, Release, Sequence};
use sluice::settings::Profile;
use sluice::settings::chronicle::ChronicleSettings;

use super::Rig;
use crate::support::{Answer, PRINCIPAL, eventually, in_seconds, seeded};

const TOOL: &str = "run_ad_hoc_projection";

fn with_log(rig: &Rig, log: Sequence) {
    *rig.chronicle.world().namespace(STORE, NAMESPACE).sequence(EVENT_LOG) = log;
}

fn log_of(events: impl IntoIterator<Item = Event>) -> Sequence {
    let mut log = Sequence::default();
    events.into_iter().for_each(|event| _ = log.append(event));
    log
}

#[test]
fn its_pages_add_up_to_a_plain_fold_from_the_start() {
    let event =
        (prop::sample::select(vec![shop::STARTED, shop::CHARGED, shop::CANCELLED, shop::WRAPPED]), 0..6_u8, 0..4_u8);
    for release in [Release::V16, Release::V19, Release::EarlyV19] {
        let rig = std::cell::RefCell::new(Rig::calm(release));
        let cases = (prop::collection::vec(event.clone(), 0..30), 1..5_usize);
        let outcome = TestRunner::new(seeded(15)).run(&cases, |(events, limit)| {
            let mut expected = BTreeMap::<String, Map<_, _>>::new();
            let mut log = Sequence::default();
            for (position, (event_type, source, property)) in events.into_iter().enumerate() {
                let (source, property) = (format!("s{source}"), format!("p{property}"));
                log.append(Event::new(event_type, &source, &json!({ &property: position }).to_string()));
                match event_type {
                    shop::CANCELLED => drop(expected.remove(&source)),
                    shop::WRAPPED => {}
                    _ => drop(expected.entry(source).or_default().insert(property, position.into())),
                }
            }
            with_log(&rig.borrow(), log);
            let arguments = json!({ "eventTypes": format!("{},{}", shop::STARTED, shop::CHARGED), "removedWith": shop::CANCELLED, "limit": limit });
            prop_assert_eq!(&rig.borrow_mut().call(TOOL, arguments.clone()).json["totalCount"], expected.len());
            let items = rig.borrow_mut().client.all_items(TOOL, arguments);
            // As text, so that the order of properties counts.
            let folded: Vec<_> = items.iter().map(|item| json!([item["eventSourceId"], item["properties"]]).to_string()).collect();
            prop_assert_eq!(folded, expected.into_iter().map(|instance| json!(instance).to_string()).collect::<Vec<_>>());
            Ok(())
        });
        outcome.unwrap();
    }
}

#[test]
fn numbers_stay_exact_and_content_that_does_not_parse_is_counted() {
    let mut rig = Rig::calm(Release::V16);
    with_log(
        &rig,
        log_of(
            [r#"{"Total": 19.899999999999999, "Big": 18446744073709551617}"#, "{oops"]
                .map(|content| Event::new(shop::STARTED, "a", content)),
        ),
    );
    rig.call(TOOL, json!({ "eventTypes": shop::STARTED }))
        .says(r#"{"Total":19.899999999999999,"Big":18446744073709551617}"#)
        .says(r#""unparsedEvents":1"#);
    rig.call(TOOL, json!({ "eventTypes": shop::STARTED, "removedWith": "Nothing" })).ends("not_found");
    rig.call(TOOL, json!({ "eventTypes": " " })).ends("invalid_argument");
}

#[test]
fn large_instances_come_a_few_at_a_time_and_none_is_lost() {
    let mut rig = Rig::calm(Release::V19);
    let content = json!({ "Text": "x".repeat(15_000) }).to_string();
    with_log(&rig, log_of((0..9).map(|n| Event::new(shop::STARTED, &format!("s{}", n * 7 % 9), &content))));
    let items = rig.client.all_items(TOOL, json!({ "eventTypes": shop::STARTED }));
    assert_eq!(
        Vec::from_iter(items.iter().map(|item| item["eventSourceId"].clone())),
        Vec::from_iter((0..9).map(|n| Value::from(format!("s{n}"))))
    );
}

#[test]
fn a_long_fold_goes_page_by_page_and_reports_progress() {
    for release in Release::BOTH {
        let mut rig = Rig::calm(release);
        with_log(&rig, shop::log(17_500));
        let id = rig.client.begin_call(TOOL, json!({ "eventTypes": shop::CHARGED, "limit": 1 }));
        let answer = Answer::of(&rig.client.response(id));
        assert_eq!([&answer.body()["totalCount"], &answer.json["foldedEvents"]], [3500, 3500]);
        let progress: Vec<_> =
            rig.client.notifications.iter().filter_map(|it| it["params"]["progress"].as_f64()).collect();
        assert!(progress.len() >= 2 && progress.is_sorted_by(|a, b| a < b), "{progress:?}");
        assert!(rig.chronicle.take_calls().iter().all(|call| call.reply_bytes < 600_000));
    }
}

#[test]
fn cancelling_a_fold_ends_its_backend_call_and_a_failure_midway_gives_no_half_answer() {
    let mut rig = Rig::calm(Release::V19);
    with_log(&rig, shop::log(1_000_000));
    let mut faults = [None, Some(Fault::Hang), None, Some(Fault::Exception("Out of memory".into()))].into_iter();
    rig.chronicle.intercept(move |call| call.is("Page").then(|| faults.next()?)?);
    let id = rig.client.begin_call(TOOL, json!({ "eventTypes": shop::CHARGED }));
    eventually("the second page", || rig.chronicle.hanging() == 1);
    rig.client.cancel(id);
    eventually("the cancellation", || rig.chronicle.hanging() == 0);
    rig.call(TOOL, json!({ "eventTypes": shop::CHARGED })).ends("unavailable");
}

#[test]
fn only_the_tools_that_show_event_content_need_its_capability() {
    let mut rig = Rig::calm(Release::V16);
    let reads = |capability| {
        let reads = [
            json!({ "Principal": PRINCIPAL, "EventStore": STORE, "Namespace": NAMESPACE, "Capabilities": [capability] }),
        ];
        json!({ "Authorization": { "Principal": PRINCIPAL, "ExpiresAt": in_seconds(600), "Reads": reads } })
    };
    for (capability, ending) in [("mcp.events.query", "ok"), ("mcp.documents.read", "not_authorized")] {
        rig.deployment.write(reads(capability));
        rig.call(TOOL, json!({ "eventTypes": shop::STARTED })).ends(ending);
        rig.call("explain_causal_trace", json!({ "eventSourceId": "purchase-1000" })).ends(ending);
        rig.call("describe_system", json!({})).ends("ok");
    }
}

#[test]
fn a_fold_counts_sources_up_to_its_limit_and_refuses_one_more() {
    let rig = Rig::calm(Release::V19);
    let settings =
        ChronicleSettings { connection_string: Some(rig.chronicle.connection_string().into()), ..Default::default() };
    let chronicle = Chronicle::at(&settings, Profile::ReadOnly).unwrap();
    let read = async {
        let namespace = chronicle.open(&Scope::new(STORE, NAMESPACE)).await?;
        namespace.events(&EventFilter::all(EVENT_LOG), EventRange::newest(1000)).await
    };
    let events =
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(read).unwrap().events;

    // Forty readers and their forty purchases, of which four were cancelled.
    let removals = [shop::CANCELLED.to_owned()];
    let fold = |sources| {
        let mut fold = Fold::new(&removals, None, Limits { instances: 1, bytes: 1000, sources });
        events.chunks(7).try_for_each(|page| fold.prepend(page)).map(|()| fold.total_instances)
    };
    assert_eq!(fold(80).unwrap(), 76);
    let refusal = fold(79).unwrap_err();
    assert_eq!(refusal.code(), Code::Refused);
    assert!(refusal.message().starts_with("More than 79 event sources"));
}

#[test]
fn a_page_that_leads_back_to_itself_ends_the_fold() {
    let mut rig = Rig::calm(Release::V19);
    let page = wire::Query { data: vec![v19::Page { events: Vec::new(), next: Some(7) }] };
    rig.chronicle.inject("Page", Fault::Reply(page.encode_to_vec()));
    rig.call(TOOL, json!({ "eventTypes": shop::CHARGED })).ends("unavailable").says("leads back");
}
