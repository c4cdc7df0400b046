//! Which distinct configurations are in use, and how they differ.

use std::collections::{BTreeMap, HashMap};

use super::EXAMPLES;
use super::selection::select;
use crate::base::{Result, text};
use crate::fleet::{MAX_TEMPLATES, api};
use crate::hub::collector::Collector;
use crate::hub::registry::Registry;
use crate::hub::report::Effective;
use crate::hub::rollout::Progress;
use crate::hub::{Hub, config};

const MAX_DIFF_BYTES: usize = 3000;

/// A template, with the configurations of one of its members and of its environment's most common template.
struct Compared {
    template: api::Template,
    own: Effective,
    usual: Effective,
}

pub fn find(hub: &Hub, request: &api::DriftRequest) -> Result<api::Drift> {
    let (mut drift, page) = group(&hub.registry.lock(), request)?;
    let render = |effective: &Effective| effective.tree().as_ref().map(config::render).unwrap_or_default();
    let mut usual_texts = HashMap::new();
    for Compared { mut template, own, usual } in page {
        if !template.most_common {
            let usual = usual_texts.entry(template.environment.clone()).or_insert_with(|| render(&usual));
            template.diff = Some(text::clip(&config::diff(usual, &render(&own)), MAX_DIFF_BYTES).into());
        }
        drift.items.push(template);
    }
    Ok(drift)
}

/// How many in its environment run the most common configuration there, if it runs a rarer one.
pub fn outnumbered_by(registry: &Registry, collector: &Collector) -> Option<u32> {
    let (own, moment) = (collector.fingerprint()?, registry.moment());
    let peers = registry.collectors.values().filter(|peer| peer.environment == collector.environment);
    let mut counts = BTreeMap::<_, u32>::new();
    for fingerprint in peers.filter(|peer| peer.heard(moment).is_some()).filter_map(Collector::fingerprint) {
        *counts.entry(fingerprint).or_default() += 1;
    }
    counts.values().max().filter(|most| Some(*most) > counts.get(own)).copied()
}

fn group(registry: &Registry, request: &api::DriftRequest) -> Result<(api::Drift, Vec<Compared>)> {
    let selection = &request.selection.clone().unwrap_or_default();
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
    let mut usual = HashMap::new();
    for ((environment, fingerprint), (effective, members)) in &groups {
        let candidate = (members.len(), *fingerprint, *effective);
        let leader = usual.entry(*environment).or_insert(candidate);
        if candidate.0 > leader.0 {
            *leader = candidate;
        }
    }
    // Not in the order of their counts, which change between one page and the next.
    let ordered = groups.iter().filter_map(|((environment, fingerprint), (own, members))| {
        let (_, most_common, usual) = usual.get(environment)?;
        Some(((&***environment, fingerprint != most_common, *fingerprint), (*own, *usual, members)))
    });
    let after = request.after.as_ref().map(|last| (&*last.environment, !last.most_common, &last.fingerprint));
    let rest: BTreeMap<_, _> = ordered.filter(|(key, _)| Some(*key) > after).collect();
    let page = rest.into_iter().take((MAX_TEMPLATES + 1).min(request.limit as usize));
    let page = page.map(|((environment, differs, fingerprint), (own, usual, members))| {
        let template = api::Template {
            environment: environment.into(),
            fingerprint: fingerprint.clone(),
            count: members.len() as u32,
            examples: members.iter().take(EXAMPLES).map(|collector| collector.member()).collect(),
            most_common: !differs,
            diff: None,
        };
        Compared { template, own: own.clone(), usual: usual.clone() }
    });
    Ok((drift, page.collect()))
}
