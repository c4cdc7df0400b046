//! MCP over stdin and stdout, with a bound on everything that a client can pile up.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{ClientJsonRpcMessage, GetExtensions, ServerJsonRpcMessage};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServiceExt};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, BufWriter};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::Handler;
use super::lines::{self, MAX_REQUEST_BYTES};
use super::streams::{self, Input, Output};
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
        // Boxed futures are moved into their tasks without being copied.
        match handler.into_dyn().serve_with_ct(transport, abandon.clone()).await {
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

/// Each stream has a task, so that a client that stops reading or writing blocks nothing else.
struct Stdio {
    incoming: mpsc::Receiver<Incoming>,
    outgoing: mpsc::Sender<Vec<u8>>,
    in_flight: Arc<Semaphore>,
    ending: CancellationToken,
}

impl Stdio {
    /// Also gives what completes once the transport has been dropped and all its output written.
    fn open(ending: &CancellationToken) -> io::Result<(Self, JoinHandle<()>)> {
        let (requests, incoming) = mpsc::channel(MAX_QUEUED_LINES);
        let (outgoing, replies) = mpsc::channel(MAX_QUEUED_LINES);
        let (input, output) = (streams::input()?, streams::output()?);
        let (input_ended, output_ended) = (ending.clone().drop_guard(), ending.clone().drop_guard());
        tokio::spawn(async move {
            read_requests(input, requests).await.ok();
            drop(input_ended);
        });
        let written = tokio::spawn(async move {
            write_replies(output, replies).await.ok();
            drop(output_ended);
        });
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

async fn read_requests(input: Input, requests: mpsc::Sender<Incoming>) -> io::Result<()> {
    let mut input = BufReader::new(input);
    let mut is_line_start = true;
    loop {
        let mut line = Vec::new();
        if (&mut input).take(MAX_REQUEST_BYTES as u64 + 1).read_until(b'\n', &mut line).await? == 0 {
            return Ok(());
        }
        // The rest of a line that was too long is passed over.
        if is_line_start && !line.trim_ascii().is_empty() && requests.send(lines::decode(&line)).await.is_err() {
            return Ok(());
        }
        is_line_start = line.ends_with(b"\n");
    }
}

async fn write_replies(output: Output, mut replies: mpsc::Receiver<Vec<u8>>) -> io::Result<()> {
    let mut output = BufWriter::new(output);
    while let Some(mut line) = replies.recv().await {
        line.push(b'\n');
        output.write_all(&line).await?;
        if replies.is_empty() {
            output.flush().await?;
        }
    }
    output.flush().await
}
