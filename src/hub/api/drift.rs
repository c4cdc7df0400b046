//! Which distinct configurations are in use, and how they differ.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use super::selection::select;
use super::summary::EXAMPLES;
use crate::base::{Result, text};
use crate::fleet::api;
use crate::hub::registry::Registry;
use crate::hub::report::Effective;
use crate::hub::rollout::Progress;
use crate::hub::{Hub, config};

const MAX_TEMPLATES: usize = 30;
const MAX_DIFF_BYTES: usize = 3000;

pub fn find(hub: &Hub, selection: &api::Selection) -> Result<api::Drift> {
    let (mut drift, templates) = group(&hub.registry.lock(), selection)?;
    let mut usual = HashMap::new();
    for (mut template, effective) in templates {
        let text = effective.tree().as_ref().map(config::render).unwrap_or_default();
        match usual.get(&template.environment) {
            Some::<&String>(usual) => {
                template.diff = Some(text::clip(&config::diff(usual, &text), MAX_DIFF_BYTES).into())
            }
            None => {
                template.most_common = true;
                usual.insert(template.environment.clone(), text);
            }
        }
        drift.items.push(template);
    }
    drift.items.sort_by(|one, other| one.environment.cmp(&other.environment));
    Ok(drift)
}

/// The most common templates first, each with one of its members' configurations.
fn group(registry: &Registry, selection: &api::Selection) -> Result<(api::Drift, Vec<(api::Template, Effective)>)> {
    let moment = registry.moment();
    let mut drift = api::Drift::default();
    let mut groups = BTreeMap::<_, (&Effective, Vec<_>)>::new();
    for collector in select(registry, selection)?.into_iter().filter(|collector| collector.heard(moment).is_some()) {
        match &collector.effective {
            Some(effective @ Effective { fingerprint: Some(fingerprint), .. }) => {
                groups
                    .entry((&collector.environment, fingerprint))
                    .or_insert((effective, Vec::new()))
                    .1
                    .push(collector);
            }
            _ => drift.not_reporting += 1,
        }
        if registry.wanted(collector).is_some_and(|wanted| collector.progress(wanted) != Progress::Applied) {
            drift.off_wanted_revision += 1;
            if drift.off_wanted_examples.len() < EXAMPLES {
                drift.off_wanted_examples.push(collector.member());
            }
        }
    }
    drift.total_count = groups.len() as u32;
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, (_, members))| Reverse(members.len()));
    let templates = groups.into_iter().take(MAX_TEMPLATES).map(|((environment, fingerprint), (effective, members))| {
        let template = api::Template {
            environment: environment.to_string(),
            fingerprint: fingerprint.clone(),
            count: members.len() as u32,
            examples: members.iter().take(EXAMPLES).map(|collector| collector.member()).collect(),
            ..Default::default()
        };
        (template, effective.clone())
    });
    Ok((drift, templates.collect()))
}
