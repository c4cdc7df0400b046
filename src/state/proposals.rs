//! Changes that wait for a second person. Nothing stored here is trusted: the gate checks the signature.

use std::time::Duration;

use rusqlite::{OptionalExtension, Row, params};
use serde::Serialize;

use super::audit::Record;
use super::{Durability, State};
use crate::base::clock::Timestamp;
use crate::base::{Failure, Result};

/// How long after its expiry a proposal can still be looked at.
const KEPT_FOR: Duration = Duration::from_secs(7 * 86_400);
const COLUMNS: &str = "id, document, expires_millis, status, signature, note";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::EnumString, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Pending,
    Approved,
    Rejected,
    Expired,
    /// It was cleared to run, and never will be again. If it stays so, its process died before the outcome was known.
    Started,
    Finished,
}

#[derive(Clone, Debug)]
pub struct Stored {
    pub id: String,
    /// The exact text that an approver signs.
    pub document: String,
    pub status: Status,
    pub signature: Option<String>,
    /// Why it was rejected, or how it ended.
    pub note: Option<String>,
}

impl Stored {
    fn read(row: &Row<'_>) -> rusqlite::Result<Self> {
        let has_expired = row.get::<_, i64>(2)? <= Timestamp::now().unix_millis();
        let status = match row.get_ref(3)?.as_str()?.parse().unwrap_or(Status::Rejected) {
            Status::Pending | Status::Approved if has_expired => Status::Expired,
            status => status,
        };
        Ok(Self { id: row.get(0)?, document: row.get(1)?, status, signature: row.get(4)?, note: row.get(5)? })
    }
}

impl State {
    pub fn propose(&self, id: &str, document: &str, expires_at: Timestamp) -> Result<()> {
        self.write(Durability::Crash, |transaction| {
            transaction.execute(
                "DELETE FROM proposals WHERE expires_millis < ?1",
                [Timestamp::now().minus(KEPT_FOR).unix_millis()],
            )?;
            transaction.execute(
                "INSERT INTO proposals VALUES (?1, ?2, ?3, 'pending', NULL, NULL)",
                params![id, document, expires_at.unix_millis()],
            )?;
            Ok(())
        })
    }

    pub fn proposal(&self, id: &str) -> Result<Stored> {
        let query = format!("SELECT {COLUMNS} FROM proposals WHERE id = ?1");
        self.read(|transaction| {
            transaction.query_row(&query, [id], Stored::read).optional()?.ok_or_else(no_such_action)
        })
    }

    /// Newest first.
    pub fn proposals(&self) -> Result<Vec<Stored>> {
        self.read(|transaction| {
            let mut select =
                transaction.prepare(&format!("SELECT {COLUMNS} FROM proposals ORDER BY expires_millis DESC"))?;
            Ok(select.query_map([], Stored::read)?.collect::<Result<_, _>>()?)
        })
    }

    /// Takes an approved proposal's one run. The audit trail has the last word, as it cannot be edited unnoticed.
    pub fn start_proposal(&self, started: &Stored) -> Result<()> {
        // A proposal lives for minutes, so the search stops at the first record that is older than any that could run.
        let query = "SELECT CASE WHEN record ->> 'actionId' IS NOT ?1 THEN NULL
                                 WHEN record ->> 'changeId' IS NOT NULL THEN 'finished'
                                 WHEN record ->> 'outcome' = 'rejected' THEN 'rejected' END AS ending
                     FROM audit
                     WHERE json_valid(record) AND (ending IS NOT NULL OR unixepoch(record ->> 'time') < unixepoch() - 3600)
                     ORDER BY sequence DESC LIMIT 1";
        let ending: Option<Option<String>> =
            self.read(|transaction| Ok(transaction.query_row(query, [&started.id], |row| row.get(0)).optional()?))?;
        match ending.flatten() {
            Some(ending) => Err(ending.parse().unwrap_or(Status::Finished).refusal()),
            None => self.advance_proposal(started, &[Status::Approved], &[]),
        }
    }

    /// Stores `next`, and `records` with it, if the proposal still has one of the statuses `from`. Of any who race, one succeeds.
    pub fn advance_proposal(&self, next: &Stored, from: &[Status], records: &[Record]) -> Result<()> {
        self.write(Durability::PowerCut, |transaction| {
            let query = format!("SELECT {COLUMNS} FROM proposals WHERE id = ?1");
            let current =
                transaction.query_row(&query, [&next.id], Stored::read).optional()?.ok_or_else(no_such_action)?;
            if !from.contains(&current.status) {
                return Err(current.status.refusal());
            }
            let status: &str = next.status.into();
            let update = "UPDATE proposals SET status = ?2, signature = ?3, note = ?4 WHERE id = ?1";
            transaction.execute(update, params![next.id, status, next.signature, next.note])?;
            self.append_within(transaction, records)
        })
    }
}

impl Status {
    /// Why a proposal with this status cannot take the step that was asked for.
    pub fn refusal(self) -> Failure {
        let message = match self {
            Self::Pending => "The action still waits for approval. Ask an approver, and check with actions_get_status.",
            Self::Approved => "The action is already approved.",
            Self::Rejected => "The action was rejected.",
            Self::Expired => "The action has expired. Call its tool again for a new proposal.",
            Self::Started | Self::Finished => "The action has been run, and runs only once. See actions_get_status.",
        };
        Failure::refused(message).with("status", self)
    }
}

pub fn no_such_action() -> Failure {
    Failure::not_found("No action has that id. actions_list_mine and `sluice approvals` list those that exist.")
}
