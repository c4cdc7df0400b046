//! A stand-in for Jaeger that serves given spans. `.ci/fleet` checks the same tools against a real one.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use futures_util::stream::{self, BoxStream, StreamExt};
use prost::Message;
use sluice::otel::jaeger::query_service_server::{QueryService, QueryServiceServer};
use sluice::otel::jaeger::*;
use sluice::otel::otlp::{self, KeyValue};
use tokio::runtime::Runtime;
use tonic::{Request, Response, Status};

/// Serves `router` on a port of its own until the runtime is dropped.
pub fn serve(router: axum::Router) -> (Runtime, SocketAddr) {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    runtime.spawn(sluice::base::listener::serve(listener, None, router));
    (runtime, address)
}

pub fn batch(service: &str, records: impl Iterator<Item = impl Message>) -> otlp::Batch {
    let resource = Some(otlp::Attributes { entries: vec![KeyValue::text("service.name", service)] });
    let scopes = vec![otlp::ScopeRecords { records: records.map(|record| record.encode_to_vec()).collect() }];
    otlp::Batch { resources: vec![otlp::ResourceRecords { resource, scopes }] }
}

pub fn span(trace: u128, id: u64, parent: u64, name: &str, (start_ms, end_ms): (u64, u64)) -> otlp::Span {
    let nanos = |millis| (1_800_000_000_000 + millis) * 1_000_000;
    otlp::Span {
        trace_id: trace.to_be_bytes().into(),
        span_id: id.to_be_bytes().into(),
        parent_span_id: parent.to_be_bytes().into(),
        name: name.into(),
        start_unix_nanos: nanos(start_ms),
        end_unix_nanos: nanos(end_ms),
        ..Default::default()
    }
}

pub struct FakeJaeger {
    pub address: SocketAddr,
    pub searches: Arc<Mutex<Vec<Search>>>,
    _runtime: Runtime,
}

impl FakeJaeger {
    /// Trace number 1 is the first, and the last is the newest. Each is sent `copies` times.
    pub fn start(service: &'static str, traces: Vec<Vec<otlp::Span>>, copies: usize) -> Self {
        let searches = Arc::default();
        let store = Store {
            service,
            traces: traces.into_iter().map(|spans| batch(service, spans.into_iter())).collect(),
            copies,
            searches: Arc::clone(&searches),
        };
        let (_runtime, address) = serve(axum::Router::new().fallback_service(QueryServiceServer::new(store)));
        Self { address, searches, _runtime }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

struct Store {
    service: &'static str,
    traces: Vec<otlp::Batch>,
    copies: usize,
    searches: Arc<Mutex<Vec<Search>>>,
}

type Batches = BoxStream<'static, Result<otlp::Batch, Status>>;

impl Store {
    fn send(&self, traces: Vec<otlp::Batch>) -> Result<Response<Batches>, Status> {
        let copies = self.copies;
        Ok(Response::new(
            stream::iter(traces.into_iter().flat_map(move |trace| std::iter::repeat_n(Ok(trace), copies))).boxed(),
        ))
    }
}

#[tonic::async_trait]
impl QueryService for Store {
    type FindTracesStream = Batches;
    type GetTraceStream = Batches;

    async fn get_services(&self, _: Request<ServicesRequest>) -> Result<Response<Services>, Status> {
        Ok(Response::new(Services { names: vec![self.service.into()] }))
    }

    async fn get_operations(&self, _: Request<OperationsRequest>) -> Result<Response<Operations>, Status> {
        Err(Status::unimplemented("only the real one is asked this"))
    }

    async fn get_trace(&self, request: Request<TraceRequest>) -> Result<Response<Batches>, Status> {
        let number = usize::from_str_radix(&request.get_ref().trace_id, 16).unwrap();
        self.send(vec![self.traces.get(number - 1).ok_or_else(|| Status::unknown("trace not found"))?.clone()])
    }

    async fn find_traces(&self, request: Request<SearchRequest>) -> Result<Response<Batches>, Status> {
        let search = request.into_inner().query.unwrap();
        let depth = if search.service == self.service { search.depth as usize } else { 0 };
        self.searches.lock().unwrap().push(search);
        self.send(self.traces.iter().rev().take(depth).cloned().collect())
    }
}
