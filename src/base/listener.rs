//! Serves HTTP/1.1, HTTP/2, gRPC and WebSocket on one port.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use super::grpc::Stream;

/// How long a peer may take over its handshake, and over a request's headers.
const GREETING_TIMEOUT: Duration = Duration::from_secs(20);

/// Runs until it is dropped, which also closes its connections.
pub async fn serve(listener: TcpListener, tls: Option<Arc<ServerConfig>>, router: Router) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok((socket, _)) => drop(connections.spawn(converse(socket, tls.clone(), router.clone()))),
                Err(error) => {
                    // Usually out of file descriptors, which passes as connections close.
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(200)).await;
                }
            },
        }
    }
}

async fn converse(socket: TcpStream, tls: Option<Arc<ServerConfig>>, router: Router) -> Option<()> {
    socket.set_nodelay(true).ok()?;
    tokio::time::timeout(GREETING_TIMEOUT, socket.readable()).await.ok()?.ok()?;
    let stream: Box<dyn Stream> = match tls {
        Some(tls) => Box::new(
            tokio::time::timeout(GREETING_TIMEOUT, Box::pin(TlsAcceptor::from(tls).accept(socket))).await.ok()?.ok()?,
        ),
        None => Box::new(socket),
    };
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new()).header_read_timeout(GREETING_TIMEOUT);
    builder.serve_connection_with_upgrades(TokioIo::new(stream), TowerToHyperService::new(router)).await.ok()
}

/// Completes on Ctrl-C or SIGTERM.
pub async fn termination() {
    #[cfg(unix)]
    if let Ok(mut terminate) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()) {
        tokio::select! {
            _ = terminate.recv() => return,
            Ok(()) = tokio::signal::ctrl_c() => return,
        }
    }
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}
