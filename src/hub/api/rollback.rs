//! Which revision a rollback goes back to.

use std::collections::BTreeSet;

use crate::base::{Failure, Result};
use crate::hub::collector::Collector;
use crate::hub::registry::Registry;
use crate::hub::rollout::Progress;

/// Only a revision that was good on each of them, so that a rollback cannot carry secrets to another collector.
pub fn revision(registry: &Registry, collectors: &[&Collector], named: Option<u64>) -> Result<u64> {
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
            None => usual(registry, collector, &history)?.ok_or_else(|| {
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
fn usual(registry: &Registry, collector: &Collector, history: &[u64]) -> Result<Option<u64>> {
    let (store, Some(good)) = (&registry.store, registry.good(collector)) else { return Ok(None) };
    if collector.progress(good) != Progress::Applied || store.latest_failure(collector)?.is_some() {
        return Ok(Some(good.number));
    }
    let mut original = good.number;
    while let Some(copied) = store.revision(original)?.and_then(|revision| revision.copy_of) {
        original = copied;
    }
    for &earlier in history.iter().filter(|number| **number < original) {
        if !store.is_same_text(earlier, good.number)? {
            return Ok(Some(earlier));
        }
    }
    Ok(None)
}
