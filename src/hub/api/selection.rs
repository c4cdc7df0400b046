//! Finds the collectors that a request names. A name that nothing has is an error, not an empty list.

use std::collections::BTreeSet;

use uuid::Uuid;

use crate::base::{Failure, Result, names};
use crate::fleet::api::Selection;
use crate::hub::collector::Collector;
use crate::hub::registry::Registry;

/// In the order of their ids.
pub fn select<'a>(registry: &'a Registry, selection: &Selection) -> Result<Vec<&'a Collector>> {
    let Selection { environment, ids, labels } = selection;
    let all = || registry.collectors.values();
    let mut selected: Vec<_> = if ids.is_empty() { all().collect() } else { by_ids(registry, ids)? };
    if let Some(environment) = environment {
        if !all().any(|collector| *collector.environment == **environment) {
            let known: BTreeSet<_> = all().map(|collector| &*collector.environment).collect();
            return Err(names::not_found("environment", environment, known));
        }
        let is_member = |collector: &&Collector| *collector.environment == **environment;
        if let Some(stranger) = selected.iter().find(|collector| !ids.is_empty() && !is_member(collector)) {
            return Err(Failure::not_found(format!("The environment {environment} has no collector {}.", stranger.id)));
        }
        selected.retain(is_member);
    }
    for (name, value) in labels {
        if !all().any(|collector| collector.label(name).is_some()) {
            let known: BTreeSet<_> = all().flat_map(|collector| collector.profile.labels.keys()).collect();
            return Err(names::not_found("label", name, known));
        }
        selected.retain(|collector| collector.label(name) == Some(value));
    }
    Ok(selected)
}

/// Gives a selection by ids alone the environment of those collectors.
pub fn infer_environment(registry: &Registry, selection: &mut Selection) -> Result<()> {
    if selection.environment.is_none() {
        let environments: BTreeSet<_> = by_ids(registry, &selection.ids)?.iter().map(|it| &*it.environment).collect();
        if environments.len() > 1 {
            let names = Vec::from_iter(environments).join(", ");
            return Err(Failure::invalid_argument(format!(
                "Those collectors are in several environments ({names}), and a change is for one."
            )));
        }
        selection.environment = environments.first().map(ToString::to_string);
    }
    Ok(())
}

pub fn by_id_or_name<'a>(registry: &'a Registry, wanted: &str) -> Result<&'a Collector> {
    if let Some(collector) = by_id(registry, wanted) {
        return Ok(collector);
    }
    let all = || registry.collectors.values();
    match all().filter(|collector| collector.name() == wanted).collect::<Vec<_>>().as_slice() {
        [only] => Ok(only),
        [] if Uuid::try_parse(wanted).is_ok() => Err(unknown_id(registry, wanted)),
        [] => Err(names::not_found("collector", wanted, all().map(Collector::name).collect::<BTreeSet<_>>())),
        _ => Err(Failure::invalid_argument("Several collectors have that name. Give an id from fleet_list_agents.")),
    }
}

fn by_ids<'a>(registry: &'a Registry, ids: &[String]) -> Result<Vec<&'a Collector>> {
    let found = ids.iter().map(|id| by_id(registry, id).ok_or_else(|| unknown_id(registry, id)));
    let mut found = found.collect::<Result<Vec<_>>>()?;
    found.sort_by_key(|collector| collector.id);
    found.dedup_by_key(|collector| collector.id);
    Ok(found)
}

fn by_id<'a>(registry: &'a Registry, id: &str) -> Option<&'a Collector> {
    registry.collectors.get(&Uuid::try_parse(id).ok()?)
}

/// Suggests the collectors of that name, or else ids that begin alike: ranking thousands would hold up the hub.
fn unknown_id(registry: &Registry, wanted: &str) -> Failure {
    let start: String = wanted.chars().take(2).collect();
    let known = registry.collectors.values().map(|collector| (collector.name() == wanted, collector.id.to_string()));
    let alike = known.filter(|(is_named, id)| *is_named || id.starts_with(&start)).map(|(_, id)| id);
    let nearest = names::nearest(wanted, alike.take(100));
    Failure::not_found("No collector has that instance id. fleet_list_agents gives the ids.").with("nearest", nearest)
}
