//! Masks secrets in what collectors send, before the hub keeps it.

use std::borrow::Cow;

use serde_json::Value;

use crate::base::mask::{self, MASK};
use crate::base::text;
use crate::fleet::ottl;
use crate::otel::{names_headers, names_secret};

const MAX_LINE_BYTES: usize = 600;
const MAX_LABEL_BYTES: usize = 200;
const MAX_PATH_BYTES: usize = 300;
const COLLECTORS_MASK: &str = "[REDACTED]";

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

/// The paths at which a configuration has our mask, or the collector's, in place of a secret.
pub fn masked_paths(config: &Value) -> Vec<String> {
    let mut found = Vec::new();
    find_masks(config, &mut String::new(), &mut found);
    found
}

fn find_masks(value: &Value, path: &mut String, found: &mut Vec<String>) {
    let mut descend = |step: &str, item| {
        let parent = path.len();
        path.push_str(step);
        // A key can hold a mask too.
        if step.contains(MASK) || is_mask(item) {
            found.push(text::clip(path.trim_start_matches('.'), MAX_PATH_BYTES).into_owned());
        } else {
            find_masks(item, path, found);
        }
        path.truncate(parent);
    };
    match value {
        Value::Object(entries) => entries.iter().for_each(|(key, item)| descend(&format!(".{key}"), item)),
        Value::Array(items) => items.iter().enumerate().for_each(|(index, item)| descend(&format!("[{index}]"), item)),
        _ => {}
    }
}

fn is_mask(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(MASK) || text == COLLECTORS_MASK,
        // Unquoted, a mask is a list of one word.
        Value::Array(items) => {
            matches!(items.as_slice(), [Value::String(word)] if [MASK, COLLECTORS_MASK].contains(&&*format!("[{word}]")))
        }
        _ => false,
    }
}

fn mask_under(name: &str, value: &mut Value, is_secret: bool) -> bool {
    let masked = match value {
        Value::Object(entries) => {
            // A name with a slash is a component's, and hides nothing.
            let all_secret = is_secret && !name.contains('/');
            let is_secret_pair = entries.get("key").and_then(Value::as_str).is_some_and(names_secret);
            return entries.iter_mut().fold(false, |any, (key, item)| {
                let is_secret = all_secret && (names_headers(name) || key != "type" && !key.ends_with("file"))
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
            } else if name_holds_ottl(name) && ottl::syntax(&literal).is_ok() {
                match mask_ottl(text) {
                    masked if masked == *text => return false,
                    masked => masked,
                }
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

fn name_holds_ottl(name: &str) -> bool {
    ["log_record", "span", "spanevent", "metric", "datapoint", "condition", "statement"].contains(&name)
        || name.ends_with("conditions")
        || name.ends_with("statements")
}

/// Masks each string on its own, so that a mask never hides the logic around it from an approver.
fn mask_ottl(text: &str) -> String {
    let mut is_escaped = false;
    let is_quote = |c| {
        c == '"' && !std::mem::take(&mut is_escaped) || {
            is_escaped = c == '\\' && !is_escaped;
            false
        }
    };
    let mut follows_secret_key = false;
    let parts = text.split(is_quote).enumerate().map(|(index, part)| {
        if index % 2 == 0 {
            follows_secret_key &= ["],", "]==", "]!="].contains(&part.replace(' ', "").as_str());
            return part.into();
        }
        let mut value = Value::from(part);
        let is_secret = std::mem::replace(&mut follows_secret_key, names_secret(part));
        if is_secret || mask::credentials(part) != part {
            mask_under("", &mut value, is_secret);
        }
        crate::otel::text(&value)
    });
    parts.collect::<Vec<String>>().join("\"")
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
