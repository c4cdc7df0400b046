//! Opens one connection, over a socket that stops reading when a single message grows too large.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use secrecy::ExposeSecret;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::task::AbortHandle;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::errors;
use crate::base::grpc::Stream;
use crate::base::tls::{self, Checks, Identity, Trust};
use crate::base::{Failure, Result};
use crate::settings::services::{ConnectionString, Host, SslMode};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
const CANCEL_TIMEOUT: Duration = Duration::from_secs(2);
/// The driver holds a whole row in memory before it yields it.
pub const LARGEST_ROW: usize = 8 << 20;

pub struct Connection {
    pub client: Client,
    /// Bytes read since the last row.
    unread: Arc<AtomicUsize>,
    driver: AbortHandle,
    host: Host,
}

impl Connection {
    /// Of several hosts, takes the first primary, or failing that a standby.
    pub async fn open(address: &ConnectionString) -> Result<Self> {
        let patience = CONNECT_TIMEOUT / u32::try_from(address.hosts.len().max(1)).unwrap_or(u32::MAX);
        let mut fallback = Err(Failure::unavailable("The connection string names no host."));
        for host in &address.hosts {
            let attempt = async {
                let connection = Self::open_host(address, host).await?;
                let is_last_resort = address.hosts.len() > 1 && connection.is_standby().await;
                Ok((connection, is_last_resort))
            };
            match tokio::time::timeout(patience, attempt).await.unwrap_or_else(|_| Err(errors::no_greeting(host))) {
                Ok((connection, false)) => return Ok(connection),
                other => fallback = fallback.or(other.map(|(standby, _)| standby)),
            }
        }
        fallback
    }

    async fn open_host(address: &ConnectionString, host: &Host) -> Result<Self> {
        let (socket, tls) = reach(address, host).await?;
        let unread = socket.unread.clone();
        let opened = driver_config(address, host.is_socket_folder()).connect_raw(socket, tls).await;
        let (client, driver) = opened.map_err(|error| errors::of_connecting(host, &error))?;
        let driver = tokio::spawn(async move { drop(driver.await) });
        Ok(Self { client, unread, driver: driver.abort_handle(), host: host.clone() })
    }

    /// Asks the server to end the statement that is running, and then closes.
    pub async fn cancel(self, address: &ConnectionString) {
        let asked = async {
            let (socket, tls) = reach(address, &self.host).await.ok()?;
            self.client.cancel_token().cancel_query_raw(socket, tls).await.ok()
        };
        tokio::time::timeout(CANCEL_TIMEOUT, asked).await.ok();
    }

    async fn is_standby(&self) -> bool {
        let row = self.client.query_typed_one("select pg_catalog.pg_is_in_recovery()", &[]).await;
        row.and_then(|row| row.try_get(0)).unwrap_or(true)
    }

    pub fn note_progress(&self) {
        self.unread.store(0, Ordering::Relaxed);
    }

    pub fn has_overflowed(&self) -> bool {
        self.unread.load(Ordering::Relaxed) > LARGEST_ROW
    }
}

/// The driver would otherwise wait for replies that may never come.
impl Drop for Connection {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

type Tls = <MakeRustlsConnect as MakeTlsConnect<Metered>>::TlsConnect;

async fn reach(address: &ConnectionString, host: &Host) -> Result<(Metered, Tls)> {
    let name = if host.is_socket_folder() { "localhost" } else { &host.name };
    let tls = MakeTlsConnect::<Metered>::make_tls_connect(&mut MakeRustlsConnect::new(tls_config(address)?), name);
    let tls = tls.map_err(|_| Failure::unavailable("The connection string's Host is not a host name."))?;
    let socket = dial(host).await.map_err(|error| errors::unreachable(host, &error))?;
    Ok((Metered { socket, unread: Arc::default() }, tls))
}

fn driver_config(address: &ConnectionString, is_folder: bool) -> Config {
    let mut config = Config::new();
    config.user(&address.username).dbname(&address.database).application_name("sluice");
    config.ssl_mode(match address.ssl_mode {
        _ if is_folder => config::SslMode::Disable,
        SslMode::Disable => config::SslMode::Disable,
        SslMode::Prefer => config::SslMode::Prefer,
        SslMode::Require | SslMode::VerifyCa | SslMode::VerifyFull => config::SslMode::Require,
    });
    if let Some(password) = &address.password {
        config.password(password.0.expose_secret());
    }
    if let Some(options) = &address.options {
        config.options(options);
    }
    if address.requires_channel_binding {
        config.channel_binding(config::ChannelBinding::Require);
    }
    config
}

/// Read anew for each connection, so that a renewed certificate needs no restart.
fn tls_config(address: &ConnectionString) -> Result<rustls::ClientConfig> {
    let checks = match (address.ssl_mode, &address.root_certificate) {
        (SslMode::VerifyFull, _) => Checks::ChainAndName,
        (SslMode::VerifyCa, _) | (SslMode::Require, Some(_)) => Checks::ChainOnly,
        _ => Checks::Nothing,
    };
    let root = address.root_certificate.as_deref().filter(|_| checks != Checks::Nothing);
    let authorities = root.map(tls::read_certificates).transpose()?.unwrap_or_default();
    // A self-signed server is its own root, which chain validation alone would refuse.
    let pinned = authorities.first().filter(|_| checks == Checks::ChainOnly).cloned();
    let identity = address
        .client_certificate
        .as_deref()
        .map(|certificate| Identity::from_pem_files(certificate, address.client_key.as_deref().unwrap_or(certificate)));
    tls::client_config(Trust { checks, authorities, pinned }, identity.transpose()?)
}

async fn dial(host: &Host) -> io::Result<Box<dyn Stream>> {
    #[cfg(unix)]
    if host.is_socket_folder() {
        return Ok(Box::new(tokio::net::UnixStream::connect(format!("{}/.s.PGSQL.{}", host.name, host.port)).await?));
    }
    let socket = TcpStream::connect((host.name.as_str(), host.port)).await?;
    socket.set_nodelay(true)?;
    Ok(Box::new(socket))
}

struct Metered {
    socket: Box<dyn Stream>,
    unread: Arc<AtomicUsize>,
}

impl AsyncRead for Metered {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        if self.unread.load(Ordering::Relaxed) > LARGEST_ROW {
            return Poll::Ready(Err(io::Error::other("it sent more than any one message may hold")));
        }
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.socket).poll_read(context, buffer))?;
        self.unread.fetch_add(buffer.filled().len() - before, Ordering::Relaxed);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Metered {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}
