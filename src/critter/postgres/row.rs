//! One row of an answer.

use std::error::Error;
use std::time::Duration;

use tokio_postgres::types::{FromSql, Type};

use crate::base::clock::Timestamp;
use crate::base::{Failure, Result};

const MICROS_FROM_1970_TO_2000: i64 = 946_684_800_000_000;

#[derive(Debug)]
pub struct Row(pub(super) tokio_postgres::Row);

impl Row {
    pub fn get<'a, T: FromSql<'a>>(&'a self, column: &str) -> Result<T> {
        self.0.try_get(column).map_err(|_| unexpected(column))
    }

    /// The text of a `json` column.
    pub fn json(&self, column: &str) -> Result<&str> {
        self.get(column).map(|JsonText(text)| text)
    }

    /// None for null, and for `infinity`.
    pub fn time(&self, column: &str) -> Result<Option<Timestamp>> {
        let micros = self.get::<Option<Micros>>(column)?.and_then(|time| time.0.checked_add(MICROS_FROM_1970_TO_2000));
        Ok(micros.and_then(Timestamp::from_unix_micros))
    }

    /// Reads what `age_of` selected. A time in the future has the age zero.
    pub fn age(&self, column: &str) -> Result<Option<Duration>> {
        let seconds = self.get::<Option<f64>>(column)?;
        Ok(seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds.max(0.0)).ok()))
    }

    /// A count or a sequence number, from a `bigint`.
    pub fn number(&self, column: &str) -> Result<Option<u64>> {
        Ok(self.get::<Option<i64>>(column)?.and_then(|number| number.try_into().ok()))
    }

    pub fn count(&self, column: &str) -> Result<u64> {
        self.number(column)?.ok_or_else(|| unexpected(column))
    }

    pub fn size(&self) -> usize {
        self.0.raw_size_bytes()
    }
}

fn unexpected(column: &str) -> Failure {
    Failure::unavailable(format!("The database's {column} is not of the type that Marten or Wolverine gives it."))
}

struct JsonText<'a>(&'a str);

impl<'a> FromSql<'a> for JsonText<'a> {
    fn from_sql(_: &Type, raw: &'a [u8]) -> Result<Self, Box<dyn Error + Sync + Send>> {
        Ok(Self(str::from_utf8(raw)?))
    }

    fn accepts(kind: &Type) -> bool {
        *kind == Type::JSON
    }
}

struct Micros(i64);

impl FromSql<'_> for Micros {
    fn from_sql(_: &Type, raw: &[u8]) -> Result<Self, Box<dyn Error + Sync + Send>> {
        Ok(Self(i64::from_be_bytes(raw.try_into()?)))
    }

    fn accepts(kind: &Type) -> bool {
        matches!(*kind, Type::TIMESTAMPTZ | Type::TIMESTAMP)
    }
}
