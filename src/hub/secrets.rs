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
/// What may stand before a reference.
const SCHEMES: [&str; 6] = ["Bearer", "Basic", "Token", "Api-Token", "ApiKey", "Splunk"];
/// Of a map that names an attribute or a header under `key` or `name`: where it has the value, and what else it says.
const VALUE_KEYS: [&str; 3] = ["value", "values", "default_value"];
const ACTION_KEYS: [&str; 4] = ["action", "from_context", "from_attribute", "value_file"];
/// OTTL's functions whose texts are patterns and their replacements.
const PATTERN_FUNCTIONS: [&str; 6] =
    ["IsMatch", "ExtractPatterns", "replace_pattern", "replace_all_patterns", "replace_match", "replace_all_matches"];

/// A wildcard or a blot, with no letter or digit around it that stands for itself.
static PLACEHOLDER: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let sign = r"[*+]|\[\^|\{[0-9]{1,3}(?:,[0-9]{0,3})?\}|\$[0-9]?|redacted|xxx+";
    let syntax = format!(r"(?:{sign}|\\[bdnrstw]|a-[fz]|0-9|[[:punct:] ])*");
    Regex::new(&format!("(?i-u)^(?:bearer |basic )?{syntax}(?:{sign}){syntax}$")).ok()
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
    mask_under(Place::default(), value)
}

/// Where a value stands.
#[derive(Clone, Copy, Default)]
struct Place<'a> {
    /// The nearest key above it.
    name: &'a str,
    /// Whether any value here is a secret, whatever it looks like.
    is_secret: bool,
    is_in_list: bool,
}

impl Place<'_> {
    /// The place of an entry of the map that stands here.
    fn of<'k>(self, key: &'k str) -> Place<'k> {
        // A name with a slash is a component's, and hides nothing.
        let is_component = self.name.rsplit("::").next().is_some_and(|last| last.contains('/'));
        let is_inherited = self.is_secret && !is_component && {
            if names_headers(self.name) { !is_plain_header(key) } else { key != "type" && !key.ends_with("file") }
        };
        let is_secret = is_inherited || names_secret(key) || (self.name, key) == ("api", "key");
        Place { name: key, is_secret, is_in_list: false }
    }
}

fn mask_under(place: Place, value: &mut Value) -> bool {
    let masked = match value {
        Value::Object(entries) => return mask_entries(place, entries),
        Value::Array(items) => {
            let place = Place { is_in_list: true, ..place };
            return items.iter_mut().fold(false, |any, item| mask_under(place, item) | any);
        }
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
    let naming = if entries.contains_key("key") { "key" } else { "name" };
    let named = entries.get(naming).and_then(Value::as_str);
    let has_secret_value = named.is_some_and(|name| place.of(name).is_secret);
    // Only an item of a list describes one header. In a map of headers, `key` and `action` are headers themselves.
    let is_header = place.is_in_list
        && named.is_some()
        && names_headers(place.name)
        && VALUE_KEYS.iter().chain(&ACTION_KEYS).any(|key| entries.contains_key(*key));
    let any = entries.iter_mut().fold(false, |any, (key, item)| {
        // What YAML merges into a map stands where the map does.
        let mut inner = if key == "<<" { place } else { place.of(key) };
        if key == "<<" {
            inner.is_secret |= has_secret_value;
        } else if VALUE_KEYS.contains(&key.as_str()) {
            inner.is_secret = has_secret_value || inner.is_secret && !is_header;
        } else if is_header && (key == naming || ACTION_KEYS.contains(&key.as_str()))
            || lists_header_names(place.name, key, item)
        {
            inner.is_secret = false;
        }
        mask_under(inner, item) | any
    });
    mask_urls_in_keys(entries) | any
}

fn lists_header_names(parent: &str, key: &str, value: &Value) -> bool {
    let is_name = |item: &Value| item.as_str().is_some_and(|name| !name.contains([':', '=', ' ']));
    matches!((parent, key), ("cors", "allowed_headers" | "exposed_headers") | ("header_extraction", "headers"))
        && value.as_array().is_some_and(|items| items.iter().all(is_name))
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
    if place.is_secret && !stands_for_one(text, &literal) {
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

/// As references do, alone or after a scheme, and what a processor writes to blot a secret out.
fn stands_for_one(text: &str, literal: &str) -> bool {
    let is_scheme = |word: &str| word == literal.trim() && SCHEMES.iter().any(|it| it.eq_ignore_ascii_case(word));
    let word = literal.trim_matches([' ', '\n', '*', '<', '>']);
    word.is_empty()
        || word.eq_ignore_ascii_case("redacted")
        || text.split_once(" ${").is_some_and(|(start, _)| is_scheme(start))
}

/// As `password=\S+` and `password=***` do: all that a mask would hide of them is a placeholder.
fn only_describes_one(pattern: &str) -> bool {
    let masked = mask::credentials(pattern);
    let hidden = masked.split_once(MASK).and_then(|(before, after)| pattern.strip_prefix(before)?.strip_suffix(after));
    hidden.zip(PLACEHOLDER.as_ref()).is_some_and(|(hidden, placeholder)| placeholder.is_match(hidden))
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
    let mut open_calls = Vec::new();
    let parts = text.split(is_quote).enumerate().map(|(index, part)| {
        if index % 2 == 0 {
            follows_secret_key &= ["],", "]==", "]!="].contains(&part.replace(' ', "").as_str());
            for piece in part.split_inclusive(['(', ')']) {
                if piece.ends_with(')') {
                    open_calls.pop();
                }
                open_calls.extend(piece.strip_suffix('(').and_then(|before| before.rsplit([' ', ',']).next()));
            }
            return part.into();
        }
        let is_secret = std::mem::replace(&mut follows_secret_key, names_secret(part));
        let is_pattern = open_calls.last().is_some_and(|function| PATTERN_FUNCTIONS.contains(function));
        let is_secret = is_secret || !is_pattern && escapes_hide_one(part);
        mask_text(Place { name: if is_pattern { "pattern" } else { "" }, is_secret, is_in_list: false }, part)
    });
    parts.collect::<Vec<Cow<str>>>().join("\"")
}

/// As in `auth:\nBearer …`, where the `n` seems to start the word.
fn escapes_hide_one(string: &str) -> bool {
    !has_credential(string) && has_credential(&without_references(string).replace(r"\n", "\n").replace(r"\t", "\t"))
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
