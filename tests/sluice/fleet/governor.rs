//! Telemetry taken over OTLP, and the questions that it answers.

use prost::Message;
use serde_json::json;
use sluice::otel::otlp::{self, KeyValue};

use super::rig::{Rig, gzip};
use crate::support::{PRINCIPAL, in_seconds};
use sluice::demo::fleet::batch;

fn send_logs(rig: &Rig, service: &str, count: usize, (severity_number, severity): (i32, &str), line: &str) {
    let record = |number: usize| otlp::LogRecord {
        severity_number,
        severity_text: severity.into(),
        body: KeyValue::text("", &line.replace('#', &number.to_string())).value,
        attributes: vec![KeyValue::text("session_token", "MARKED")],
    };
    let body = gzip(&batch(service, (0..count).map(record)).encode_to_vec());
    assert_eq!(rig.post("/v1/logs", &rig.production, "Content-Encoding: gzip\r\n", &body).0, 200);
}

#[test]
fn patterns_are_ranked_masked_and_judged() {
    let rig = Rig::start();
    let mut client = rig.reader();
    client.call("governor_top_patterns", json!({})).ends("not_found").says("OTLP exporter");
    send_logs(&rig, "till", 60, (9, "INFO"), "GET /healthcheck took #ms");
    send_logs(&rig, "till", 20, (17, "ERROR"), "login # failed with password=MARKED");
    for name in ["ann", "bo", "cy"] {
        send_logs(&rig, "till", 5, (0, "info"), &format!("basket of {name} was saved"));
    }
    send_logs(&rig, "stock", 500, (9, "INFO"), "counted # items");

    let patterns = client.call("governor_top_patterns", json!({ "serviceName": "till", "hours": 24 }));
    let found: Vec<_> =
        patterns.items().iter().map(|it| json!([it["pattern"], it["sampled"], it["redacted"], it["noise"]])).collect();
    let expected = [
        json!(["GET /healthcheck took <*>", 60, false, "a routine probe"]),
        json!(["login <*> failed with password=[masked]", 20, true, null]),
        json!(["basket of <*> was saved", 15, false, null]),
    ];
    assert_eq!(found, expected);
    client.call("governor_top_patterns", json!({ "serviceName": "til" })).ends("not_found").says("till");
    let top = client.call("governor_top_patterns", json!({ "limit": 1 }));
    assert_eq!(top.says("top 1 of 4. For others, raise limit").body()["truncated"], true);
    patterns.omits("raise limit");

    let mut effect =
        |condition| client.call("governor_optimize_preview", json!({ "serviceName": "till", "condition": condition }));
    let probes = effect(r#"severity_text == "INFO" and IsMatch(body, "healthcheck")"#).body().clone();
    assert_eq!(
        json!([probes["matched"], probes["percentOfSample"], probes["matchedWarningsOrErrors"]]),
        json!([60, 63.16, 0])
    );
    assert_eq!(effect("true").body()["matchedWarningsOrErrors"], 20);
    assert_eq!(effect(r#"IsMatch(body, "MARKED") or attributes["session_token"] == "MARKED""#).body()["matched"], 0);
    effect("body ==").ends("invalid_argument");
    effect("IsMap(body)").ends("unsupported").says("not checked");

    let reads = json!([{ "Principal": PRINCIPAL, "EventStore": "fleet", "Namespace": "staging", "Capabilities": ["mcp.traces.read"] }]);
    let mut narrow = rig
        .client(json!({ "Authorization": { "Principal": PRINCIPAL, "ExpiresAt": in_seconds(600), "Reads": reads } }));
    narrow.call("governor_top_patterns", json!({})).ends("not_authorized");
    narrow
        .call("governor_optimize_preview", json!({ "environment": "production", "condition": "true" }))
        .ends("not_authorized");
}

#[test]
fn a_flood_is_counted_exactly_and_sampled_evenly() {
    let rig = Rig::start();
    send_logs(&rig, "till", 9_000, (9, "INFO"), "early #");
    send_logs(&rig, "till", 3_000, (9, "INFO"), "late #");
    send_logs(&rig, "quiet", 10, (9, "INFO"), "rare #");
    let mut client = rig.reader();
    let volume = client.call("governor_volume", json!({}));
    assert_eq!([&volume.items()[0]["records"], &volume.items()[1]["records"]], [12_000, 10]);
    let effect =
        client.call("governor_optimize_preview", json!({ "condition": r#"HasPrefix(body, "late")"# })).body().clone();
    assert!(effect["coverage"]["sampled"].as_u64().unwrap() <= 2_010, "{effect}");
    assert!((15.0..35.0).contains(&effect["estimatedPercent"].as_f64().unwrap()), "{effect}");
    assert_eq!(client.call("governor_top_patterns", json!({ "serviceName": "quiet" })).items()[0]["sampled"], 10);
}

#[test]
fn metrics_and_spans_arrive_over_grpc() {
    let rig = Rig::start();
    let point = |number: u32| {
        let attributes = vec![KeyValue::text("user", &number.to_string()), KeyValue::text("route", "/")];
        otlp::HistogramPoint { attributes }.encode_to_vec()
    };
    let data = Some(otlp::metric::Data::Histogram(otlp::Points { points: (0..70).map(point).collect() }));
    let metrics = batch("till", [otlp::Metric { name: "latency".into(), data }]);
    let spans = batch("till", [2, 2, 3, 1].into_iter().map(|kind| otlp::Span { kind, ..Default::default() }));
    let export = |service: &str, token: &str, batch: &otlp::Batch| {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let channel =
                tonic::transport::Endpoint::from_shared(rig.address.clone()).unwrap().connect().await.unwrap();
            let mut client = tonic::client::Grpc::new(channel).send_compressed(tonic::codec::CompressionEncoding::Gzip);
            let mut request = tonic::Request::new(batch.clone());
            request.metadata_mut().insert("authorization", format!("Bearer {token}").parse().unwrap());
            let path = format!("/opentelemetry.proto.collector.{service}/Export").parse().unwrap();
            client.ready().await.unwrap();
            let codec = tonic_prost::ProstCodec::<otlp::Batch, ()>::default();
            client.unary(request, path, codec).await.map(drop).map_err(|status| status.code())
        })
    };
    assert_eq!(export("metrics.v1.MetricsService", "wrong", &metrics), Err(tonic::Code::Unauthenticated));
    assert_eq!(export("metrics.v1.MetricsService", &rig.production, &metrics), Ok(()));
    assert_eq!(export("trace.v1.TraceService", &rig.production, &spans), Ok(()));
    let crowded = batch("till", std::iter::repeat_n((), 300_000));
    assert_eq!(export("logs.v1.LogsService", &rig.production, &crowded), Err(tonic::Code::ResourceExhausted));
    assert_eq!(rig.post("/v1/logs", &rig.production, "", &[0x0a, 0x7f]).0, 400);

    let mut client = rig.reader();
    let found = client.call("governor_cardinality", json!({ "signal": "metrics" }));
    let found: Vec<_> = found
        .items()
        .iter()
        .map(|it| json!([it["metric"], it["attribute"], it["distinctValues"], it["looksUnbounded"]]))
        .collect();
    assert_eq!(found, [json!(["latency", "user", 70, true]), json!(["latency", "route", 1, false])]);
    let effect = client
        .call("governor_optimize_preview", json!({ "signal": "traces", "condition": "span.kind == SPAN_KIND_SERVER" }));
    assert_eq!(effect.body()["percentOfSample"], 50.0);
}
