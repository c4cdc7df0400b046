//! OTLP's two transports: protobuf over HTTP, and gRPC.

use std::sync::Arc;

use axum::Router;
use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use bytes::Bytes;
use prost::Message;
use tonic::Status;
use tonic::codec::CompressionEncoding;

use crate::base::entries::{self, EVERY_LEVEL};
use crate::base::grpc::Verbatim;
use crate::base::token;
use crate::fleet::Signal;
use crate::hub::Hub;
use crate::hub::door::{self, BODY_TIMEOUT, MAX_MESSAGE_BYTES, Refusal};
use crate::otel::otlp::Batch;

/// Records, points and attributes together: a batch of 8,192 spans may have 30 attributes on each.
const MAX_ENTRIES: usize = 1 << 18;
const SERVICES: [(Signal, &str); 3] = [
    (Signal::Logs, "logs.v1.LogsService"),
    (Signal::Metrics, "metrics.v1.MetricsService"),
    (Signal::Traces, "trace.v1.TraceService"),
];

pub fn routes() -> Router<Arc<Hub>> {
    SERVICES.into_iter().fold(Router::new(), |router, (signal, service)| {
        let grpc_path = format!("/opentelemetry.proto.collector.{service}/Export");
        router
            .route(&format!("/v1/{signal}"), post(move |State(hub), request| over_http(hub, signal, request)))
            .route(&grpc_path, post(move |State(hub), request| over_grpc(hub, signal, request)))
    })
}

async fn over_http(hub: Arc<Hub>, signal: Signal, request: Request) -> Result<Response, Refusal> {
    let environment = door::environment(&hub, token::bearer(request.headers()))?;
    let _turn = hub.export_turns.for_body(request.body().size_hint()).await?;
    take(&hub, &environment, signal, door::body(request).await?)?;
    Ok(door::protobuf(Vec::new()))
}

async fn over_grpc(hub: Arc<Hub>, signal: Signal, request: Request) -> Response {
    let reply = async {
        let environment = door::environment(&hub, token::bearer(request.headers()))?;
        let _turn = hub.export_turns.for_body(request.body().size_hint()).await?;
        let export = tower::service_fn(|export: tonic::Request<Bytes>| {
            let taken = take(&hub, &environment, signal, export.into_inner());
            std::future::ready(taken.map(|()| tonic::Response::new(Bytes::new())).map_err(status))
        });
        let mut server = tonic::server::Grpc::new(Verbatim)
            .accept_compressed(CompressionEncoding::Gzip)
            .max_decoding_message_size(MAX_MESSAGE_BYTES);
        tokio::time::timeout(BODY_TIMEOUT, server.unary(export, request)).await.map_err(|_| Refusal::Malformed)
    };
    reply.await.map_or_else(|refusal| status(refusal).into_http(), IntoResponse::into_response)
}

fn take(hub: &Hub, environment: &Arc<str>, signal: Signal, export: Bytes) -> Result<(), Refusal> {
    if !entries::has_at_most(&export, MAX_ENTRIES, EVERY_LEVEL) {
        return Err(Refusal::TooManyEntries(MAX_ENTRIES));
    }
    let taken = Batch::decode(export).and_then(|batch| hub.telemetry.take(environment, signal, batch));
    taken.map_err(|_| Refusal::Malformed)
}

fn status(refusal: Refusal) -> Status {
    match refusal {
        Refusal::Unauthenticated => Status::unauthenticated("a collector's token is needed"),
        Refusal::Busy => Status::unavailable("the hub is busy"),
        Refusal::TooLarge => Status::resource_exhausted("the message is too large"),
        Refusal::TooManyEntries(most) => Status::resource_exhausted(door::too_many_entries(most)),
        Refusal::NotProtobuf | Refusal::Malformed => Status::invalid_argument("not a whole OTLP export"),
    }
}
