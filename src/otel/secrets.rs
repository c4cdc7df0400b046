//! Which of OpenTelemetry's settings and attributes hold secrets, beyond those with the usual names.

use std::borrow::Cow;

use crate::base::{mask, text};

const SECRET_ENDINGS: [&str; 9] =
    ["_key", "key_pem", "tokens", "secrets", "_pass", "dsn", "datasource", "connection_string", "community"];
/// They end like one of those, but name an attribute or a field.
const PLAIN_NAMES: [&str; 6] = ["routing_key", "partition_key", "source_key", "target_key", "regex_key", "message_key"];
const PLAIN_HEADERS: [&str; 7] =
    ["accept", "content-encoding", "content-type", "host", "user-agent", "x-honeycomb-dataset", "x-scope-orgid"];

pub fn names_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let ends_so = SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
        && !name.rsplit(['.', ':']).next().is_some_and(|last| PLAIN_NAMES.contains(&last));
    ends_so || name == "pass" || names_headers(&name) || mask::is_secret_name(&name)
}

/// Vendors name their key headers freely, so a header counts as a secret unless it is known to be plain.
pub fn names_headers(name: &str) -> bool {
    (name.contains("headers") || name.contains(".header.")) && name != "headers_setter"
}

pub fn is_plain_header(name: &str) -> bool {
    PLAIN_HEADERS.iter().any(|plain| plain.eq_ignore_ascii_case(name))
}

/// Reported text, masked and of a bounded length.
pub fn shown(text: &str, max_bytes: usize) -> String {
    text::clip(&mask::credentials(text), max_bytes).into_owned()
}

/// An attribute's value, masked whole if its name says so.
pub fn masked<'a>(name: &str, value: &'a str) -> Cow<'a, str> {
    if names_secret(name) { mask::MASK.into() } else { mask::credentials(value) }
}
