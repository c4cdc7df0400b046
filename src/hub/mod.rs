//! The long-running server that collectors dial. On one port it speaks OpAMP, takes OTLP, and serves our gRPC API.

mod api;
mod collector;
pub(crate) mod config;
mod door;
mod opamp;
mod registry;
mod report;
mod rollout;
mod secrets;
mod store;
mod telemetry;
mod texts;
mod tokens;

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use door::Turns;
use parking_lot::Mutex;
use registry::Registry;
pub use rollout::Timing;
use rustls::ServerConfig;
use store::Store;
use telemetry::Telemetry;
pub use tokens::{Issued, Role, Tokens};
use tokio::net::TcpListener;

use crate::base::{Failure, Result, listener};

const TICK: Duration = Duration::from_millis(100);
const TIDY_EVERY: Duration = Duration::from_secs(2);

pub struct Hub {
    registry: Mutex<Registry>,
    telemetry: Telemetry,
    /// Apart, so that a flood of one kind holds up no other.
    poll_turns: Turns,
    socket_turns: Turns,
    export_turns: Turns,
    pub tokens: Tokens,
    timing: Timing,
    /// How many WebSockets have been opened.
    sockets: AtomicU64,
    /// Locked, since two hubs on one folder would each run its rollouts.
    _claim: File,
}

impl Hub {
    /// Takes over the state in `folder`, and with it any rollout that was under way.
    pub fn open(folder: &Path, timing: Timing) -> Result<Arc<Self>> {
        let tokens = Tokens::open(folder)?;
        let claim = File::create(folder.join("hub.lock"))
            .map_err(|error| Failure::unavailable(format!("The hub's folder is not writable: {error}.")))?;
        claim.try_lock().map_err(|_| Failure::refused("Another hub is running on this folder."))?;
        Ok(Arc::new(Self {
            registry: Mutex::new(Registry::load(Store::open(folder)?, timing)?),
            telemetry: Telemetry::new(),
            poll_turns: Turns::new(),
            socket_turns: Turns::new(),
            export_turns: Turns::new(),
            tokens,
            timing,
            sockets: AtomicU64::new(0),
            _claim: claim,
        }))
    }

    /// Runs until it is dropped.
    pub async fn serve(self: Arc<Self>, listener: TcpListener, tls: Option<Arc<ServerConfig>>) {
        let router = opamp::routes().merge(telemetry::routes()).with_state(self.clone()).merge(api::routes(&self));
        tokio::join!(
            listener::serve(listener, tls, router),
            self.repeat(TICK, Registry::tick),
            self.repeat(TIDY_EVERY, Registry::tidy),
        );
    }

    /// Stores what is known of the collectors now, as before a planned stop.
    pub fn save(&self) -> Result<()> {
        let mut registry = self.registry.lock();
        registry.collectors.values_mut().for_each(|collector| collector.unsaved = true);
        registry.save_collectors(&[])
    }

    async fn repeat(&self, period: Duration, chore: fn(&mut Registry) -> Result<()>) {
        let mut was_failing = false;
        loop {
            tokio::time::sleep(period).await;
            let result = chore(&mut self.registry.lock());
            if let (Err(failure), false) = (&result, was_failing) {
                tracing::error!(%failure, "cannot store the hub's state; rollouts wait until it can");
            }
            was_failing = result.is_err();
        }
    }
}
