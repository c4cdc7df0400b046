//! Resolves a change to its collectors, and says which of them cannot be changed.

use super::rollback;
use super::selection::select;
use crate::base::{Failure, Result, token};
use crate::fleet::api::{self, change::Action};
use crate::hub::collector::Collector;
use crate::hub::registry::Registry;
use crate::otel::opamp::Capability;

/// The policy's cap is far lower by default. This one bounds the hub's own work.
const MAX_TARGETS: usize = 1000;

/// A change, as it would be made now.
#[derive(Default)]
pub struct Resolved {
    /// In the order of the rollout.
    pub targets: Vec<(Collector, api::Target)>,
    /// Collectors that the labels match, but that have gone.
    pub gone: usize,
    pub rollback_to: Option<u64>,
}

impl Resolved {
    /// Changes whenever the targets, or the revisions that they would leave or reach, do.
    pub fn basis(&self) -> String {
        let targets: Vec<_> = self.targets.iter().map(|(_, target)| (&target.id, target.revision)).collect();
        token::sha256_hex(serde_json::json!([targets, self.rollback_to]).to_string()).chars().take(16).collect()
    }
}

pub fn resolve(registry: &Registry, change: &api::Change) -> Result<Resolved> {
    let Some(selection) = &change.selection else { return Ok(Resolved::default()) };
    if selection.environment.is_none() || selection.ids.is_empty() == selection.labels.is_empty() {
        return Err(Failure::invalid_argument("Name an environment, and either instanceIds or a selector."));
    }
    let mut selected = select(registry, selection)?;
    let (matched, moment) = (selected.len(), registry.moment());
    selected.retain(|collector| selection.labels.is_empty() || collector.heard(moment).is_some());
    match selected.len() {
        0 => {
            return Err(Failure::not_found(
                "No connected collector has those labels. fleet_get_agent shows a collector's.",
            ));
        }
        count if count > MAX_TARGETS => {
            return Err(Failure::refused(format!(
                "That is {count} collectors, and one change takes {MAX_TARGETS} at most."
            )));
        }
        _ => {}
    }
    // The first is tried alone: it should be one whose health can be seen, and that has a way back.
    selected.sort_by_key(|collector| (!collector.can(Capability::ReportsHealth), registry.good(collector).is_none()));
    let rollback_to = match change.action {
        Some(Action::Rollback(api::Rollback { revision })) => Some(rollback::revision(registry, &selected, revision)?),
        _ => None,
    };
    let is_blind = selected.len() > 1 && !selected.iter().any(|collector| collector.can(Capability::ReportsHealth));
    let target = |collector: &Collector| api::Target {
        id: collector.id.to_string(),
        name: collector.name().into(),
        environment: collector.environment.to_string(),
        revision: registry.good(collector).map(|good| good.number),
        cannot_change: match change.action {
            Some(Action::Restart(_)) => cannot_restart(registry, collector),
            _ => cannot_configure(registry, collector).or_else(|| {
                is_blind.then(|| {
                    "none of these reports its health, so none can vouch for the rest: change one at a time".into()
                })
            }),
        },
    };
    let targets: Vec<_> = selected.into_iter().map(|collector| (collector.clone(), target(collector))).collect();
    Ok(Resolved { gone: matched - targets.len(), targets, rollback_to })
}

pub fn cannot_configure(registry: &Registry, collector: &Collector) -> Option<String> {
    let needs = [
        (
            Capability::AcceptsConfig,
            "it takes no remote configuration: run it under the OpAMP supervisor, with accepts_remote_config",
        ),
        (
            Capability::ReportsConfigStatus,
            "it would not say whether a configuration applied: turn on reports_remote_config",
        ),
    ];
    hindrance(registry, collector, &needs)
}

pub fn cannot_restart(registry: &Registry, collector: &Collector) -> Option<String> {
    hindrance(
        registry,
        collector,
        &[(Capability::AcceptsRestart, "it takes no restart command: turn on accepts_restart_command")],
    )
}

fn hindrance(registry: &Registry, collector: &Collector, needs: &[(Capability, &str)]) -> Option<String> {
    if collector.heard(registry.moment()).is_none() {
        return Some("it is not connected".into());
    }
    let lacking = needs.iter().find(|(capability, _)| !collector.can(*capability)).map(|(_, why)| (*why).into());
    lacking.or_else(|| {
        let (revision, _) = registry.step(collector.id)?;
        Some(format!("the rollout of revision {} has not finished with it", revision.number))
    })
}
