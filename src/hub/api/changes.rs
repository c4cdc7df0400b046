//! Resolves a change to its collectors, and starts it.

use std::collections::BTreeSet;

use super::preview::preview;
use super::selection::select;
use crate::base::{Failure, Result, token};
use crate::fleet::api::{self, change::Action};
use crate::hub::collector::Collector;
use crate::hub::registry::Registry;
use crate::hub::rollout::Progress;
use crate::hub::store::Draft;
use crate::hub::{Hub, secrets};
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
        Some(Action::Rollback(rollback)) => Some(rollback_revision(registry, &selected, rollback.revision)?),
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

/// Only a revision that was good on each of them, so that a rollback cannot carry secrets to another collector.
fn rollback_revision(registry: &Registry, collectors: &[&Collector], named: Option<u64>) -> Result<u64> {
    let mut revisions = BTreeSet::new();
    for collector in collectors {
        let (history, name) = (registry.store.good_history(collector)?, collector.name());
        revisions.insert(match named {
            Some(named) if history.contains(&named) => named,
            Some(named) => {
                return Err(Failure::refused(format!(
                    "Revision {named} never succeeded on {name}. Push a configuration instead."
                )));
            }
            None => usual_rollback(registry, collector, &history)?.ok_or_else(|| {
                Failure::refused(format!(
                    "{name} has no earlier good revision to roll back to. Push a configuration instead."
                ))
            })?,
        });
    }
    let only = revisions.first().copied().filter(|_| revisions.len() == 1);
    only.ok_or_else(|| {
        Failure::refused(format!(
            "They would go back to different revisions, {revisions:?}. Name one, or take them apart."
        ))
    })
}

/// After a failure, the last good revision. Otherwise the one before it that differs, and was not itself backed out.
fn usual_rollback(registry: &Registry, collector: &Collector, history: &[u64]) -> Result<Option<u64>> {
    let (store, Some(good)) = (&registry.store, registry.good(collector)) else { return Ok(None) };
    if collector.progress(good) != Progress::Applied || store.latest_failure(collector)?.is_some() {
        return Ok(Some(good.number));
    }
    let (mut original, body) = (good.number, store.body(good.number)?);
    while let Some(copied) = store.revision(original)?.and_then(|revision| revision.copy_of) {
        original = copied;
    }
    for &earlier in history.iter().filter(|number| **number < original) {
        if store.body(earlier)? != body {
            return Ok(Some(earlier));
        }
    }
    Ok(None)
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

pub fn apply(hub: &Hub, change: &api::Change) -> Result<api::Applied> {
    preview(hub, change)?.refusal()?;
    let mut registry = hub.registry.lock();
    let resolved = resolve(&registry, change)?;
    if resolved.basis() != change.basis || resolved.targets.iter().any(|(_, target)| target.cannot_change.is_some()) {
        return Err(Failure::refused("The collectors have changed since the preview. Make the call again."));
    }
    let collectors = resolved.targets.iter().map(|(collector, _)| collector);
    let body = match (&change.action, resolved.rollback_to) {
        (Some(Action::Push(body)), _) => body.clone(),
        (_, Some(revision)) => registry.store.body(revision)?,
        (Some(Action::Restart(_)), _) => {
            collectors.for_each(|collector| registry.request_restart(collector.id));
            return Ok(api::Applied::default());
        }
        _ => return Err(Failure::invalid_argument("The change has no action.")),
    };
    let mut behind = Vec::new();
    for collector in collectors {
        let running = registry.good(collector).filter(|good| collector.progress(*good) == Progress::Applied);
        if running.map(|good| registry.store.body(good.number)).transpose()?.as_ref() != Some(&body) {
            behind.push(collector.id);
        }
    }
    let Some((first, _)) = resolved.targets.first().filter(|_| !behind.is_empty()) else {
        return Ok(api::Applied::default());
    };
    // The preview named the collector that vouches for the rest, so that one goes first even if it is up to date.
    behind.retain(|id| *id != first.id);
    behind.insert(0, first.id);
    let (author, reason) = (secrets::label(&change.author), change.reason.as_deref().map(secrets::line));
    let draft = Draft {
        environment: &first.environment,
        body: &body,
        author: &author,
        reason: reason.as_deref(),
        copy_of: resolved.rollback_to,
    };
    Ok(api::Applied { revision: Some(registry.begin_rollout(&draft, &behind)?) })
}
