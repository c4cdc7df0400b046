//! One short transaction. Marten's daemon waits for any older transaction, even a read-only one, so each has a
//! deadline on the server as well as here.
//!
//! BEGIN and ROLLBACK are sent without waiting for their replies, and statements that are awaited together are
//! pipelined: a read is one round trip. Nothing is prepared or set beyond the transaction, which suits PgBouncer.

use std::ops::ControlFlow;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::{FutureExt, TryFutureExt, TryStreamExt};
use tokio::time::{Instant, sleep_until, timeout_at};
use tokio_postgres::SimpleQueryMessage;
use tokio_postgres::error::{Severity, SqlState};

use super::awake::awake_for;
use super::connection::{Connection, LARGEST_ROW};
use super::pool::Slot;
use super::{Endpoint, Filter, Row, errors};
use crate::base::{Code, Failure, Result};
use crate::gate::Permit;

/// How long after the server's own timeout we stop waiting for it to say so.
const GRACE: Duration = Duration::from_millis(750);
/// While we wait for a lock, the service's own statements queue behind us.
const LOCK_TIMEOUT_MILLIS: u32 = 1000;
const MOST_BYTES_HELD: usize = 16 << 20;

pub struct Session {
    endpoint: Arc<Endpoint>,
    connection: Option<Connection>,
    timeout: Duration,
    deadline: Instant,
    /// Statements whose end has not been seen. With any, the connection cannot be used again.
    unsettled: AtomicUsize,
    is_open: bool,
    slot: Option<Slot>,
}

/// The first rows of an answer.
#[derive(Default)]
pub struct Fetched {
    pub rows: Vec<Row>,
    /// There were more than fitted.
    pub is_cut: bool,
}

pub type TakeRow<'a> = dyn FnMut(Row) -> Result<ControlFlow<()>> + Send + 'a;

/// Borrowed, since a future that is passed by value takes up its room once more at each level.
type Work<'a, T> = Pin<&'a mut (dyn Future<Output = Result<Result<T>, tokio_postgres::Error>> + Send + 'a)>;

impl Session {
    /// Read-only, and rolled back when dropped.
    pub async fn read(endpoint: &Arc<Endpoint>, timeout: Duration) -> Result<Self> {
        Self::take(endpoint, timeout).await?.begin("begin read only")
    }

    /// A read of one column, named and typed `json`. Without parameters, the whole transaction is one message each
    /// way, which halves its cost. Such a message could hold a second statement, so any semicolon rules it out.
    pub async fn read_json(
        endpoint: &Arc<Endpoint>,
        timeout: Duration,
        (statement, filter): (&str, &Filter),
        take: &mut (dyn FnMut(&str) -> Result<ControlFlow<()>> + Send),
    ) -> Result<()> {
        if !filter.parameters.is_empty() || statement.contains(';') {
            let session = Self::read(endpoint, timeout).await?;
            return session.each(statement, filter, &mut |row| take(row.json("json")?)).await;
        }
        let mut session = Self::take(endpoint, timeout).await?;
        let message = format!("begin read only; {}; {statement}; rollback", settings(timeout));
        session.is_open = true;
        let connection = session.connection()?;
        let read = session
            .settle(pin!(async {
                let mut messages = pin!(connection.client.simple_query_raw(&message).await?);
                while let Some(message) = messages.try_next().await? {
                    let SimpleQueryMessage::Row(row) = message else { continue };
                    if let Some(end) = session.unless_going_on(take(row.try_get(0)?.unwrap_or_default())) {
                        return Ok(end);
                    }
                }
                Ok(Ok(()))
            }))
            .await;
        session.is_open = read.is_err();
        read
    }

    /// Rolled back unless it is committed.
    pub async fn write(endpoint: &Arc<Endpoint>, timeout: Duration, _: &Permit) -> Result<Self> {
        let begin = format!("begin isolation level read committed; set local lock_timeout={LOCK_TIMEOUT_MILLIS}");
        Self::take(endpoint, timeout).await?.begin(&begin)
    }

    /// Runs a block that commits by itself. The server sees it through even if this process dies. It may take long,
    /// so it gets a connection beside the pool's.
    pub async fn run_block(endpoint: &Arc<Endpoint>, timeout: Duration, block: &str, _: &Permit) -> Result<()> {
        let session = Self::on(Box::pin(Connection::open(&endpoint.address)).await?, None, endpoint, timeout);
        session.run(block).await
    }

    async fn take(endpoint: &Arc<Endpoint>, timeout: Duration) -> Result<Self> {
        let (connection, slot) = endpoint.take().await?;
        Ok(Self::on(connection, Some(slot), endpoint, timeout))
    }

    fn on(connection: Connection, slot: Option<Slot>, endpoint: &Arc<Endpoint>, timeout: Duration) -> Self {
        connection.note_progress();
        let (connection, deadline) = (Some(connection), Instant::now() + timeout + GRACE);
        Self { endpoint: endpoint.clone(), connection, timeout, deadline, unsettled: 0.into(), is_open: false, slot }
    }

    /// If a setting fails, the transaction is aborted, and so every statement in it fails too.
    fn begin(mut self, begin: &str) -> Result<Self> {
        let (settings, millis) = (settings(self.timeout), self.timeout.as_millis());
        let statements = format!("{begin}; {settings}; set local idle_in_transaction_session_timeout={millis}");
        self.connection()?.client.batch_execute(&statements).now_or_never();
        self.is_open = true;
        Ok(self)
    }

    /// Hands over rows as they arrive. Breaking off costs the connection.
    pub async fn each(&self, statement: &str, filter: &Filter, take: &mut TakeRow<'_>) -> Result<()> {
        let connection = self.connection()?;
        let parameters: Vec<_> = filter.parameters.iter().map(|(value, kind)| (value, kind.clone())).collect();
        self.settle(pin!(async {
            let mut rows = pin!(connection.client.query_typed_raw(statement, parameters).await?);
            while let Some(row) = rows.try_next().await? {
                if let Some(end) = self.unless_going_on(take(Row(row))) {
                    return Ok(end);
                }
            }
            Ok(Ok(()))
        }))
        .await
    }

    /// Notes that a row was taken, and gives the outcome if it was the last that is wanted.
    fn unless_going_on(&self, taken: Result<ControlFlow<()>>) -> Option<Result<()>> {
        self.connection.iter().for_each(Connection::note_progress);
        if matches!(taken, Ok(ControlFlow::Continue(()))) {
            return None;
        }
        self.unsettled.fetch_add(1, Ordering::Relaxed);
        Some(taken.map(drop))
    }

    /// Rows until they fill `room` bytes. A small rest is read and dropped, to keep the connection.
    pub async fn first_rows(&self, statement: &str, filter: &Filter, room: usize) -> Result<Fetched> {
        let (mut fetched, mut bytes, room) = (Fetched::default(), 0, room.min(MOST_BYTES_HELD));
        self.each(statement, filter, &mut |row| {
            fetched.is_cut = bytes > room;
            bytes += row.size();
            fetched.rows.extend((!fetched.is_cut).then_some(row));
            Ok(if fetched.is_cut && bytes > room + LARGEST_ROW {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            })
        })
        .await?;
        Ok(fetched)
    }

    pub async fn rows(&self, statement: &str, filter: &Filter) -> Result<Vec<Row>> {
        match self.first_rows(statement, filter, MOST_BYTES_HELD).await? {
            Fetched { rows, is_cut: false } => Ok(rows),
            _ => Err(Failure::unavailable("The database answered with more than can be held. Narrow the request.")),
        }
    }

    /// The one number that a statement selects as `count`.
    pub async fn count(&self, statement: &str, filter: &Filter) -> Result<u64> {
        self.rows(statement, filter).await?.iter().map(|row| row.count("count")).sum()
    }

    /// Gives the number of rows that it changed.
    pub async fn execute(&self, statement: &str, filter: &Filter) -> Result<u64> {
        let parameters: Vec<_> = filter.parameters.iter().map(|(value, kind)| (value as _, kind.clone())).collect();
        self.settle(pin!(self.connection()?.client.execute_typed(statement, &parameters).map_ok(Ok))).await
    }

    pub async fn commit(mut self) -> Result<()> {
        self.is_open = false;
        self.run("commit").await.map_err(|failure| match failure.code() {
            Code::Unavailable | Code::Timeout => Failure::outcome_unknown(
                "The change was sent, and the database's reply was lost. Read the target before you try again.",
            ),
            _ => failure,
        })
    }

    async fn run(&self, statements: &str) -> Result<()> {
        self.settle(pin!(self.connection()?.client.batch_execute(statements).map_ok(Ok))).await
    }

    async fn settle<T>(&self, work: Work<'_, T>) -> Result<T> {
        self.unsettled.fetch_add(1, Ordering::Relaxed);
        let answered = async { if self.endpoint.address.is_local() { awake_for(work).await } else { work.await } };
        let outcome = match timeout_at(self.deadline, answered).await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(error)) => match error.as_db_error() {
                // An earlier statement of the pipeline failed, and its error is the one to give.
                Some(said) if *said.code() == SqlState::IN_FAILED_SQL_TRANSACTION => {
                    if self.unsettled.fetch_sub(1, Ordering::Relaxed) > 1 {
                        sleep_until(self.deadline).await;
                    }
                    return Err(errors::of_statement(said, self.timeout));
                }
                Some(said) if said.parsed_severity() == Some(Severity::Error) => {
                    Err(errors::of_statement(said, self.timeout))
                }
                _ if self.connection()?.has_overflowed() => return Err(errors::row_too_large()),
                _ => return Err(self.broken(errors::lost(&error))),
            },
            Err(_) => return Err(self.broken(errors::no_reply(self.timeout))),
        };
        self.unsettled.fetch_sub(1, Ordering::Relaxed);
        outcome
    }

    fn broken(&self, failure: Failure) -> Failure {
        self.endpoint.close_idle();
        failure
    }

    fn connection(&self) -> Result<&Connection> {
        self.connection.as_ref().ok_or_else(|| Failure::unavailable("The transaction has ended."))
    }
}

/// With `row_security` off, a role that policies apply to gets an error where it would have got too few rows.
fn settings(timeout: Duration) -> String {
    let millis = timeout.as_millis();
    format!(
        "set local statement_timeout={millis}; set local search_path=pg_catalog; set local row_security=off; set local jit=off"
    )
}

impl Drop for Session {
    fn drop(&mut self) {
        let (Some(connection), Some(slot)) = (self.connection.take(), self.slot.take()) else { return };
        if *self.unsettled.get_mut() == 0 {
            if self.is_open {
                connection.client.batch_execute("rollback").now_or_never();
            }
            self.endpoint.put_back(connection);
        } else if Instant::now() < self.deadline && !connection.client.is_closed() {
            // A busy server does not notice a closed socket, and its transaction would hold up projections.
            let endpoint = self.endpoint.clone();
            tokio::spawn(async move { (connection.cancel(&endpoint.address).await, slot) });
        }
    }
}
