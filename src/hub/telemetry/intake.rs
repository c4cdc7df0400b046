//! OTLP's two transports: protobuf over HTTP, and gRPC.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use prost::Message;
use tonic::Status;
use tonic::codec::CompressionEncoding;
use tonic_prost::ProstCodec;

use crate::base::token;
use crate::fleet::Signal;
use crate::hub::Hub;
use crate::hub::door::{self, MAX_MESSAGE_BYTES, Refusal};
use crate::otel::otlp::Batch;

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
    let batch = Batch::decode(door::body(request).await?);
    batch.and_then(|batch| hub.telemetry.take(&environment, signal, batch)).map_err(|_| Refusal::Malformed)?;
    Ok(door::protobuf(Vec::new()))
}

async fn over_grpc(hub: Arc<Hub>, signal: Signal, request: Request) -> Response {
    let environment = match door::environment(&hub, token::bearer(request.headers())) {
        Ok(environment) => environment,
        Err(Refusal::Busy) => return Status::unavailable("the hub cannot check tokens").into_http(),
        Err(_) => return Status::unauthenticated("a collector's token is needed").into_http(),
    };
    let export = tower::service_fn(move |batch: tonic::Request<Batch>| {
        let taken = hub.telemetry.take(&environment, signal, batch.into_inner());
        std::future::ready(taken.map(tonic::Response::new).map_err(|_| Status::invalid_argument("not an OTLP export")))
    });
    tonic::server::Grpc::new(ProstCodec::<(), Batch>::default())
        .accept_compressed(CompressionEncoding::Gzip)
        .max_decoding_message_size(MAX_MESSAGE_BYTES)
        .unary(export, request)
        .await
        .into_response()
}
