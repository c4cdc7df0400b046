//! Masks secrets in what collectors send, before the hub keeps it.

use std::borrow::Cow;

use serde_json::Value;

use crate::base::mask::{self, MASK};
use crate::base::text;

/// Endings of the names under which collectors' components take secrets, beyond the usual ones.
const SECRET_ENDINGS: [&str; 9] =
    ["_key", "key_pem", "tokens", "secrets", "_pass", "dsn", "datasource", "connection_string", "community"];
/// They end like one of those, but name an attribute.
const PLAIN_NAMES: [&str; 2] = ["routing_key", "partition_key"];
const MAX_LINE_BYTES: usize = 600;
const MAX_LABEL_BYTES: usize = 200;

/// An error or a finding, masked and of a bounded length.
pub fn line(text: &str) -> String {
    text::clip(&mask::credentials(text), MAX_LINE_BYTES).into_owned()
}

/// A name or a label's value, masked and of a bounded length.
pub fn label(text: &str) -> String {
    text::clip(&mask::credentials(text), MAX_LABEL_BYTES).into_owned()
}

/// Masks a configuration or a record's attributes, and tells whether there was anything to mask.
pub fn mask_tree(value: &mut Value) -> bool {
    mask_under("", value, false)
}

/// Whether a configuration has our mask, or the collector's, where a secret belongs. Unquoted, either is a list.
pub fn holds_mask(config: &Value) -> bool {
    let json = config.to_string();
    [MASK, &MASK.replace('[', "[\"").replace(']', "\"]"), r#":"[REDACTED]""#, r#"["REDACTED"]"#, r#"["[REDACTED]""#]
        .iter()
        .any(|mask| json.contains(mask))
}

fn mask_under(name: &str, value: &mut Value, is_secret: bool) -> bool {
    let masked = match value {
        Value::Object(entries) => {
            // Vendors name their key headers freely. A name with a slash is a component's, and hides nothing.
            let all_secret = (is_secret || name.ends_with("headers")) && !name.contains('/');
            let is_secret_pair = entries.get("key").and_then(Value::as_str).is_some_and(names_secret);
            return entries.iter_mut().fold(false, |any, (key, item)| {
                let is_secret = all_secret && key != "type" && !key.ends_with("file")
                    || names_secret(key)
                    || (name, key.as_str()) == ("api", "key")
                    || is_secret_pair && key == "value";
                mask_under(key, item, is_secret) | any
            });
        }
        Value::Array(items) => {
            return items.iter_mut().fold(false, |any, item| mask_under(name, item, is_secret) | any);
        }
        Value::Number(_) if is_secret => MASK.to_owned(),
        Value::String(text) => {
            let literal = without_references(text);
            if is_secret && !["", "Bearer", "Basic"].contains(&literal.trim()) {
                MASK.to_owned()
            } else if mask::credentials(&literal) != literal {
                mask::credentials(text).into_owned()
            } else {
                return false;
            }
        }
        _ => return false,
    };
    *value = masked.into();
    true
}

fn names_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let ends_so = SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending)) && !PLAIN_NAMES.contains(&name.as_str());
    ends_so || name == "pass" || mask::is_secret_name(&name)
}

/// Leaves out each `${env:NAME}` and `${file:PATH}`, which only says where a secret is. One with a default stays.
fn without_references(text: &str) -> Cow<'_, str> {
    let Some((start, rest)) = text.split_once("${") else { return text.into() };
    let is_plain = |reference: &str| {
        !reference.strip_prefix("env:").or_else(|| reference.strip_prefix("file:")).unwrap_or(reference).contains(':')
    };
    let parts = rest.split("${").map(|part| match part.split_once('}') {
        Some((reference, after)) if is_plain(reference) => after,
        _ => part,
    });
    std::iter::once(start).chain(parts).collect::<String>().into()
}
