//! gRPC connections, and what their errors mean to a caller.

use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tonic::Status;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::transport::{Channel, Endpoint};

use super::doctor::TRY_AGAIN;
use super::{Code, Failure, Result, text};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A byte stream, encrypted or not.
pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Where a server listens. An IPv6 host has no brackets.
#[derive(Clone, Debug)]
pub struct Address {
    pub host: String,
    pub port: u16,
    pub tls: Option<Arc<ClientConfig>>,
}

impl Address {
    pub fn authority(&self) -> String {
        let Self { host, port, .. } = self;
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }

    /// Opens a connection that speaks `protocol`, which is `h2` or `http/1.1`.
    pub async fn connect(&self, protocol: &str) -> io::Result<Box<dyn Stream>> {
        let connecting = async {
            let socket = TcpStream::connect((self.host.as_str(), self.port)).await?;
            socket.set_nodelay(true)?;
            let Some(tls) = &self.tls else { return Ok(Box::new(socket) as Box<dyn Stream>) };
            let name = ServerName::try_from(self.host.clone()).map_err(io::Error::other)?;
            let mut config = ClientConfig::clone(tls);
            config.alpn_protocols = vec![protocol.into()];
            Ok(Box::new(TlsConnector::from(Arc::new(config)).connect(name, socket).await?))
        };
        tokio::time::timeout(CONNECT_TIMEOUT, connecting).await?
    }

    /// A channel that connects on first use, and again whenever the connection is lost.
    pub fn channel(&self) -> Result<Channel> {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        let endpoint = Endpoint::from_shared(format!("{scheme}://{}", self.authority()))
            .map_err(|_| Failure::unavailable("The configured host is not a valid host name."))?
            .http2_keep_alive_interval(Duration::from_secs(30))
            .keep_alive_timeout(Duration::from_secs(10));
        let address = self.clone();
        Ok(endpoint.connect_with_connector_lazy(tower::service_fn(move |_| {
            let address = address.clone();
            async move { address.connect("h2").await.map(TokioIo::new) }
        })))
    }
}

/// What a failed read from `backend` means. `denied` is the code for a refusal of our credentials.
pub fn read_failure(backend: &str, denied: Code, status: &Status) -> Failure {
    use tonic::Code::*;
    let cause = status.source().map_or_else(|| status.message().to_owned(), root_cause);
    let cause = text::clip(cause.lines().next().unwrap_or_default(), 300);
    match status.code() {
        PermissionDenied | Unauthenticated => Failure::new(denied, format!("{backend} refused our credentials.")),
        DeadlineExceeded => Failure::timeout(format!("{backend} did not answer in time. Ask for less, or try again.")),
        Unimplemented => Failure::unsupported(format!("This version of {backend} cannot do that.")),
        OutOfRange | ResourceExhausted => {
            Failure::refused(format!("{backend}'s reply is too large ({cause}). Ask for less."))
        }
        InvalidArgument => Failure::invalid_argument(cause),
        NotFound => Failure::not_found(cause),
        FailedPrecondition => Failure::refused(cause),
        _ => Failure::unavailable(format!("{backend} did not answer ({cause}). {TRY_AGAIN}")),
    }
}

/// The innermost error, which is the one that says what happened.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// Passes messages as bytes, so that they can be looked at before they are decoded, and a call path is compiled once.
#[derive(Clone, Copy)]
pub struct Verbatim;

impl Codec for Verbatim {
    type Encode = Bytes;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Verbatim {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, message: Bytes, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put(message);
        Ok(())
    }
}

impl Decoder for Verbatim {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}
