//! Whether a collector would still have every component that it uses, once a configuration replaces its last push.
//!
//! It reports only the merge of its own files and that push. What the push defines therefore counts as gone, unless
//! the collector had it before its first push.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use uuid::Uuid;

use super::targets::Resolved;
use crate::base::Result;
use crate::hub::collector::Collector;
use crate::hub::config::{self, Definitions, PIPELINES, Source};
use crate::hub::{Hub, secrets};

const MAX_NAMED: usize = 10;

/// Gives each target that would lack a component its reason. Gives a warning if some could not be judged.
pub fn check(hub: &Hub, resolved: &mut Resolved, config: &Value, source: Source) -> Result<Option<String>> {
    let is_blind = resolved.targets.is_empty() || resolved.targets.iter().any(|(it, _)| it.fingerprint().is_none());
    let mut verdicts = BTreeMap::new();
    for (collector, target) in &mut resolved.targets {
        // A revision that has succeeded on it needed no other.
        let replaced =
            (source == Source::Push).then(|| (target.revision, collector.config.as_ref().and_then(|it| it.hash)));
        let situation = (collector.fingerprint(), replaced, &collector.profile.local);
        let verdict = match verdicts.entry(situation) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let earlier = replaced.map(|(good, reported)| last_pushes(hub, good, reported)).transpose()?;
                new.insert(lack(collector, &earlier.unwrap_or_default(), config))
            }
        };
        target.cannot_change = target.cannot_change.take().or_else(|| verdict.clone());
    }
    let mut used: BTreeSet<_> = config::references(config).into_values().flatten().collect();
    used.insert(PIPELINES.into());
    let assumed = listed(used.difference(&config::definitions(config))).filter(|_| is_blind);
    Ok(assumed.map(|names| format!("It leaves {names} to the collector's local files, which could not be checked.")))
}

/// What the own files define of each target that has had no push yet.
pub fn of_own_files(resolved: &Resolved) -> Vec<(Uuid, Definitions)> {
    let mut read = BTreeMap::new();
    let untouched = resolved
        .targets
        .iter()
        .filter(|(it, target)| target.revision.is_none() && it.profile.local.is_none() && it.runs_own_files());
    let defined = untouched.filter_map(|(collector, _)| {
        let known = read
            .entry(collector.fingerprint()?)
            .or_insert_with(|| effective(collector).as_ref().map(config::definitions));
        Some((collector.id, known.clone()?))
    });
    defined.collect()
}

/// The last good revision and the one that the collector reports, which differ after a failure, as one.
fn last_pushes(hub: &Hub, good: Option<u64>, reported: Option<Uuid>) -> Result<Value> {
    let reported = reported.map(|hash| hub.registry.lock().store.number_of(hash)).transpose()?.flatten();
    let mut both = Value::Null;
    for number in good.into_iter().chain(reported).collect::<BTreeSet<_>>() {
        let body = hub.registry.lock().store.body(number)?;
        config::merge(&mut both, config::parse(&body).unwrap_or_default());
    }
    Ok(both)
}

fn lack(collector: &Collector, earlier: &Value, config: &Value) -> Option<String> {
    let (running, pushed) = (effective(collector), config::definitions(earlier));
    let mut lists = running.as_ref().map(config::references).unwrap_or_default();
    config::references(earlier).keys().for_each(|path| drop(lists.remove(path)));
    lists.extend(config::references(config));
    let mut used: BTreeSet<_> = lists.into_values().flatten().collect();
    used.extend(pushed.get(PIPELINES).cloned());

    let needed = &used - &config::definitions(config);
    let is_local = |name: &&String| collector.profile.local.as_ref().is_some_and(|local| local.contains(*name));
    let reason = match listed(needed.intersection(&pushed).filter(|name| !is_local(name))) {
        Some(names) => format!(
            "it would lose {names}, which it still needs: a push replaces the last one, so repeat that part of it"
        ),
        None => {
            let present = config::definitions(&running?);
            let names = listed(needed.difference(&present))?;
            format!("it would use {names}, which neither the push nor its own files define")
        }
    };
    Some(reason)
}

fn effective(collector: &Collector) -> Option<Value> {
    collector.effective.as_ref()?.tree()
}

fn listed<'a>(names: impl Iterator<Item = &'a String>) -> Option<String> {
    let names: Vec<_> = names.take(MAX_NAMED).map(String::as_str).collect();
    (!names.is_empty()).then(|| secrets::line(&names.join(", ")))
}
