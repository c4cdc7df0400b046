//! Turns a derived JSON Schema into the plain subset that every client accepts.

use std::sync::Arc;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value, json};

pub(super) const DRY_RUN: &str = "dryRun";

pub(super) struct Described {
    pub description: String,
    pub input_schema: Arc<Map<String, Value>>,
}

pub(super) fn derive<T: JsonSchema>() -> Schema {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    settings.into_generator().into_root_schema_for::<T>()
}

/// The argument that every change has besides its own.
pub(super) fn dry_run() -> (String, Value) {
    let description = "Pass the policy and show what would happen, without changing anything.";
    (DRY_RUN.into(), json!({ "type": "boolean", "description": description }))
}

/// The doc comment of the arguments' type is the tool's description.
pub(super) fn describe(schema: Schema, added: Option<(String, Value)>) -> Described {
    let mut derived = simplify(schema.to_value());
    let description = derived.get("description").and_then(Value::as_str).unwrap_or_default().to_owned();
    let mut properties = match derived.remove("properties") {
        Some(Value::Object(properties)) => properties,
        _ => Map::new(),
    };
    properties.extend(added);
    let mut input = Map::from_iter([("type".into(), "object".into()), ("properties".into(), properties.into())]);
    input.extend(derived.remove_entry("required"));
    input.insert("additionalProperties".into(), false.into());
    Described { description, input_schema: input.into() }
}

fn simplify(schema: Value) -> Map<String, Value> {
    let Value::Object(mut node) = schema else { return Map::new() };
    merge_choices(&mut node);
    // Optional is said by leaving a property out of `required`, not by a null type.
    if let Some(Value::Array(types)) = node.get("type") {
        let sole = types.iter().find(|name| *name != "null").cloned().unwrap_or_default();
        node.insert("type".into(), sole);
    }
    let is_text = node.get("type").is_some_and(|name| name == "string");
    node.retain(|keyword, value| match keyword.as_str() {
        "title" => false,
        "format" => is_text,
        "default" => !value.is_null(),
        _ => true,
    });
    for (keyword, value) in &mut node {
        match (keyword.as_str(), value) {
            ("description", Value::String(text)) => *text = unwrap_lines(text),
            ("enum", Value::Array(names)) => names.retain(|name| !name.is_null()),
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(simplify_in_place),
            ("anyOf" | "oneOf", Value::Array(choices)) => choices.iter_mut().for_each(simplify_in_place),
            ("items", child) | ("additionalProperties", child @ Value::Object(_)) => simplify_in_place(child),
            _ => {}
        }
    }
    node
}

fn simplify_in_place(schema: &mut Value) {
    *schema = simplify(schema.take()).into();
}

/// Drops the null choice of an optional value, and joins documented enum variants into one `enum`.
fn merge_choices(node: &mut Map<String, Value>) {
    for keyword in ["anyOf", "oneOf"] {
        let Some(Value::Array(choices)) = node.shift_remove(keyword) else { continue };
        let is_null = |choice: &Value| choice.get("type").is_some_and(|name| name == "null");
        let choices: Vec<_> = choices.into_iter().filter(|choice| !is_null(choice)).collect();
        let names = |choice: &Value| {
            choice.get("const").map(|name| vec![name.clone()]).or_else(|| choice.get("enum")?.as_array().cloned())
        };
        if let [sole] = choices.as_slice() {
            for (keyword, value) in simplify(sole.clone()) {
                node.entry(keyword).or_insert(value);
            }
        } else if let Some(names) = choices.iter().map(names).collect::<Option<Vec<_>>>() {
            node.extend([("type".into(), "string".into()), ("enum".into(), names.concat().into())]);
        } else {
            node.insert(keyword.into(), choices.into());
        }
    }
}

/// A doc comment's line breaks are the source file's, except between paragraphs.
fn unwrap_lines(text: &str) -> String {
    text.split("\n\n").map(|paragraph| paragraph.replace('\n', " ")).collect::<Vec<_>>().join("\n\n")
}
