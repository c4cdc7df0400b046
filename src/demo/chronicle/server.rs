//! The simulator's port and thread.

use std::error::Error;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use axum::Router;
use axum::extract::Request;
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use tokio_util::sync::CancellationToken;

use super::Service;
use crate::base::{Failure, Result, listener, tls};

type Fallible<T> = Result<T, Box<dyn Error>>;

/// Serves until it is dropped.
pub struct Server {
    pub port: u16,
    stop: CancellationToken,
    thread: Option<JoinHandle<Option<()>>>,
}

impl Server {
    pub fn start(service: Arc<Service>, port: u16) -> Result<Self> {
        let started = Self::spawn(service, port);
        started.map_err(|error| Failure::unavailable(format!("The simulated Chronicle cannot start: {error}")))
    }

    fn spawn(service: Arc<Service>, port: u16) -> Fallible<Self> {
        let (socket, tls) = (TcpListener::bind((Ipv4Addr::LOCALHOST, port))?, self_signed()?);
        socket.set_nonblocking(true)?;
        let (port, stop) = (socket.local_addr()?.port(), CancellationToken::new());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let serving = stop.clone().run_until_cancelled_owned(serve(socket, tls, service));
        let thread =
            thread::Builder::new().name("simulated-chronicle".to_owned()).spawn(move || runtime.block_on(serving))?;
        Ok(Self { port, stop, thread: Some(thread) })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop.cancel();
        drop(self.thread.take().map(JoinHandle::join));
    }
}

async fn serve(socket: TcpListener, tls: Arc<ServerConfig>, service: Arc<Service>) {
    let handler = service.clone();
    let router = Router::new().fallback(async move |request: Request| handler.handle(request).await);
    // A cut ends one round of serving, and its connections with it, while the port stays open.
    while let Ok(port) = socket.try_clone().and_then(tokio::net::TcpListener::from_std) {
        tokio::select! {
            () = listener::serve(port, Some(tls.clone()), router.clone()) => {}
            () = service.cut.notified() => {}
        }
    }
}

/// A development server makes a new certificate on every start.
fn self_signed() -> Fallible<Arc<ServerConfig>> {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned(), "127.0.0.1".to_owned()])?;
    let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    Ok(tls::server_config(tls::Identity { chain: vec![made.cert.der().clone()], key })?)
}
