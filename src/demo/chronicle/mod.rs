//! A simulated Chronicle: real gRPC over TLS on loopback, with the quirks of the real server.
//!
//! It runs on a thread of its own, so synchronous code can start it, edit its world and inject faults.

mod answers;
mod direct;
mod fault;
mod jobs;
mod repairs;
mod sequence;
mod server;
mod service;
pub mod shop;
mod world;

use std::sync::Arc;

use parking_lot::{MappedMutexGuard, MutexGuard};

pub use direct::Direct;
pub use fault::{Call, Fault};
pub use jobs::job;
pub use sequence::{Event, Sequence};
use server::Server;
use service::Service;
pub use service::{API_KEY, CLIENT_ID, CLIENT_SECRET, TOKEN_PATH};
pub use world::{EVENT_LOG, Namespace, Registration, Store, World, ago, attempt, observer};

use crate::base::Result;

/// Which Chronicle to imitate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    /// 16.37.1.
    V16,
    /// 19.153.0.
    V19,
    /// 19.56.0, which has neither paged reads nor incidents.
    EarlyV19,
}

impl Release {
    /// One release of each wire generation.
    pub const BOTH: [Self; 2] = [Self::V16, Self::V19];
}

/// A running simulation. Dropping it stops it.
pub struct Simulator {
    service: Arc<Service>,
    server: Option<Server>,
    port: u16,
}

impl Simulator {
    pub fn start(release: Release, world: World) -> Result<Self> {
        let service = Arc::new(Service::new(release, world));
        let server = Server::start(service.clone(), 0)?;
        Ok(Self { service, port: server.port, server: Some(server) })
    }

    /// Needs no credentials: the development pair is accepted.
    pub fn connection_string(&self) -> String {
        format!("chronicle://127.0.0.1:{}", self.port)
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The world as it is now, to read or edit. Calls wait while this is held.
    pub fn world(&self) -> MappedMutexGuard<'_, World> {
        MutexGuard::map(self.service.state.lock(), |state| state.world.as_of_now())
    }

    /// The calls received since this was last asked, oldest first; at most the latest 20,000.
    pub fn take_calls(&self) -> Vec<Call> {
        self.service.state.lock().calls.drain(..).collect()
    }

    /// Every command received, whether or not it had an effect.
    pub fn commands(&self) -> Vec<Call> {
        self.service.state.lock().commands.clone()
    }

    /// What reads have done to the server, such as creating a misspelt store. A careful client leaves this empty.
    pub fn side_effects(&self) -> Vec<String> {
        self.world().side_effects.clone()
    }

    /// Meets every call whose path ends with `method` with this fault, until [`mend`](Self::mend).
    /// The empty text matches every gRPC call; only [`TOKEN_PATH`] matches requests for a token.
    pub fn inject(&self, method: &str, fault: Fault) {
        let method = method.to_owned();
        self.intercept(move |call| call.is(&method).then(|| fault.clone()));
    }

    /// Like [`inject`](Self::inject), for the next such call only.
    pub fn inject_once(&self, method: &str, fault: Fault) {
        let (method, mut fault) = (method.to_owned(), Some(fault));
        self.intercept(move |call| fault.take_if(|_| call.is(&method)));
    }

    /// Decides call by call. The earliest rule that gives a fault wins. A rule must not call the simulator.
    pub fn intercept(&self, rule: impl FnMut(&Call) -> Option<Fault> + Send + 'static) {
        self.service.state.lock().rules.push(Box::new(rule));
    }

    /// Removes every fault. Calls that already hang go on hanging.
    pub fn mend(&self) {
        self.service.state.lock().rules.clear();
    }

    /// How many calls hang now. One that its client cancels is no longer counted.
    pub fn hanging(&self) -> usize {
        Arc::strong_count(&self.service.hanging) - 1
    }

    pub fn tokens_issued(&self) -> usize {
        self.service.state.lock().tokens_issued
    }

    /// Makes every token issued so far invalid.
    pub fn forget_tokens(&self) {
        self.service.state.lock().tokens.clear();
    }

    /// Closes the port and every connection.
    pub fn stop(&mut self) {
        self.server = None;
    }

    /// Comes back on the same port with the same world, a new certificate and no memory of tokens.
    pub fn restart(&mut self) -> Result<()> {
        self.stop();
        self.forget_tokens();
        self.server = Some(Server::start(self.service.clone(), self.port)?);
        Ok(())
    }

    /// Answers as another release from now on, as after an upgrade.
    pub fn upgrade(&self, release: Release) {
        self.service.state.lock().release = release;
    }
}
