//! The parts from which statements are put together. Values travel as parameters, never inside the text.

use std::error::Error;
use std::fmt::{self, Display};

use bytes::BytesMut;
use tokio_postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};

/// A statement's parameters, and the conditions of its WHERE clause, as which it displays.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    conditions: Vec<String>,
    pub(super) parameters: Vec<(Parameter, Type)>,
}

impl Filter {
    pub const NONE: &Self = &Self { conditions: Vec::new(), parameters: Vec::new() };

    /// Gives the value's placeholder. The server reads the value as whatever type its place calls for.
    pub fn bind(&mut self, value: impl Display) -> String {
        self.bind_as(Some(value.to_string()), Type::UNKNOWN)
    }

    pub fn bind_as(&mut self, value: Option<String>, kind: Type) -> String {
        self.parameters.push((Parameter(value), kind));
        format!("${}", self.parameters.len())
    }

    pub fn require(&mut self, condition: impl Into<String>) {
        self.conditions.push(condition.into());
    }

    /// Requires a comparison such as `seq_id >=` with the value, if there is one.
    pub fn compare(&mut self, comparison: &str, value: Option<impl Display>) {
        if let Some(value) = value {
            let placeholder = self.bind(value);
            self.require(format!("{comparison} {placeholder}"));
        }
    }

    pub fn one_of(&mut self, column: &str, values: impl IntoIterator<Item = impl Display>) {
        let placeholder = self.bind(array_of(values));
        self.require(format!("{column} = any({placeholder})"));
    }
}

impl Display for Filter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.conditions.is_empty() {
            formatter.write_str("true")
        } else {
            self.conditions.join(" and ").fmt(formatter)
        }
    }
}

/// A value in PostgreSQL's text format, or null.
#[derive(Clone, Debug)]
pub(super) struct Parameter(Option<String>);

impl ToSql for Parameter {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        let Some(text) = &self.0 else { return Ok(IsNull::Yes) };
        out.extend_from_slice(text.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

/// The text format of an array, to bind.
pub fn array_of(values: impl IntoIterator<Item = impl Display>) -> String {
    let quote = |value: String| format!("\"{}\"", value.replace('\\', r"\\").replace('"', "\\\""));
    format!("{{{}}}", values.into_iter().map(|value| quote(value.to_string())).collect::<Vec<_>>().join(","))
}

/// The text format of a `bytea`, to bind.
pub fn bytes_of(bytes: &[u8]) -> String {
    format!("\\x{}", hex::encode(bytes))
}

pub fn quote_name(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A literal that reads the same whatever `standard_conforming_strings` is.
pub fn quote_text(text: &str) -> String {
    format!("E'{}'", text.replace('\\', r"\\").replace('\'', "''"))
}

/// The seconds since a time, on the database's clock. `Row::age` reads it.
pub fn age_of(time: &str) -> String {
    format!("date_part('epoch', now()) - date_part('epoch', {time})")
}
