//! Events, documents, routes and compaction.

use serde_json::{Value, json};

use super::fixture::{Fixture, id};
use super::served::{SERVICE, Served, granted};
use crate::support::{PRINCIPAL, merged};

fn sequences(served: &mut Served, arguments: Value) -> Value {
    served.all("query_events", arguments, "sequence").into()
}

#[test]
fn every_event_filter_combines_with_the_others() {
    let fixture = Fixture::new();
    fixture.sql(
        r#"update events.mt_events set is_archived = true where seq_id = 2;
           update events.mt_events set type = 'tombstone' where seq_id = 3;
           update events.mt_events set timestamp = '2020-05-05 12:00Z', headers = '{"api-key": "Hidden-1", "via": "app"}' where seq_id = 4;"#,
    );
    let mut served = Served::new(&fixture);
    for (arguments, expected) in [
        (json!({ "streamId": id(1), "limit": 1 }), json!([1, 4, 5])),
        (json!({ "streamId": id(1), "includeArchived": true, "newestFirst": true, "limit": 3 }), json!([5, 4, 2, 1])),
        (json!({ "streamId": id(1), "tenantId": "aegean" }), json!([])),
        (
            json!({ "tenantId": "aegean", "eventTypeNames": ["gate_passed", "crossing_booked"], "sequenceCeiling": 16 }),
            json!([6, 10, 16]),
        ),
        (json!({ "tags": { "Route": "harbour-isle" }, "sequenceFloor": 71, "correlationId": "trip-17" }), json!([81])),
        (json!({ "timestampFrom": "2020-05-05T12:00:00Z", "timestampTo": "2020-05-05T14:00:00+02:00" }), json!([4])),
    ] {
        assert_eq!(sequences(&mut served, arguments.clone()), expected, "{arguments}");
    }
    served
        .call("query_events", json!({ "streamId": id(1) }))
        .says(r#""via":"app""#)
        .says(r#""Seat":4"#)
        .omits("Hidden-1");
    served.call("query_events", json!({ "includeData": false })).says(r#""totalCount":98"#).omits("Seat").omits("via");
    served.call("query_events", json!({ "userName": "sam" })).ends("invalid_argument").says("does not store userName");
    served.call("query_events", json!({ "tags": { "rout": "x" } })).ends("not_found").says("route");
    served.call("query_events", json!({ "tenantId": "baltik" })).ends("not_found").says("baltic");
    served.call("query_events", json!({ "streamId": "seven" })).ends("invalid_argument");
    served.call("query_events", json!({ "eventTypeName": "GatePassed" })).ends("not_found").says("gate_passed");
    served.call("query_events", json!({ "eventTypeName": "ship_sank" })).says(r#""totalCount":0"#);
    served
        .call("query_events", json!({ "eventTypeName": "gate_passed", "sequenceCeiling": 4 }))
        .says(r#""totalCount":0"#);
}

#[test]
fn a_long_count_is_a_labelled_bound_and_a_huge_event_costs_only_its_page() {
    let fixture = Fixture::new();
    fixture.sql("select fixture.events(101, 2500); update events.mt_events set data = jsonb_build_object('Blob', repeat('x', 20000000)) where seq_id = 2");
    let mut served = Served::new(&fixture);
    served.call("query_events", json!({ "limit": 1 })).says(r#""totalCount":2000"#).says(r#""totalCountIsFloor":true"#);
    served
        .call("query_events", json!({ "limit": 1, "exactCount": true }))
        .says(r#""totalCount":2500"#)
        .omits("totalCountIsFloor");
    assert_eq!(sequences(&mut served, json!({ "sequenceCeiling": 4 })), json!([1, 2, 3, 4]));
    assert!(served.call("query_events", json!({ "sequenceFloor": 2 })).says("dataAsCutText").text.len() <= 40_000);
}

#[test]
fn two_stores_are_read_in_turn_and_never_guessed_between() {
    let fixture = Fixture::new();
    fixture.sql(
        r#"create extension hstore; create schema "odd ""one""";
           create table "odd ""one""".mt_events (like events.mt_events, tags hstore, primary key (seq_id, tenant_id)) partition by list (tenant_id);
           create table "odd ""one""".mt_events_rest partition of "odd ""one""".mt_events default;
           create table "odd ""one""".mt_streams (like events.mt_streams including all);
           insert into "odd ""one""".mt_events (seq_id, id, version, data, type, timestamp, tenant_id, is_archived, tags)
           select 1, fixture.id(1), 1, '{}', 'noted', now(), tenant, false, hstore('route', tenant) from unnest(array['a', 'b']) tenant;"#,
    );
    let mut served = Served::with(&fixture, json!({ "EnableSqlQuery": true }));
    assert_eq!(sequences(&mut served, json!({ "sequenceCeiling": 2, "limit": 1 })), json!([1, 2, 1, 1]));
    let other = json!({ "storeUri": "marten://odd \"one\"", "tags": { "route": "b" } });
    assert_eq!(served.all("query_events", other, "tenantId"), ["b"]);
    served.call("query_events", json!({ "storeUri": "marten://event" })).ends("not_found").says("marten://events");
    served.call("query_sql", json!({ "sql": "select 1" })).ends("invalid_argument").says("storeUri");
    served
        .call("query_sql", json!({ "sql": "select count(*) from mt_events", "storeUri": "odd \"one\"" }))
        .says("[[2]]");
    Served::with(&fixture, json!({ "Schemas": ["events"] }))
        .call("query_events", json!({ "limit": 1 }))
        .says(r#""totalCount":100,"#);
}

#[test]
fn a_large_table_is_counted_less_far_and_every_page_has_the_count() {
    let fixture = Fixture::new();
    fixture.sql("select fixture.events(101, 25000); analyze events.mt_events");
    let mut served = Served::new(&fixture);
    served.call("query_events", json!({})).says(r#""totalCount":200,"#).says(r#""totalCountIsFloor":true"#);
    served.call("query_events", json!({ "exactCount": true })).says(r#""totalCount":25000,"#);
    let stream = json!({ "streamId": id(9), "limit": 4 });
    let first = served.call("query_events", stream.clone());
    let rest = served.call("query_events", merged(stream, json!({ "cursor": first.body()["nextCursor"] })));
    assert_eq!(
        [&first, &rest].map(|page| (page.items().len(), page.body()["totalCount"].as_u64())),
        [(4, Some(5)), (1, Some(5))]
    );
}

#[test]
fn documents_are_read_as_marten_reads_them() {
    let fixture = Fixture::new();
    let mut served = Served::new(&fixture);
    assert_eq!(served.all("list_document_types", json!({}), "documentType"), ["passenger", "vessel"]);
    let passengers = |more| merged(json!({ "documentType": "Ferries.Passenger" }), more);
    assert_eq!(
        served.all("query_documents", passengers(json!({ "limit": 2 })), "id"),
        ["p1", "p2", "p3", "p1", "p2", "p3"]
    );
    assert_eq!(
        served.all(
            "query_documents",
            passengers(json!({ "tenantId": "baltic", "containing": { "Trips": 4 }, "includeDeleted": true })),
            "deleted"
        ),
        [true]
    );
    assert_eq!(served.all("query_documents", json!({ "documentType": "vessel", "subclass": "tug" }), "id"), ["2"]);
    served
        .call("query_documents", json!({ "documentType": "vessel", "subclass": "Tugs" }))
        .ends("not_found")
        .says("tug");
    let no_such_tug = json!({ "documentType": "vessel", "subclass": "tug", "containing": { "Id": 1 } });
    served.call("query_documents", no_such_tug).says(r#""totalCount":0"#);
    served
        .call("get_document", passengers(json!({ "id": "p1" })))
        .ends("invalid_argument")
        .says("aegean")
        .says("baltic");
    served.call("get_document", passengers(json!({ "id": "p4", "tenantId": "aegean" }))).says(r#""deleted":true"#);
    served.call("get_document", json!({ "documentType": "vessel", "id": "1" })).says("9007199254740993");
    served.call("get_document", json!({ "documentType": "vessel", "id": "3" })).ends("not_found");
    served.call("query_documents", json!({ "documentType": "vessel", "tenantId": "baltic" })).ends("invalid_argument");
    served.call("query_documents", json!({ "documentType": "deadletterevent" })).ends("not_found");

    fixture.sql("create table docs.mt_doc_berth_2 (like docs.mt_doc_vessel including all)");
    served.call("query_documents", json!({ "documentType": "Berth" })).says(r#""totalCount":0"#);

    served.deployment.write(merged(granted("*"), json!({ "Redact": ["trips"] })));
    served.call("query_documents", passengers(json!({}))).says(r#""Trips":"[redacted]""#);
    served.call("query_documents", passengers(json!({ "containing": { "Trips": 1 } }))).ends("refused");

    let read = json!({ "Principal": PRINCIPAL, "EventStore": SERVICE, "Namespace": "baltic", "Capabilities": ["mcp.documents.read"] });
    served.deployment.write(merged(granted("*"), json!({ "Authorization": { "Reads": [read] } })));
    served.call("query_documents", passengers(json!({ "tenantId": "baltic" }))).ends("ok").omits("aegean");
    served.call("query_documents", passengers(json!({}))).ends("not_authorized");
    served.call("get_document", passengers(json!({ "id": "p1", "tenantId": "aegean" }))).ends("not_authorized");
}

#[test]
fn routes_are_observed_and_compaction_is_found_with_or_without_its_column() {
    let fixture = Fixture::new();
    fixture.sql(
        "select fixture.dead_letter(1), fixture.scheduled(2);
         insert into wolverine_queues.wolverine_queue_boarding values (fixture.id(3), '', 'Ferries.CloseGate');
         update events.mt_streams set compacted_version = 3 where id = fixture.id(2);
         update events.mt_events set type = 'Compacted<Crossing>' where seq_id = 8;",
    );
    let mut served = Served::new(&fixture);
    assert_eq!(
        served.all("list_message_routing", json!({}), "messageType"),
        ["Ferries.CloseGate", "Ferries.CollectFare"]
    );
    let routes = served.call("get_message_routing", json!({ "messageType": "Ferries.CloseGate" }));
    let expected = json!([{ "endpoint": "local://gates/", "seenIn": { "inbox": 1 } }, { "endpoint": "postgresql://boarding/", "seenIn": { "queue": 1 } }]);
    assert_eq!(routes.says("Observed").body()["observedRoutes"], expected);
    served
        .call("get_message_routing", json!({ "messageType": "CloseGate" }))
        .ends("not_found")
        .says("Ferries.CloseGate");

    let compacted = served.call("get_compaction_activity", json!({}));
    assert_eq!(
        compacted.items(),
        &[
            json!({ "streamId": id(2), "streamType": "crossing", "compactedThroughVersion": 3, "version": 5, "tenantId": "aegean" })
        ]
    );
    fixture.sql("alter table events.mt_streams drop compacted_version");
    assert_eq!(Served::new(&fixture).call("get_compaction_activity", json!({})).items(), compacted.items());
}

#[test]
fn a_database_without_the_tables_is_not_an_empty_list() {
    let mut served = Served::new(&Fixture::empty());
    for tool in ["query_events", "query_dead_letters", "list_document_types", "list_recurring_schedules"] {
        served.call(tool, json!({})).ends("unsupported");
    }
}
