//! The rows of a caller's statement, as lists of typed cells.

use std::borrow::Cow;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::base::bound::Bound;
use crate::base::{Failure, Json, Result, mask};
use crate::critter::postgres::Fetched;

/// For the fields beside the rows and the columns' names.
const RESERVED_BYTES: usize = 400;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SqlAnswer {
    engine: &'static str,
    /// Known only if there is a row.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    columns: Vec<Json>,
    rows: Vec<Json>,
    row_count: usize,
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
}

impl SqlAnswer {
    /// From rows that are each one JSON object, in which a name may be repeated.
    pub(super) fn of(fetched: &Fetched, max_rows: usize, bound: &Bound) -> Result<Self> {
        let mut answer = Self { engine: "PostgreSQL", ..Self::default() };
        let mut used = RESERVED_BYTES;
        for row in fetched.rows.iter().take(max_rows) {
            let cells = serde_json::Deserializer::from_str(row.get("cells")?).deserialize_map(Cells);
            let cells = cells.map_err(|_| Failure::unavailable("The database sent a row that is not JSON."))?;
            if answer.rows.is_empty() {
                answer.columns = cells.iter().map(|(name, _)| Json::of(name)).collect();
                used += answer.columns.iter().map(|name| name.as_str().len() + 1).sum::<usize>();
            }
            let cells: Vec<_> = cells.into_iter().map(|(_, cell)| masked(cell)).collect();
            // Cells that nest too deeply for a client are given as their text.
            let row = Json::parse(&format!("[{}]", cells.join(","))).unwrap_or_else(|| Json::of(&cells));
            used += row.as_str().len() + 1;
            if used > bound.max_bytes() && !answer.rows.is_empty() {
                break;
            }
            answer.rows.push(row);
        }
        answer.row_count = answer.rows.len();
        answer.truncated = fetched.is_cut || answer.row_count < fetched.rows.len();
        answer.note = answer.truncated.then_some(if answer.row_count == max_rows {
            "There are more rows than maxRows. Window the statement with ORDER BY, LIMIT and OFFSET."
        } else {
            "More rows did not fit in one answer. Select less, or window the statement with ORDER BY, LIMIT and OFFSET."
        });
        Ok(answer)
    }
}

fn masked(cell: &RawValue) -> Cow<'_, str> {
    let text = cell.get();
    if !text.starts_with('"') || mask::credentials(text) == text {
        return text.into();
    }
    Json::of(&mask::credentials(&serde_json::from_str::<String>(text).unwrap_or_default())).into_string().into()
}

struct Cells;

impl<'a> Visitor<'a> for Cells {
    type Value = Vec<(&'a RawValue, &'a RawValue)>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a row")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut row: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| row.next_entry().transpose()).collect()
    }
}
