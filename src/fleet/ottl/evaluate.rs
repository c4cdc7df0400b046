//! Decides a checked condition for one record.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::Arc;

use regex::Regex;
use serde_json::Value;

use super::parser::Comparison;
use super::vocabulary::Field;

/// A log record, a span or a metric's data point, as conditions see it.
#[derive(Clone, Debug, Default)]
pub struct Record {
    /// An object.
    pub resource: Arc<Value>,
    /// An object.
    pub attributes: Value,
    /// A log's body, or the name of a span or a metric.
    pub subject: Value,
    pub severity_text: String,
    pub severity_number: i32,
    /// A span's kind, or a metric's type.
    pub kind: i32,
    pub status_code: i32,
}

#[derive(Debug)]
pub struct Condition(pub(super) Test);

impl Condition {
    /// `None` where the collector would raise an error, such as for the length of a number.
    pub fn matches(&self, record: &Record) -> Option<bool> {
        self.0.holds(record)
    }
}

#[derive(Debug)]
pub enum Test {
    Always(bool),
    Any(Vec<Self>),
    All(Vec<Self>),
    Not(Box<Self>),
    Compare(Operand, Comparison, Operand),
    Matches(Operand, Regex),
    HasPrefix(Operand, String),
    HasSuffix(Operand, String),
    IsString(Operand),
}

#[derive(Debug)]
pub enum Operand {
    Literal(Value),
    Path(Field, Vec<String>),
    Length(Box<Self>),
    Lowercase(Box<Self>),
    Test(Box<Test>),
}

impl Test {
    fn holds(&self, record: &Record) -> Option<bool> {
        let until = |parts: &[Self], decisive: bool| {
            let mut results = parts.iter().map(|part| part.holds(record));
            results.find(|result| *result != Some(!decisive)).unwrap_or(Some(!decisive))
        };
        Some(match self {
            Self::Always(always) => *always,
            Self::Any(parts) => until(parts, true)?,
            Self::All(parts) => until(parts, false)?,
            Self::Not(part) => !part.holds(record)?,
            Self::Compare(left, comparison, right) => compare(&*left.of(record)?, *comparison, &*right.of(record)?),
            Self::Matches(target, pattern) => match &*target.of(record)? {
                Value::Null => false,
                Value::String(text) => pattern.is_match(text),
                other => pattern.is_match(&other.to_string()),
            },
            Self::HasPrefix(target, prefix) => target.of(record)?.as_str()?.starts_with(prefix),
            Self::HasSuffix(target, suffix) => target.of(record)?.as_str()?.ends_with(suffix),
            Self::IsString(target) => target.of(record)?.is_string(),
        })
    }
}

impl Operand {
    fn of<'a>(&'a self, record: &'a Record) -> Option<Cow<'a, Value>> {
        let owned = |value: Value| Some(Cow::Owned(value));
        match self {
            Self::Literal(value) => Some(Cow::Borrowed(value)),
            Self::Path(Field::Resource, keys) => index(&record.resource, keys),
            Self::Path(Field::Attributes, keys) => index(&record.attributes, keys),
            Self::Path(Field::Body | Field::Name, keys) => index(&record.subject, keys),
            Self::Path(Field::SeverityText, _) => owned(record.severity_text.as_str().into()),
            Self::Path(Field::SeverityNumber, _) => owned(record.severity_number.into()),
            Self::Path(Field::Kind, _) => owned(record.kind.into()),
            Self::Path(Field::StatusCode, _) => owned(record.status_code.into()),
            Self::Length(target) => match &*target.of(record)? {
                Value::String(text) => owned(text.len().into()),
                Value::Array(items) => owned(items.len().into()),
                Value::Object(entries) => owned(entries.len().into()),
                _ => None,
            },
            Self::Lowercase(target) => owned(target.of(record)?.as_str()?.to_lowercase().into()),
            Self::Test(test) => owned(test.holds(record)?.into()),
        }
    }
}

/// A missing key is nil; a key into anything but a map is an error.
fn index<'a>(mut value: &'a Value, keys: &[String]) -> Option<Cow<'a, Value>> {
    for key in keys {
        match value.as_object()?.get(key) {
            Some(inner) => value = inner,
            None => return Some(Cow::Owned(Value::Null)),
        }
    }
    Some(Cow::Borrowed(value))
}

/// Values of different types are unequal, and neither is the greater.
fn compare(left: &Value, comparison: Comparison, right: &Value) -> bool {
    let order = match (left, right) {
        (Value::Number(left), Value::Number(right)) => match left.as_i64().zip(right.as_i64()) {
            Some((left, right)) => Some(left.cmp(&right)),
            None => left.as_f64().partial_cmp(&right.as_f64()),
        },
        (Value::String(left), Value::String(right)) => Some(left.cmp(right)),
        (Value::Bool(left), Value::Bool(right)) => Some(left.cmp(right)),
        (Value::Null, Value::Null) => Some(Ordering::Equal),
        _ => None,
    };
    let equal = order.map_or_else(|| left == right, Ordering::is_eq);
    match comparison {
        Comparison::Equal => equal,
        Comparison::NotEqual => !equal,
        Comparison::Less => order.is_some_and(Ordering::is_lt),
        Comparison::AtMost => order.is_some_and(Ordering::is_le),
        Comparison::Greater => order.is_some_and(Ordering::is_gt),
        Comparison::AtLeast => order.is_some_and(Ordering::is_ge),
    }
}
