//! JSON that is carried as text, so that stored numbers keep every digit.

use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

/// Stored JSON that nests deeper is treated as not parsing, since clients give up near here.
const MAX_DEPTH: usize = 64;

/// One compact JSON value. Serializing it copies its text.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Json(Box<RawValue>);

impl Json {
    /// Null for what JSON cannot express, such as a map whose keys are not text.
    pub fn of(value: &(impl Serialize + ?Sized)) -> Self {
        to_raw_value(value).map(Self).unwrap_or_default()
    }

    /// Stored JSON without its white space, or `None` if it does not parse.
    pub fn parse(text: &str) -> Option<Self> {
        let mut compact = String::with_capacity(text.len());
        strip_white_space(text, &mut compact)?;
        RawValue::from_string(compact).ok().map(Self)
    }

    pub(super) fn from_text(compact: String) -> Self {
        RawValue::from_string(compact).map(Self).unwrap_or_default()
    }

    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    pub fn into_string(self) -> String {
        Box::<str>::from(self.0).into()
    }

    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> Option<T> {
        serde_json::from_str(self.as_str()).ok()
    }

    /// The properties in their order, if this is an object.
    pub fn fields(&self) -> Option<Vec<(String, Json)>> {
        self.decode::<Fields>().map(|fields| fields.0)
    }

    pub fn indented(&self) -> String {
        indent(self.as_str())
    }

    /// An object with one more property at its end. Any other value stays as it is.
    #[must_use]
    pub fn with_field(self, name: &str, value: &impl Serialize) -> Self {
        let Some(open) = self.as_str().strip_suffix('}') else { return self };
        let separator = if open == "{" { "" } else { "," };
        Self::from_text([open, separator, Self::of(name).as_str(), ":", Self::of(value).as_str(), "}"].concat())
    }

    pub fn object<K: AsRef<str>>(fields: impl IntoIterator<Item = (K, Json)>) -> Self {
        let fields: Vec<_> =
            fields.into_iter().map(|(name, value)| format!("{}:{value}", Self::of(name.as_ref()))).collect();
        Self::from_text(format!("{{{}}}", fields.join(",")))
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Json {}

impl fmt::Display for Json {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

/// Appends JSON without its white space. Gives up part of the way through if a client could not read it.
pub fn push_compact(text: &mut String, json: &RawValue) -> Option<()> {
    strip_white_space(json.get(), text)
}

/// Never makes valid JSON of what was not, so the result can be checked in place of the original.
fn strip_white_space(json: &str, compact: &mut String) -> Option<()> {
    let is_of_scalar = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
    let bytes = json.as_bytes();
    let (mut at, mut copied, mut depth, mut last_kept) = (0, 0, 0_usize, b',');
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b' ' | b'\t' | b'\r' | b'\n' => {
                if is_of_scalar(&last_kept) && bytes.get(at + 1).is_some_and(is_of_scalar) {
                    return None;
                }
                compact.push_str(json.get(copied..at)?);
                at += 1;
                copied = at;
                continue;
            }
            b'"' => at += readable_string(json.get(at..)?)?.len() - 1,
            b'{' | b'[' if depth == MAX_DEPTH => return None,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        (at, last_kept) = (at + 1, byte);
    }
    compact.push_str(json.get(copied..)?);
    Some(())
}

/// Half a surrogate pair would make a strict client drop the whole message.
fn readable_string(json: &str) -> Option<&str> {
    let (string, has_escape) = leading_string(json)?;
    (!has_escape || !string.contains("\\u") || serde_json::from_str::<String>(string).is_ok()).then_some(string)
}

/// The string that `json` starts with, in its quotes, and whether it has an escape.
fn leading_string(json: &str) -> Option<(&str, bool)> {
    let (bytes, mut at, mut has_escape) = (json.as_bytes(), 1, false);
    loop {
        at += bytes.get(at..)?.iter().position(|byte| matches!(byte, b'"' | b'\\'))?;
        if bytes.get(at) == Some(&b'"') {
            return Some((json.get(..=at)?, has_escape));
        }
        (at, has_escape) = (at + 2, true);
    }
}

/// A string as it is, and any other value as JSON.
pub fn plain_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Empty if nothing is at the pointer.
pub fn text_at(value: &Value, pointer: &str) -> String {
    value.pointer(pointer).map(plain_text).unwrap_or_default()
}

/// For a person: a line for each value, indented.
pub fn indent(json: &str) -> String {
    let (mut text, mut depth, mut previous) = (String::new(), 0_usize, "");
    for token in Tokens(json) {
        let (opened, closes) = (matches!(previous, "{" | "["), matches!(token, "}" | "]"));
        depth = (depth + usize::from(opened)).saturating_sub(usize::from(closes));
        if opened != closes || previous == "," {
            text.extend(std::iter::once("\n").chain(std::iter::repeat_n("  ", depth)));
        }
        text.extend([&*super::text::printable(token), if token == ":" { " " } else { "" }]);
        previous = token;
    }
    text
}

/// The strings, scalars and punctuation of valid JSON.
pub(super) struct Tokens<'a>(pub &'a str);

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let rest = self.0.trim_ascii_start();
        let mut bytes = rest.bytes();
        let length = match bytes.next()? {
            b'{' | b'}' | b'[' | b']' | b':' | b',' => 1,
            b'"' => leading_string(rest)?.0.len(),
            _ => 1 + bytes.take_while(|byte| !matches!(byte, b',' | b'}' | b']' | ..=b' ')).count(),
        };
        let (token, rest) = rest.split_at_checked(length)?;
        self.0 = rest;
        Some(token)
    }
}

struct Fields(Vec<(String, Json)>);

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Fields {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(field) = map.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}
