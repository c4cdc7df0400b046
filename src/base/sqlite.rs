//! SQLite files that are private to the user, versioned, and safe to share between processes.

use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use super::{Failure, Result, private};

const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
/// Another process may be migrating the file, which takes seconds for each million rows.
const MIGRATION_TIMEOUT: Duration = Duration::from_secs(300);

/// Opens or creates the file and its folder, and runs the migrations that it has not had.
/// A released migration never changes: add another. Commits survive a killed process; set
/// `synchronous` to `FULL` for those that must survive a power cut.
pub fn open(path: &Path, migrations: &[&str]) -> Result<Connection> {
    private::create_file(path)
        .map_err(|error| Failure::unavailable(format!("the state folder is not writable: {error}")))?;
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    use_write_ahead_log(&connection)?;
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -512")?;
    if version(&connection)? as usize != migrations.len() {
        connection.busy_timeout(MIGRATION_TIMEOUT)?;
        migrate(&mut connection, migrations)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
    }
    Ok(connection)
}

fn version(connection: &Connection) -> rusqlite::Result<u32> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0))
}

fn migrate(connection: &mut Connection, migrations: &[&str]) -> Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let version = version(&transaction)?;
    let pending = migrations.get(version as usize..);
    let pending =
        pending.ok_or_else(|| Failure::unavailable("the stored state is from a newer Sluice; upgrade this one"))?;
    for (migration, version) in pending.iter().zip(version + 1..) {
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", version)?;
    }
    Ok(transaction.commit()?)
}

/// SQLite does not wait for the lock that this takes, so processes that start together must.
fn use_write_ahead_log(connection: &Connection) -> rusqlite::Result<()> {
    let started = Instant::now();
    loop {
        match connection.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && started.elapsed() < BUSY_TIMEOUT =>
            {
                std::thread::sleep(Duration::from_millis(5));
            }
            result => return result,
        }
    }
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        Self::unavailable(format!("the stored state cannot be used: {error}"))
    }
}
