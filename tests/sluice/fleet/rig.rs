//! A real hub in a process of its own, and MCP servers that use it. The benchmark uses this too.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use sluice::hub::{Role, Tokens};
use sluice::otel::opamp::{AgentToServer, ServerToAgent};

use crate::support::{Client, Deployment, grant, merged, mutation};

pub const CHANGES: [&str; 3] = ["fleet_push_config", "fleet_rollback_config", "fleet_restart_agent"];

pub struct Rig {
    pub deployment: Deployment,
    pub process: Child,
    /// Such as `http://127.0.0.1:50000`.
    pub address: String,
    /// Collectors' tokens, by environment.
    pub production: String,
    pub staging: String,
    pub change_token: String,
    flags: Vec<String>,
}

impl Rig {
    pub fn start() -> Self {
        Self::with(&["--watch", "1s", "--apply-timeout", "20s"])
    }

    pub fn with(flags: &[&str]) -> Self {
        let deployment = Deployment::new(json!({}));
        let tokens = Tokens::open(&deployment.home().join("state/hub")).unwrap();
        let issue = |name, role| tokens.issue(name, &role).unwrap().expose_secret().to_owned();
        let [production, staging] = ["production", "staging"].map(|name| issue(name, Role::Collector(name.into())));
        let change_token = issue("agent", Role::Change);
        let flags: Vec<_> = flags.iter().map(ToString::to_string).collect();
        let (process, address) = spawn(deployment.command(), "off", "127.0.0.1:0", &flags);
        Self { deployment, process, address, production, staging, change_token, flags }
    }

    pub fn authority(&self) -> &str {
        self.address.split_once("://").unwrap().1
    }

    pub fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.deployment.home().join("state/hub/hub.db")).unwrap()
    }

    pub fn kill(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }

    /// Kills it, and starts it again on the same port and folder.
    pub fn restart(&mut self) {
        self.restart_as(self.deployment.command(), "off");
    }

    pub fn restart_as(&mut self, command: Command, log_level: &str) {
        self.kill();
        (self.process, _) = spawn(command, log_level, self.authority(), &self.flags);
    }

    /// These settings, over those that lead to the hub.
    pub fn settings(&self, settings: Value) -> Value {
        merged(json!({ "Fleet": { "Address": self.address, "Token": self.change_token } }), settings)
    }

    pub fn client(&self, settings: Value) -> Client {
        self.deployment.launch(self.settings(settings))
    }

    pub fn reader(&self) -> Client {
        self.client(json!({}))
    }

    /// An MCP server that may change production without approval.
    pub fn operator(&self) -> Client {
        self.client(unattended())
    }

    /// The status and the body of the reply to a protobuf POST.
    pub fn post(&self, path: &str, token: &str, extra_headers: &str, body: &[u8]) -> (u16, Vec<u8>) {
        let mut stream = self.dial();
        let head = format!(
            "POST {path} HTTP/1.1\r\nHost: hub\r\nConnection: close\r\nAuthorization: Bearer {token}\r\n\
             {extra_headers}Content-Type: application/x-protobuf\r\nContent-Length: {}\r\n\r\n",
            body.len()
        );
        // A refusal may come, and the connection close, before the whole body has gone.
        stream.write_all(&[head.as_bytes(), body].concat()).ok();
        let mut reply = Vec::new();
        stream.read_to_end(&mut reply).ok();
        let end_of_head = reply.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap();
        (String::from_utf8_lossy(&reply[9..12]).parse().unwrap(), reply.split_off(end_of_head + 4))
    }

    /// One exchange of a collector in production, over plain HTTP.
    pub fn poll(&self, message: &AgentToServer) -> ServerToAgent {
        ServerToAgent::decode(&*self.post("/v1/opamp", &self.production, "", &message.encode_to_vec()).1).unwrap()
    }

    pub fn dial(&self) -> TcpStream {
        let stream = TcpStream::connect(self.authority()).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        stream.set_nodelay(true).unwrap();
        stream
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.kill();
    }
}

pub fn unattended() -> Value {
    let grant = merged(grant("fleet", "production", &CHANGES, &["*"]), json!({ "Approval": "None" }));
    merged(mutation([grant]), json!({ "Fleet": { "AutoApprove": true } }))
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn spawn(mut command: Command, log_level: &str, listen: &str, flags: &[String]) -> (Child, String) {
    command.args(["hub", "--json", "--log", log_level, "--listen", listen]).args(flags).stdout(Stdio::piped());
    let mut process = command.spawn().unwrap();
    let mut line = String::new();
    BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    let announced: Value = serde_json::from_str(&line).unwrap();
    let address = announced["address"].as_str().unwrap_or_else(|| panic!("the hub did not start: {line}")).to_owned();
    (process, address)
}
