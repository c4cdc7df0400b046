//! Masks secrets in what collectors send, before the hub keeps it.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use crate::base::mask::{self, MASK};
use crate::fleet::ottl;
use crate::otel::{self, is_plain_header, names_headers, names_secret};

const MAX_LINE_BYTES: usize = 600;
const MAX_LABEL_BYTES: usize = 200;
/// What may stand beside a reference, or in place of a value that a processor blots out.
const FILLERS: [&str; 8] = ["", "Bearer", "Basic", "Token", "Api-Token", "ApiKey", "Splunk", "redacted"];

/// What a regular expression, or its replacement, has besides literal text.
static PATTERN_SYNTAX: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"\\+.|\[[^\[\]]*\]|\.?(?:[*+]|\{[0-9,]+\})|\$+\{?[0-9]\}?|[()?^$|]|<?(?i:redacted)>?").ok()
});

/// An error or a finding, masked and of a bounded length.
pub fn line(text: &str) -> String {
    otel::shown(text, MAX_LINE_BYTES)
}

/// A name or a label's value, masked and of a bounded length.
pub fn label(text: &str) -> String {
    otel::shown(text, MAX_LABEL_BYTES)
}

/// Masks a configuration or a record's attributes, and tells whether there was anything to mask.
pub fn mask_tree(value: &mut Value) -> bool {
    mask_under(Place::TOP, value)
}

/// Where a value stands.
#[derive(Clone, Copy)]
struct Place<'a> {
    /// The nearest key above it.
    name: &'a str,
    /// Whether any value here is a secret, whatever it looks like.
    is_secret: bool,
}

/// What a map's `key` says about its `value`.
#[derive(Clone, Copy, PartialEq)]
enum Pair {
    Plain,
    Secret,
}

impl Place<'_> {
    const TOP: Self = Self { name: "", is_secret: false };

    /// The place of an entry of the map that stands here.
    fn of<'k>(self, key: &'k str, pair: Pair) -> Place<'k> {
        // A name with a slash is a component's, and hides nothing.
        let is_inherited = self.is_secret && !self.name.contains('/') && {
            if names_headers(self.name) { !is_plain_header(key) } else { key != "type" && !key.ends_with("file") }
        };
        let is_paired = pair == Pair::Secret && ["value", "default_value"].contains(&key);
        Place {
            name: key,
            is_secret: is_inherited || is_paired || names_secret(key) || (self.name, key) == ("api", "key"),
        }
    }
}

fn mask_under(place: Place, value: &mut Value) -> bool {
    let masked = match value {
        Value::Object(entries) => return mask_entries(place, entries),
        Value::Array(items) => return items.iter_mut().fold(false, |any, item| mask_under(place, item) | any),
        Value::Number(_) if place.is_secret => MASK.to_owned(),
        Value::String(text) => match mask_text(place, text) {
            masked if masked == *text => return false,
            masked => masked.into_owned(),
        },
        _ => return false,
    };
    *value = masked.into();
    true
}

fn mask_entries(place: Place, entries: &mut Map<String, Value>) -> bool {
    // An action names an attribute or a header under `key`, and has its value under `value`.
    let is_action =
        ["value", "from_context", "from_attribute", "action"].iter().any(|part| entries.contains_key(*part));
    let named = entries.get("key").and_then(Value::as_str).filter(|_| is_action);
    let pair = if named.is_some_and(|name| place.of(name, Pair::Plain).is_secret) { Pair::Secret } else { Pair::Plain };
    let place = if named.is_some() && names_headers(place.name) { Place::TOP } else { place };
    let any = entries.iter_mut().fold(false, |any, (key, item)| mask_under(place.of(key, pair), item) | any);
    mask_urls_in_keys(entries) | any
}

fn mask_urls_in_keys(entries: &mut Map<String, Value>) -> bool {
    let any = entries.keys().any(|key| key.contains("://") && has_credential(&without_references(key)));
    if any {
        *entries = std::mem::take(entries)
            .into_iter()
            .map(|(key, item)| (mask::credentials(&key).into_owned(), item))
            .collect();
    }
    any
}

fn mask_text<'a>(place: Place, text: &'a str) -> Cow<'a, str> {
    let literal = without_references(text);
    let is_filler = || FILLERS.iter().any(|it| it.eq_ignore_ascii_case(literal.trim_matches([' ', '*', '<', '>'])));
    if place.is_secret && !is_filler() {
        MASK.into()
    } else if name_holds_ottl(place.name) && ottl::syntax(&literal).is_ok() {
        mask_ottl(text).into()
    } else if has_credential(&literal) && !(name_holds_pattern(place.name) && only_describes_one(&literal)) {
        mask::credentials(text)
    } else {
        text.into()
    }
}

fn has_credential(text: &str) -> bool {
    mask::credentials(text) != text
}

/// As `password=\S+` and `password=***` do, in a rule that takes secrets out of telemetry.
fn only_describes_one(pattern: &str) -> bool {
    PATTERN_SYNTAX.as_ref().is_some_and(|syntax| !has_credential(&syntax.replace_all(pattern, "")))
}

fn name_holds_pattern(name: &str) -> bool {
    ["pattern", "patterns", "regex", "regexp", "blocked_values"].iter().any(|ending| name.ends_with(ending))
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
        let is_secret = std::mem::replace(&mut follows_secret_key, names_secret(part));
        mask_text(Place { name: "pattern", is_secret }, part)
    });
    parts.collect::<Vec<Cow<str>>>().join("\"")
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
