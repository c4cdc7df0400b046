//! What a dead letter's envelope shows a reader: its payload, its headers and its stack, without credentials.

use std::collections::BTreeMap;

use serde::Serialize;

use super::envelope::Envelope;
use crate::base::{Json, mask};

/// Headers that are shown as fields, or say nothing to a reader.
const NOT_SHOWN: &[&str] = &[
    "id",
    "message-type",
    "content-type",
    "accepted-content-types",
    "source",
    "destination",
    "original-destination",
    "tenant-id",
    "correlation-id",
    "attempts",
    "reply-uri",
    "exception-type",
    "exception-message",
    "exception-stack",
    "failed-at",
    "failure-group",
    "failure-title",
];
const WOLVERINE_FRAMES: [&str; 2] = ["at Wolverine.", "at Internal.Generated."];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Whole,
    Brief,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Content<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    correlation_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    attempts: Option<u32>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    headers: BTreeMap<&'a str, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    body_not_shown: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stack_trace: Option<String>,
}

impl<'a> Content<'a> {
    pub fn of(envelope: &Envelope<'a>, detail: Detail) -> Self {
        let masked = |text| mask::credentials(text).into_owned();
        let headers = envelope.headers.iter().filter(|(key, _)| !NOT_SHOWN.contains(key));
        let content_type = envelope.header("content-type").unwrap_or("application/json");
        let is_json = content_type.contains("json") && !content_type.contains("encrypted");
        let body = str::from_utf8(envelope.payload).ok().filter(|_| is_json).and_then(Json::parse);
        let why_not = match is_json {
            false => "which only the service can read",
            true if envelope.payload.len() < envelope.payload_length => "too large to show",
            true => "which does not parse",
        };
        Self {
            correlation_id: envelope.header("correlation-id").map(masked),
            attempts: envelope.header("attempts").and_then(|attempts| attempts.parse().ok()),
            headers: headers.map(|(key, value)| (*key, mask::named(key, value).into_owned())).collect(),
            body_not_shown: body
                .is_none()
                .then(|| format!("{} bytes of {content_type}, {why_not}", envelope.payload_length)),
            body,
            stack_trace: envelope
                .header("exception-stack")
                .map(|stack| masked(if detail == Detail::Brief { own_frames(stack) } else { stack })),
        }
    }
}

/// Without the frames that lead up to the handler, which are the same for every letter.
fn own_frames(mut stack: &str) -> &str {
    while let Some((rest, last)) = stack.trim_end().rsplit_once('\n')
        && WOLVERINE_FRAMES.iter().any(|start| last.trim_start().starts_with(start))
    {
        stack = rest;
    }
    stack.trim_end()
}
