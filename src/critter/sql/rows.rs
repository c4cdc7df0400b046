//! The rows of a caller's statement, as lists of typed cells.

use std::fmt;
use std::ops::ControlFlow;

use serde::de::{MapAccess, Visitor};
use serde::{Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::base::bound::Bound;
use crate::base::{Failure, Json, Result, json, mask};
use crate::critter::postgres::LARGEST_ROW;

/// For the fields beside the rows and the columns' names.
const RESERVED_BYTES: usize = 400;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SqlAnswer {
    engine: &'static str,
    /// Known only if there is a row.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    columns: Vec<Json>,
    rows: Json,
    row_count: usize,
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
}

/// Builds the answer while the server is still producing rows.
pub(super) struct Rows {
    answer: SqlAnswer,
    /// The rows so far, as the start of a JSON list.
    text: String,
    max_rows: usize,
    room: usize,
    dropped_bytes: usize,
}

impl Rows {
    pub fn new(max_rows: usize, bound: &Bound) -> Self {
        let answer = SqlAnswer { engine: "PostgreSQL", ..SqlAnswer::default() };
        Self {
            answer,
            text: "[".into(),
            max_rows,
            room: bound.max_bytes().saturating_sub(RESERVED_BYTES),
            dropped_bytes: 0,
        }
    }

    /// Takes a JSON object, in which a name may be repeated. A small rest is read and dropped, to keep the connection.
    pub fn take(&mut self, row: &str) -> Result<ControlFlow<()>> {
        if self.answer.truncated || self.answer.row_count == self.max_rows {
            self.answer.truncated = true;
            self.dropped_bytes += row.len();
            return Ok(if self.dropped_bytes > LARGEST_ROW {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            });
        }
        let cells = serde_json::Deserializer::from_str(row).deserialize_map(Cells).map_err(|_| not_json())?;
        let (start, is_first) = (self.text.len(), self.answer.row_count == 0);
        if is_first {
            self.answer.columns = cells.iter().map(|(name, _)| Json::of(name)).collect();
            self.room = self.room.saturating_sub(cells.iter().map(|(name, _)| name.get().len() + 1).sum());
        }
        let is_plain = !row.contains("\\u") && mask::credentials(row) == row;
        self.text.push_str(if is_first { "[" } else { ",[" });
        for (index, (_, cell)) in cells.iter().enumerate() {
            self.text.extend((index > 0).then_some(','));
            self.push_cell(cell, is_plain);
        }
        self.text.push(']');
        if self.text.len() > self.room && !is_first {
            self.text.truncate(start);
            self.answer.truncated = true;
        } else {
            self.answer.row_count += 1;
        }
        Ok(ControlFlow::Continue(()))
    }

    /// JSON that a client could not read, being too deep or half a character, is given as its text.
    fn push_cell(&mut self, cell: &RawValue, is_plain: bool) {
        let (start, text) = (self.text.len(), cell.get());
        match text.as_bytes().first() {
            Some(b'{' | b'[') => {
                if json::push_compact(&mut self.text, cell).is_none() {
                    self.text.replace_range(start.., Json::of(text).as_str());
                }
            }
            Some(b'"') if !is_plain => {
                let stored = serde_json::from_str(text).unwrap_or_else(|_| text.to_owned());
                self.text.push_str(Json::of(&mask::credentials(&stored)).as_str());
            }
            _ => self.text.push_str(text),
        }
    }

    pub fn finish(self) -> Result<SqlAnswer> {
        let note = self.answer.truncated.then_some(if self.answer.row_count == self.max_rows {
            "There are more rows than maxRows. Window the statement with ORDER BY, LIMIT and OFFSET."
        } else {
            "More rows did not fit in one answer. Select less, or window the statement with ORDER BY, LIMIT and OFFSET."
        });
        Ok(SqlAnswer { rows: serde_json::from_str(&(self.text + "]")).map_err(|_| not_json())?, note, ..self.answer })
    }
}

fn not_json() -> Failure {
    Failure::unavailable("The database sent a row that is not JSON.")
}

struct Cells;

impl<'a> Visitor<'a> for Cells {
    type Value = Vec<(&'a RawValue, &'a RawValue)>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a row")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut row: A) -> Result<Self::Value, A::Error> {
        let mut cells = Vec::with_capacity(16);
        while let Some(cell) = row.next_entry()? {
            cells.push(cell);
        }
        Ok(cells)
    }
}
