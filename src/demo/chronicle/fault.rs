//! The calls that the simulator receives, and the ways in which it can fail them.

use std::time::{Duration, Instant};

use bytes::Bytes;
use prost::Message;

use super::TOKEN_PATH;

#[derive(Clone, Debug)]
pub struct Call {
    pub path: String,
    /// The request message, without gRPC's frame.
    pub request: Bytes,
    pub received: Instant,
    /// The size of the reply message; zero if there was none.
    pub reply_bytes: usize,
}

impl Call {
    /// The last part of the path, such as `AllJobs`.
    pub fn method(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// Whether the path ends with this text. A request for a token must be named in full.
    pub fn is(&self, method: &str) -> bool {
        self.path.ends_with(method) && (self.path != TOKEN_PATH || method == TOKEN_PATH)
    }

    /// The request as this message; the default if it is no such thing.
    pub fn decode<M: Message + Default>(&self) -> M {
        M::decode(self.request.clone()).unwrap_or_default()
    }

    pub fn is_command(&self) -> bool {
        const VERBS: [&str; 8] = ["Stop", "Resume", "Delete", "Replay", "Retry", "Clear", "Perform", "Ignore"];
        VERBS.iter().any(|verb| self.method().starts_with(verb))
    }
}

/// Only with `Delay` and `DropReply` does a command take effect.
#[derive(Clone, Debug)]
pub enum Fault {
    /// This gRPC status.
    Status(tonic::Code),
    /// This bare HTTP status, as from a proxy.
    Http(u16),
    /// An exception in the server: inside the envelope, under the status OK, where the reply has one.
    Exception(String),
    /// No answer, ever.
    Hang,
    /// The true answer, this much later.
    Delay(Duration),
    /// Every connection is cut before the call is looked at.
    Drop,
    /// The call takes effect, and then every connection is cut.
    DropReply,
    /// A well-framed reply that is no protobuf message.
    Garbage,
    /// A reply of this many bytes, streamed.
    Huge(u32),
    /// This encoded message as the reply. An empty one acknowledges a command and ignores it.
    Reply(Vec<u8>),
}
