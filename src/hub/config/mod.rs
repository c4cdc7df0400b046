//! Collector configurations: reading, masking, checking and comparing them.

mod check;
mod comments;
mod components;
mod credentials;
mod expressions;

use std::time::Duration;

pub use check::{Findings, Source, check};
pub use components::{Definitions, PIPELINES, definitions, kinds, references};
use serde_json::Value;
use serde_saphyr::options::MergeKeyPolicy;
use similar::TextDiff;

use super::secrets;

/// The largest configuration that the hub pushes or keeps, in bytes.
pub const MAX_BYTES: usize = 256 * 1024;
const SECTIONS: [&str; 6] = ["receivers", "processors", "exporters", "connectors", "extensions", "service"];
/// Of a pipeline.
const STAGES: [&str; 3] = ["receivers", "processors", "exporters"];
const MAX_NODES: usize = 50_000;
const DIFF_DEADLINE: Duration = Duration::from_secs(1);

/// Reads YAML or JSON. The error gives a place and a cause, and quotes no line, which might hold a secret.
pub fn parse(text: &str) -> Result<Value, String> {
    parse_with(text, MergeKeyPolicy::Merge)
}

fn parse_with(text: &str, merge_keys: MergeKeyPolicy) -> Result<Value, String> {
    if text.len() > MAX_BYTES {
        return Err(format!("it is larger than {MAX_BYTES} bytes"));
    }
    let options = serde_saphyr::options! {
        with_snippet: false,
        merge_keys: merge_keys,
        strict_booleans: true,
        budget: serde_saphyr::budget! { max_nodes: MAX_NODES, max_total_scalar_bytes: 2 * MAX_BYTES },
    };
    serde_saphyr::from_str_with_options(text, options)
        .map_err(|error| format!("it is not valid YAML: {}", secrets::line(&cause(&error.to_string()))))
}

/// The library's advice about several documents and repeated keys is for programmers.
fn cause(error: &str) -> String {
    if error.contains("_multiple") {
        "it has several documents, and a collector reads one".into()
    } else {
        error.replace(", set DuplicateKeyPolicy in Options if acceptable", "")
    }
}

/// The form in which a configuration leaves the hub: secrets masked, keys sorted, comments gone.
pub fn masked(mut config: Value) -> Value {
    secrets::mask_tree(&mut config);
    config.sort_all_objects();
    config
}

pub fn render(config: &Value) -> String {
    serde_saphyr::to_string(config).unwrap_or_else(|_| config.to_string())
}

/// A stored configuration as it may be shown.
pub fn display(text: &str) -> String {
    parse(text).map(|config| render(&masked(config))).unwrap_or_default()
}

/// Leaves out what a supervisor adds to tell one collector from another.
pub fn without_identity(mut config: Value) -> Value {
    for (parent, key) in [("/extensions", "opamp"), ("/service/telemetry", "resource")] {
        if let Some(Value::Object(entries)) = config.pointer_mut(parent) {
            entries.shift_remove(key);
        }
    }
    if let Some(Value::Array(enabled)) = config.pointer_mut("/service/extensions") {
        enabled.retain(|name| name != "opamp");
    }
    config
}

/// As the collector merges files: maps are joined, and anything else is replaced.
pub fn merge(base: &mut Value, addition: Value) {
    match (base, addition) {
        (Value::Object(base), Value::Object(addition)) => {
            addition.into_iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (base, addition) => *base = addition,
    }
}

pub fn diff(old: &str, new: &str) -> String {
    TextDiff::configure().timeout(DIFF_DEADLINE).diff_lines(old, new).unified_diff().context_radius(2).to_string()
}

fn entries(map: Option<&Value>) -> impl Iterator<Item = (&String, &Value)> {
    map.and_then(Value::as_object).into_iter().flatten()
}

fn items(list: Option<&Value>) -> impl Iterator<Item = &Value> {
    list.and_then(Value::as_array).into_iter().flatten()
}

/// `otlp` of `otlp/backup`. The collector also reads `a::b` as the key `b` under `a`.
fn kind(name: &str) -> &str {
    name.split(['/', ':']).next().unwrap_or(name).trim()
}
