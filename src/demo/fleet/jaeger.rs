//! A trace store that answers Jaeger's query API from spans in memory. The tests use it too.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::Router;
use futures_util::stream::{self, BoxStream, StreamExt};
use tonic::{Request, Response, Status};

use super::telemetry::batch;
use crate::otel::jaeger::query_service_server::{QueryService, QueryServiceServer};
use crate::otel::jaeger::*;
use crate::otel::{self, otlp};

/// The spans that one service has in one trace. They are sent as one message.
#[derive(Clone)]
pub struct Part {
    service: &'static str,
    spans: Arc<[otlp::Span]>,
    encoded: Arc<otlp::Batch>,
}

impl Part {
    pub fn new(service: &'static str, spans: Vec<otlp::Span>) -> Self {
        Self { service, encoded: batch(service, spans.iter().cloned()).into(), spans: spans.into() }
    }
}

/// The last trace is the newest.
pub fn routes(traces: Vec<Vec<Part>>) -> Router {
    Router::new().fallback_service(QueryServiceServer::new(Store(traces)))
}

struct Store(Vec<Vec<Part>>);

type Reply<T> = Result<Response<T>, Status>;
type Batches = BoxStream<'static, Result<otlp::Batch, Status>>;

#[tonic::async_trait]
impl QueryService for Store {
    type FindTracesStream = Batches;
    type GetTraceStream = Batches;

    async fn get_services(&self, _: Request<ServicesRequest>) -> Reply<Services> {
        let names: BTreeSet<_> = self.0.iter().flatten().map(|part| part.service).collect();
        Ok(Response::new(Services { names: names.into_iter().map(Into::into).collect() }))
    }

    async fn get_operations(&self, request: Request<OperationsRequest>) -> Reply<Operations> {
        let spans = self.0.iter().flat_map(|trace| spans_of(trace, &request.get_ref().service));
        let names: BTreeSet<_> = spans.map(|span| &span.name).collect();
        Ok(Response::new(Operations {
            operations: names.into_iter().map(|it| Operation { name: it.clone() }).collect(),
        }))
    }

    async fn get_trace(&self, request: Request<TraceRequest>) -> Reply<Batches> {
        let id = u128::from_str_radix(&request.get_ref().trace_id, 16).unwrap_or_default().to_be_bytes();
        let is_wanted = |part: &Part| part.spans.first().is_some_and(|span| span.trace_id == id);
        let trace = self.0.iter().find(|trace| trace.first().is_some_and(is_wanted));
        // Without a code of its own, as Jaeger 1 says it.
        Ok(streamed(trace.ok_or_else(|| Status::unknown("trace not found"))?.clone()))
    }

    async fn find_traces(&self, request: Request<SearchRequest>) -> Reply<Batches> {
        let search = request.into_inner().query.unwrap_or_default();
        let found =
            self.0.iter().rev().filter(|trace| spans_of(trace, &search.service).any(|span| meets(span, &search)));
        Ok(streamed(found.take(search.depth.try_into().unwrap_or(0)).flatten().cloned().collect()))
    }
}

fn spans_of<'a>(trace: &'a [Part], service: &'a str) -> impl Iterator<Item = &'a otlp::Span> {
    trace.iter().filter(move |part| part.service == service).flat_map(|part| &*part.spans)
}

fn meets(span: &otlp::Span, search: &Search) -> bool {
    let nanos = |time: Time| i128::from(time.seconds) * 1_000_000_000 + i128::from(time.nanos);
    let (start, end) = (i128::from(span.start_unix_nanos), i128::from(span.end_unix_nanos));
    let has_failed = span.status.as_ref().is_some_and(|status| status.code == otel::STATUS_ERROR);
    let has = |(name, value): (&String, &String)| {
        span.attributes.contains(&otlp::KeyValue::text(name, value)) || has_failed && name == "error" && value == "true"
    };
    (search.operation.is_empty() || search.operation == span.name)
        && search.earliest_start.is_none_or(|time| start >= nanos(time))
        && search.latest_start.is_none_or(|time| start <= nanos(time))
        && search.least_duration.is_none_or(|time| end - start >= nanos(time))
        && search.attributes.iter().all(has)
}

fn streamed(parts: Vec<Part>) -> Response<Batches> {
    Response::new(stream::iter(parts).map(|part| Ok(otlp::Batch::clone(&part.encoded))).boxed())
}
