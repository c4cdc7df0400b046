//! Finds the collectors that a request names. A name that nothing has is an error, not an empty list.

use std::collections::{BTreeSet, HashMap};

use uuid::Uuid;

use super::EXAMPLES;
use crate::base::{Failure, Result, names};
use crate::fleet::api::Selection;
use crate::hub::collector::Collector;
use crate::hub::registry::Registry;

/// In the order of their ids.
pub fn select<'a>(registry: &'a Registry, selection: &Selection) -> Result<Vec<&'a Collector>> {
    let Selection { environment, ids, labels } = selection;
    let all = || registry.collectors.values();
    if let Some(unknown) = environment.as_ref().filter(|environment| registry.population(environment) == 0) {
        let known: BTreeSet<_> = all().map(|collector| &*collector.environment).collect();
        return Err(names::not_found("environment", unknown, known));
    }
    let mut directory = Directory::new(registry, environment.as_deref());
    let mut selected = if ids.is_empty() { directory.members().collect() } else { directory.find_all(ids)? };
    for (name, value) in labels {
        if !all().any(|collector| collector.label(name).is_some()) {
            let known: BTreeSet<_> = all().flat_map(|collector| collector.profile.labels.keys()).collect();
            return Err(names::not_found("label", name, known));
        }
        selected.retain(|collector| collector.label(name) == Some(value));
    }
    Ok(selected)
}

/// Gives a selection by ids or names alone the environment of those collectors.
pub fn infer_environment(registry: &Registry, selection: &mut Selection) -> Result<()> {
    if selection.environment.is_none() {
        let environments: BTreeSet<_> =
            Directory::new(registry, None).find_all(&selection.ids)?.iter().map(|it| &*it.environment).collect();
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

/// Finds collectors by instance id or by name, in one environment or in all.
pub struct Directory<'a, 'e> {
    registry: &'a Registry,
    environment: Option<&'e str>,
    /// Made for the first name, so that many names cost one pass over the fleet.
    by_name: Option<HashMap<&'a str, Vec<&'a Collector>>>,
}

impl<'a, 'e> Directory<'a, 'e> {
    pub fn new(registry: &'a Registry, environment: Option<&'e str>) -> Self {
        Self { registry, environment, by_name: None }
    }

    /// Collectors choose their own names, so one that looks like an id, or that two of them have, finds neither.
    pub fn find(&mut self, wanted: &str) -> Result<&'a Collector> {
        if let Ok(id) = Uuid::try_parse(wanted) {
            let found = self.registry.collectors.get(&id).filter(|collector| self.has(collector));
            return found.ok_or_else(|| self.unknown_id(id));
        }
        let members = self.members();
        let by_name = self.by_name.get_or_insert_with(|| {
            let mut by_name = HashMap::<_, Vec<_>>::new();
            members.for_each(|collector| by_name.entry(collector.name()).or_default().push(collector));
            by_name
        });
        match by_name.get(wanted).map(Vec::as_slice) {
            Some([only]) => Ok(only),
            Some(several) => {
                let ids: Vec<_> = several.iter().take(EXAMPLES).map(|collector| collector.id.to_string()).collect();
                Err(Failure::invalid_argument(format!(
                    "{} collectors are named '{wanted}', among them {}. Give an id from fleet_list_agents.",
                    several.len(),
                    ids.join(", ")
                )))
            }
            None => Err(names::not_found("collector", wanted, by_name.keys().collect::<BTreeSet<_>>())),
        }
    }

    fn find_all(&mut self, wanted: &[String]) -> Result<Vec<&'a Collector>> {
        let mut found = wanted.iter().map(|wanted| self.find(wanted)).collect::<Result<Vec<_>>>()?;
        found.sort_by_key(|collector| collector.id);
        found.dedup_by_key(|collector| collector.id);
        Ok(found)
    }

    fn members(&self) -> impl Iterator<Item = &'a Collector> + use<'a, 'e> {
        let scope = Self::new(self.registry, self.environment);
        self.registry.collectors.values().filter(move |collector| scope.has(collector))
    }

    fn has(&self, collector: &Collector) -> bool {
        self.environment.is_none_or(|environment| *collector.environment == *environment)
    }

    /// Suggests ids that begin alike: ranking thousands would hold up the hub.
    fn unknown_id(&self, id: Uuid) -> Failure {
        let alike = self.members().filter(|collector| collector.id.as_bytes().first() == id.as_bytes().first());
        let nearest = names::nearest(&id.to_string(), alike.take(100).map(|collector| collector.id.to_string()));
        let within = self.environment.map(|environment| format!(" in {environment}")).unwrap_or_default();
        Failure::not_found(format!("No collector{within} has the instance id {id}. fleet_list_agents gives the ids."))
            .with("nearest", nearest)
    }
}
