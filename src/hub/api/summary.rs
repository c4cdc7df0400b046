//! The fleet's health, in one pass over its collectors.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use super::EXAMPLES;
use super::selection::select;
use crate::base::Result;
use crate::base::clock::Timestamp;
use crate::fleet::{RolloutState, Status, Trouble, api};
use crate::hub::collector::Collector;
use crate::hub::registry::Registry;
use crate::hub::rollout::Step;
use crate::otel::opamp::ConfigState;

const MAX_PROBLEMS: usize = 20;
const MAX_ROLLOUTS: usize = 10;
const RECENT: Duration = Duration::from_secs(24 * 60 * 60);
const RECENT_REVISIONS: u32 = 200;

/// From best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Verdict {
    Healthy,
    Unknown,
    Degraded,
    Unhealthy,
}

pub fn summarize(registry: &Registry, request: &api::SummaryRequest) -> Result<api::Summary> {
    let moment = registry.moment();
    let selected =
        select(registry, &api::Selection { environment: request.environment.clone(), ..Default::default() })?;
    let mut environments = BTreeMap::<&str, (api::EnvironmentSummary, Option<Verdict>)>::new();
    let mut problems = BTreeMap::<_, Vec<(&Collector, Option<&str>)>>::new();
    for collector in &selected {
        let status = collector.status(moment);
        let trouble = trouble(collector, status);
        let (counts, worst) = environments.entry(&collector.environment).or_default();
        *counter(counts, status) += 1;
        *worst = verdict(status, trouble.is_some()).max(*worst);
        if let Some((trouble, error)) = trouble {
            let key = (trouble, &collector.environment, error.filter(|_| !request.merge_errors));
            problems.entry(key).or_default().push((collector, error));
        }
    }
    let total = problems.len();
    let mut problems: Vec<_> = problems.into_iter().collect();
    problems.sort_by_key(|((trouble, ..), members)| (*trouble, Reverse(members.len())));
    problems.truncate(if request.merge_errors { total } else { MAX_PROBLEMS });
    let problems = problems.into_iter().map(|((trouble, environment, _), members)| api::Problem {
        environment: environment.to_string(),
        status: trouble.to_string(),
        error: members.first().and_then(|(_, error)| *error).map(Into::into),
        count: members.len() as u32,
        examples: members.iter().take(EXAMPLES).map(|(collector, _)| collector.member()).collect(),
    });
    let problems: Vec<_> = problems.collect();
    let named = |verdict: Option<Verdict>| verdict.unwrap_or(Verdict::Unknown).to_string();
    Ok(api::Summary {
        status: named(environments.values().filter_map(|(_, worst)| *worst).max()),
        collectors: selected.len() as u32,
        environments: environments
            .into_iter()
            .map(|(name, (counts, worst))| api::EnvironmentSummary {
                name: name.into(),
                status: named(worst),
                ..counts
            })
            .collect(),
        problems_left_out: (total - problems.len()) as u32,
        problems,
        rollouts: open_rollouts(registry, request.environment.clone())?,
    })
}

fn trouble(collector: &Collector, status: Status) -> Option<(Trouble, Option<&str>)> {
    let failed = collector.config.as_ref().filter(|config| config.state == ConfigState::Failed);
    match (status, failed) {
        (Status::Stopped, _) => None,
        (Status::Disconnected, _) => Some((Trouble::Disconnected, None)),
        (Status::Unhealthy, _) => Some((Trouble::Unhealthy, collector.error())),
        (_, Some(failed)) => Some((Trouble::ConfigurationFailed, Some(&failed.error))),
        (Status::Degraded, _) => Some((Trouble::Degraded, collector.error())),
        _ => None,
    }
}

/// A collector that said goodbye has no say.
fn verdict(status: Status, is_troubled: bool) -> Option<Verdict> {
    match status {
        Status::Stopped => None,
        Status::Unhealthy => Some(Verdict::Unhealthy),
        _ if is_troubled => Some(Verdict::Degraded),
        Status::Healthy => Some(Verdict::Healthy),
        _ => Some(Verdict::Unknown),
    }
}

fn counter(counts: &mut api::EnvironmentSummary, status: Status) -> &mut u32 {
    match status {
        Status::Healthy => &mut counts.healthy,
        Status::Degraded => &mut counts.degraded,
        Status::Unhealthy => &mut counts.unhealthy,
        Status::Starting => &mut counts.starting,
        Status::Unknown => &mut counts.unknown,
        Status::Disconnected => &mut counts.disconnected,
        Status::Stopped => &mut counts.stopped,
    }
}

fn open_rollouts(registry: &Registry, environment: Option<String>) -> Result<Vec<api::Revision>> {
    let since_unix_millis = Some(Timestamp::now().minus(RECENT).unix_millis());
    let request =
        api::RevisionsRequest { environment, since_unix_millis, limit: RECENT_REVISIONS, ..Default::default() };
    let mut open = Vec::new();
    for revision in registry.store.revisions(&request)? {
        let is_unmended = |step: &Step| {
            let collector = registry.collectors.get(&step.collector).filter(|_| step.failure.is_some());
            collector
                .is_some_and(|collector| registry.good(collector).is_none_or(|good| good.number < revision.revision))
        };
        let is_open = match revision.state.parse() {
            _ if open.len() == MAX_ROLLOUTS => break,
            Ok(RolloutState::Succeeded) => false,
            Ok(RolloutState::Failed) => registry.store.steps(revision.revision)?.iter().any(is_unmended),
            _ => true,
        };
        open.extend(is_open.then_some(revision));
    }
    Ok(open)
}
