//! A blocking MCP client over a child's stdio.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use serde_json::{Value, json};

use super::{Answer, PATIENCE, within};

/// Dropping it kills the server.
pub struct Client {
    pub process: Child,
    /// Those that arrived while waiting for responses, such as progress.
    pub notifications: Vec<Value>,
    input: Option<ChildStdin>,
    output: BufReader<ChildStdout>,
    log: Arc<Mutex<Vec<u8>>>,
    log_reader: Option<JoinHandle<()>>,
    early_responses: Vec<Value>,
    last_id: u64,
}

impl Client {
    /// Starts any MCP server, and shakes hands with it.
    pub fn launch(command: &mut Command) -> Self {
        let mut client = Self::spawn(command);
        client.initialize();
        client
    }

    pub fn spawn(command: &mut Command) -> Self {
        let mut client = Self::spawn_with_unread_log(command);
        let (mut stderr, log) = (client.process.stderr.take().unwrap(), client.log.clone());
        client.log_reader = Some(std::thread::spawn(move || {
            let mut chunk = [0; 8192];
            while let Ok(length @ 1..) = stderr.read(&mut chunk) {
                log.lock().unwrap().extend(&chunk[..length]);
            }
        }));
        client
    }

    pub fn spawn_with_unread_log(command: &mut Command) -> Self {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (input, output) = (process.stdin.take(), BufReader::with_capacity(1 << 16, process.stdout.take().unwrap()));
        Self {
            process,
            notifications: Vec::new(),
            input,
            output,
            log: Arc::default(),
            log_reader: None,
            early_responses: Vec::new(),
            last_id: 0,
        }
    }

    pub fn initialize(&mut self) -> Value {
        let client = json!({ "name": "tests", "version": "1" });
        let response = self.request(
            "initialize",
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }),
        );
        self.notify("notifications/initialized", json!({}));
        response
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Answer {
        let id = self.begin_call(tool, arguments);
        Answer::of(&self.response(id))
    }

    /// Sends a call, with a progress token, and gives its id for [`Self::response`] or [`Self::cancel`].
    pub fn begin_call(&mut self, tool: &str, arguments: Value) -> u64 {
        self.begin(
            "tools/call",
            json!({ "name": tool, "arguments": arguments, "_meta": { "progressToken": self.last_id } }),
        )
    }

    /// Follows `nextCursor` to the end.
    pub fn all_items(&mut self, tool: &str, mut arguments: Value) -> Vec<Value> {
        let mut all = Vec::new();
        for _ in 0..5_000 {
            let answer = self.call(tool, arguments.clone());
            all.extend(answer.items().iter().cloned());
            arguments["cursor"] = answer.json["nextCursor"].clone();
            if arguments["cursor"].is_null() {
                return all;
            }
        }
        panic!("the list of {tool} does not end");
    }

    pub fn tools(&mut self) -> Vec<Value> {
        self.request("tools/list", json!({}))["result"]["tools"].as_array().unwrap().clone()
    }

    pub fn cancel(&mut self, id: u64) {
        self.notify("notifications/cancelled", json!({ "requestId": id }));
    }

    /// The whole JSON-RPC response.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.response(id)
    }

    pub fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.write(
            format!("{}\n", json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }))
                .as_bytes(),
        );
        self.last_id
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.write(format!("{}\n", json!({ "jsonrpc": "2.0", "method": method, "params": params })).as_bytes());
    }

    pub fn response(&mut self, id: u64) -> Value {
        loop {
            if let Some(index) = self.early_responses.iter().position(|response| response["id"] == id) {
                return self.early_responses.swap_remove(index);
            }
            let message = self.receive();
            if message.get("method").is_some() {
                self.notifications.push(message)
            } else {
                self.early_responses.push(message)
            }
        }
    }

    /// The next message. Anything on stdout that is not one fails the test.
    pub fn receive(&mut self) -> Value {
        let Some(line) = self.read_line() else { panic!("the server ended with {}: {}", self.close(), self.log()) };
        let message: Value = serde_json::from_str(&line).unwrap_or_else(|_| panic!("not protocol: {line}"));
        assert_eq!(message["jsonrpc"], "2.0", "not protocol: {line}");
        message
    }

    /// `None` once stdout has closed.
    pub fn read_line(&mut self) -> Option<String> {
        let mut line = String::new();
        let length = within(PATIENCE, self.process.id(), || self.output.read_line(&mut line));
        (length.unwrap() > 0).then_some(line)
    }

    /// A server that has gone shows in the next read.
    pub fn write(&mut self, bytes: &[u8]) {
        within(PATIENCE, self.process.id(), || self.input.as_mut().unwrap().write_all(bytes)).ok();
    }

    /// For writing from another thread.
    pub fn take_input(&mut self) -> ChildStdin {
        self.input.take().unwrap()
    }

    /// Closes stdin and waits for the server to end.
    pub fn close(&mut self) -> ExitStatus {
        self.input = None;
        let status = within(PATIENCE, self.process.id(), || self.process.wait()).unwrap();
        self.log_reader.take().map(JoinHandle::join);
        status
    }

    /// What it has written to stderr so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&self.log.lock().unwrap()).into_owned()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}
