//! Masks the JSON properties that the operator lists under `Redact`.

use std::borrow::Cow;
use std::sync::Arc;

use super::Json;
use super::json::Tokens;

const REDACTED: &str = "\"[redacted]\"";

/// Property names, matched in any case and at any depth.
#[derive(Clone, Debug, Default)]
pub struct Redaction(Arc<[String]>);

impl Redaction {
    pub fn new(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self(names.into_iter().map(|name| name.as_ref().trim().to_lowercase()).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn covers(&self, property: &str) -> bool {
        if property.is_ascii() {
            self.0.iter().any(|name| name.eq_ignore_ascii_case(property))
        } else {
            self.0.contains(&property.to_lowercase())
        }
    }

    pub fn apply(&self, json: Json) -> Json {
        if self.is_empty() {
            return json;
        }
        let mut masked = String::with_capacity(json.as_str().len());
        let mut tokens = Tokens(json.as_str()).peekable();
        while let Some(token) = tokens.next() {
            let text = unquote(token);
            let is_name = tokens.peek() == Some(&":");
            if is_name && self.covers(&text) {
                masked.extend([token, ":", REDACTED]);
                tokens.next();
                skip_value(&mut tokens);
            } else {
                masked.push_str(if !is_name && self.is_quoted_in(&text) { REDACTED } else { token });
            }
        }
        Json::from_text(masked)
    }

    /// Content that did not parse, and exception texts, hold JSON inside a string.
    fn is_quoted_in(&self, text: &str) -> bool {
        text.contains('"') && text.split('"').any(|part| self.covers(part.trim_end_matches('\\')))
    }
}

/// The text of a string token. Other tokens have none.
fn unquote(token: &str) -> Cow<'_, str> {
    let inner = token.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or_default();
    if inner.contains('\\') { serde_json::from_str(token).map_or(inner.into(), Cow::Owned) } else { inner.into() }
}

fn skip_value<'a>(tokens: impl Iterator<Item = &'a str>) {
    let mut depth = 0;
    for token in tokens {
        depth += i32::from(matches!(token, "{" | "[")) - i32::from(matches!(token, "}" | "]"));
        if depth == 0 {
            return;
        }
    }
}
