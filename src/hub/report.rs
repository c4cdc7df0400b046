//! A collector's message, masked and cut to what the hub keeps. Made before the fleet is locked.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value};
use uuid::Uuid;

use super::{config, secrets};
use crate::base::json::plain_text;
use crate::base::token;
use crate::fleet::api;
use crate::otel;
use crate::otel::opamp::{self, ConfigState};

const MAX_LABELS: usize = 64;
const MAX_FAULTS: usize = 10;
const MAX_FILES: usize = 16;
const MAX_PACKAGES: usize = 32;
const MAX_COMPONENTS: usize = 1000;
const FINGERPRINT_LENGTH: usize = 12;

/// A part that is `None` has not changed.
pub struct Report {
    pub id: Uuid,
    pub sequence: u64,
    pub capabilities: u64,
    pub labels: Option<BTreeMap<String, String>>,
    pub health: Option<Health>,
    pub effective: Option<Effective>,
    pub config: Option<ConfigStatus>,
    pub packages: Option<Vec<api::Package>>,
    pub components: Option<Components>,
    pub says_goodbye: bool,
    pub wants_id: bool,
}

#[derive(Clone, Debug)]
pub struct Health {
    pub healthy: bool,
    pub says_starting: bool,
    /// In nanoseconds since 1970; zero if it is not running.
    pub started: u64,
    /// Its own, or else its first faulty component's.
    pub error: Option<String>,
    pub faults: Vec<api::ComponentFault>,
}

#[derive(Clone, Debug)]
pub struct Effective {
    /// Masked, by name.
    pub files: Vec<(String, Arc<str>)>,
    /// The same for collectors whose configurations differ only in their identity. `None` if a file is unreadable.
    pub fingerprint: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ConfigStatus {
    /// `None` if it is not of the form that the hub gives.
    pub hash: Option<Uuid>,
    pub state: ConfigState,
    pub error: String,
}

#[derive(Clone, Debug)]
pub struct Components {
    pub hash: String,
    /// One on each line, as `receivers/otlp`. Collectors send only the hash until they are asked.
    pub names: Option<Arc<str>>,
}

impl Report {
    pub fn read(message: opamp::AgentToServer) -> Result<Self, &'static str> {
        Ok(Self {
            id: Uuid::from_slice(&message.instance_uid).map_err(|_| "instance_uid must be 16 bytes")?,
            sequence: message.sequence_num,
            capabilities: message.capabilities,
            labels: message.description.map(labels),
            health: message.health.map(Health::read),
            effective: message.effective_config.map(|effective| Effective::read(effective.config.unwrap_or_default())),
            config: message.config_status.map(|status| ConfigStatus {
                hash: Uuid::from_slice(&status.hash).ok(),
                state: status.state(),
                error: secrets::line(&status.error),
            }),
            packages: message.packages.map(packages),
            components: message.components.map(Components::read),
            says_goodbye: message.goodbye.is_some(),
            wants_id: message.flags & opamp::AgentFlag::WantsUid as u64 != 0,
        })
    }
}

fn labels(description: opamp::Description) -> BTreeMap<String, String> {
    let label = |entry: otel::otlp::KeyValue| {
        let value = plain_text(&otel::json(entry.value));
        (secrets::label(&entry.key), secrets::label(&otel::masked(&entry.key, &value)))
    };
    description.identifying.into_iter().chain(description.other).take(MAX_LABELS).map(label).collect()
}

fn packages(packages: opamp::Packages) -> Vec<api::Package> {
    let stated = |text: &str| (!text.is_empty()).then(|| secrets::label(text));
    let package = |(name, package): (String, opamp::Package)| api::Package {
        name: secrets::label(&name),
        version: stated(&package.version),
        state: package.state().as_str_name().trim_start_matches("PACKAGE_STATE_").replace('_', " ").to_lowercase(),
        error: stated(&package.error),
        ..Default::default()
    };
    packages.packages.into_iter().take(MAX_PACKAGES).map(package).collect()
}

impl Health {
    fn read(health: opamp::Health) -> Self {
        let mut faults = Vec::new();
        collect_faults(&health, "", &mut faults);
        let own = (!health.last_error.is_empty()).then(|| secrets::line(&health.last_error));
        let first = faults.first().map(|fault| {
            format!("{}: {}", fault.component, if fault.error.is_empty() { &fault.status } else { &fault.error })
        });
        Self {
            healthy: health.healthy,
            says_starting: is_starting(&health),
            started: health.start_unix_nanos,
            error: own
                .filter(|_| !health.healthy || is_faulty(&health))
                .or(first)
                .or_else(|| health.status.contains("Error").then(|| secrets::label(&health.status))),
            faults,
        }
    }
}

fn is_starting(health: &opamp::Health) -> bool {
    health.status.to_ascii_lowercase().ends_with("starting")
}

fn is_faulty(health: &opamp::Health) -> bool {
    health.status.contains("Error") || !health.healthy && !is_starting(health)
}

/// Notes the deepest faulty components: a pipeline only repeats what its exporter says.
fn collect_faults(parent: &opamp::Health, path: &str, faults: &mut Vec<api::ComponentFault>) {
    let children: BTreeMap<_, _> = parent.children.iter().collect();
    for (name, child) in children {
        let component = secrets::label(&if path.is_empty() { name.clone() } else { format!("{path} > {name}") });
        let found = faults.len();
        collect_faults(child, &component, faults);
        if faults.len() == found && found < MAX_FAULTS && is_faulty(child) {
            let (status, error) = (secrets::label(&child.status), secrets::line(&child.last_error));
            faults.push(api::ComponentFault { component, status, error });
        }
    }
}

impl Effective {
    fn read(config: opamp::ConfigFiles) -> Self {
        let bytes: usize = config.files.values().map(|file| file.body.len()).sum();
        if config.files.len() > MAX_FILES || bytes > config::MAX_BYTES {
            return Self::not_kept("it is too large, or has too many files");
        }
        let mut files = Vec::<(String, Arc<str>)>::new();
        let mut trees = Vec::new();
        for (name, file) in config.files.into_iter().collect::<BTreeMap<_, _>>() {
            // Text that is not a map has no names by which to find its secrets.
            let tree = config::parse(&String::from_utf8_lossy(&file.body)).ok().filter(Value::is_object);
            let tree = tree.map(config::masked);
            let text =
                tree.as_ref().map_or("# Not shown: only a YAML or JSON map can be masked.\n".into(), config::render);
            files.push((secrets::label(&name), text.into()));
            trees.push(tree);
            // Aliases can make it far larger than it came.
            if files.iter().map(|(_, text)| text.len()).sum::<usize>() > 2 * config::MAX_BYTES {
                return Self::not_kept("it is too large, or has too many files");
            }
        }
        let merged = trees.into_iter().collect::<Option<Vec<_>>>().filter(|trees| !trees.is_empty()).map(merged);
        let fingerprint = |tree: Value| token::sha256_hex(tree.to_string()).chars().take(FINGERPRINT_LENGTH).collect();
        Self { files, fingerprint: merged.map(fingerprint) }
    }

    pub fn not_kept(why: &str) -> Self {
        let note = format!("# Not kept: {why}.\n");
        Self { files: vec![(String::new(), note.into())], fingerprint: None }
    }

    /// All files as one, without what identifies the collector.
    pub fn tree(&self) -> Option<Value> {
        self.fingerprint.as_ref()?;
        Some(merged(self.files.iter().filter_map(|(_, text)| config::parse(text).ok()).collect()))
    }
}

fn merged(trees: Vec<Value>) -> Value {
    let mut all = Value::Object(Map::new());
    trees.into_iter().for_each(|tree| config::merge(&mut all, tree));
    all.sort_all_objects();
    config::without_identity(all)
}

impl Components {
    fn read(components: opamp::Components) -> Self {
        let kinds = components.kinds.iter();
        let names = kinds.flat_map(|(kind, listed)| listed.members.keys().map(move |name| format!("{kind}/{name}")));
        let mut names: Vec<_> = names.take(MAX_COMPONENTS).map(|name| secrets::label(&name)).collect();
        names.sort();
        Self { hash: token::sha256_hex(components.hash), names: (!names.is_empty()).then(|| names.join("\n").into()) }
    }
}
