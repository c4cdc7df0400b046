//! Stored JSON as an answer shows it: numbers exact, credentials masked, and never dropped for not parsing.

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
            Some(json) => Self::Parsed(masked("", json)),
            None => Self::Unparsable { unparsable: mask::credentials(text).into_owned() },
        }
    }
}

/// The items of a list go by its name, as the values of a header do.
fn masked(name: &str, json: Json) -> Json {
    // .NET writes quotes, ampersands and plus signs as escapes, which would hide a credential from this first look.
    if !json.as_str().contains("\\u00") && mask::named(name, json.as_str()) == json.as_str() {
        json
    } else if let Some(fields) = json.fields() {
        Json::object(fields.into_iter().map(|(name, value)| {
            let value = masked(&name, value);
            (name, value)
        }))
    } else if let Some(items) = json.decode::<Vec<Json>>() {
        Json::of(&items.into_iter().map(|item| masked(name, item)).collect::<Vec<_>>())
    } else {
        // That a password is empty can be the fault.
        let text = json.decode::<String>().filter(|text| !text.is_empty());
        text.map_or(json, |text| Json::of(&mask::named(name, &text)))
    }
}
