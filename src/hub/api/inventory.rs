//! Which collectors there are, and what they run.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use uuid::Uuid;

use super::selection::{Directory, select};
use super::targets::{cannot_configure, cannot_restart};
use super::{MAX_ITEMS, drift};
use crate::base::clock::Timestamp;
use crate::base::{Failure, Result, names};
use crate::fleet::{Status, api};
use crate::hub::collector::{Collector, Moment};
use crate::hub::registry::Registry;
use crate::hub::rollout::Progress;
use crate::otel::opamp::ConfigState;

const MAX_VERSION_CHANGES: usize = 20;

pub fn collectors(registry: &Registry, request: &api::CollectorsRequest) -> Result<api::Collectors> {
    let moment = registry.moment();
    let statuses = request.statuses.iter().map(|status| names::choice("status", status));
    let statuses = statuses.collect::<Result<Vec<Status>>>()?;
    let after = request.after_id.as_deref().map(Uuid::try_parse).transpose();
    let after = after.map_err(|_| Failure::invalid_argument("cursor is not a nextCursor of this list."))?;
    let mut selected = select(registry, &request.selection.clone().unwrap_or_default())?;
    selected.retain(|collector| statuses.is_empty() || statuses.contains(&collector.status(moment)));
    let rest = selected.iter().skip_while(|collector| Some(collector.id) <= after);
    let items = rest.take(MAX_ITEMS.min(request.limit) as usize).map(|collector| listed(collector, moment)).collect();
    Ok(api::Collectors { items, total_count: selected.len() as u32 })
}

fn listed(collector: &Collector, moment: Moment) -> api::Collector {
    let started = collector.health.as_ref().and_then(|health| i64::try_from(health.started).ok());
    api::Collector {
        id: collector.id.to_string(),
        name: collector.name().into(),
        environment: collector.environment.to_string(),
        status: collector.status(moment).to_string(),
        error: collector.error().map(Into::into),
        version: collector.version().map(Into::into),
        started_at: started.filter(|nanos| *nanos > 0).map(|nanos| Timestamp::from_unix_nanos(nanos).to_string()),
        last_seen_at: collector.profile.last_seen.to_string(),
    }
}

pub fn collector(registry: &Registry, request: &api::CollectorRequest) -> Result<api::CollectorDetail> {
    let collector = Directory::new(registry, None).find(&request.id)?;
    let wanted = registry.wanted(collector);
    let failed = collector.config.as_ref().filter(|status| status.state == ConfigState::Failed);
    let progress = wanted.map(|wanted| collector.progress(wanted));
    let unmended = registry.store.latest_failure(collector)?.filter(|_| progress != Some(Progress::Applied));
    let config_error = failed.map(|status| status.error.clone()).or(unmended);
    let config_state = match progress {
        None if config_error.is_none() => "none",
        None | Some(Progress::Failed(_)) => "failed",
        Some(Progress::Elsewhere) => "pending",
        Some(Progress::Applying) => "applying",
        Some(Progress::Applied) => "applied",
    };
    let files = collector.effective.iter().flat_map(|effective| &effective.files);
    Ok(api::CollectorDetail {
        collector: Some(listed(collector, registry.moment())),
        labels: collector.profile.labels.clone().into_iter().collect(),
        faults: collector.health.iter().flat_map(|health| health.faults.clone()).collect(),
        wanted_revision: wanted.map(|wanted| wanted.number),
        config_state: config_state.into(),
        config_error,
        cannot_configure: cannot_configure(registry, collector),
        cannot_restart: cannot_restart(registry, collector),
        differs_from: drift::outnumbered_by(registry, collector),
        effective_config: files.map(|(name, text)| api::File { name: name.clone(), text: text.to_string() }).collect(),
    })
}

pub fn packages(registry: &Registry, request: &api::PackagesRequest) -> Result<api::Packages> {
    let moment = registry.moment();
    let mut selected = select(registry, &request.selection.clone().unwrap_or_default())?;
    let mut groups = BTreeMap::<_, u32>::new();
    for collector in selected.iter().filter(|collector| collector.heard(moment).is_some()) {
        let (os, architecture) = (collector.label("os.type"), collector.label("host.arch"));
        let own = (collector.label("service.name").unwrap_or("unnamed"), collector.version(), "running", None);
        let reported = collector.packages.iter();
        let reported = reported.map(|it| (&*it.name, it.version.as_deref(), &*it.state, it.error.as_deref()));
        for (name, version, state, error) in reported.chain([own]) {
            if is_same(&request.version, version, plain_version)
                && is_same(&request.architecture, architecture, go_name)
            {
                *groups.entry((name, version, os, architecture, state, error)).or_default() += 1;
            }
        }
    }
    let total_count = groups.len() as u32;
    let after = request.after.as_ref().map(|it| {
        (
            &*it.name,
            it.version.as_deref(),
            it.os.as_deref(),
            it.architecture.as_deref(),
            &*it.state,
            it.error.as_deref(),
        )
    });
    let items =
        groups.into_iter().skip_while(|(key, _)| Some(*key) <= after).take(MAX_ITEMS.min(request.limit) as usize);
    let items = items.map(|((name, version, os, architecture, state, error), collectors)| api::Package {
        name: name.into(),
        version: version.map(Into::into),
        os: os.map(Into::into),
        architecture: architecture.map(Into::into),
        state: state.into(),
        error: error.map(Into::into),
        collectors,
    });
    let items = items.collect();
    selected.retain(|collector| collector.profile.former_version.is_some());
    selected.sort_by_key(|collector| Reverse(collector.profile.former_version.as_ref().map(|(_, at)| *at)));
    let version_change_count = selected.len() as u32;
    let version_changes = selected.into_iter().take(MAX_VERSION_CHANGES).filter_map(version_change).collect();
    Ok(api::Packages { items, total_count, version_changes, version_change_count })
}

fn version_change(collector: &Collector) -> Option<api::VersionChange> {
    let (from, at) = collector.profile.former_version.clone()?;
    Some(api::VersionChange {
        collector: Some(collector.member()),
        from,
        to: collector.version()?.into(),
        at: at.to_string(),
    })
}

fn is_same(wanted: &Option<String>, actual: Option<&str>, spelling: fn(&str) -> &str) -> bool {
    wanted.as_deref().is_none_or(|wanted| actual.map(spelling) == Some(spelling(wanted)))
}

fn plain_version(version: &str) -> &str {
    version.trim_start_matches('v')
}

fn go_name(architecture: &str) -> &str {
    match architecture {
        "aarch64" => "arm64",
        "x86_64" | "x64" => "amd64",
        other => other,
    }
}
