//! Which components a configuration defines, and which it uses.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{SECTIONS, STAGES, entries, items, kind};

/// Names such as `exporters.otlp/backup`, and [`PIPELINES`].
pub type Definitions = BTreeSet<String>;

/// Stands among the definitions for having any pipeline at all.
pub const PIPELINES: &str = "service.pipelines";

pub fn definitions(config: &Value) -> Definitions {
    let names = components(config).flat_map(|(section, name)| {
        let name = name.split("::").next().unwrap_or(name);
        let roles = if section == "connectors" { vec!["receivers", "exporters"] } else { vec![section] };
        roles.into_iter().map(move |role| format!("{role}.{name}"))
    });
    names.chain(pipelines(config).next().map(|_| PIPELINES.into())).collect()
}

/// The components that each list under `service` names, by the list's path. Merging replaces a list whole.
pub fn references(config: &Value) -> BTreeMap<String, Vec<String>> {
    let stages = pipelines(config)
        .flat_map(|(name, pipeline)| STAGES.map(|stage| (format!("{name}.{stage}"), stage, pipeline.get(stage))));
    let lists = stages.chain([("extensions".into(), "extensions", config.pointer("/service/extensions"))]);
    let named = lists.filter(|(.., list)| list.is_some()).map(|(path, section, list)| {
        let names = items(list).filter_map(Value::as_str).filter(|name| !name.contains("${"));
        (path, names.map(|name| format!("{section}.{name}")).collect())
    });
    named.collect()
}

/// What the collector's build must have, such as `receivers/otlp`.
pub fn kinds(config: &Value) -> BTreeSet<String> {
    components(config).map(|(section, name)| format!("{section}/{}", kind(name))).collect()
}

fn components(config: &Value) -> impl Iterator<Item = (&'static str, &str)> {
    let sections = SECTIONS.into_iter().filter(|section| *section != "service");
    sections.flat_map(|section| entries(config.get(section)).map(move |(name, _)| (section, name.as_str())))
}

fn pipelines(config: &Value) -> impl Iterator<Item = (&String, &Value)> {
    entries(config.pointer("/service/pipelines"))
}
