//! Merges the file, the environment and the flags into one tree.
//!
//! `config`'s own sources lose overrides that differ in case, and replace lists that .NET merges by index.
//! Ours hand it flat, lower-case paths instead.

use std::collections::{BTreeMap, HashMap};

use config::{Config, ConfigError, Map, Source, Value, ValueKind};
use serde::Serialize;

use super::fault::SECTION;
use super::{Fault, Faults};

/// No setting lies deeper, so the rest of a longer path can stay one key.
const MAX_LEVELS: usize = 8;
pub(super) const MAX_PATH_BYTES: usize = 512;
/// Lists that only restrict. Their items add up, so that none is lost to another source's index.
const ADDITIVE: [&str; 2] = ["authorization:revokedprincipals:", "redact:"];

/// Weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Origin {
    File,
    Environment,
    Flag,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub(super) enum Content {
    #[default]
    Nothing,
    EmptyList,
    Text(String),
}

#[derive(Clone)]
pub(super) struct Entry {
    /// Below our section, as its author spelt it.
    pub path: String,
    pub content: Content,
}

#[derive(Clone)]
pub(super) struct Layer {
    pub origin: Origin,
    pub entries: Vec<Entry>,
}

impl Layer {
    /// The variables that are ours, named with `__` or `:` between levels.
    pub fn of_environment(variables: impl Iterator<Item = (String, String)>) -> Result<Self, Faults> {
        let mut entries = HashMap::new();
        let mut faults = Faults::default();
        for (name, value) in variables {
            let name = name.replace("__", ":");
            let Some(path) = below_section(&name) else { continue };
            let entry = Entry { path: path.to_owned(), content: Content::Text(value) };
            if path.len() > MAX_PATH_BYTES {
                faults.0.push(Fault::at(path, "is too long a key"));
            } else if entries.insert(path.to_lowercase(), entry).is_some() {
                faults.0.push(Fault::at(path, "is given by two environment variables; keep one"));
            }
        }
        faults.or(Self { origin: Origin::Environment, entries: entries.into_values().collect() })
    }

    /// Entries with the same key override each other.
    fn key(&self, entry: &Entry) -> String {
        let key = entry.path.to_lowercase();
        if ADDITIVE.iter().any(|list| key.starts_with(list)) { format!("{key} {}", self.origin) } else { key }
    }
}

impl std::fmt::Debug for Layer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.origin.fmt(formatter)
    }
}

/// A layer as `config` sees it: each key leads to the place of its entry, so no value passes through its messages.
#[derive(Clone, Debug)]
struct Places(Map<String, Value>);

impl Source for Places {
    fn clone_into_box(&self) -> Box<dyn Source + Send + Sync> {
        Box::new(self.clone())
    }

    fn collect(&self) -> Result<Map<String, Value>, ConfigError> {
        // One level down, where `config` takes keys literally.
        Ok(Map::from([("places".to_owned(), Value::new(None, ValueKind::Table(self.0.clone())))]))
    }
}

#[derive(Default)]
pub(super) struct Node {
    /// The last part of its path, as first spelt.
    pub key: String,
    pub content: Content,
    pub origin: Option<Origin>,
    pub children: BTreeMap<String, Node>,
}

/// Later layers are stronger.
pub(super) fn merge(layers: &[&Layer]) -> Result<Node, Fault> {
    let mut entries = Vec::new();
    let mut builder = Config::builder();
    for layer in layers {
        let places =
            layer.entries.iter().zip(entries.len() as u64..).map(|(entry, place)| (layer.key(entry), place.into()));
        builder = builder.add_source(Places(places.collect()));
        entries.extend(layer.entries.iter().map(|entry| (layer, entry)));
    }
    let winners = builder.build().and_then(|config| config.get::<HashMap<String, usize>>("places"));
    let winners = winners.map_err(|_| Fault::at("", "cannot be merged"))?;

    let mut root = Node::default();
    for (place, (layer, entry)) in entries.into_iter().enumerate() {
        let key = layer.key(entry);
        let node = key
            .splitn(MAX_LEVELS, ':')
            .zip(entry.path.splitn(MAX_LEVELS, ':'))
            .filter(|_| !key.is_empty())
            .fold(&mut root, |parent, (key, spelt)| {
                parent
                    .children
                    .entry(key.to_owned())
                    .or_insert_with(|| Node { key: spelt.to_owned(), ..Node::default() })
            });
        if winners.get(&key) == Some(&place) {
            (node.content, node.origin) = (entry.content.clone(), Some(layer.origin));
        }
    }
    Ok(root)
}

/// The rest of a path that is our section or lies in it.
pub(super) fn below_section(path: &str) -> Option<&str> {
    let (head, rest) = path.split_at_checked(SECTION.len())?;
    let rest = if rest.is_empty() { rest } else { rest.strip_prefix(':')? };
    head.eq_ignore_ascii_case(SECTION).then_some(rest)
}

pub(super) fn is_above_section(path: &str) -> bool {
    ["", "Cratis", "Cratis:Chronicle"].iter().any(|above| above.eq_ignore_ascii_case(path))
}
