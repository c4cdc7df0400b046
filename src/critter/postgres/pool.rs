//! One service's connections. The limits span its databases, as hundreds of tenants may share one server.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

use super::connection::Connection;
use crate::base::{Failure, Result};
use crate::settings::services::ConnectionString;

const MOST_IN_USE: usize = 16;
const MOST_IN_USE_PER_DATABASE: usize = 4;
const MOST_IDLE: usize = 8;
const LONGEST_IDLE: Duration = Duration::from_secs(60);
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub struct Pool {
    slots: Arc<Semaphore>,
    idle: Mutex<IdleConnections>,
}

#[derive(Default)]
struct IdleConnections {
    /// Oldest first.
    all: Vec<Idle>,
    is_swept: bool,
}

struct Idle {
    endpoint: Weak<Endpoint>,
    connection: Connection,
    since: Instant,
}

/// One database, as the pool knows it.
pub struct Endpoint {
    pub address: ConnectionString,
    pool: Arc<Pool>,
    slots: Arc<Semaphore>,
}

/// The right to have one connection open.
pub(super) struct Slot {
    _permits: [OwnedSemaphorePermit; 2],
}

impl Pool {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { slots: Semaphore::new(MOST_IN_USE).into(), idle: Mutex::default() })
    }

    pub fn endpoint(self: &Arc<Self>, address: ConnectionString) -> Arc<Endpoint> {
        Arc::new(Endpoint { address, pool: self.clone(), slots: Semaphore::new(MOST_IN_USE_PER_DATABASE).into() })
    }

    async fn sweep(pool: Weak<Self>) {
        loop {
            tokio::time::sleep(LONGEST_IDLE / 2).await;
            let Some(pool) = pool.upgrade() else { return };
            let mut idle = pool.idle.lock();
            idle.all.retain(|each| each.since.elapsed() < LONGEST_IDLE);
            if idle.all.is_empty() {
                idle.is_swept = false;
                return;
            }
        }
    }
}

impl Endpoint {
    pub(super) async fn take(&self) -> Result<(Connection, Slot)> {
        let permits = async {
            Some([self.slots.clone().acquire_owned().await.ok()?, self.pool.slots.clone().acquire_owned().await.ok()?])
        };
        let permits = tokio::time::timeout(LONGEST_WAIT, permits).await.ok().flatten();
        let busy = || Failure::timeout("Other calls are using every connection to this service. Try again.");
        let slot = Slot { _permits: permits.ok_or_else(busy)? };
        match self.take_idle() {
            Some(connection) => Ok((connection, slot)),
            None => Ok((Box::pin(Connection::open(&self.address)).await?, slot)),
        }
    }

    fn take_idle(&self) -> Option<Connection> {
        let idle = &mut self.pool.idle.lock().all;
        idle.retain(|each| !each.connection.client.is_closed());
        let newest = idle.iter().rposition(|each| self.owns(each))?;
        Some(idle.remove(newest).connection)
    }

    pub(super) fn put_back(self: &Arc<Self>, connection: Connection) {
        let mut idle = self.pool.idle.lock();
        if idle.all.len() >= MOST_IDLE {
            idle.all.remove(0);
        }
        idle.all.push(Idle { endpoint: Arc::downgrade(self), connection, since: Instant::now() });
        if !std::mem::replace(&mut idle.is_swept, true) {
            tokio::spawn(Pool::sweep(Arc::downgrade(&self.pool)));
        }
    }

    /// What broke one connection has likely broken its fellows, and each would cost a call to find out.
    pub(super) fn close_idle(&self) {
        self.pool.idle.lock().all.retain(|each| !self.owns(each));
    }

    fn owns(&self, idle: &Idle) -> bool {
        std::ptr::eq(idle.endpoint.as_ptr(), self)
    }
}
