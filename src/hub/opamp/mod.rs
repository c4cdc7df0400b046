//! OpAMP's two transports: WebSocket and plain HTTP, on one path.

mod exchange;

use std::collections::HashSet;
use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::Router;
use axum::body::HttpBody;
use axum::extract::ws::{CloseFrame, Message as Frame, WebSocket, close_code};
use axum::extract::{Request, State, WebSocketUpgrade};
use axum::response::Response;
use axum::routing::get;
use http::HeaderMap;
use prost::Message;
use tokio::sync::mpsc;
use tokio::time::{Instant, interval_at, sleep, timeout};
use uuid::Uuid;

use super::Hub;
use super::collector::{Link, Socket};
use super::door::{self, MAX_MESSAGE_BYTES, RETRY_AFTER, Refusal};
use super::report::Report;
use crate::base::entries::{self, EVERY_LEVEL};
use crate::base::{Code, Failure, Result, token};
use crate::otel::opamp::{AgentToServer, ErrorKind, ErrorResponse, RetryInfo, ServerToAgent};

/// Far more than the components, labels and packages of any build.
const MAX_ENTRIES: usize = 1 << 16;
/// Most messages are heartbeats, and thousands of sockets each hold one of these.
const READ_BUFFER_BYTES: usize = 1024;
const SEND_TIMEOUT: Duration = Duration::from_secs(30);
/// Closing a socket with unread input resets it, which could lose the frame that says why.
const LINGER: Duration = Duration::from_secs(1);

pub fn routes() -> Router<Arc<Hub>> {
    Router::new().route("/v1/opamp", get(upgrade).post(poll))
}

async fn poll(State(hub): State<Arc<Hub>>, request: Request) -> Result<Response, Refusal> {
    let environment = door::environment(&hub, token::bearer(request.headers()))?;
    let _turn = hub.report_turns.wait(request.body().size_hint()).await?;
    let reply = match answer(&hub, &environment, None, &door::body(request).await?) {
        Err(failure) if failure.code() == Code::Unavailable => return Err(Refusal::Busy),
        reply => reply.unwrap_or_else(|failure| refusal(&failure)),
    };
    Ok(door::protobuf(reply.encode_to_vec()))
}

async fn upgrade(
    State(hub): State<Arc<Hub>>,
    headers: HeaderMap,
    upgrade: Result<WebSocketUpgrade, axum::extract::ws::rejection::WebSocketUpgradeRejection>,
) -> Result<Response, Refusal> {
    let token = token::bearer(&headers).map(str::to_owned);
    let environment = door::environment(&hub, token.as_deref())?;
    let upgrade = upgrade.map_err(|_| Refusal::Malformed)?.read_buffer_size(READ_BUFFER_BYTES).write_buffer_size(0);
    let upgrade = upgrade.max_message_size(MAX_MESSAGE_BYTES).max_frame_size(MAX_MESSAGE_BYTES);
    Ok(upgrade.on_upgrade(move |stream| {
        let (wake, woken) = mpsc::unbounded_channel();
        let last_frame = Arc::new(std::time::Instant::now().into());
        let socket = Socket { number: hub.sockets.fetch_add(1, Ordering::Relaxed), wake, last_frame };
        Conversation { hub, token, environment, socket, carried: HashSet::new() }.run(stream, woken)
    }))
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

/// One WebSocket. Behind a proxy it carries many collectors.
struct Conversation {
    hub: Arc<Hub>,
    token: Option<String>,
    environment: Arc<str>,
    socket: Socket,
    carried: HashSet<Uuid>,
}

impl Conversation {
    async fn run(mut self, mut stream: WebSocket, mut woken: mpsc::UnboundedReceiver<Uuid>) {
        let silence = self.hub.timing.silence;
        let mut pings = interval_at(Instant::now() + silence / 3, silence / 3);
        let mut awaits_pong = false;
        loop {
            let outgoing = tokio::select! {
                incoming = stream.recv() => {
                    *self.socket.last_frame.lock() = Instant::now().into_std();
                    awaits_pong = false;
                    match incoming {
                        Some(Ok(Frame::Binary(bytes))) => self.if_admitted(|this| Some(this.answer(&bytes))),
                        Some(Ok(Frame::Text(_))) => Some(closing(close_code::UNSUPPORTED, "OpAMP messages are binary")),
                        Some(Ok(_)) => None,
                        Some(Err(error)) if is_too_long(&error) => Some(closing(close_code::SIZE, "message too large")),
                        Some(Err(_)) | None => return,
                    }
                }
                Some(id) = woken.recv() => self.if_admitted(|this| {
                    let due = exchange::due(&mut this.hub.registry.lock(), id, false).ok()?;
                    let ping = || (!std::mem::replace(&mut awaits_pong, true)).then(|| Frame::Ping(Default::default()));
                    due.as_ref().map(framed).or_else(ping)
                }),
                _ = pings.tick() => {
                    if self.socket.last_frame.lock().elapsed() > silence {
                        return;
                    }
                    self.if_admitted(|_| Some(Frame::Ping(Default::default())))
                }
            };
            let Some(frame) = outgoing else { continue };
            let is_last = matches!(frame, Frame::Close(_));
            if !matches!(timeout(SEND_TIMEOUT, stream.send(frame)).await, Ok(Ok(()))) {
                return;
            }
            if is_last {
                drop(self);
                return sleep(LINGER).await;
            }
        }
    }

    /// Closes the socket instead once its token is revoked.
    fn if_admitted(&mut self, frame: impl FnOnce(&mut Self) -> Option<Frame>) -> Option<Frame> {
        match door::environment(&self.hub, self.token.as_deref()) {
            Ok(_) => frame(self),
            Err(Refusal::Busy) => Some(closing(close_code::AGAIN, "the hub cannot check tokens")),
            Err(_) => Some(closing(close_code::POLICY, "the token was revoked")),
        }
    }

    fn answer(&mut self, bytes: &[u8]) -> Frame {
        // The header is one zero byte. No message can begin with one, so older clients that omit it are understood.
        let message = bytes.strip_prefix(&[0]).unwrap_or(bytes);
        let reply = answer(&self.hub, &self.environment, Some(&self.socket), message);
        let reply = reply.unwrap_or_else(|failure| refusal(&failure));
        if reply.error.is_none() && reply.identification.is_none() {
            self.carried.extend(Uuid::from_slice(&reply.instance_uid));
        }
        framed(&reply)
    }
}

impl Drop for Conversation {
    fn drop(&mut self) {
        let mut registry = self.hub.registry.lock();
        for id in &self.carried {
            if let Some(collector) = registry.collectors.get_mut(id)
                && matches!(&collector.link, Link::Socket(socket) if socket.number == self.socket.number)
            {
                collector.disconnect();
            }
        }
    }
}

fn framed(message: &ServerToAgent) -> Frame {
    Frame::binary([&[0], message.encode_to_vec().as_slice()].concat())
}

fn closing(code: u16, reason: &'static str) -> Frame {
    Frame::Close(Some(CloseFrame { code, reason: reason.into() }))
}

/// axum hides the type of its WebSocket errors, so only their text tells them apart.
fn is_too_long(error: &axum::Error) -> bool {
    error.source().is_some_and(|cause| cause.to_string().contains("too long"))
}
