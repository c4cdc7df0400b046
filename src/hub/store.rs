//! What the hub keeps in SQLite. Each write is on disk before anything that depends on it is sent.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use rusqlite::types::Type;
use rusqlite::{Connection, Error, OptionalExtension, Row, params};
use uuid::Uuid;

use super::collector::Collector;
use super::rollout::{Clocks, Revision, Rollout, Step};
use crate::base::clock::Timestamp;
use crate::base::{Json, Result, sqlite};
use crate::fleet::api;

/// The configuration wanted for a collector is that of its latest step that succeeded.
const MIGRATIONS: [&str; 1] = ["
    CREATE TABLE tokens (
        name TEXT PRIMARY KEY, role TEXT NOT NULL, environment TEXT, sha256 TEXT NOT NULL UNIQUE,
        created_at INTEGER NOT NULL);
    CREATE TABLE collectors (id TEXT PRIMARY KEY, environment TEXT NOT NULL, profile TEXT NOT NULL);
    CREATE TABLE revisions (
        number INTEGER PRIMARY KEY AUTOINCREMENT, environment TEXT NOT NULL, created_at INTEGER NOT NULL,
        author TEXT NOT NULL, reason TEXT, copy_of INTEGER, state TEXT NOT NULL, hash TEXT NOT NULL,
        body TEXT NOT NULL);
    CREATE INDEX revisions_by_environment ON revisions (environment, number);
    CREATE INDEX revisions_running ON revisions (number) WHERE state = 'running';
    CREATE TABLE steps (
        revision INTEGER NOT NULL REFERENCES revisions, position INTEGER NOT NULL, collector TEXT NOT NULL,
        name TEXT NOT NULL, previous INTEGER, was_healthy INTEGER NOT NULL, phase TEXT NOT NULL, failure TEXT,
        PRIMARY KEY (revision, position));
    CREATE INDEX steps_by_collector ON steps (collector, revision);
"];

const SELECT_REVISIONS: &str = "
    SELECT number, environment, created_at, author, reason, copy_of, state,
        (SELECT failure FROM steps WHERE revision = number AND failure NOT NULL ORDER BY position),
        (SELECT count(*) FROM steps WHERE revision = number)
    FROM revisions";

/// A revision that is about to be stored.
pub struct Draft<'a> {
    pub environment: &'a str,
    pub body: &'a str,
    pub author: &'a str,
    pub reason: Option<&'a str>,
    pub copy_of: Option<u64>,
}

pub struct Store(Connection);

pub fn connect(folder: &Path) -> Result<Connection> {
    let connection = sqlite::open(&folder.join("hub.db"), &MIGRATIONS)?;
    connection.pragma_update(None, "synchronous", "FULL")?;
    Ok(connection)
}

impl Store {
    pub fn open(folder: &Path) -> Result<Self> {
        connect(folder).map(Self)
    }

    pub fn collectors(&self) -> Result<Vec<Collector>> {
        self.rows("SELECT id, environment, profile FROM collectors", &[], |row| {
            let profile = serde_json::from_str(row.get_ref(2)?.as_str()?).map_err(|error| unreadable(2, error))?;
            Ok(Collector::new(parsed(row, 0)?, row.get(1)?, profile))
        })
    }

    pub fn save_collectors(&mut self, changed: &[&Collector], forgotten: &[Uuid]) -> Result<()> {
        let transaction = self.0.transaction()?;
        for Collector { id, environment, profile, .. } in changed {
            let mut insert = transaction.prepare_cached("INSERT OR REPLACE INTO collectors VALUES (?, ?, ?)")?;
            insert.execute(params![id.to_string(), environment, Json::of(profile).as_str()])?;
        }
        for id in forgotten {
            transaction.prepare_cached("DELETE FROM collectors WHERE id = ?")?.execute([id.to_string()])?;
        }
        Ok(transaction.commit()?)
    }

    /// The last good revision of each collector, by its id and environment.
    pub fn good_revisions(&self) -> Result<HashMap<(Uuid, Arc<str>), Revision>> {
        let query = "SELECT max(number), hash, collector, environment FROM steps JOIN revisions ON number = revision
            WHERE phase = 'succeeded' GROUP BY collector, environment";
        Ok(self.rows(query, &[], |row| Ok(((parsed(row, 2)?, row.get(3)?), revision(row)?)))?.into_iter().collect())
    }

    /// The numbers of all revisions that were good on this collector, newest first.
    pub fn good_history(&self, collector: &Collector) -> Result<Vec<u64>> {
        let query = "SELECT number FROM steps JOIN revisions ON number = revision
            WHERE collector = ? AND environment = ? AND phase = 'succeeded' ORDER BY number DESC";
        self.rows(query, params![collector.id.to_string(), collector.environment], |row| number(row, 0))
    }

    /// Why the last revision that was tried on this collector failed, if it did.
    pub fn latest_failure(&self, collector: &Collector) -> Result<Option<String>> {
        let query = "SELECT failure FROM steps JOIN revisions ON number = revision
            WHERE collector = ? AND environment = ? AND phase IN ('succeeded', 'failed') ORDER BY number DESC LIMIT 1";
        Ok(self
            .rows(query, params![collector.id.to_string(), collector.environment], |row| row.get(0))?
            .pop()
            .flatten())
    }

    pub fn running_rollouts(&self) -> Result<Vec<Rollout>> {
        let revisions = self.rows("SELECT number, hash FROM revisions WHERE state = 'running'", &[], revision)?;
        revisions.into_iter().map(|revision| Ok(Rollout { revision, steps: self.steps(revision.number)? })).collect()
    }

    pub fn steps(&self, revision: u64) -> Result<Vec<Step>> {
        let query = "SELECT collector, name, previous, was_healthy, phase, failure FROM steps
            WHERE revision = ? ORDER BY position";
        self.rows(query, &[&revision.cast_signed()], |row| {
            Ok(Step {
                collector: parsed(row, 0)?,
                name: row.get(1)?,
                previous: row.get::<_, Option<i64>>(2)?.map(i64::cast_unsigned),
                was_healthy: row.get(3)?,
                phase: parsed(row, 4)?,
                failure: row.get(5)?,
                clocks: Clocks::default(),
            })
        })
    }

    pub fn begin_rollout(&mut self, draft: &Draft, steps: Vec<Step>) -> Result<Rollout> {
        let Draft { environment, body, author, reason, copy_of } = draft;
        let (hash, now, copy_of) = (Uuid::new_v4(), Timestamp::now().unix_millis(), copy_of.map(u64::cast_signed));
        let transaction = self.0.transaction()?;
        transaction.execute(
            "INSERT INTO revisions VALUES (NULL, ?, ?, ?, ?, ?, 'running', ?, ?)",
            params![environment, now, author, reason, copy_of, hash.to_string(), body],
        )?;
        let revision = Revision { number: transaction.last_insert_rowid().cast_unsigned(), hash };
        let rollout = Rollout { revision, steps };
        write_steps(&transaction, &rollout, &[])?;
        transaction.commit()?;
        Ok(rollout)
    }

    /// Writes nothing if no step is in another phase than in `stored`.
    pub fn save_rollout(&mut self, rollout: &Rollout, stored: &Rollout) -> Result<()> {
        if rollout.steps.iter().map(|step| step.phase).eq(stored.steps.iter().map(|step| step.phase)) {
            return Ok(());
        }
        let transaction = self.0.transaction()?;
        write_steps(&transaction, rollout, &stored.steps)?;
        let values = params![rollout.state().to_string(), rollout.revision.number.cast_signed()];
        transaction.execute("UPDATE revisions SET state = ? WHERE number = ?", values)?;
        Ok(transaction.commit()?)
    }

    /// With its secrets: only for collectors, or to be masked.
    pub fn body(&self, revision: u64) -> Result<String> {
        let mut query = self.0.prepare_cached("SELECT body FROM revisions WHERE number = ?")?;
        Ok(query.query_row([revision.cast_signed()], |row| row.get(0))?)
    }

    pub fn is_same_text(&self, one: u64, other: u64) -> Result<bool> {
        let query = "SELECT a.body = b.body FROM revisions a, revisions b WHERE a.number = ? AND b.number = ?";
        Ok(self.0.prepare_cached(query)?.query_row([one, other].map(u64::cast_signed), |row| row.get(0))?)
    }

    /// The revision that collectors know by this hash, if it is one of the hub's.
    pub fn number_of(&self, hash: Uuid) -> Result<Option<u64>> {
        Ok(self.rows("SELECT number FROM revisions WHERE hash = ?", &[&hash.to_string()], |row| number(row, 0))?.pop())
    }

    pub fn revision(&self, number: u64) -> Result<Option<api::Revision>> {
        let mut query = self.0.prepare_cached(&format!("{SELECT_REVISIONS} WHERE number = ?"))?;
        Ok(query.query_row([number.cast_signed()], described).optional()?)
    }

    /// Newest first.
    pub fn revisions(&self, request: &api::RevisionsRequest) -> Result<Vec<api::Revision>> {
        let api::RevisionsRequest { environment, collector_id, since_unix_millis, before, limit } = request;
        let query = format!(
            "{SELECT_REVISIONS} WHERE number < ?1 AND (?2 IS NULL OR environment = ?2)
                AND (?3 IS NULL OR number IN (SELECT revision FROM steps WHERE collector = ?3))
                AND (?4 IS NULL OR created_at >= ?4)
            ORDER BY number DESC LIMIT ?5"
        );
        let before = before.map_or(i64::MAX, u64::cast_signed);
        self.rows(&query, params![before, environment, collector_id, since_unix_millis, limit], described)
    }

    fn rows<T>(
        &self,
        query: &str,
        values: &[&dyn rusqlite::ToSql],
        read: fn(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.0.prepare_cached(query)?.query_map(values, read)?.collect::<Result<_, _>>()?)
    }
}

fn write_steps(connection: &Connection, rollout: &Rollout, stored: &[Step]) -> Result<()> {
    let mut insert = connection.prepare_cached("INSERT OR REPLACE INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?;
    for (position, step) in rollout.steps.iter().enumerate() {
        if stored.get(position).is_none_or(|stored| stored.phase != step.phase) {
            insert.execute(params![
                rollout.revision.number.cast_signed(),
                position as i64,
                step.collector.to_string(),
                step.name,
                step.previous.map(u64::cast_signed),
                step.was_healthy,
                step.phase.to_string(),
                step.failure,
            ])?;
        }
    }
    Ok(())
}

fn revision(row: &Row) -> rusqlite::Result<Revision> {
    Ok(Revision { number: number(row, 0)?, hash: parsed(row, 1)? })
}

fn described(row: &Row) -> rusqlite::Result<api::Revision> {
    Ok(api::Revision {
        revision: number(row, 0)?,
        environment: row.get(1)?,
        created_at: time(row, 2)?.to_string(),
        author: row.get(3)?,
        reason: row.get(4)?,
        copy_of: row.get::<_, Option<i64>>(5)?.map(i64::cast_unsigned),
        state: row.get(6)?,
        failure: row.get(7)?,
        collectors: row.get(8)?,
    })
}

fn number(row: &Row, column: usize) -> rusqlite::Result<u64> {
    row.get(column).map(i64::cast_unsigned)
}

pub fn time(row: &Row, column: usize) -> rusqlite::Result<Timestamp> {
    let millis = row.get(column)?;
    Timestamp::from_unix_millis(millis).ok_or(Error::IntegralValueOutOfRange(column, millis))
}

fn parsed<T>(row: &Row, column: usize) -> rusqlite::Result<T>
where
    T: std::str::FromStr<Err: std::error::Error + Send + Sync + 'static>,
{
    row.get_ref(column)?.as_str()?.parse().map_err(|error| unreadable(column, error))
}

fn unreadable(column: usize, error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::FromSqlConversionFailure(column, Type::Text, Box::new(error))
}
