use serde_json::{Value, json};
use sluice::chronicle::wire::{self, ObserverKind};
use sluice::demo::chronicle::shop::{self, STORE};
use sluice::demo::chronicle::{Release, observer};

use super::{Rig, column};

#[test]
fn every_format_has_its_csharp_type() {
    let formats = [
        ("guid", "Guid"),
        ("guid?", "Guid"),
        ("date-time", "DateTime"),
        ("date-time-offset", "DateTimeOffset"),
        ("date", "DateOnly"),
        ("time", "TimeOnly"),
        ("duration", "TimeSpan"),
        ("byte", "byte"),
        ("int16", "short"),
        ("int32", "int"),
        ("uint32", "uint"),
        ("int64", "long"),
        ("uint64", "ulong"),
        ("float", "float"),
        ("double", "double"),
        ("decimal", "decimal"),
        ("new", "int"),
    ];
    let properties: serde_json::Map<_, _> = formats
        .iter()
        .map(|(format, _)| (format.to_string(), json!({ "type": "integer", "format": format })))
        .collect();
    let mut rig = Rig::calm(Release::V16);
    rig.register([("Formats", json!({ "properties": properties }))]);
    let answer = rig.call("describe_event_type", json!({ "eventType": "formats" }));
    assert_eq!(column(&answer.body()["properties"], "clrType"), formats.map(|(_, clr)| clr));
    assert_eq!(answer.json["properties"][1]["nullable"], true);
}

#[test]
fn unions_references_and_cycles_are_followed_as_far_as_they_make_sense() {
    let node = json!({ "type": "object", "properties": { "Next": { "$ref": "#/$defs/Node" } } });
    let properties = json!({
        "Maybe": { "oneOf": [{ "type": "null" }, { "$ref": "#/$defs/Node" }] },
        "Tags": { "type": ["null", "array"], "items": { "type": "string" } },
        "Prices": { "type": "object", "additionalProperties": { "type": "number", "format": "decimal" } },
        "Own": { "$ref": "#" },
        "Anything": true,
    });
    // Read naively, this one has 30^8 leaves.
    let level = |n: u32| {
        (
            format!("L{n}"),
            json!({ "properties": Value::from_iter((0..30).map(|p| (format!("P{p}"), json!({ "$ref": format!("#/$defs/L{}", n + 1) })))) }),
        )
    };
    let mut rig = Rig::calm(Release::V19);
    rig.register([
        ("Linked", json!({ "$defs": { "Node": node }, "allOf": [{ "allOf": [{ "$ref": "#" }, { "properties": { "Base": { "type": "boolean" } } }] }], "properties": properties })),
        ("Wide", json!({ "$defs": Value::from_iter((1..9).map(level)), "properties": level(0).1["properties"] })),
        ("Broken", json!("not a schema")),
    ]);
    let linked = rig.call("describe_event_type", json!({ "eventType": "Linked" }));
    let expected = ["bool", "Node", "IEnumerable<string>", "IDictionary<string, decimal>", "object", "object"];
    assert_eq!(column(&linked.body()["properties"], "clrType"), expected);
    assert_eq!(
        column(&rig.call("describe_event_type", json!({ "eventType": "Wide" })).body()["properties"], "name").len(),
        30
    );
    let broken = rig.call("describe_event_type", json!({ "eventType": "Broken" }));
    assert_eq!(broken.says("does not parse").body()["properties"], Value::Null);
}

#[test]
fn a_generation_that_chronicle_16_hides_is_not_passed_over() {
    let ask = |generation: Option<u32>| json!({ "eventType": shop::REGISTERED, "generation": generation });
    let mut old = Rig::calm(Release::V16);
    old.call("describe_event_type", ask(None)).says("in use as generation 2").omits("Language");
    old.call("describe_event_type", ask(Some(2))).ends("unsupported");
    let mut new = Rig::calm(Release::V19);
    new.call("describe_event_type", ask(None)).says("Language").omits("note");
    new.call("describe_event_type", ask(Some(1))).says("Alias").omits("Language");
    for rig in [&mut old, &mut new] {
        rig.call("describe_event_type", ask(Some(3))).ends("not_found");
        rig.call("describe_event_type", json!({ "eventType": "ReaderRegisterd" }))
            .ends("not_found")
            .says(shop::REGISTERED);
        rig.call("describe_event_type", json!({ "eventType": shop::STARTED, "eventStore": "bookshoq" }))
            .ends("not_found");
    }
}

#[test]
fn the_catalog_names_each_consumer_once_and_pages() {
    for release in Release::BOTH {
        let mut rig = Rig::calm(release);
        let started = rig.call("generate_event_catalog", json!({ "eventType": shop::STARTED }));
        let expected = json!([
            { "type": "Reducer", "id": shop::REDUCER, "readModel": "Bookshop.Balance" },
            { "type": "Projection", "id": shop::PROJECTION, "readModel": shop::READ_MODEL },
            { "type": "Reactor", "id": shop::REPLAYING },
        ]);
        assert_eq!(started.items()[0]["consumers"], expected);
        let all = Value::from(rig.client.all_items("generate_event_catalog", json!({ "limit": 3 })));
        let expected = [
            shop::CANCELLED,
            shop::CHARGED,
            shop::DISPATCHED,
            shop::REFUNDED,
            shop::STARTED,
            shop::WRAPPED,
            shop::REGISTERED,
            shop::RESTOCKED,
        ];
        assert_eq!(column(&all, "id"), expected);
    }
}

#[test]
fn the_audit_finds_both_differences_and_leaves_chronicles_own_out() {
    let mut rig = Rig::calm(Release::V16);
    rig.chronicle.world().store(STORE).observers.push(observer("Typo", ObserverKind::Reactor, &["PurchaseStartd"]));
    let audit = rig.call("audit_unconsumed_event_types", json!({}));
    assert_eq!(column(&audit.body()["unconsumed"], "id"), [shop::WRAPPED]);
    assert_eq!(
        audit.json["danglingReferences"],
        json!([{ "eventTypeId": "PurchaseStartd", "consumerType": "Reactor", "consumerId": "Typo" }])
    );

    let wrapped =
        wire::Rule { event_type: Some(wire::EventType { id: shop::WRAPPED.into(), generation: 1, tombstone: false }) };
    let child = wire::ChildProjection { join: vec![wrapped], ..Default::default() };
    for consumer in [
        wire::Projection { children: [("gifts".to_owned(), child)].into(), ..Default::default() },
        wire::Projection { subscribes_to_all_events: true, ..Default::default() },
    ] {
        rig.chronicle.world().store(STORE).projections = vec![consumer];
        assert_eq!(rig.call("audit_unconsumed_event_types", json!({})).body()["unconsumed"], json!([]));
    }
}
