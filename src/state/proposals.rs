//! Changes that wait for a second person. Nothing stored here is trusted: the gate checks the signature.

use std::time::Duration;

use rusqlite::{OptionalExtension, Row, Transaction, params};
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
    pub expires_millis: i64,
    pub status: Status,
    pub signature: Option<String>,
    /// Why it was rejected, or how it ended.
    pub note: Option<String>,
}

/// A proposal's place in the order of time: its expiry, and its id.
pub type Place = (i64, String);

impl Stored {
    pub fn place(&self) -> Place {
        (self.expires_millis, self.id.clone())
    }

    fn load(transaction: &Transaction<'_>, id: &str) -> Result<Self> {
        let mut select = transaction.prepare_cached(&format!("SELECT {COLUMNS} FROM proposals WHERE id = ?1"))?;
        select.query_row([id], Self::read).optional()?.ok_or_else(no_such_action)
    }

    fn read(row: &Row<'_>) -> rusqlite::Result<Self> {
        let expires_millis = row.get(2)?;
        let has_expired = expires_millis <= Timestamp::now().unix_millis();
        let status = match row.get_ref(3)?.as_str()?.parse().unwrap_or(Status::Rejected) {
            Status::Pending | Status::Approved if has_expired => Status::Expired,
            status => status,
        };
        Ok(Self {
            id: row.get(0)?,
            document: row.get(1)?,
            expires_millis,
            status,
            signature: row.get(4)?,
            note: row.get(5)?,
        })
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
        self.read(|transaction| Stored::load(transaction, id))
    }

    /// Those that expire after `since`, newest first.
    pub fn proposals(&self, since: Option<Timestamp>) -> Result<Vec<Stored>> {
        let query = format!("SELECT {COLUMNS} FROM proposals WHERE expires_millis > ?1 ORDER BY expires_millis DESC");
        self.search(|transaction| {
            let mut select = transaction.prepare(&query)?;
            Ok(select.query_map([since.map_or(0, Timestamp::unix_millis)], Stored::read)?.collect::<Result<_, _>>()?)
        })
    }

    /// The first `limit` of a principal's proposals that `keep` takes, newest first.
    pub fn proposals_of<T>(
        &self,
        principal: &str,
        before: Option<Place>,
        limit: usize,
        keep: impl Fn(Stored) -> Option<T>,
    ) -> Result<Vec<T>> {
        let query = format!(
            "SELECT {COLUMNS} FROM proposals
             WHERE json_valid(document) AND document ->> 'principal' = ?1 AND (expires_millis, id) < (?2, ?3)
             ORDER BY expires_millis DESC, id DESC"
        );
        let (expires_millis, id) = before.unwrap_or((i64::MAX, String::new()));
        self.search(|transaction| {
            let mut select = transaction.prepare_cached(&query)?;
            let all = select.query_map(params![principal, expires_millis, id], Stored::read)?;
            Ok(all.filter_map(|stored| stored.map(&keep).transpose()).take(limit).collect::<Result<_, _>>()?)
        })
    }

    /// Takes an approved proposal's one run. The audit trail has the last word, as it cannot be edited unnoticed.
    pub fn start_proposal(&self, started: &Stored) -> Result<()> {
        let query = "SELECT record ->> 'changeId' IS NOT NULL AS has_run FROM audit_fields
                     WHERE action_id = ?1 AND (has_run OR record ->> 'outcome' = 'rejected')";
        match self
            .read(|transaction| Ok(transaction.query_row(query, [&started.id], |row| row.get(0)).optional()?))?
        {
            Some(true) => Err(Status::Finished.refusal()),
            Some(false) => Err(Status::Rejected.refusal()),
            None => self.advance_proposal(started, &[Status::Approved], &[]),
        }
    }

    /// Stores `next`, and `records` with it, if the proposal still has one of the statuses `from`. Of any who race, one succeeds.
    pub fn advance_proposal(&self, next: &Stored, from: &[Status], records: &[Record]) -> Result<()> {
        self.write(Durability::PowerCut, |transaction| {
            let current = Stored::load(transaction, &next.id)?;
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
