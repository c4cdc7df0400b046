//! Finds records in the audit trail.

use rusqlite::{Row, ToSql};
use serde::Serialize;

use super::State;
use crate::base::clock::Timestamp;
use crate::base::{Json, Result};

/// One search of a principal's records looks at no more than this, and says where to go on.
const MAX_SEARCHED: usize = 10_000;

const MATCHES: &str = "(:principal IS NULL OR principal = :principal)
    AND (:tool IS NULL OR tool = :tool)
    AND (:store IS NULL OR record ->> 'eventStore' = :store)
    AND (:target IS NULL OR :target IN (SELECT value FROM json_each(record, '$.targets')))
    AND (:outcome IS NULL OR :outcome IN (record ->> 'outcome', record ->> 'decision'))
    AND (NOT :denied OR record ->> 'decision' <> 'allowed')
    AND (NOT :changes OR record ->> 'changeId' IS NOT NULL)
    AND (:since IS NULL OR day >= julianday(:since))
    AND (:until IS NULL OR day <= julianday(:until))";

/// A record as it is stored.
#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    pub sequence: i64,
    pub hash: String,
    pub record: Json,
}

#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// The empty name stands for callers that had none.
    pub principal: Option<String>,
    pub tool: Option<String>,
    pub store: Option<String>,
    pub target: Option<String>,
    pub outcome: Option<String>,
    pub only_denied: bool,
    pub only_changes: bool,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

/// Where in the chain a search starts, and so which way it goes.
#[derive(Clone, Copy)]
pub enum Walk {
    After(i64),
    BackFrom(i64),
}

/// A record's place in the order of time: its Julian day, and its sequence.
pub type Moment = (f64, i64);

#[derive(Default)]
pub struct History {
    pub records: Vec<(Moment, Json)>,
    /// The last record that was looked at, if the search gave up there.
    pub stopped_at: Option<Moment>,
}

impl State {
    /// The records that match, in the order of the chain.
    pub fn audit_entries(&self, filter: &Filter, walk: Walk, limit: usize) -> Result<Vec<Entry>> {
        let (sequence, comparison, direction) = match walk {
            Walk::After(sequence) => (sequence, ">", "ASC"),
            Walk::BackFrom(sequence) => (sequence, "<=", "DESC"),
        };
        let query = format!(
            "SELECT sequence, record, hash FROM audit_fields
             WHERE sequence {comparison} :sequence AND {MATCHES} ORDER BY sequence {direction}"
        );
        let mut entries = Vec::new();
        self.visit(&query, filter, &[(":sequence", &sequence)], &mut |row| {
            entries.push(Entry { sequence: row.get(0)?, record: record_of(row)?, hash: row.get(2)? });
            Ok(entries.len() < limit)
        })?;
        entries.truncate(limit);
        Ok(entries)
    }

    /// The records of the filter's principal that match, newest first. The work does not grow with the trail.
    pub fn audit_history(&self, filter: &Filter, before: Option<Moment>, limit: usize) -> Result<History> {
        // Each of these leads to an index.
        let narrowing = match filter {
            Filter { only_changes: true, .. } | Filter { only_denied: true, .. } | Filter { target: Some(_), .. } => {
                "AND is_notable"
            }
            Filter { tool: Some(_), .. } => "AND tool = :tool",
            _ => "",
        };
        let query = format!(
            "SELECT sequence, record, day, {MATCHES} FROM audit_fields
             WHERE principal = :principal {narrowing}
               AND day BETWEEN coalesce(julianday(:since), 0) AND :day AND (day < :day OR sequence < :sequence)
             ORDER BY day DESC, sequence DESC"
        );
        let (day, sequence) = before.unwrap_or((f64::MAX, 0));
        let (mut history, mut searched) = (History::default(), 0);
        self.visit(&query, filter, &[(":day", &day), (":sequence", &sequence)], &mut |row| {
            let moment = (row.get(2)?, row.get(0)?);
            if row.get::<_, Option<bool>>(3)? == Some(true) {
                history.records.push((moment, record_of(row)?));
            }
            searched += 1;
            history.stopped_at = (searched == MAX_SEARCHED).then_some(moment);
            Ok(history.records.len() < limit && history.stopped_at.is_none())
        })?;
        Ok(history)
    }

    /// Hands rows to `take` for as long as it wants more.
    fn visit(
        &self,
        query: &str,
        filter: &Filter,
        more: &[(&str, &dyn ToSql)],
        take: &mut dyn FnMut(&Row<'_>) -> rusqlite::Result<bool>,
    ) -> Result<()> {
        let [since, until] = [filter.since, filter.until].map(|time| time.map(|time| time.to_string()));
        let parameters = rusqlite::named_params! {
            ":principal": filter.principal, ":tool": filter.tool, ":store": filter.store, ":target": filter.target,
            ":outcome": filter.outcome, ":denied": filter.only_denied, ":changes": filter.only_changes,
            ":since": since, ":until": until,
        };
        self.search(|transaction| {
            let mut select = transaction.prepare_cached(query)?;
            let mut rows = select.query(&*[parameters, more].concat())?;
            while rows.next()?.map(&mut *take).transpose()? == Some(true) {}
            Ok(())
        })
    }
}

fn record_of(row: &Row<'_>) -> rusqlite::Result<Json> {
    Ok(Json::parse(row.get_ref(1)?.as_str()?).unwrap_or_default())
}
