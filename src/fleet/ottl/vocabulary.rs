//! The paths and constants of the subset.

use super::Context;

/// A part of a record that a path can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Resource,
    Attributes,
    Body,
    Name,
    SeverityText,
    SeverityNumber,
    Kind,
    StatusCode,
}

impl Field {
    pub fn named(path: &str, context: Context) -> Option<Self> {
        use Context::{Datapoint, Log, Metric, Span};
        let own = path.strip_prefix(&format!("{context}.")).unwrap_or(path);
        Some(match (context, own) {
            _ if path == "resource.attributes" => Self::Resource,
            (Log | Span | Datapoint, "attributes") => Self::Attributes,
            (Log, "body") => Self::Body,
            (Log, "severity_text") => Self::SeverityText,
            (Log, "severity_number") => Self::SeverityNumber,
            (Span | Metric, "name") => Self::Name,
            (Span, "kind") | (Metric, "type") => Self::Kind,
            (Span, "status.code") => Self::StatusCode,
            (Datapoint, _) if path == "metric.name" => Self::Name,
            (Datapoint, _) if path == "metric.type" => Self::Kind,
            _ => return None,
        })
    }

    pub fn is_map(self) -> bool {
        matches!(self, Self::Resource | Self::Attributes)
    }

    pub fn takes_keys(self) -> bool {
        self.is_map() || self == Self::Body
    }
}

pub fn constant(name: &str, context: Context) -> Option<usize> {
    let position = |prefix, names: &[&str]| {
        let name = name.strip_prefix(prefix)?;
        names.iter().position(|known| *known == name)
    };
    match context {
        Context::Log => severity(name.strip_prefix("SEVERITY_NUMBER_")?),
        Context::Span => position("STATUS_CODE_", &["UNSET", "OK", "ERROR"]).or_else(|| {
            position("SPAN_KIND_", &["UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER"])
        }),
        Context::Metric | Context::Datapoint => {
            position("METRIC_DATA_TYPE_", &["NONE", "GAUGE", "SUM", "HISTOGRAM", "EXPONENTIAL_HISTOGRAM", "SUMMARY"])
        }
    }
}

/// The levels of a log, from the lowest. Each spans four severity numbers, counted from 1.
pub const LEVELS: [&str; 6] = ["TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL"];

fn severity(name: &str) -> Option<usize> {
    if name == "UNSPECIFIED" {
        return Some(0);
    }
    LEVELS.iter().enumerate().find_map(|(level, prefix)| {
        let step = name.strip_prefix(prefix)?;
        Some(level * 4 + 1 + ["", "2", "3", "4"].iter().position(|known| *known == step)?)
    })
}
