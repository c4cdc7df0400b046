//! A collector over WebSocket that says exactly what a test tells it to. The benchmark uses this too.

use std::collections::HashMap;
use std::io::Write;
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use prost::Message;
use sluice::otel::opamp::{self, AgentToServer, ConfigState, RemoteConfig, ServerToAgent};
use sluice::otel::otlp::KeyValue;
use tokio_tungstenite::tungstenite::client::{IntoClientRequest, client_with_config};
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{self, WebSocket};
use uuid::Uuid;

use super::rig::Rig;

/// Status, remote configuration, effective configuration, restart, health and configuration status.
pub const SUPERVISOR: u64 = 0x1 | 0x2 | 0x4 | 0x400 | 0x800 | 0x1000;

pub fn config(batch_timeout: &str) -> String {
    format!(
        "receivers:\n  otlp: {{}}\nprocessors:\n  batch:\n    timeout: {batch_timeout}\nexporters:\n  debug: {{}}\n\
         service:\n  pipelines:\n    logs:\n      receivers: [otlp]\n      processors: [batch]\n      exporters: [debug]\n"
    )
}

pub fn id(number: u128) -> String {
    Uuid::from_u128(number).to_string()
}

pub fn health(error: Option<&str>) -> AgentToServer {
    let (healthy, last_error) = (error.is_none(), error.unwrap_or_default().into());
    let health =
        opamp::Health { healthy, last_error, start_unix_nanos: 1_800_000_000_000_000_000, ..Default::default() };
    AgentToServer { health: Some(health), ..Default::default() }
}

pub fn effective(files: &[(&str, &str)]) -> Option<opamp::EffectiveConfig> {
    let file = |(name, body): &(&str, &str)| {
        (name.to_string(), opamp::ConfigFile { body: (*body).into(), ..Default::default() })
    };
    Some(opamp::EffectiveConfig {
        config: Some(opamp::ConfigFiles { files: files.iter().map(file).collect::<HashMap<_, _>>() }),
    })
}

pub fn described(labels: &[(&str, &str)]) -> Option<opamp::Description> {
    let identifying = labels.iter().map(|(name, value)| KeyValue::text(name, value)).collect();
    Some(opamp::Description { identifying, other: Vec::new() })
}

/// The whole state of a healthy collector named `node-NUMBER`.
pub fn full_state(number: u128) -> AgentToServer {
    AgentToServer {
        instance_uid: Uuid::from_u128(number).into(),
        capabilities: SUPERVISOR,
        description: described(&[("host.name", &format!("node-{number}")), ("tier", "edge")]),
        effective_config: effective(&[("", &config("1s"))]),
        ..health(None)
    }
}

pub fn status(offer: &RemoteConfig, state: ConfigState, error: &str) -> AgentToServer {
    let status = opamp::ConfigStatus { hash: offer.hash.clone(), state: state.into(), error: error.into() };
    AgentToServer {
        config_status: Some(status),
        effective_config: effective(&[("", &body(offer))]),
        ..Default::default()
    }
}

pub fn body(offer: &RemoteConfig) -> String {
    String::from_utf8(offer.config.as_ref().unwrap().files[""].body.clone()).unwrap()
}

pub fn open(rig: &Rig, token: &str) -> Result<WebSocket<TcpStream>, String> {
    let mut request = format!("ws://{}/v1/opamp", rig.authority()).into_client_request().unwrap();
    request.headers_mut().insert("authorization", format!("Bearer {token}").parse().unwrap());
    let small = WebSocketConfig::default().read_buffer_size(1024);
    client_with_config(request, rig.dial(), Some(small)).map(|(socket, _)| socket).map_err(|error| error.to_string())
}

pub struct Agent {
    pub socket: WebSocket<TcpStream>,
    pub number: u128,
    pub sequence: u64,
    /// Offers and commands that have arrived, and that the test has yet to take.
    pub inbox: Vec<ServerToAgent>,
    /// While it is held, a thread sends pongs, since a test that is busy elsewhere answers no ping.
    pub pulse: Option<Arc<TcpStream>>,
}

impl Agent {
    /// Connected, but it has said nothing.
    pub fn silent(rig: &Rig, token: &str, number: u128) -> Self {
        Self { socket: open(rig, token).unwrap(), number, sequence: 0, inbox: Vec::new(), pulse: None }
    }

    /// A healthy collector in production.
    pub fn join(rig: &Rig, number: u128) -> Self {
        Self::join_as(rig, &rig.production, number, full_state(number))
    }

    pub fn join_as(rig: &Rig, token: &str, number: u128, first: AgentToServer) -> Self {
        let mut agent = Self::silent(rig, token, number);
        agent.tell(first);
        agent
    }

    pub fn reconnect(&mut self, rig: &Rig) {
        self.socket = open(rig, &rig.production).unwrap();
        self.keep_alive();
    }

    fn keep_alive(&mut self) {
        const PONG: [u8; 6] = [0x8a, 0x80, 0, 0, 0, 0];
        let pulse = Arc::downgrade(self.pulse.insert(self.socket.get_ref().try_clone().unwrap().into()));
        std::thread::spawn(move || {
            while pulse.upgrade().is_some_and(|stream| (&*stream).write_all(&PONG).is_ok()) {
                std::thread::sleep(Duration::from_millis(100));
            }
        });
    }

    pub fn send(&mut self, message: AgentToServer) {
        self.sequence += 1;
        let message =
            AgentToServer { instance_uid: Uuid::from_u128(self.number).into(), sequence_num: self.sequence, ..message };
        self.socket.send([&[0], &*message.encode_to_vec()].concat().into()).unwrap();
    }

    /// Sends a message, and gives the reply. Orders go to the inbox instead.
    pub fn tell(&mut self, message: AgentToServer) -> ServerToAgent {
        self.send(message);
        // A reply that is an order looks like one that came unasked, so a ping marks where the replies end.
        self.socket.send(tungstenite::Message::Ping(Default::default())).unwrap();
        let mut reply = ServerToAgent::default();
        while let Some(message) = self.receive() {
            if message.remote_config.is_some() || message.command.is_some() {
                self.inbox.push(message)
            } else {
                reply = message
            }
        }
        reply
    }

    /// The next message, or `None` for a pong.
    pub fn receive(&mut self) -> Option<ServerToAgent> {
        match self.socket.read().unwrap() {
            tungstenite::Message::Binary(bytes) => {
                Some(ServerToAgent::decode(bytes.strip_prefix(&[0]).unwrap()).unwrap())
            }
            tungstenite::Message::Pong(_) => None,
            tungstenite::Message::Ping(_) => self.receive(),
            other => panic!("unexpected {other:?}"),
        }
    }

    /// Waits for an offer or a command.
    pub fn order(&mut self) -> ServerToAgent {
        if self.inbox.is_empty() { self.receive().unwrap() } else { self.inbox.remove(0) }
    }

    pub fn offer(&mut self) -> RemoteConfig {
        self.keep_alive();
        self.order().remote_config.unwrap()
    }

    /// Waits for an offer, and applies it as a supervisor does.
    pub fn apply(&mut self) -> RemoteConfig {
        let offer = self.offer();
        self.tell(status(&offer, ConfigState::Applying, ""));
        self.tell(status(&offer, ConfigState::Applied, ""));
        offer
    }

    #[track_caller]
    pub fn is_left_alone(&mut self) {
        for _ in 0..3 {
            self.tell(AgentToServer::default());
        }
        assert_eq!(self.inbox, []);
    }
}
