//! Holds a call's arguments against its tool's schema, once, so that the gate and the tool see the same values.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::base::{Failure, Result, names, text};

/// Each backend has its own word for the two halves of a scope.
const SYNONYMS: [&[&str]; 2] = [&["eventStore", "serviceName"], &["namespace", "tenantId", "environment"]];

/// Null means omitted, a number or flag may come as text, and an unknown name is an error: `dry_run` for
/// `dryRun` would otherwise do the real thing.
pub(super) fn normalize(given: Map<String, Value>, schema: &Map<String, Value>) -> Result<Map<String, Value>> {
    let known = schema.get("properties").and_then(Value::as_object);
    let property = |name: &str| known?.get(name)?.as_object();
    if let Some(name) = given.keys().find(|name| property(name).is_none()) {
        return Err(unknown(name, known.into_iter().flat_map(Map::keys).collect(), &given));
    }
    let mut arguments = Map::with_capacity(given.len());
    for (name, value) in given {
        if let Some(property) = property(&name).filter(|_| !value.is_null()) {
            let value = conform(&name, value, property)?;
            arguments.insert(name, value);
        }
    }
    let mut required = schema.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    match required.find(|name| !arguments.contains_key(*name)) {
        Some(name) => Err(Failure::invalid_argument(format!("{name} is required."))),
        None => Ok(arguments),
    }
}

fn unknown(name: &str, known: Vec<&String>, given: &Map<String, Value>) -> Failure {
    let unused = || known.iter().filter(|known| !given.contains_key(known.as_str()));
    let synonym =
        unused().find(|known| SYNONYMS.iter().any(|words| words.contains(&name) && words.contains(&known.as_str())));
    let advice = match synonym.map(ToString::to_string).or_else(|| names::alike(name, unused())) {
        Some(meant) => format!("Did you mean {meant}?"),
        None if known.is_empty() => "This tool takes none.".into(),
        None => "See arguments for those that exist.".into(),
    };
    Failure::invalid_argument(format!("There is no argument '{}'. {advice}", text::clip(name, 80)))
        .with("arguments", known)
}

fn conform(name: &str, value: Value, schema: &Map<String, Value>) -> Result<Value> {
    let Some(wanted) = schema.get("type").and_then(Value::as_str) else { return Ok(value) };
    let value = match value {
        Value::String(text) if wanted != "string" => serde_json::from_str(&text).unwrap_or(Value::String(text)),
        value => value,
    };
    let wrong = |what: String| Err(Failure::invalid_argument(format!("{name} must be {what}.")));
    match (wanted, value) {
        ("string", Value::String(text)) => match schema.get("enum").and_then(Value::as_array) {
            None => Ok(text.into()),
            Some(choices) => {
                let choices: Vec<_> = choices.iter().filter_map(Value::as_str).collect();
                let chosen = choices.iter().find(|choice| choice.eq_ignore_ascii_case(text.trim()));
                chosen.map_or_else(|| wrong(format!("one of: {}", choices.join(", "))), |choice| Ok((*choice).into()))
            }
        },
        ("integer", Value::Number(number)) => {
            // Some clients write every number as a double.
            let of_double = number
                .as_f64()
                .filter(|double| double.fract() == 0.0 && double.abs() < 9e15)
                .map(|double| double as i128);
            let limit = |keyword| schema.get(keyword).and_then(Value::as_number).and_then(serde_json::Number::as_i128);
            match (number.as_i128().or(of_double), limit("minimum"), limit("maximum")) {
                (Some(whole), Some(least), _) if whole < least => wrong(format!("at least {least}")),
                (Some(whole), _, Some(most)) if whole > most => wrong(format!("at most {most}")),
                (whole, ..) => whole
                    .and_then(serde_json::Number::from_i128)
                    .map_or_else(|| wrong("a whole number".into()), |whole| Ok(whole.into())),
            }
        }
        ("array", Value::Array(items)) => match schema.get("items").and_then(Value::as_object) {
            Some(each) => items.into_iter().map(|item| conform(&format!("Each of {name}"), item, each)).collect(),
            None => Ok(items.into()),
        },
        ("object", Value::Object(fields)) if schema.contains_key("properties") => {
            normalize(fields, schema).map(Value::Object)
        }
        ("object", value @ Value::Object(_))
        | ("number", value @ Value::Number(_))
        | ("boolean", value @ Value::Bool(_)) => Ok(value),
        ("string", Value::Array(_)) => {
            wrong("a string, not a list; where it takes several, put commas between them".into())
        }
        ("boolean", _) => wrong("true or false".into()),
        ("integer", _) => wrong("a whole number".into()),
        ("array" | "object", _) => wrong(format!("an {wanted}")),
        _ => wrong(format!("a {wanted}")),
    }
}

pub(super) fn bind<T: DeserializeOwned>(arguments: &Value) -> Result<T> {
    serde_path_to_error::deserialize(arguments).map_err(|error| {
        let name = error.path().iter().next().map_or("An argument".into(), ToString::to_string);
        Failure::invalid_argument(format!("{name} is not valid: {}.", text::clip(&error.inner().to_string(), 300)))
    })
}
