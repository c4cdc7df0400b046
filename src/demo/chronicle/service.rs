//! The HTTP side of the simulator: tokens, gRPC framing, the log of calls and injected faults.

use std::collections::{HashMap, VecDeque};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use http_body_util::StreamBody;
use hyper::body::Frame;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::Notify;
use tonic::Status;
use uuid::Uuid;

use super::{Call, Fault, Release, World, answers};
use crate::chronicle::wire::rpc;

pub const TOKEN_PATH: &str = "/connect/token";
/// The public development credentials of Chronicle.
pub const CLIENT_ID: &str = "chronicle-dev-client";
pub const CLIENT_SECRET: &str = "chronicle-dev-secret";
/// A bearer token that is always valid.
pub const API_KEY: &str = "simulated-api-key";

const MAX_REQUEST_BYTES: usize = 1 << 20;
const MAX_LOGGED_CALLS: usize = 20_000;
pub const FRAME_HEADER_BYTES: usize = 5;

type Rule = Box<dyn FnMut(&Call) -> Option<Fault> + Send>;

pub struct Service {
    pub state: Mutex<State>,
    /// Each hanging call holds a clone.
    pub hanging: Arc<()>,
    /// Asks the server to cut its connections.
    pub cut: Notify,
}

pub struct State {
    pub release: Release,
    pub world: World,
    pub calls: VecDeque<Call>,
    pub commands: Vec<Call>,
    pub rules: Vec<Rule>,
    /// Each token, with its expiry.
    pub tokens: HashMap<String, Instant>,
    pub tokens_issued: usize,
}

impl Service {
    pub fn new(release: Release, world: World) -> Self {
        let (calls, commands, rules, tokens) = Default::default();
        let state = State { release, world, calls, commands, rules, tokens, tokens_issued: 0 };
        Self { state: Mutex::new(state), hanging: Arc::default(), cut: Notify::new() }
    }

    pub async fn handle(&self, request: Request) -> Response {
        let (head, body) = request.into_parts();
        let Ok(body) = to_bytes(body, MAX_REQUEST_BYTES).await else {
            return StatusCode::BAD_REQUEST.into_response();
        };
        let (response, fault) = self.state.lock().receive(&head, body);
        match fault {
            Some(Fault::Delay(delay)) => tokio::time::sleep(delay).await,
            Some(Fault::Hang) => {
                let _counted = self.hanging.clone();
                std::future::pending().await
            }
            Some(Fault::Drop | Fault::DropReply) => {
                self.cut.notify_one();
                std::future::pending().await
            }
            _ => {}
        }
        response
    }
}

impl State {
    fn receive(&mut self, head: &Parts, body: Bytes) -> (Response, Option<Fault>) {
        let path = head.uri.path();
        let request = match path {
            TOKEN_PATH => body,
            // The real server refuses with a bare HTTP status, and no gRPC one.
            _ if !self.admits(head) => return (StatusCode::UNAUTHORIZED.into_response(), None),
            _ if body.len() < FRAME_HEADER_BYTES => return (StatusCode::BAD_REQUEST.into_response(), None),
            _ => body.slice(FRAME_HEADER_BYTES..),
        };
        let mut call = Call { path: path.to_owned(), request, received: Instant::now(), reply_bytes: 0 };
        let fault = self.rules.iter_mut().find_map(|rule| rule(&call));
        let (response, reply_bytes) = match &fault {
            None | Some(Fault::Delay(_) | Fault::DropReply) if path == TOKEN_PATH => (self.issue_token(head, &call), 0),
            None | Some(Fault::Delay(_) | Fault::DropReply) => {
                grpc(answers::to(&call, self.release, self.world.as_of_now()))
            }
            Some(Fault::Exception(message)) => grpc(answers::exception(&call, self.release, message)),
            Some(Fault::Status(code)) => grpc(Err(Status::new(*code, "An injected fault."))),
            Some(Fault::Http(status)) => (StatusCode::from_u16(*status).unwrap_or_default().into_response(), 0),
            Some(Fault::Garbage) => grpc(Ok(vec![0xff; 64])),
            Some(Fault::Reply(reply)) => grpc(Ok(reply.clone())),
            Some(Fault::Huge(size)) => huge(*size),
            Some(Fault::Hang | Fault::Drop) => (Response::default(), 0),
        };
        call.reply_bytes = reply_bytes;
        self.log(call);
        (response, fault)
    }

    fn log(&mut self, call: Call) {
        if call.is_command() {
            self.commands.push(call.clone());
        }
        if self.calls.len() == MAX_LOGGED_CALLS {
            self.calls.pop_front();
        }
        if call.path != TOKEN_PATH {
            self.calls.push_back(call);
        }
    }

    fn admits(&self, head: &Parts) -> bool {
        let token = header(head, &AUTHORIZATION).strip_prefix("Bearer ").unwrap_or_default();
        let is_valid = token == API_KEY || self.tokens.get(token).is_some_and(|expiry| Instant::now() < *expiry);
        is_valid || head.uri.path() == rpc::DESCRIPTOR_SET.path
    }

    fn issue_token(&mut self, head: &Parts, call: &Call) -> Response {
        let form: HashMap<_, _> = url::form_urlencoded::parse(&call.request).collect();
        let has = |key: &str, value: &str| form.get(key).is_some_and(|sent| sent == value);
        let is_form = header(head, &CONTENT_TYPE).starts_with("application/x-www-form-urlencoded");
        let (status, reply) = if !is_form || !has("grant_type", "client_credentials") {
            (StatusCode::BAD_REQUEST, json!({ "error": "invalid_request" }))
        } else if !has("client_id", &self.world.client.0) || !has("client_secret", &self.world.client.1) {
            (StatusCode::UNAUTHORIZED, json!({ "error": "invalid_client" }))
        } else {
            let (token, seconds) = (Uuid::new_v4().to_string(), self.world.token_seconds);
            self.tokens.insert(token.clone(), Instant::now() + Duration::from_secs(seconds.into()));
            self.tokens_issued += 1;
            (StatusCode::OK, json!({ "access_token": token, "token_type": "Bearer", "expires_in": seconds }))
        };
        (status, [(CONTENT_TYPE, "application/json")], reply.to_string()).into_response()
    }
}

fn header<'a>(head: &'a Parts, name: &HeaderName) -> &'a str {
    head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// The response, and the size of its message.
fn grpc(answer: Result<Vec<u8>, Status>) -> (Response, usize) {
    match answer {
        Ok(message) => framed(message.len() as u32, [message.into()].into_iter()),
        Err(status) => (status.into_http(), 0),
    }
}

fn huge(size: u32) -> (Response, usize) {
    static FILLER: [u8; 1 << 14] = [b'x'; 1 << 14];
    let starts = (0..size as usize).step_by(FILLER.len());
    framed(size, starts.map(move |start| Bytes::from_static(&FILLER).slice(..FILLER.len().min(size as usize - start))))
}

fn framed(size: u32, message: impl Iterator<Item = Bytes> + Send + 'static) -> (Response, usize) {
    let header = Bytes::copy_from_slice(&frame_header(size));
    let ok = HeaderMap::from_iter([(HeaderName::from_static("grpc-status"), HeaderValue::from_static("0"))]);
    let frames = [header].into_iter().chain(message).map(Frame::data).chain([Frame::trailers(ok)]);
    let body = Body::new(StreamBody::new(futures_util::stream::iter(frames.map(Ok::<_, Infallible>))));
    (([(CONTENT_TYPE, "application/grpc")], body).into_response(), size as usize)
}

/// Says that an uncompressed message of this size follows.
pub fn frame_header(size: u32) -> [u8; FRAME_HEADER_BYTES] {
    let [a, b, c, d] = size.to_be_bytes();
    [0, a, b, c, d]
}
