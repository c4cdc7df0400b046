//! The `data` column of events and documents, which can be of any size.

use serde::Serialize;

use crate::base::{Json, Result};
use crate::critter::postgres::Row;

/// Selects it. Longer JSON is shown as the start of its text.
pub const COLUMN: &str = "left(data::text, 1048576) as data";

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredData {
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Json>,
    /// In place of `data` that is too large or too deep.
    #[serde(skip_serializing_if = "Option::is_none")]
    data_as_cut_text: Option<String>,
}

impl StoredData {
    pub fn of(row: &Row) -> Result<Self> {
        let text = row.get::<Option<&str>>("data")?;
        let data = text.and_then(Json::parse);
        Ok(Self { data_as_cut_text: text.filter(|_| data.is_none()).map(str::to_owned), data })
    }
}
