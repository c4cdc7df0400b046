//! OpAMP's two transports: WebSocket and plain HTTP, on one path.

mod conversation;
mod exchange;
mod meter;

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::response::Response;
use axum::routing::get;
use prost::Message;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;

use super::Hub;
use super::collector::Socket;
use super::door::{self, RETRY_AFTER, Refusal};
use super::report::Report;
use crate::base::entries::{self, EVERY_LEVEL};
use crate::base::{Code, Failure, Result, token};
use crate::otel::opamp::{AgentToServer, ErrorKind, ErrorResponse, RetryInfo, ServerToAgent};

/// Far more than the components, labels and packages of any build.
const MAX_ENTRIES: usize = 1 << 16;

pub fn routes() -> Router<Arc<Hub>> {
    Router::new().route("/v1/opamp", get(upgrade).post(poll))
}

async fn poll(State(hub): State<Arc<Hub>>, request: Request) -> Result<Response, Refusal> {
    let environment = door::environment(&hub, token::bearer(request.headers()))?;
    let _turn = hub.poll_turns.for_body(request.body().size_hint()).await?;
    let reply = match answer(&hub, &environment, None, &door::body(request).await?) {
        Err(failure) if failure.code() == Code::Unavailable => return Err(Refusal::Busy),
        reply => reply.unwrap_or_else(|failure| refusal(&failure)),
    };
    Ok(door::protobuf(reply.encode_to_vec()))
}

async fn upgrade(State(hub): State<Arc<Hub>>, request: Request) -> Result<Response, Refusal> {
    let token = token::bearer(request.headers()).map(str::to_owned);
    let environment = door::environment(&hub, token.as_deref())?;
    let acceptance = create_response_with_body(&request, Body::empty).map_err(|_| Refusal::Malformed)?;
    tokio::spawn(conversation::hold(hub, token, environment, hyper::upgrade::on(request)));
    Ok(acceptance)
}

fn answer(hub: &Hub, environment: &Arc<str>, socket: Option<&Socket>, message: &[u8]) -> Result<ServerToAgent> {
    if !entries::has_at_most(message, MAX_ENTRIES, EVERY_LEVEL) {
        return Err(Failure::invalid_argument(door::too_many_entries(MAX_ENTRIES)));
    }
    let message =
        AgentToServer::decode(message).map_err(|_| Failure::invalid_argument("not an AgentToServer message"))?;
    let report = Report::read(message).map_err(Failure::invalid_argument)?;
    let id = report.id;
    match exchange::receive(&mut hub.registry.lock(), environment, socket, report) {
        Err(failure) if failure.code() != Code::Unavailable => {
            Ok(ServerToAgent { instance_uid: id.into(), ..refusal(&failure) })
        }
        reply => reply.inspect_err(|failure| tracing::warn!(%failure, "cannot take a collector's message")),
    }
}

fn refusal(failure: &Failure) -> ServerToAgent {
    let (kind, retry) = match failure.code() {
        Code::Unavailable => (ErrorKind::Unavailable, Some(RetryInfo { after_nanos: RETRY_AFTER.as_nanos() as u64 })),
        _ => (ErrorKind::BadRequest, None),
    };
    let error = ErrorResponse { kind: kind.into(), message: failure.to_string(), retry };
    ServerToAgent { error: Some(error), ..Default::default() }
}
