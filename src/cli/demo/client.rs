//! Launches a server as an MCP client would, and calls its tools over stdio.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

const PATIENCE: Duration = Duration::from_secs(30);

pub struct Client {
    server: Child,
    requests: ChildStdin,
    replies: Lines<BufReader<ChildStdout>>,
    last_id: u64,
}

impl Client {
    /// The server's log goes to a file, and is shown only if it does not start.
    pub async fn launch(mut command: Command, log: &Path) -> io::Result<Self> {
        let mut server =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(std::fs::File::create(log)?).spawn()?;
        let (requests, replies) = server.stdin.take().zip(server.stdout.take()).ok_or(io::ErrorKind::NotConnected)?;
        let mut client = Self { server, requests, replies: BufReader::new(replies).lines(), last_id: 0 };
        let about = json!({ "name": "sluice-demo", "version": env!("CARGO_PKG_VERSION") });
        let greeting = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": about });
        if let Err(error) = client.request("initialize", greeting).await {
            let log = std::fs::read_to_string(log).unwrap_or_default();
            return Err(io::Error::other(format!("the server did not start ({error}): {}", log.trim())));
        }
        client.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).await?;
        Ok(client)
    }

    /// The tool's answer, or its `{"error": …}`.
    pub async fn call(&mut self, tool: &str, arguments: &Value) -> io::Result<Value> {
        let result = self.request("tools/call", json!({ "name": tool, "arguments": arguments })).await?;
        result.get("structuredContent").cloned().ok_or_else(|| io::Error::other(format!("{tool} gave {result}")))
    }

    /// Closing its input is how a client ends a server.
    pub async fn close(self) -> io::Result<()> {
        let Self { mut server, requests, .. } = self;
        drop(requests);
        tokio::time::timeout(PATIENCE, server.wait()).await?.map(drop)
    }

    async fn request(&mut self, method: &str, params: Value) -> io::Result<Value> {
        self.last_id += 1;
        self.send(json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params })).await?;
        loop {
            let line =
                tokio::time::timeout(PATIENCE, self.replies.next_line()).await??.ok_or(io::ErrorKind::UnexpectedEof)?;
            let reply: Value = serde_json::from_str(&line)?;
            if reply.get("id") == Some(&self.last_id.into()) {
                return reply.get("result").cloned().ok_or_else(|| io::Error::other(format!("{method} gave {reply}")));
            }
        }
    }

    async fn send(&mut self, message: Value) -> io::Result<()> {
        let sent = self.requests.write_all(format!("{message}\n").as_bytes()).await;
        // A broken pipe is kept to mean that our own reader has left.
        sent.map_err(|error| io::Error::other(format!("the server has gone: {error}")))
    }
}
