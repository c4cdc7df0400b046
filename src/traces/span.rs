//! Spans as Jaeger sends them, and a trace's one-line summary.

use std::sync::Arc;

use prost::Message;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::base::clock::Timestamp;
use crate::base::json::plain_text;
use crate::base::text;
use crate::otel::{self, otlp, shown};

const MAX_NAME_BYTES: usize = 200;
const MAX_ERROR_BYTES: usize = 400;
const MAX_ATTRIBUTES: usize = 12;
/// Where an error's text may be if the status has none, best first.
const ERROR_ATTRIBUTES: [&str; 7] = [
    "exception.message",
    "error.message",
    "otel.status_description",
    "error.type",
    "exception.type",
    "http.response.status_code",
    "http.status_code",
];

#[derive(Default)]
pub struct Received {
    pub spans: Vec<Span>,
    /// Whether reading stopped before Jaeger had sent all.
    pub is_partial: bool,
}

pub struct Span {
    pub trace: u128,
    pub id: u64,
    pub parent: Option<u64>,
    pub service: Arc<str>,
    /// In nanoseconds since 1970.
    pub start: u64,
    pub end: u64,
    pub failed: bool,
    /// The rest is decoded only for the few spans that are shown.
    encoded: Vec<u8>,
}

impl Span {
    /// `None` for a record that is not a span.
    pub fn all_in(batch: otlp::Batch) -> impl Iterator<Item = Option<Self>> {
        batch.resources.into_iter().flat_map(|otlp::ResourceRecords { resource, scopes }| {
            let resource = otel::object(resource.unwrap_or_default().entries);
            let service: Arc<str> = shown(otel::service_name(&resource), MAX_NAME_BYTES).into();
            scopes.into_iter().flat_map(|scope| scope.records).map(move |encoded| Self::read(service.clone(), encoded))
        })
    }

    fn read(service: Arc<str>, encoded: Vec<u8>) -> Option<Self> {
        let span = otlp::SpanOutline::decode(encoded.as_slice()).ok()?;
        let id = |bytes: Vec<u8>| bytes.try_into().ok().map(u64::from_be_bytes);
        Some(Self {
            trace: u128::from_be_bytes(span.trace_id.try_into().ok()?),
            id: id(span.span_id)?,
            parent: id(span.parent_span_id).filter(|parent| *parent != 0),
            service,
            start: span.start_unix_nanos,
            end: span.end_unix_nanos.max(span.start_unix_nanos),
            failed: span.status.is_some_and(|status| status.code == otel::STATUS_ERROR) || has_error_tag(&encoded),
            encoded,
        })
    }

    pub fn nanos(&self) -> u64 {
        self.end - self.start
    }

    pub fn operation(&self) -> String {
        shown(&self.decoded().name, MAX_NAME_BYTES)
    }

    pub fn error(&self) -> Option<String> {
        let span = self.failed.then(|| self.decoded())?;
        let stated = span.status.map(|status| status.message).filter(|message| !message.is_empty());
        let events = span.events.into_iter().flat_map(|event| event.attributes);
        let attributes = otel::object(span.attributes.into_iter().chain(events).collect());
        let tagged = attributes.get("error").and_then(Value::as_str).filter(|tag| !["", "true"].contains(tag));
        let found = ERROR_ATTRIBUTES.iter().find_map(|name| {
            let value = attributes.get(name)?;
            Some(if name.starts_with("http") { format!("HTTP {}", plain_text(value)) } else { plain_text(value) })
        });
        let message = stated.or(tagged.map(Into::into)).or(found);
        Some(shown(message.as_deref().unwrap_or("failed, with no message"), MAX_ERROR_BYTES))
    }

    pub fn attributes(&self) -> Map<String, Value> {
        let attribute = |entry: otlp::KeyValue| {
            let value = match otel::json(entry.value) {
                plain @ (Value::Bool(_) | Value::Number(_)) if !otel::names_secret(&entry.key) => plain,
                other => text::clip(&otel::masked(&entry.key, &plain_text(&other)), MAX_NAME_BYTES).into(),
            };
            (shown(&entry.key, MAX_NAME_BYTES), value)
        };
        self.decoded().attributes.into_iter().take(MAX_ATTRIBUTES).map(attribute).collect()
    }

    fn decoded(&self) -> otlp::Span {
        otlp::Span::decode(self.encoded.as_slice()).unwrap_or_default()
    }
}

/// Spans that came in Zipkin's or OpenTracing's form may have the attribute `error` in place of a status.
fn has_error_tag(encoded: &[u8]) -> bool {
    const ENCODED_KEY: &[u8] = b"\x0a\x05error";
    let is_tag = |entry: otlp::KeyValue| entry.key == "error" && plain_text(&otel::json(entry.value)) != "false";
    encoded.windows(ENCODED_KEY.len()).any(|bytes| bytes == ENCODED_KEY)
        && otlp::Span::decode(encoded).is_ok_and(|span| span.attributes.into_iter().any(is_tag))
}

/// To the microsecond.
pub fn millis(nanos: u64) -> f64 {
    (nanos / 1000) as f64 / 1000.0
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub trace_id: String,
    pub started_at: Timestamp,
    duration_ms: f64,
    root_service: Arc<str>,
    root_operation: String,
    span_count: usize,
    error_count: usize,
    /// Of the failed span that ended first, which is usually the cause of the others.
    #[serde(skip_serializing_if = "Option::is_none")]
    first_error: Option<String>,
}

impl Summary {
    pub(super) fn of(spans: &[Span]) -> Option<Self> {
        let root = spans.iter().min_by_key(|span| (span.parent.is_some(), span.start))?;
        let (start, end) = (spans.iter().map(|span| span.start).min()?, spans.iter().map(|span| span.end).max()?);
        let failed = spans.iter().filter(|span| span.failed);
        Some(Self {
            trace_id: format!("{:032x}", root.trace),
            started_at: Timestamp::from_unix_nanos(start.cast_signed()),
            duration_ms: millis(end - start),
            root_service: root.service.clone(),
            root_operation: root.operation(),
            span_count: spans.len(),
            error_count: failed.clone().count(),
            first_error: failed.min_by_key(|span| (span.end, span.nanos())).and_then(Span::error),
        })
    }
}
