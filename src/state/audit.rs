//! The audit trail: one record for each call, each hashed together with the hash before it.

use rusqlite::{Transaction, params};
use serde::{Deserialize, Serialize};

use super::{Durability, State};
use crate::base::clock::Timestamp;
use crate::base::{Json, Result, Scope, token};

/// So that no one write pays for a long pause in pruning.
const MAX_PRUNED_AT_ONCE: i64 = 5_000;

/// Holds no credential and no payload.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub time: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub principal: Option<String>,
    pub client: String,
    pub tool: String,
    #[serde(flatten)]
    pub scope: Option<Scope>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<String>,
    /// Given when `targets` does not name them all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_count: Option<u64>,
    /// `allowed`, or the code of the denial.
    pub decision: String,
    /// A change that is sent has two records with one `change_id`: `sending`, and then what came of it.
    pub outcome: String,
    pub duration_micros: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub statement: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approver: Option<String>,
    /// The login under which a proposal was decided, by its environment's word. A rejection is not signed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    /// The call was made under `--demo`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub simulated: bool,
}

impl Record {
    pub const ALLOWED: &str = "allowed";
    /// The `tool` of a person's decision on a proposal, whose `principal` is the proposer.
    pub const DECISIONS: &str = "approvals";

    pub fn new(client: String, tool: String, outcome: &str) -> Self {
        Self {
            time: Timestamp::now(),
            principal: None,
            client,
            tool,
            scope: None,
            targets: Vec::new(),
            target_count: None,
            decision: Self::ALLOWED.into(),
            outcome: outcome.into(),
            duration_micros: 0,
            statement: None,
            change_id: None,
            action_id: None,
            approver: None,
            account: None,
            simulated: false,
        }
    }
}

/// A place in the chain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Link {
    pub sequence: i64,
    pub hash: String,
}

impl Link {
    fn next(&self, record: &str) -> Self {
        Self { sequence: self.sequence + 1, hash: token::sha256_hex([&self.hash, record].concat()) }
    }

    fn load(transaction: &Transaction<'_>, end: &str) -> Result<Self> {
        let mut select = transaction.prepare_cached("SELECT sequence, hash FROM audit_ends WHERE name = ?1")?;
        Ok(select.query_row([end], |row| Ok(Self { sequence: row.get(0)?, hash: row.get(1)? }))?)
    }

    fn store(&self, transaction: &Transaction<'_>, end: &str) -> Result<()> {
        let mut update =
            transaction.prepare_cached("UPDATE audit_ends SET sequence = ?2, hash = ?3 WHERE name = ?1")?;
        Ok(update.execute(params![end, self.sequence, self.hash]).map(drop)?)
    }
}

pub struct Ends {
    /// The last record that retention removed.
    pub pruned: Link,
    /// The newest record.
    pub head: Link,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verification {
    /// How many records follow from those before them.
    pub records: u64,
    /// The last of those. Keep it elsewhere to detect a chain that is rewritten whole.
    pub head: Link,
    /// The first record that is missing or altered.
    pub broken_at: Option<i64>,
}

impl State {
    pub fn append(&self, records: &[Record], durability: Durability) -> Result<()> {
        self.write(durability, |transaction| self.append_within(transaction, records))
    }

    pub(super) fn append_within(&self, transaction: &Transaction<'_>, records: &[Record]) -> Result<()> {
        let mut head = Link::load(transaction, "head")?;
        let mut insert = transaction.prepare_cached("INSERT INTO audit VALUES (?1, ?2, ?3)")?;
        for record in records.iter().map(Json::of) {
            head = head.next(record.as_str());
            insert.execute(params![head.sequence, record.as_str(), head.hash])?;
        }
        head.store(transaction, "head")?;
        prune(transaction, Timestamp::now().minus(self.0.settings.audit_retention))
    }

    pub fn audit_ends(&self) -> Result<Ends> {
        self.search(|transaction| {
            Ok(Ends { pruned: Link::load(transaction, "pruned")?, head: Link::load(transaction, "head")? })
        })
    }

    pub fn verify_audit(&self) -> Result<Verification> {
        self.search(|transaction| {
            let (mut head, mut records) = (Link::load(transaction, "pruned")?, 0);
            let mut select = transaction.prepare("SELECT sequence, hash, record FROM audit ORDER BY sequence")?;
            let mut rows = select.query([])?;
            while let Some(row) = rows.next()? {
                let expected = head.next(&row.get::<_, String>(2)?);
                if expected != (Link { sequence: row.get(0)?, hash: row.get(1)? }) {
                    return Ok(Verification { records, head, broken_at: Some(expected.sequence) });
                }
                (head, records) = (expected, records + 1);
            }
            let broken_at = (head != Link::load(transaction, "head")?).then_some(head.sequence + 1);
            Ok(Verification { records, head, broken_at })
        })
    }
}

/// Removes the oldest records up to the first that is to be kept, and remembers where the chain then starts.
fn prune(transaction: &Transaction<'_>, cutoff: Timestamp) -> Result<()> {
    let mut oldest =
        transaction.prepare_cached("SELECT sequence, hash, record FROM audit ORDER BY sequence LIMIT ?1")?;
    let mut rows = oldest.query([MAX_PRUNED_AT_ONCE])?;
    let mut last = None;
    while let Some(row) = rows.next()? {
        let record = serde_json::from_str::<Record>(&row.get::<_, String>(2)?);
        if !record.is_ok_and(|record| record.time < cutoff) {
            break;
        }
        last = Some(Link { sequence: row.get(0)?, hash: row.get(1)? });
    }
    drop(rows);
    let Some(last) = last else { return Ok(()) };
    transaction.execute("DELETE FROM audit WHERE sequence <= ?1", [last.sequence])?;
    last.store(transaction, "pruned")
}
