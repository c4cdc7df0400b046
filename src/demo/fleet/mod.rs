//! A real hub with six simulated collectors, one of which exports to the wrong port, and a simulated trace store.

mod collector;
pub mod jaeger;
mod telemetry;
mod traces;

use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use collector::Collector;
use http::header::{AUTHORIZATION, CONTENT_TYPE, HOST};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use prost::Message;
use secrecy::{ExposeSecret, SecretString};
pub use telemetry::batch;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::base::{Failure, Result, listener};
use crate::hub::{Hub, Role, Timing};
use crate::settings::fleet::FleetSettings;
use crate::settings::traces::TraceSettings;
use crate::settings::{Endpoint, Settings};

const HOST_ADDRESS: &str = "127.0.0.1";
const POLL_EVERY: Duration = Duration::from_millis(500);
/// Short enough to sit through.
const TIMING: Timing =
    Timing { apply: Duration::from_secs(10), watch: Duration::from_secs(3), silence: Duration::from_secs(30) };

type Attempt<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// Runs until it is dropped.
pub struct SimulatedFleet {
    hub: Endpoint,
    traces: Endpoint,
    _tasks: JoinSet<()>,
}

impl SimulatedFleet {
    pub async fn start(state_directory: &Path) -> Result<Self> {
        let started = Self::launch(&state_directory.join("hub")).await;
        started.map_err(|error| Failure::unavailable(format!("the simulated fleet did not start: {error}")))
    }

    pub fn redirect(&self, settings: &mut Settings) {
        // Nothing real is at stake, so the grant alone decides whether a change needs approval.
        settings.fleet = Some(FleetSettings { hub: self.hub.clone(), auto_approve: true });
        settings.traces = TraceSettings { default: Some(self.traces.clone()), services: Vec::new() };
    }

    async fn launch(folder: &Path) -> Attempt<Self> {
        let hub = Hub::open(folder, TIMING)?;
        let listener = TcpListener::bind((HOST_ADDRESS, 0)).await?;
        let port = listener.local_addr()?.port();
        let mut tasks = JoinSet::new();
        tasks.spawn(Arc::clone(&hub).serve(listener, None));
        for (environment, mut collectors) in Collector::fleet() {
            let token = hub.tokens.issue(environment, &Role::Collector(environment.into()))?;
            let (sender, connection) =
                http1::handshake(TokioIo::new(TcpStream::connect((HOST_ADDRESS, port)).await?)).await?;
            tasks.spawn(async { drop(connection.await) });
            let mut line = Line { sender, token };
            line.poll(&mut collectors).await?;
            if environment == "production" {
                for (signal, batch) in telemetry::exports() {
                    line.post(&format!("/v1/{signal}"), batch.encode_to_vec()).await?;
                }
            }
            tasks.spawn(async move {
                while line.poll(&mut collectors).await.is_ok() {
                    tokio::time::sleep(POLL_EVERY).await;
                }
            });
        }
        let hub = Endpoint { token: Some(hub.tokens.issue("sluice", &Role::Change)?), ..endpoint(port) };
        let listener = TcpListener::bind((HOST_ADDRESS, 0)).await?;
        let traces = endpoint(listener.local_addr()?.port());
        tasks.spawn(listener::serve(listener, None, jaeger::routes(traces::checkouts())));
        Ok(Self { hub, traces, _tasks: tasks })
    }
}

fn endpoint(port: u16) -> Endpoint {
    let (host, timeout) = (HOST_ADDRESS.into(), Endpoint::DEFAULT_TIMEOUT);
    Endpoint { host, port, uses_tls: false, token: None, certificate_authority: None, timeout }
}

/// One environment's connection to the hub.
struct Line {
    sender: http1::SendRequest<Full<Bytes>>,
    token: SecretString,
}

impl Line {
    async fn poll(&mut self, collectors: &mut [Collector]) -> Attempt<()> {
        for collector in collectors {
            let reply = self.post("/v1/opamp", collector.report().encode_to_vec()).await?;
            collector.obey(Message::decode(reply)?);
        }
        Ok(())
    }

    async fn post(&mut self, path: &str, body: Vec<u8>) -> Attempt<Bytes> {
        let request = http::Request::post(path)
            .header(HOST, HOST_ADDRESS)
            .header(CONTENT_TYPE, "application/x-protobuf")
            .header(AUTHORIZATION, format!("Bearer {}", self.token.expose_secret()))
            .body(body.into())?;
        self.sender.ready().await?;
        Ok(self.sender.send_request(request).await?.collect().await?.to_bytes())
    }
}
