//! MCP over streamable HTTP, stateless, for callers who each hold a bearer token.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{CONTENT_LENGTH, RETRY_AFTER, WWW_AUTHENTICATE};
use http_body_util::BodyExt;
use hyper::body::Frame;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rustls::ServerConfig;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use super::handler::AnswerCopy;
use super::lines::{self, MAX_REQUEST_BYTES};
use super::{Handler, stdio};
use crate::base::{listener, tls, token};
use crate::policy::Caller;
use crate::settings::{Fault, Faults, HttpSettings};
use crate::tools::Toolbox;

pub const PATH: &str = "/api/mcp";
const MAX_IN_FLIGHT: usize = 256;
const BODY_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(20);

/// An endpoint whose settings are safe for its address.
pub struct Endpoint {
    tls: Option<Arc<ServerConfig>>,
    config: StreamableHttpServerConfig,
}

struct Shared {
    toolbox: Arc<Toolbox>,
    service: StreamableHttpService<Handler, NeverSessionManager>,
    in_flight: Semaphore,
}

impl Endpoint {
    pub fn new(address: SocketAddr, settings: &HttpSettings) -> Result<Self, Faults> {
        let mut faults = Faults::default();
        if !address.ip().is_loopback() && settings.certificate.is_none() && !settings.behind_tls_proxy {
            faults.0.push(Fault::at(
                "Http:Certificate",
                "is required off loopback, unless Http:BehindTlsProxy says that a proxy provides TLS",
            ));
        }
        if address.ip().is_unspecified() && settings.allowed_hosts.is_empty() {
            faults.0.push(Fault::at(
                "Http:AllowedHosts",
                "must list the names by which clients reach a server that listens everywhere",
            ));
        }
        let tls = settings.certificate.as_deref().map(|certificate| {
            tls::Identity::from_pem_files(certificate, settings.key.as_deref().unwrap_or(certificate))
                .and_then(tls::server_config)
        });
        let tls =
            tls.transpose().map_err(|failure| Fault::at("Http:Certificate", format!("is unusable: {failure}")))?;

        let own_address =
            Some(address.ip()).filter(|address| !address.is_unspecified()).map(|address| address.to_string());
        let hosts = ["localhost", "127.0.0.1", "::1"]
            .map(String::from)
            .into_iter()
            .chain(own_address)
            .chain(settings.allowed_hosts.clone());
        let local_origins = ["http://localhost:*", "http://127.0.0.1:*", "http://[::1]:*"].map(String::from);
        let local_origins = local_origins.into_iter().filter(|_| address.ip().is_loopback());
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(MAX_REQUEST_BYTES)
            .with_allowed_hosts(hosts)
            .with_allowed_origins(settings.allowed_origins.iter().map(|origin| with_port(origin)).chain(local_origins))
            .enforce_origin_validation();
        faults.or(Self { tls, config })
    }

    pub fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }

    /// Serves until a signal comes.
    pub async fn serve(self, socket: TcpListener, toolbox: Arc<Toolbox>) {
        let handler = Handler::new(toolbox.clone());
        let service = StreamableHttpService::new(move || Ok(handler.clone()), Arc::default(), self.config);
        let shared = Arc::new(Shared { toolbox: toolbox.clone(), service, in_flight: Semaphore::new(MAX_IN_FLIGHT) });
        let router = Router::new().route(PATH, axum::routing::any(respond)).with_state(shared);
        let stopping = async {
            listener::termination().await;
            tokio::time::timeout(stdio::GRACE, toolbox.drain()).await.ok();
        };
        tokio::select! {
            () = listener::serve(socket, self.tls, router) => {}
            () = stopping => {}
        }
    }
}

/// rmcp takes an origin without a port for one on any port.
fn with_port(origin: &str) -> String {
    let exact =
        |url: url::Url| Some(format!("{}://{}:{}", url.scheme(), url.host_str()?, url.port_or_known_default()?));
    origin.parse().ok().and_then(exact).unwrap_or_else(|| origin.to_owned())
}

async fn respond(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let caller = token::bearer(request.headers()).map(|token| Caller::Bearer { sha256: token::sha256_hex(token) });
    let Some(caller) = caller.filter(|caller| shared.toolbox.gate().policy().read().authenticates(caller)) else {
        tracing::warn!("refused a request without a valid token");
        return (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], "A valid bearer token is required.\n")
            .into_response();
    };
    let Ok(_place) = shared.in_flight.try_acquire() else {
        return (StatusCode::SERVICE_UNAVAILABLE, [(RETRY_AFTER, "1")], "Too many requests are in flight.\n")
            .into_response();
    };
    let (mut head, body) = request.into_parts();
    let body = match tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(body, MAX_REQUEST_BYTES)).await {
        Ok(Ok(body)) => body,
        Ok(Err(_)) => {
            return (StatusCode::PAYLOAD_TOO_LARGE, "The body is larger than 4 MiB, or was cut short.\n")
                .into_response();
        }
        Err(_) => return StatusCode::REQUEST_TIMEOUT.into_response(),
    };
    let answer = AnswerCopy::default();
    head.extensions.insert(caller);
    head.extensions.insert(answer.clone());
    let mut response = shared.service.handle(Request::from_parts(head, Body::from(body))).await;
    response.headers_mut().remove(CONTENT_LENGTH);
    let amend = move |frame: Frame<Bytes>| frame.map_data(|message| with_structured_content(message, &answer));
    response.map(|body| Body::new(body.map_frame(amend)))
}

/// rmcp sends each message as one frame: bare, or as a server-sent event where progress came first.
fn with_structured_content(frame: Bytes, answer: &AnswerCopy) -> Bytes {
    let event = frame.strip_prefix(b"data: ").and_then(|event| event.strip_suffix(b"\n\n"));
    let message = event.unwrap_or(&frame);
    let Some(answer) = answer.0.get().filter(|_| lines::is_result(message)) else { return frame };
    let mut amended = message.to_vec();
    lines::splice(&mut amended, answer);
    if event.is_some() { [b"data: ", &*amended, b"\n\n"].concat() } else { amended }.into()
}
