//! MCP over stdin and stdout, with a bound on everything that a client can pile up.

use std::io::{self, BufRead, BufWriter, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{ClientJsonRpcMessage, GetExtensions, ServerJsonRpcMessage};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServiceExt};
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::Handler;
use super::lines::{self, MAX_REQUEST_BYTES};
use crate::base::{Failure, Result, listener};

/// With this many requests unanswered, no more are read.
const MAX_IN_FLIGHT: usize = 128;
const MAX_QUEUED_LINES: usize = 8;
/// How long calls in flight get once the client has gone. Clients wait 2 s before they send a signal.
pub(super) const GRACE: Duration = Duration::from_secs(1);
const LAST_WRITE: Duration = Duration::from_millis(200);

/// Serves until stdin or stdout closes, or a signal comes.
pub async fn serve(handler: Handler) -> Result<()> {
    let ending = CancellationToken::new();
    let (transport, written) =
        Stdio::open(&ending).map_err(|error| Failure::unavailable(format!("cannot use stdio: {error}")))?;
    let abandon = CancellationToken::new();
    let mut serving = std::pin::pin!(async {
        match handler.serve_with_ct(transport, abandon.clone()).await {
            Ok(running) => running.waiting().await.map(drop).map_err(|error| Failure::unavailable(error.to_string())),
            Err(ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::Cancelled) => Ok(()),
            Err(_) => Err(Failure::unavailable("the client did not open with an MCP handshake")),
        }
    });
    let overdue = async {
        ending.run_until_cancelled(listener::termination()).await;
        ending.cancel();
        tokio::time::sleep(GRACE).await;
    };
    let result = tokio::select! {
        result = &mut serving => result,
        () = overdue => {
            abandon.cancel();
            tokio::time::timeout(LAST_WRITE, serving).await.unwrap_or(Ok(()))
        }
    };
    tokio::time::timeout(LAST_WRITE, written).await.ok();
    result
}

type Incoming = Result<ClientJsonRpcMessage, Box<ServerJsonRpcMessage>>;

/// Each stream has a thread, so that a client that stops reading or writing blocks nothing else.
struct Stdio {
    incoming: mpsc::Receiver<Incoming>,
    outgoing: mpsc::Sender<Vec<u8>>,
    in_flight: Arc<Semaphore>,
    ending: CancellationToken,
}

impl Stdio {
    /// Also gives what completes once the transport has been dropped and all its output written.
    fn open(ending: &CancellationToken) -> io::Result<(Self, oneshot::Receiver<()>)> {
        let (requests, incoming) = mpsc::channel(MAX_QUEUED_LINES);
        let (outgoing, replies) = mpsc::channel(MAX_QUEUED_LINES);
        let (finished, written) = oneshot::channel();
        let (input_ended, output_ended) = (ending.clone().drop_guard(), ending.clone().drop_guard());
        std::thread::Builder::new().name("stdin".into()).spawn(move || {
            read_requests(&requests).ok();
            drop((requests, input_ended));
        })?;
        std::thread::Builder::new().name("stdout".into()).spawn(move || {
            write_replies(replies).ok();
            drop((finished, output_ended));
        })?;
        Ok((
            Self { incoming, outgoing, in_flight: Semaphore::new(MAX_IN_FLIGHT).into(), ending: ending.clone() },
            written,
        ))
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let (line, outgoing) = (lines::encode(&message), self.outgoing.clone());
        async move { outgoing.send(line?).await.map_err(|_| io::ErrorKind::BrokenPipe.into()) }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            let place = self.in_flight.clone().acquire_owned().await.ok()?;
            // Replies that the client is not reading hold back its next request.
            drop(self.outgoing.reserve().await.ok()?);
            let incoming = tokio::select! {
                biased;
                incoming = self.incoming.recv() => incoming?,
                () = self.ending.cancelled() => return None,
            };
            match incoming {
                Ok(mut message) => {
                    if let ClientJsonRpcMessage::Request(request) = &mut message {
                        // Given back when the handler drops its context.
                        request.request.extensions_mut().insert(Arc::new(place));
                    }
                    return Some(message);
                }
                // Not awaited here, where rmcp may drop us and the reply with us.
                Err(reply) => {
                    let sending = self.send(*reply);
                    tokio::spawn(async move { (sending.await, place) });
                }
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn read_requests(requests: &mpsc::Sender<Incoming>) -> io::Result<()> {
    let mut stdin = io::stdin().lock();
    loop {
        let mut line = Vec::new();
        if stdin.by_ref().take(MAX_REQUEST_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
            return Ok(());
        }
        if !line.trim_ascii().is_empty() && requests.blocking_send(lines::decode(&line)).is_err() {
            return Ok(());
        }
        if !line.ends_with(b"\n") {
            stdin.skip_until(b'\n')?;
        }
    }
}

fn write_replies(mut replies: mpsc::Receiver<Vec<u8>>) -> io::Result<()> {
    let mut stdout = BufWriter::new(io::stdout());
    while let Some(mut line) = replies.blocking_recv() {
        line.push(b'\n');
        stdout.write_all(&line)?;
        if replies.is_empty() {
            stdout.flush()?;
        }
    }
    stdout.flush()
}
