//! OpAMP over one WebSocket. Behind a proxy it carries many collectors.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use prost::Message;
use tokio::io::{Join, ReadHalf, WriteHalf};
use tokio::sync::mpsc;
use tokio::time::{Instant, interval_at, sleep, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message as Frame};
use uuid::Uuid;

use super::exchange::{self, LastReply};
use super::meter::{Meter, READ_BYTES};
use crate::hub::Hub;
use crate::hub::collector::{Link, Socket};
use crate::hub::door::{self, Refusal};
use crate::otel::opamp::ServerToAgent;

const SEND_TIMEOUT: Duration = Duration::from_secs(30);
/// Closing a socket with unread input resets it, which could lose the frame that says why.
const LINGER: Duration = Duration::from_secs(1);

type Wire<'a> = Join<Meter<'a, ReadHalf<TokioIo<Upgraded>>>, WriteHalf<TokioIo<Upgraded>>>;

pub async fn hold(hub: Arc<Hub>, token: Option<String>, environment: Arc<str>, upgrade: OnUpgrade) {
    let Ok(upgraded) = upgrade.await else { return };
    let (input, output) = tokio::io::split(TokioIo::new(upgraded));
    let mut stream = framed(tokio::io::join(Meter::new(input, &hub.socket_turns), output)).await;
    let (wake, mut woken) = mpsc::unbounded_channel();
    let last_frame = Arc::new(Instant::now().into_std().into());
    let socket = Socket { number: hub.sockets.fetch_add(1, Ordering::Relaxed), wake, last_frame };
    let mut conversation =
        Conversation { hub: &hub, token, environment, socket, carried: HashSet::new(), awaits_pong: false };
    let period = hub.timing.silence / 3;
    let mut pings = interval_at(Instant::now() + period, period);
    let farewell = loop {
        let reaction = tokio::select! {
            frame = stream.next() => {
                let is_message = matches!(frame, Some(Ok(Frame::Binary(_))));
                let reaction = conversation.hear(frame);
                if is_message {
                    stream = renewed(stream).await;
                }
                reaction
            }
            Some(id) = woken.recv() => conversation.deliver(id),
            _ = pings.tick() => conversation.check_on_peer(),
        };
        match reaction {
            Ok(None) => {}
            Ok(Some(frame)) => {
                if !matches!(timeout(SEND_TIMEOUT, stream.send(frame)).await, Ok(Ok(()))) {
                    return;
                }
            }
            Err(Ending::Gone) => return,
            Err(Ending::Close(code, reason)) => break CloseFrame { code, reason: reason.into() },
        }
    };
    drop(conversation);
    timeout(SEND_TIMEOUT, stream.close(Some(farewell))).await.ok();
    sleep(LINGER).await;
}

async fn framed(wire: Wire<'_>) -> WebSocketStream<Wire<'_>> {
    let config = WebSocketConfig::default().read_buffer_size(READ_BYTES).write_buffer_size(0);
    WebSocketStream::from_raw_socket(wire, Role::Server, Some(config)).await
}

/// Gives back the message's turn, and the buffers, which would otherwise stay as long as the longest message.
async fn renewed(mut stream: WebSocketStream<Wire<'_>>) -> WebSocketStream<Wire<'_>> {
    // Half a pong may still be unsent. If this fails, so does the reply.
    timeout(SEND_TIMEOUT, stream.flush()).await.ok();
    let mut wire = stream.into_inner();
    wire.reader_mut().end_message();
    framed(wire).await
}

enum Ending {
    /// There is nobody to tell why.
    Gone,
    Close(CloseCode, &'static str),
}

impl From<Error> for Ending {
    fn from(error: Error) -> Self {
        match error {
            Error::Io(error) => match error.kind() {
                ErrorKind::FileTooLarge => Self::Close(CloseCode::Size, "message too large"),
                ErrorKind::TimedOut => Self::Close(CloseCode::Again, "the hub is busy, or the message came too slowly"),
                _ => Self::Gone,
            },
            _ => Self::Close(CloseCode::Protocol, "malformed frame"),
        }
    }
}

struct Conversation<'a> {
    hub: &'a Hub,
    token: Option<String>,
    environment: Arc<str>,
    socket: Socket,
    carried: HashSet<Uuid>,
    awaits_pong: bool,
}

/// What to send, if anything.
type Reaction = Result<Option<Frame>, Ending>;

impl Conversation<'_> {
    fn hear(&mut self, frame: Option<Result<Frame, Error>>) -> Reaction {
        *self.socket.last_frame.lock() = Instant::now().into_std();
        self.awaits_pong = false;
        match frame.ok_or(Ending::Gone)?? {
            Frame::Binary(bytes) => self.answer(&bytes),
            Frame::Text(_) => Err(Ending::Close(CloseCode::Unsupported, "OpAMP messages are binary")),
            _ => Ok(None),
        }
    }

    fn answer(&mut self, bytes: &[u8]) -> Reaction {
        self.check_token()?;
        // The header is one zero byte. No message can begin with one, so older clients that omit it are understood.
        let message = bytes.strip_prefix(&[0]).unwrap_or(bytes);
        let reply = super::answer(self.hub, &self.environment, Some(&self.socket), message);
        let reply = reply.unwrap_or_else(|failure| super::refusal(&failure));
        if reply.error.is_none() && reply.identification.is_none() {
            self.carried.extend(Uuid::from_slice(&reply.instance_uid));
        }
        Ok(Some(with_header(&reply)))
    }

    /// Sends whatever is due to a collector, or else asks for a sign of life.
    fn deliver(&mut self, id: Uuid) -> Reaction {
        self.check_token()?;
        Ok(match exchange::due(&mut self.hub.registry.lock(), id, LastReply::Delivered) {
            Ok(Some(order)) => Some(with_header(&order)),
            Ok(None) => (!std::mem::replace(&mut self.awaits_pong, true)).then_some(Frame::Ping(Default::default())),
            // Its next message tries again.
            Err(_) => None,
        })
    }

    fn check_on_peer(&self) -> Reaction {
        if self.socket.last_frame.lock().elapsed() > self.hub.timing.silence {
            return Err(Ending::Gone);
        }
        self.check_token().map(|()| Some(Frame::Ping(Default::default())))
    }

    fn check_token(&self) -> Result<(), Ending> {
        match door::environment(self.hub, self.token.as_deref()) {
            Ok(_) => Ok(()),
            Err(Refusal::Busy) => Err(Ending::Close(CloseCode::Again, "the hub cannot check tokens")),
            Err(_) => Err(Ending::Close(CloseCode::Policy, "the token was revoked")),
        }
    }
}

impl Drop for Conversation<'_> {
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

fn with_header(message: &ServerToAgent) -> Frame {
    Frame::binary([&[0], message.encode_to_vec().as_slice()].concat())
}
