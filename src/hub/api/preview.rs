//! What a change would do, for the agent and for whoever approves it.
//!
//! Nothing here depends on the value of a stored secret, so a preview cannot be used to test guesses at one.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::needs;
use super::selection::infer_environment;
use super::targets::{Resolved, resolve};
use crate::base::Result;
use crate::fleet::api::{self, change::Action};
use crate::hub::collector::Collector;
use crate::hub::config::{self, Findings, Source};
use crate::hub::report::Effective;
use crate::hub::{Hub, secrets};
use crate::otel::opamp::Capability;

const MAX_DIFFS: usize = 20;
const NAMES_IN_WARNING: usize = 5;

/// What a new configuration is compared with.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Base<'a> {
    Revision(u64),
    /// By fingerprint. A push is merged into local files, but replaces an earlier remote configuration.
    Effective {
        fingerprint: &'a str,
        is_local: bool,
    },
    Nothing,
}

pub fn preview(hub: &Hub, mut change: api::Change) -> Result<api::ChangePreview> {
    let registry = hub.registry.lock();
    change.selection.iter_mut().try_for_each(|selection| infer_environment(&registry, selection))?;
    let mut resolved = resolve(&registry, &change)?;
    drop(registry);
    describe(hub, &change, &mut resolved)
}

pub fn describe(hub: &Hub, change: &api::Change, resolved: &mut Resolved) -> Result<api::ChangePreview> {
    let mut preview =
        api::ChangePreview { basis: resolved.basis(), rollback_to: resolved.rollback_to, ..Default::default() };
    match (&change.action, resolved.rollback_to) {
        (Some(Action::Push(body)), _) => examine(hub, resolved, body, Source::Push, &mut preview)?,
        (_, Some(revision)) => {
            let body = hub.registry.lock().store.body(revision)?;
            examine(hub, resolved, &body, Source::Rollback, &mut preview)?;
        }
        _ => {}
    }
    if resolved.gone > 0 {
        preview
            .warnings
            .push(format!("{} more have those labels but are not connected, and are left out.", resolved.gone));
    }
    preview.targets = resolved.targets.iter().map(|(_, target)| target.clone()).collect();
    Ok(preview)
}

fn examine(
    hub: &Hub,
    resolved: &mut Resolved,
    body: &str,
    source: Source,
    preview: &mut api::ChangePreview,
) -> Result<()> {
    let Ok(config) = config::parse(body).map_err(|error| preview.errors.push(error)) else { return Ok(()) };
    Findings { errors: preview.errors, warnings: preview.warnings, not_checked: preview.not_checked } =
        config::check(body, &config, source);
    preview.warnings.extend(needs::check(hub, resolved, &config, source)?);
    warn_of_risks(resolved, &config, &mut preview.warnings);
    add_diffs(hub, resolved, &config::masked(config), preview)
}

fn warn_of_risks(resolved: &Resolved, config: &Value, warnings: &mut Vec<String>) {
    let mut warn = |risk: &str, applies: &dyn Fn(&Collector, &api::Target) -> bool| {
        let affected = resolved.targets.iter().filter(|(collector, target)| applies(collector, target));
        let names: Vec<_> = affected.map(|(collector, _)| collector.name()).collect();
        let (named, rest) = names.split_at(names.len().min(NAMES_IN_WARNING));
        let rest = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        warnings.extend((!named.is_empty()).then(|| format!("{risk}: {}{rest}.", named.join(", "))));
    };
    warn("A first push has nothing to roll back to, so a failure stays until another push", &|_, target| {
        target.revision.is_none()
    });
    warn("No health is reported, so only applying it and staying connected can be checked", &|collector, _| {
        !collector.can(Capability::ReportsHealth)
    });
    let builds = resolved.targets.iter().filter_map(|(collector, _)| collector.components.as_ref()?.names.as_deref());
    let used = config::kinds(config);
    for build in builds.collect::<BTreeSet<_>>().into_iter().take(NAMES_IN_WARNING) {
        let listed: BTreeSet<_> = build.lines().collect();
        let lacking: Vec<_> = used.iter().map(String::as_str).filter(|used| !listed.contains(used)).collect();
        warn(&format!("The build does not list {}", secrets::line(&lacking.join(", "))), &|collector, _| {
            !lacking.is_empty() && collector.components.as_ref().and_then(|own| own.names.as_deref()) == Some(build)
        });
    }
}

fn add_diffs(hub: &Hub, resolved: &Resolved, config: &Value, preview: &mut api::ChangePreview) -> Result<()> {
    let mut groups = BTreeMap::<Base, Vec<&Collector>>::new();
    for (collector, target) in &resolved.targets {
        let is_local = collector.runs_own_files();
        let effective = collector.fingerprint().map(|fingerprint| Base::Effective { fingerprint, is_local });
        groups
            .entry(target.revision.map(Base::Revision).or(effective).unwrap_or(Base::Nothing))
            .or_default()
            .push(collector);
    }
    if groups.len() > MAX_DIFFS {
        preview
            .errors
            .push(format!("these collectors run over {MAX_DIFFS} different configurations, too many to review"));
    }
    for (base, members) in groups.into_iter().take(MAX_DIFFS) {
        let running =
            || members.iter().find_map(|member| Effective::tree(member.effective.as_ref()?)).unwrap_or_default();
        let (against, old, new) = match base {
            Base::Revision(number) => {
                let body = hub.registry.lock().store.body(number)?;
                (format!("revision {number}"), config::display(&body), config.clone())
            }
            Base::Effective { is_local: true, .. } => {
                let mut merged = running();
                let old = config::render(&merged);
                config::merge(&mut merged, config.clone());
                merged.sort_all_objects();
                ("the effective configuration, into which the push is merged".into(), old, merged)
            }
            Base::Effective { .. } => (
                "the effective configuration; what its local files set stays".into(),
                config::render(&running()),
                config.clone(),
            ),
            Base::Nothing => ("nothing: no configuration is reported".into(), String::new(), config.clone()),
        };
        let ids = members.iter().map(|member| member.id.to_string()).collect();
        preview.diffs.push(api::Diff { against, ids, diff: config::diff(&old, &config::render(&new)) });
    }
    Ok(())
}
