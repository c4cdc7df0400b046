//! Each trace tool beside reading the same answer from a stand-in for Jaeger, which has no storage to wait for.

use prost::Message;
use serde_json::json;
use sluice::otel::jaeger::query_service_client::QueryServiceClient;
use sluice::otel::jaeger::{Search, SearchRequest, ServicesRequest, TraceRequest};
use sluice::otel::otlp::{self, KeyValue};
use tonic::Streaming;

use super::jaeger::{FakeJaeger, span};
use super::runtime;
use crate::compare::{Servers, compare, tool_table};
use crate::support::Deployment;

fn traces_of(spans: u64) -> FakeJaeger {
    let attributes =
        || ["http.route", "http.method", "server.address"].map(|name| KeyValue::text(name, "some value")).into();
    let trace = |trace| {
        (1..=spans).map(move |id| otlp::Span {
            attributes: attributes(),
            ..span(trace, id, id / 4, "step", (id, 2 * spans - id))
        })
    };
    FakeJaeger::start("till", (1..=21).map(|number| trace(number).collect()).collect(), 1)
}

pub fn compare_all(spans: [u64; 2]) {
    let runtime = runtime();
    let mut stores = spans.map(traces_of).map(|jaeger| {
        let deployment = Deployment::new(json!({ "Traces": { "Address": jaeger.url() } }));
        let channel = runtime.block_on(tonic::transport::Endpoint::from_shared(jaeger.url()).unwrap().connect());
        (Servers::start(&deployment, json!({})), QueryServiceClient::new(channel.unwrap()), (jaeger, deployment))
    });
    tool_table();
    compare("get_trace", json!({ "traceId": "1" }), &mut stores, |(servers, direct, _), call| {
        servers.time(call, &mut || {
            let stream = runtime.block_on(direct.get_trace(TraceRequest { trace_id: "1".into() }));
            runtime.block_on(decode(stream.unwrap().into_inner()));
        })
    });
    compare("query_recent_traces", json!({ "serviceName": "till" }), &mut stores, |(servers, direct, _), call| {
        servers.time(call, &mut || {
            let query = Some(Search { service: "till".into(), depth: 21, ..Default::default() });
            let stream = runtime.block_on(direct.find_traces(SearchRequest { query }));
            runtime.block_on(decode(stream.unwrap().into_inner()));
        })
    });
    compare("check_trace_provider_health", json!({}), &mut stores, |(servers, direct, _), call| {
        servers.time(call, &mut || drop(runtime.block_on(direct.get_services(ServicesRequest {})).unwrap()))
    });
}

/// Decodes every span, as any client of this API does.
async fn decode(mut stream: Streaming<otlp::Batch>) {
    while let Some(batch) = stream.message().await.unwrap() {
        for record in batch.resources.iter().flat_map(|resource| &resource.scopes).flat_map(|scope| &scope.records) {
            std::hint::black_box(otlp::Span::decode(record.as_slice()).unwrap());
        }
    }
}
