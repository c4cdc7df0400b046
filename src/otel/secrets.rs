//! Which of OpenTelemetry's settings and attributes hold secrets, beyond those with the usual names.

use std::borrow::Cow;

use crate::base::mask;

const SECRET_ENDINGS: [&str; 9] =
    ["_key", "key_pem", "tokens", "secrets", "_pass", "dsn", "datasource", "connection_string", "community"];
/// They end like one of those, but name an attribute.
const PLAIN_NAMES: [&str; 2] = ["routing_key", "partition_key"];

pub fn names_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let ends_so = SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
        && !PLAIN_NAMES.iter().any(|plain| name.ends_with(plain));
    ends_so || name == "pass" || names_headers(&name) || mask::is_secret_name(&name)
}

/// Vendors name their key headers freely, so every header counts as a secret.
pub fn names_headers(name: &str) -> bool {
    name.contains("headers") || name.contains(".header.")
}

/// An attribute's value, masked whole if its name says so.
pub fn masked<'a>(name: &str, value: &'a str) -> Cow<'a, str> {
    if names_secret(name) { mask::MASK.into() } else { mask::credentials(value) }
}
