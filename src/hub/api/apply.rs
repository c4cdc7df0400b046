//! Starts a change, if it is still the one that was previewed.

use std::collections::BTreeSet;

use uuid::Uuid;

use super::targets::{Resolved, resolve};
use super::{needs, preview};
use crate::base::{Failure, Result};
use crate::fleet::api::{self, change::Action};
use crate::hub::collector::Collector;
use crate::hub::registry::Registry;
use crate::hub::rollout::Progress;
use crate::hub::store::Draft;
use crate::hub::{Hub, secrets};

pub fn apply(hub: &Hub, change: &api::Change) -> Result<api::Applied> {
    // Configurations are parsed without the lock, so the targets are resolved again afterwards.
    let mut checked = resolve(&hub.registry.lock(), change)?;
    preview::describe(hub, change, &mut checked)?.refusal()?;
    let own_files = needs::of_own_files(&checked);
    let mut registry = hub.registry.lock();
    let resolved = resolve(&registry, change)?;
    if resolved.basis() != change.basis || resolved.targets.iter().any(|(_, target)| target.cannot_change.is_some()) {
        return Err(Failure::refused("The collectors have changed since the preview. Make the call again."));
    }
    let body = match (&change.action, resolved.rollback_to) {
        (Some(Action::Push(body)), _) => body.clone(),
        (_, Some(revision)) => registry.store.body(revision)?,
        (Some(Action::Restart(_)), _) => {
            resolved.targets.iter().for_each(|(collector, _)| registry.request_restart(collector.id));
            return Ok(api::Applied::default());
        }
        _ => return Err(Failure::invalid_argument("The change has no action.")),
    };
    let recipients = recipients(&registry, &resolved, &body)?;
    let Some((first, _)) = resolved.targets.first().filter(|_| !recipients.is_empty()) else {
        return Ok(api::Applied::default());
    };
    for (id, definitions) in own_files {
        if let Some(collector) = registry.collectors.get_mut(&id) {
            (collector.profile.local, collector.unsaved) = (Some(definitions), true);
        }
    }
    let (author, reason) = (secrets::label(&change.author), change.reason.as_deref().map(secrets::line));
    let draft = Draft {
        environment: &first.environment,
        body: &body,
        author: &author,
        reason: reason.as_deref(),
        copy_of: resolved.rollback_to,
    };
    let revision = registry.begin_rollout(&draft, &recipients).map_err(|failure| {
        Failure::unavailable(format!(
            "The hub cannot store the change ({failure}). Check that the hub's disk has room. Nothing was sent to any collector."
        ))
    })?;
    Ok(api::Applied { revision: Some(revision) })
}

/// None if all run this text already. The preview named the collector that vouches for the rest, so otherwise that
/// one goes first even if it is up to date.
fn recipients(registry: &Registry, resolved: &Resolved, body: &str) -> Result<Vec<Uuid>> {
    let collectors = || resolved.targets.iter().map(|(collector, _)| collector);
    let running = |collector: &Collector| {
        Some(registry.good(collector).filter(|good| collector.progress(*good) == Progress::Applied)?.number)
    };
    let mut alike = BTreeSet::new();
    for number in collectors().filter_map(running).collect::<BTreeSet<_>>() {
        alike.extend((registry.store.body(number)? == body).then_some(number));
    }
    let is_behind = |collector: &&Collector| running(collector).is_none_or(|number| !alike.contains(&number));
    let first = collectors().next().filter(|_| collectors().any(|collector| is_behind(&collector)));
    Ok(first.into_iter().chain(collectors().skip(1).filter(is_behind)).map(|collector| collector.id).collect())
}
