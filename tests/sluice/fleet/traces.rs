//! The trace tools.

use serde_json::{Value, json};
use sluice::otel::otlp::{self, KeyValue};

use super::jaeger::{FakeJaeger, span};
use crate::support::{Client, Deployment, PRINCIPAL, in_seconds, merged};

fn failed(span: otlp::Span, message: &str) -> otlp::Span {
    otlp::Span { status: Some(otlp::SpanStatus { code: 2, message: message.into() }), ..span }
}

fn client_of(jaeger: &FakeJaeger) -> (Deployment, Client) {
    let deployment = Deployment::new(json!({ "Traces": { "Address": jaeger.url() } }));
    let client = deployment.launch(json!({}));
    (deployment, client)
}

fn operations(spans: &Value) -> Vec<&str> {
    spans.as_array().unwrap().iter().map(|span| span["operation"].as_str().unwrap()).collect()
}

#[test]
fn a_large_trace_keeps_its_errors_and_its_slowest_path() {
    let attributes = vec![
        KeyValue::text("db.password", "MARKED"),
        KeyValue::text("sentry.dsn", "MARKED"),
        KeyValue::text("http.request.header.x-team", "MARKED"),
        KeyValue::text("db.name", "orders"),
    ];
    let mut spans = vec![
        failed(span(1, 1, 0, "order", (0, 1000)), "upstream failed"),
        span(1, 2, 1, "price", (100, 900)),
        span(1, 3, 2, "lookup", (200, 800)),
        span(1, 4, 1, "save", (900, 902)),
        otlp::Span { attributes, ..failed(span(1, 5, 4, "insert", (900, 901)), "refused pg://me:MARKED@db") },
    ];
    spans.extend((6..3000).map(|id| span(1, id, 1, "filler", (100, 150))));
    let jaeger = FakeJaeger::start("till", vec![spans], 1);
    let answer = client_of(&jaeger).1.call("get_trace", json!({ "traceId": "1", "maxSpans": 6 }));
    let trace = answer.omits("MARKED").body();
    assert_eq!(operations(&trace["errors"]), ["insert", "order"]);
    assert_eq!(trace["errors"][0]["attributes"]["db.name"], "orders");
    assert_eq!(operations(&trace["slowestPath"]), ["order", "price", "lookup"]);
    assert_eq!([0, 1, 2].map(|step| trace["slowestPath"][step]["selfMs"].as_f64().unwrap()), [198.0, 200.0, 600.0]);
    assert_eq!(operations(&trace["tree"][0]["children"]), ["save", "price", "filler"]);
    assert_eq!([&trace["spanCount"], &trace["spansLeftOut"], &trace["tree"][0]["childrenLeftOut"]], [2999, 2993, 2993]);
}

#[test]
fn the_attribute_error_marks_a_failure_unless_it_is_false() {
    let tagged =
        |id, value| otlp::Span { attributes: vec![KeyValue::text("error", value)], ..span(1, id, 0, value, (0, 1)) };
    let jaeger = FakeJaeger::start("till", vec![vec![tagged(1, "false"), tagged(2, "out of stock")]], 1);
    let trace = client_of(&jaeger).1.call("get_trace", json!({ "traceId": "1" }));
    assert_eq!(operations(&trace.says(r#""error":"out of stock""#).body()["errors"]), ["out of stock"]);
}

#[test]
fn cycles_orphans_and_long_chains_lose_no_span() {
    let tangle = [(1, 2), (2, 1), (3, 3), (4, 99), (4, 4)].map(|(id, parent)| span(1, id, parent, "knot", (5, 0)));
    let chain = (1..20_000).map(|id| span(2, id, id - 1, "link", (0, 1))).collect();
    let jaeger = FakeJaeger::start("till", vec![tangle.into(), chain], 1);
    let (_deployment, mut client) = client_of(&jaeger);
    client.call("get_trace", json!({ "traceId": "1" })).says(r#""spanCount":5"#).says(r#""spansLeftOut":0"#);
    client.call("get_trace", json!({ "traceId": "2" })).says(r#""spansLeftOut":19975"#);
    client.call("get_trace", json!({ "traceId": "3" })).ends("not_found");
    client.call("get_trace", json!({ "traceId": "xyz" })).ends("invalid_argument");
}

#[test]
fn a_search_pages_newest_first_and_passes_on_every_filter() {
    let mut traces: Vec<_> = (1..=7).map(|trace| span(trace.into(), 1, 0, "order", (trace, 50))).collect();
    traces[1].name = "refund".into();
    traces[2] = failed(traces[2].clone(), "sold out");
    traces[3].end_unix_nanos += 1_500_000_000;
    traces[4].attributes = vec![KeyValue::text("aisle", "4")];
    let jaeger = FakeJaeger::start("till", traces.into_iter().map(|span| vec![span]).collect(), 1);
    let (_deployment, mut client) = client_of(&jaeger);
    for (filter, expected) in [
        (json!({ "limit": 3 }), vec![7, 6, 5, 4, 3, 2, 1]),
        (json!({ "operation": "refund" }), vec![2]),
        (json!({ "errorsOnly": true }), vec![3]),
        (json!({ "minDurationMs": 1500 }), vec![4]),
        (json!({ "attributes": { "aisle": "4" } }), vec![5]),
        (json!({ "lookbackMinutes": 5 }), vec![]),
    ] {
        let found = client.all_items("query_recent_traces", merged(json!({ "serviceName": "till" }), filter.clone()));
        let ids: Vec<_> = found.iter().map(|item| item["traceId"].as_str().unwrap().parse::<u32>().unwrap()).collect();
        assert_eq!(ids, expected, "{filter}");
    }
    client.call("query_recent_traces", json!({ "serviceName": "til" })).ends("not_found").says("till");
    let misspelt = json!({ "serviceName": "till", "operation": "refnud" });
    client.call("query_recent_traces", misspelt).ends("not_found").says("refund");
}

#[test]
fn a_service_is_bound_to_its_own_store_and_a_grant_reaches_no_other() {
    let usual = FakeJaeger::start("till", vec![vec![span(1, 1, 0, "sell", (0, 1))]], 1);
    let own = FakeJaeger::start("billing-api", vec![vec![span(1, 1, 0, "charge", (0, 1))]], 1);
    let bindings = json!({ "Billing": { "Address": own.url(), "ServiceName": "billing-api" } });
    let deployment = Deployment::new(json!({ "Traces": { "Address": usual.url(), "Services": bindings } }));
    let mut client = deployment.launch(json!({}));
    client.call("query_recent_traces", json!({ "serviceName": "Billing" })).says("charge");
    client.call("get_trace", json!({ "traceId": "1" })).says("sell");
    assert_eq!(client.call("check_trace_provider_health", json!({ "serviceName": "till" })).body()["healthy"], true);
    drop(own);
    let health = client.call("check_trace_provider_health", json!({}));
    assert_eq!(
        [&health.body()["healthy"], &health.items()[0]["reachable"], &health.items()[1]["reachable"]],
        [false, true, false]
    );

    let reads = json!([{ "Principal": PRINCIPAL, "EventStore": "stock", "Namespace": "*", "Capabilities": ["mcp.traces.read"] }]);
    let mut narrow = deployment
        .launch(json!({ "Authorization": { "Principal": PRINCIPAL, "ExpiresAt": in_seconds(600), "Reads": reads } }));
    narrow.call("get_trace", json!({ "traceId": "1" })).ends("not_authorized");
    narrow.call("query_recent_traces", json!({ "serviceName": "till" })).ends("not_authorized");
    narrow.call("get_trace", json!({ "traceId": "1", "serviceName": "stock" })).ends("not_found").omits("sell");
}
