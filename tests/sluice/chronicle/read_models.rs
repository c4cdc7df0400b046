use std::collections::HashSet;

use prost::Message;
use serde_json::json;
use sluice::chronicle::wire::{self, v16};
use sluice::demo::chronicle::{EVENT_LOG, Event, Fault, Release, shop};

use super::{Rig, both, column};
use crate::support::merged;

#[test]
fn a_clients_read_model_is_read_by_identifier_or_container() {
    both(|release| {
        let mut rig = Rig::reading(release);
        let models = rig.call("list_read_models", json!({}));
        let model = models.items().iter().find(|model| model["identifier"] == shop::READ_MODEL).unwrap();
        assert_eq!([&model["owner"], &model["queryable"]], [&json!("Client"), &json!(true)]);
        let by_container = rig.call("get_read_model_instances", json!({ "readModel": shop::CONTAINER }));
        rig.methods();
        assert_eq!(
            rig.call("get_read_model_instances", json!({ "readModel": shop::READ_MODEL })).body(),
            by_container.says("purchase-1000").body()
        );
        assert_eq!(rig.methods(), ["GetInstances"]);
        rig.call("get_read_model_instances", json!({ "readModel": "Purchase" }))
            .ends("not_found")
            .says(shop::CONTAINER);
        for paging in [json!({ "pageSize": 0 }), json!({ "pageSize": 5000 }), json!({ "page": 2_000_000_000 })] {
            rig.call("get_read_model_instances", merged(json!({ "readModel": shop::READ_MODEL }), paging))
                .ends("invalid_argument");
        }
    });
}

#[test]
fn a_page_that_is_cut_says_how_to_get_every_other_instance() {
    let mut rig = Rig::new(Release::V16, shop::calm(), json!({ "Limits": { "MaxAnswerBytes": 4000 } }));
    let (mut paging, mut seen) = (json!({ "pageSize": 25 }), Vec::new());
    let total = loop {
        let page = rig.call("get_read_model_instances", merged(json!({ "readModel": shop::READ_MODEL }), paging));
        seen.extend(page.omits(r#""cut""#).body()["instances"].as_array().unwrap().iter().map(ToString::to_string));
        paging = page.json["next"].clone();
        if paging.is_null() {
            break page.json["totalCount"].as_u64().unwrap() as usize;
        }
    };
    assert!(total > 25);
    assert_eq!([seen.len(), seen.iter().collect::<HashSet<_>>().len()], [total, total]);
}

#[test]
fn steps_name_the_properties_that_each_changed() {
    both(|release| {
        let mut rig = Rig::reading(release);
        let arguments = json!({ "readModel": shop::CONTAINER, "readModelKey": "purchase-1003" });
        let whole = rig.call("step_projection", arguments.clone());
        let steps = whole.body()["steps"].as_array().unwrap();
        assert_eq!(steps.len(), if release == Release::V16 { 2 } else { 3 });
        assert_eq!(steps.last().unwrap()["changedProperties"], json!(["Courier"]));

        let (mut paged, mut cursor) = (Vec::new(), json!(null));
        for _ in steps {
            let page =
                rig.call("step_projection", merged(arguments.clone(), json!({ "maxEvents": 1, "cursor": cursor })));
            paged.extend(page.body()["steps"].as_array().unwrap().clone());
            cursor = page.json["nextCursor"].clone();
        }
        assert_eq!((&paged, cursor), (steps, json!(null)));

        let cancelled =
            rig.call("step_projection", json!({ "readModel": shop::READ_MODEL, "readModelKey": "purchase-1009" }));
        assert_eq!(column(cancelled.body()["steps"].as_array().unwrap(), "removed").last().unwrap(), true);
    });
}

#[test]
fn an_instance_that_a_removal_left_at_its_defaults_is_removed() {
    let snapshot = |event_type: &str, instance: &str| {
        let event_type = Some(wire::EventType { id: event_type.into(), ..Default::default() });
        let event =
            v16::Event { context: Some(v16::Context { event_type, ..Default::default() }), ..Default::default() };
        v16::Snapshot { instance: instance.into(), events: vec![event.encode_to_vec()], ..Default::default() }
    };
    let items = vec![snapshot(shop::STARTED, r#"{"Id":"p","Total":5}"#), snapshot(shop::CANCELLED, r#"{"Total":0}"#)];
    let mut rig = Rig::reading(Release::V16);
    rig.chronicle.inject("GetSnapshotsByKey", Fault::Reply(wire::List { items }.encode_to_vec()));
    let stepped = rig.call("step_projection", json!({ "readModel": shop::READ_MODEL, "readModelKey": "p" }));
    assert_eq!(column(stepped.omits(r#""Total":0"#).body()["steps"].as_array().unwrap(), "removed"), [false, true]);
}

#[test]
fn what_cannot_be_stepped_says_why() {
    both(|release| {
        let mut rig = Rig::reading(release);
        let models = rig.call("list_read_models", json!({}));
        let reduced = &models.items().iter().find(|model| model["observerType"] == "Reducer").unwrap()["identifier"];
        rig.call("step_projection", json!({ "readModel": reduced, "readModelKey": "purchase-1003" }))
            .ends("unsupported")
            .says("get_events");
        assert_eq!(
            rig.call("step_projection", json!({ "readModel": shop::READ_MODEL, "readModelKey": "none" })).body()["status"],
            "no-history"
        );

        rig.edit(|europe| {
            (0..1200).for_each(|_| _ = europe.sequence(EVENT_LOG).append(Event::new(shop::CHARGED, "busy", "{}")))
        });
        rig.methods();
        rig.call("step_projection", json!({ "readModel": shop::READ_MODEL, "readModelKey": "busy" })).ends("refused");
        assert!(!rig.methods().iter().any(|method| method.contains("Snapshots")));
    });
}

#[test]
fn definitions_list_the_services_own_before_chronicles() {
    both(|release| {
        let mut rig = Rig::reading(release);
        let types = rig.call("list_event_types", json!({}));
        let is_system = column(types.items(), "isSystem");
        assert_eq!([&is_system[0], is_system.last().unwrap()], [&json!(null), &json!(true)]);
        // Generation 16 sends no owner, and none is made up.
        assert_eq!(types.items()[0]["owner"].is_null(), release == Release::V16);
        assert_eq!(
            column(rig.call("list_projections", json!({})).items(), "identifier"),
            [shop::PROJECTION, shop::READERS]
        );
        rig.call("list_identities", json!({})).says("packing-station");
    });
}

#[test]
fn a_long_history_is_refused_although_its_pages_end_early() {
    both(|release| {
        let mut rig = Rig::new(release, shop::calm(), json!({ "MaxReplyBytes": 100_000 }));
        let content = json!({ "Note": "x".repeat(if release == Release::V16 { 5000 } else { 10 }) }).to_string();
        rig.edit(|europe| {
            (0..1001).for_each(|_| _ = europe.sequence(EVENT_LOG).append(Event::new(shop::CHARGED, "busy", &content)))
        });
        let stepped = rig.call("step_projection", json!({ "readModel": shop::READ_MODEL, "readModelKey": "busy" }));
        stepped.ends("refused").says("over 1000 events");
        assert!(!rig.methods().iter().any(|method| method.contains("Snapshots")));
    });
}
