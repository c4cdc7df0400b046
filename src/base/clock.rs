//! Points in time. This is the only module that names `chrono`.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use chrono::{DateTime, NaiveDateTime, SecondsFormat, TimeDelta, Utc};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// An instant, written as RFC 3339 in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(DateTime<Utc>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TimeError {
    #[error("is ambiguous without an offset; end it with Z or one such as +01:00")]
    NoOffset,
    #[error("is not an RFC 3339 time, such as 2030-01-31T18:00:00Z")]
    Malformed,
}

impl Timestamp {
    /// To the millisecond, so that it survives being stored.
    pub fn now() -> Self {
        let now = Self::from(SystemTime::now());
        Self::from_unix_millis(now.unix_millis()).unwrap_or(now)
    }

    pub fn from_unix_millis(millis: i64) -> Option<Self> {
        DateTime::from_timestamp_millis(millis).map(Self)
    }

    pub fn from_unix_micros(micros: i64) -> Option<Self> {
        DateTime::from_timestamp_micros(micros).map(Self)
    }

    pub fn from_unix_nanos(nanos: i64) -> Self {
        Self(DateTime::from_timestamp_nanos(nanos))
    }

    pub fn unix_millis(self) -> i64 {
        self.0.timestamp_millis()
    }

    pub fn unix_micros(self) -> i64 {
        self.0.timestamp_micros()
    }

    /// Zero if `earlier` is later.
    pub fn since(self, earlier: Self) -> Duration {
        (self.0 - earlier.0).to_std().unwrap_or_default()
    }

    /// Stops at the end of time.
    #[must_use]
    pub fn plus(self, span: Duration) -> Self {
        let later = TimeDelta::from_std(span).ok().and_then(|span| self.0.checked_add_signed(span));
        Self(later.unwrap_or(DateTime::<Utc>::MAX_UTC))
    }

    /// Stops at the start of time.
    #[must_use]
    pub fn minus(self, span: Duration) -> Self {
        let earlier = TimeDelta::from_std(span).ok().and_then(|span| self.0.checked_sub_signed(span));
        Self(earlier.unwrap_or(DateTime::<Utc>::MIN_UTC))
    }

    /// Writes it in UTC by a `strftime` pattern of the program's own.
    pub fn format(self, pattern: &'static str) -> String {
        self.0.format(pattern).to_string()
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self(time.into())
    }
}

impl From<Timestamp> for SystemTime {
    fn from(time: Timestamp) -> Self {
        time.0.into()
    }
}

impl FromStr for Timestamp {
    type Err = TimeError;

    fn from_str(text: &str) -> Result<Self, TimeError> {
        // `date +%z` writes an offset without its colon.
        DateTime::parse_from_rfc3339(text).or_else(|_| text.parse()).map(|time| Self(time.to_utc())).map_err(|_| {
            if text.replacen(' ', "T", 1).parse::<NaiveDateTime>().is_ok() {
                TimeError::NoOffset
            } else {
                TimeError::Malformed
            }
        })
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0.to_rfc3339_opts(SecondsFormat::AutoSi, true))
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0.to_rfc3339_opts(SecondsFormat::AutoSi, true))
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let time = String::deserialize(deserializer)?.parse();
        time.map_err(|error| serde::de::Error::custom(format_args!("the time {error}")))
    }
}

impl JsonSchema for Timestamp {
    fn schema_name() -> Cow<'static, str> {
        "Timestamp".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "format": "date-time" })
    }
}

const UNITS: [(char, u64); 4] = [('d', 86_400), ('h', 3_600), ('m', 60), ('s', 1)];

/// Reads a span such as `90s`, `30m`, `1h30m` or `7d`.
pub fn parse_span(text: &str) -> Result<Duration, &'static str> {
    let part = |part: &str| {
        let (count, seconds) = UNITS.iter().find_map(|(unit, seconds)| Some((part.strip_suffix(*unit)?, seconds)))?;
        Some(u64::from(count.trim().parse::<u32>().ok()?) * seconds)
    };
    let seconds: Option<u64> = text.trim().split_inclusive(char::is_alphabetic).map(part).sum();
    seconds.filter(|seconds| *seconds > 0).map(Duration::from_secs).ok_or("is not a span such as 90s, 30m, 2h or 7d")
}

/// Writes a span in its largest whole unit, such as `29m`.
pub fn describe_span(span: Duration) -> String {
    let (unit, seconds) = UNITS.into_iter().find(|(_, seconds)| span.as_secs() >= 2 * seconds).unwrap_or(('s', 1));
    format!("{}{unit}", span.as_secs() / seconds)
}
