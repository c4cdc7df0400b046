//! What is stored between calls: the audit trail, proposals, budgets and marks on alerts.

mod alert_marks;
pub mod audit;
mod budgets;
mod journal;
pub mod proposals;
mod schema;
pub mod search;
pub mod servers;

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::{Connection, Transaction, TransactionBehavior};

pub use journal::Journal;

use crate::base::{Failure, Result, sqlite};
use crate::settings::StateSettings;

pub const FILE_NAME: &str = "sluice.db";

/// The state folder's database, opened on first use. Its methods block.
#[derive(Clone)]
pub struct State(Arc<Shared>);

type Slot = Mutex<Option<Connection>>;

struct Shared {
    settings: StateSettings,
    connection: Slot,
    /// For searches, which must not hold up a change.
    searcher: Slot,
}

/// What a commit must survive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    Crash,
    PowerCut,
}

impl State {
    pub fn new(settings: StateSettings) -> Self {
        Self(Arc::new(Shared { settings, connection: Slot::default(), searcher: Slot::default() }))
    }

    pub fn directory(&self) -> Result<&Path> {
        self.0
            .settings
            .directory
            .as_deref()
            .ok_or_else(|| Failure::unavailable("there is no home folder for the state; set StateDirectory"))
    }

    /// Whether anything was ever stored.
    pub fn exists(&self) -> bool {
        self.directory().is_ok_and(|directory| directory.join(FILE_NAME).exists())
    }

    /// Fails unless the database can be written.
    pub fn check(&self) -> Result<()> {
        self.write(Durability::Crash, |transaction| {
            Ok(transaction.execute("UPDATE audit_ends SET hash = hash", []).map(drop)?)
        })
    }

    /// Runs `work` where its blocking holds up no other call.
    pub async fn offload<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let state = self.clone();
        tokio::task::spawn_blocking(move || work(&state))
            .await
            .map_err(|_| Failure::unavailable("the server is stopping"))?
    }

    fn read<T>(&self, work: impl FnOnce(&Transaction<'_>) -> Result<T>) -> Result<T> {
        self.with_connection(&self.0.connection, |connection| work(&connection.transaction()?))
    }

    fn search<T>(&self, work: impl FnOnce(&Transaction<'_>) -> Result<T>) -> Result<T> {
        self.with_connection(&self.0.searcher, |connection| work(&connection.transaction()?))
    }

    fn write<T>(&self, durability: Durability, work: impl FnOnce(&Transaction<'_>) -> Result<T>) -> Result<T> {
        self.with_connection(&self.0.connection, |connection| {
            let synchronous = if durability == Durability::PowerCut { "FULL" } else { "NORMAL" };
            connection.pragma_update(None, "synchronous", synchronous)?;
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let value = work(&transaction)?;
            transaction.commit()?;
            Ok(value)
        })
    }

    fn with_connection<T>(&self, slot: &Slot, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let mut slot = slot.lock();
        let path = self.directory()?.join(FILE_NAME);
        // Writes to a deleted file would succeed, and be lost.
        slot.take_if(|_| !path.exists());
        let connection = match slot.take() {
            Some(connection) => connection,
            None => sqlite::open(&path, schema::MIGRATIONS)?,
        };
        work(slot.insert(connection))
    }
}
