//! Stored JSON as an answer shows it: numbers exact, credentials masked, and never dropped for not parsing.

use std::borrow::Cow;

use serde::Serialize;

use crate::base::{Json, mask};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Stored {
    Parsed(Json),
    Unparsable { unparsable: String },
}

impl Stored {
    pub fn new(text: &str) -> Self {
        match Json::parse(text) {
            Some(json) => Self::Parsed(masked(json)),
            None => Self::Unparsable { unparsable: mask::credentials(text).into_owned() },
        }
    }
}

fn masked(json: Json) -> Json {
    // .NET writes quotes, ampersands and plus signs as escapes, which would hide a credential from this first look.
    if !json.as_str().contains("\\u00") && matches!(mask::credentials(json.as_str()), Cow::Borrowed(_)) {
        json
    } else if let Some(fields) = json.fields() {
        Json::object(fields.into_iter().map(|(name, value)| {
            let is_secret = mask::is_secret_name(&name) && value.as_str().starts_with('"');
            (name, if is_secret { Json::of(mask::MASK) } else { masked(value) })
        }))
    } else if let Some(items) = json.decode::<Vec<Json>>() {
        Json::of(&items.into_iter().map(masked).collect::<Vec<_>>())
    } else {
        json.decode::<String>().map_or(json, |text| Json::of(&mask::credentials(&text)))
    }
}
