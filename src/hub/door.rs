//! What every request from a collector passes: its token, and the limits on its body.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use http::{StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::SizeHint;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::Hub;
use super::tokens::Role;

/// After inflating.
pub const MAX_MESSAGE_BYTES: usize = 4 * 1024 * 1024;
pub const RETRY_AFTER: Duration = Duration::from_secs(30);
pub const BODY_TIMEOUT: Duration = Duration::from_secs(30);
const BODIES_AT_ONCE: usize = 16;
/// A body this short costs no more than its connection does, so heartbeats never wait behind large ones.
pub const SHORT_BODY_BYTES: u64 = 16 * 1024;
const TURN_TIMEOUT: Duration = Duration::from_secs(2);
const PROTOBUF: &str = "application/x-protobuf";

#[derive(Clone, Copy, Debug)]
pub enum Refusal {
    Unauthenticated,
    NotProtobuf,
    TooLarge,
    /// With the limit.
    TooManyEntries(usize),
    Malformed,
    Busy,
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        match self {
            Self::Unauthenticated => {
                (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], "a collector's token is needed")
                    .into_response()
            }
            Self::NotProtobuf => {
                (StatusCode::UNSUPPORTED_MEDIA_TYPE, "send application/x-protobuf, plain or as gzip").into_response()
            }
            Self::TooLarge => {
                (StatusCode::PAYLOAD_TOO_LARGE, format!("the limit is {MAX_MESSAGE_BYTES} bytes")).into_response()
            }
            Self::TooManyEntries(most) => (StatusCode::PAYLOAD_TOO_LARGE, too_many_entries(most)).into_response(),
            Self::Malformed => (StatusCode::BAD_REQUEST, "the request is incomplete or malformed").into_response(),
            Self::Busy => {
                (StatusCode::SERVICE_UNAVAILABLE, [(header::RETRY_AFTER, RETRY_AFTER.as_secs())]).into_response()
            }
        }
    }
}

pub fn too_many_entries(most: usize) -> String {
    format!("the limit is {most} list entries in one message")
}

/// Bounds how many bodies are in memory at once.
pub struct Turns(Semaphore);

/// Held until the body is dropped.
pub type Turn<'a> = SemaphorePermit<'a>;

impl Turns {
    pub fn new() -> Self {
        Self(Semaphore::new(BODIES_AT_ONCE))
    }

    /// A short one needs none.
    pub async fn for_body(&self, body: SizeHint) -> Result<Option<Turn<'_>>, Refusal> {
        if body.upper().is_some_and(|bytes| bytes <= SHORT_BODY_BYTES) {
            return Ok(None);
        }
        self.within(TURN_TIMEOUT).await.map(Some).ok_or(Refusal::Busy)
    }

    pub async fn within(&self, patience: Duration) -> Option<Turn<'_>> {
        tokio::time::timeout(patience, self.0.acquire()).await.ok()?.ok()
    }
}

/// The environment that a collector's token fixes.
pub fn environment(hub: &Hub, token: Option<&str>) -> Result<Arc<str>, Refusal> {
    match hub.tokens.role_of(token) {
        Ok(Some(Role::Collector(environment))) => Ok(environment),
        Ok(_) => Err(Refusal::Unauthenticated),
        Err(_) => Err(Refusal::Busy),
    }
}

pub async fn body(request: Request) -> Result<Bytes, Refusal> {
    let (head, body) = request.into_parts();
    let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
    let is_gzip = match header(header::CONTENT_ENCODING) {
        _ if !header(header::CONTENT_TYPE).is_some_and(|kind| kind.starts_with(PROTOBUF)) => {
            return Err(Refusal::NotProtobuf);
        }
        None | Some("identity") => false,
        Some("gzip") => true,
        Some(_) => return Err(Refusal::NotProtobuf),
    };
    let bytes = match tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, MAX_MESSAGE_BYTES).collect()).await {
        Ok(Ok(collected)) => collected.to_bytes(),
        Ok(Err(error)) if error.is::<LengthLimitError>() => return Err(Refusal::TooLarge),
        _ => return Err(Refusal::Malformed),
    };
    if !is_gzip {
        return Ok(bytes);
    }
    let mut inflated = Vec::new();
    let mut decoder = MultiGzDecoder::new(&*bytes).take(MAX_MESSAGE_BYTES as u64 + 1);
    decoder.read_to_end(&mut inflated).map_err(|_| Refusal::Malformed)?;
    if inflated.len() > MAX_MESSAGE_BYTES { Err(Refusal::TooLarge) } else { Ok(inflated.into()) }
}

pub fn protobuf(message: Vec<u8>) -> Response {
    ([(header::CONTENT_TYPE, PROTOBUF)], message).into_response()
}
