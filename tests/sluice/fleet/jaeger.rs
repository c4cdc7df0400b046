//! The simulated trace store, with spans of a test's own. `.ci/fleet` checks the same tools against a real Jaeger.

use std::net::SocketAddr;
use std::sync::LazyLock;

use sluice::base::clock::Timestamp;
use sluice::demo::fleet::jaeger::{Part, routes};
use sluice::otel::otlp;
use tokio::runtime::Runtime;

/// Ten minutes before the first test, in milliseconds since 1970.
static BEGINNING: LazyLock<u64> = LazyLock::new(|| Timestamp::now().unix_millis().cast_unsigned() - 600_000);

/// Serves `router` on a port of its own until the runtime is dropped.
pub fn serve(router: axum::Router) -> (Runtime, SocketAddr) {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    runtime.spawn(sluice::base::listener::serve(listener, None, router));
    (runtime, address)
}

pub fn span(trace: u128, id: u64, parent: u64, name: &str, (start_ms, end_ms): (u64, u64)) -> otlp::Span {
    let nanos = |millis| (*BEGINNING + millis) * 1_000_000;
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
    _runtime: Runtime,
}

impl FakeJaeger {
    /// The last trace is the newest. Each is sent `copies` times.
    pub fn start(service: &'static str, traces: Vec<Vec<otlp::Span>>, copies: usize) -> Self {
        let traces = traces.into_iter().map(|spans| vec![Part::new(service, spans); copies]);
        let (_runtime, address) = serve(routes(traces.collect()));
        Self { address, _runtime }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}
