//! One HTTP/2 connection, which carries both the gRPC calls and the request for a token.

use std::time::Duration;

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::uri::PathAndQuery;
use http::{HeaderValue, StatusCode, Uri};
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::http2::{Builder, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tonic::body::Body;

use super::{Fault, Host, Obstacle, Protection};
use crate::base::grpc::{Stream, Verbatim, root_cause};

const MAX_FORM_REPLY_BYTES: usize = 64 * 1024;

pub struct Http {
    pub host: Host,
    pub protection: Protection,
    origin: Uri,
    sender: SendRequest<Body>,
    max_reply_bytes: usize,
}

impl Http {
    pub async fn over(
        stream: Box<dyn Stream>,
        host: &Host,
        protection: Protection,
        max_reply_bytes: usize,
    ) -> Result<Self, Obstacle> {
        let scheme = if protection == Protection::Cleartext { "http" } else { "https" };
        let origin = format!("{scheme}://{host}").parse().map_err(|error| Obstacle::unreachable(host, error))?;
        let (sender, connection) = Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(Duration::from_secs(30))
            .keep_alive_while_idle(true)
            .handshake(TokioIo::new(stream))
            .await
            .map_err(|error| Obstacle::unreachable(host, root_cause(&error)))?;
        tokio::spawn(connection);
        Ok(Self { host: host.clone(), protection, origin, sender, max_reply_bytes })
    }

    pub fn is_closed(&self) -> bool {
        self.sender.is_closed()
    }

    /// A unary gRPC call. Dropping the future resets its stream, which cancels it on the server.
    pub async fn call(&self, path: &'static str, token: Option<HeaderValue>, message: Bytes) -> Result<Bytes, Fault> {
        let mut sender = self.sender.clone();
        let service = tower::service_fn(move |mut request: http::Request<Body>| {
            request.headers_mut().extend(token.clone().map(|token| (AUTHORIZATION, token)));
            sender.send_request(request)
        });
        let mut grpc = tonic::client::Grpc::with_origin(service, self.origin.clone())
            .max_decoding_message_size(self.max_reply_bytes);
        Ok(grpc.unary(tonic::Request::new(message), PathAndQuery::from_static(path), Verbatim).await?.into_inner())
    }

    pub async fn post_form(&self, path: &str, form: String) -> Result<(StatusCode, Bytes), Fault> {
        let request = http::Request::post(format!("https://{}{path}", self.host))
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(Body::new(Full::new(Bytes::from(form))))
            .map_err(|error| Obstacle::unreachable(&self.host, error))?;
        let response =
            self.sender.clone().send_request(request).await.map_err(|error| Fault::Lost(root_cause(&error)))?;
        let (head, body) = response.into_parts();
        let body = Limited::new(body, MAX_FORM_REPLY_BYTES).collect().await.map_err(|_| Fault::Garbled)?;
        Ok((head.status, body.to_bytes()))
    }
}
