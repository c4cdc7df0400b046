//! Pushing a configuration, rolling one back, and restarting collectors.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use uuid::Uuid;

use super::TOOLSETS;
use crate::base::{Failure, Result, Scope};
use crate::fleet::api::{self, change::Action};
use crate::fleet::{Fleet, Phase, RolloutState, STORE};
use crate::gate::{ApprovalRule, Permit};
use crate::policy::Claim;
use crate::tools::{Call, Change, Plan, Report, Toolset, observe};

// The collectors that a change is for.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Targets {
    /// The environment of the collectors.
    environment: String,
    /// The collectors, each by its instance id or by a name that only it has there.
    instance_ids: Option<Vec<String>>,
    /// Or the connected collectors with all these labels, such as {"service.name": "otelcol-contrib"}.
    selector: Option<HashMap<String, String>>,
}

impl Targets {
    fn scope(&self) -> Scope {
        Scope::new(STORE, &self.environment)
    }

    fn claim(&self) -> Result<Claim> {
        match (&self.instance_ids, &self.selector) {
            (Some(ids), None) if ids.iter().all(|id| Uuid::try_parse(id).is_ok()) => {
                Ok(Claim::many(self.scope(), ids.clone()))
            }
            // Grants name ids, so a name is judged as a selector is: by the collector that it turns out to mean.
            (Some(_), None) => Ok(Claim::Unresolved(self.scope())),
            (None, Some(labels)) if !labels.is_empty() => Ok(Claim::Unresolved(self.scope())),
            _ => Err(Failure::invalid_argument("Give either instanceIds or a selector with at least one label.")),
        }
    }

    /// `effect` words the change, given its preview.
    async fn plan(
        &self,
        call: &Call<'_>,
        action: Action,
        reason: Option<&String>,
        effect: fn(&api::ChangePreview) -> String,
    ) -> Result<Plan<api::Change>> {
        let selection = api::Selection {
            environment: Some(self.environment.clone()),
            ids: self.instance_ids.clone().unwrap_or_default(),
            labels: self.selector.clone().unwrap_or_default(),
        };
        let change = api::Change {
            selection: Some(selection),
            action: Some(action),
            reason: reason.cloned(),
            ..Default::default()
        };
        let preview = call.fleet()?.preview(change.clone()).await?;
        preview.refusal()?;
        let targets = preview.targets.iter();
        let claim = Claim::many(self.scope(), targets.clone().map(|target| target.id.clone()));
        let before: Vec<_> =
            targets.map(|it| json!({ "id": it.id, "name": it.name, "revision": it.revision })).collect();
        let unchecked = preview.not_checked.iter().map(|place| format!("OTTL not checked at {place}."));
        let plan = Plan::new(effect(&preview), &before, api::Change { basis: preview.basis.clone(), ..change });
        let plan = plan.claiming(claim).warning(preview.warnings.iter().cloned().chain(unchecked));
        Ok(if preview.diffs.is_empty() { plan } else { plan.detailed(&json!({ "diffs": preview.diffs })) })
    }
}

/// It takes both the setting and the grant to do without a person.
fn approval_rule(call: &Call) -> ApprovalRule {
    if call.fleet().is_ok_and(|fleet| fleet.auto_approve) {
        ApprovalRule::UnlessGrantWaives
    } else {
        ApprovalRule::Always
    }
}

fn in_stages(what: &str, preview: &api::ChangePreview) -> String {
    let first = preview.targets.first().map_or("", |target| &target.name);
    let rest = match preview.targets.len() {
        0 | 1 => String::new(),
        count => format!(", and to {} more once that one has applied it and stayed healthy", count - 1),
    };
    let can_restore = preview.targets.iter().any(|target| target.revision.is_some());
    let restore = if can_restore {
        " A collector on which it fails gets its last good revision back, if it has one."
    } else {
        ""
    };
    format!("Sends {what} to {first}{rest}.{restore}")
}

async fn roll_out(fleet: &Fleet, permit: &Permit, change: api::Change) -> Result<Report> {
    let Some(number) = fleet.apply(permit, change).await?.revision else {
        return Ok(Report::unchanged("Every target already runs exactly this configuration.", &json!({})));
    };
    // Once the first collector is being watched, nothing more will be known for a while.
    let has_news = |found: &api::RevisionDetail| {
        found
            .steps
            .first()
            .is_some_and(|step| matches!(step.state.parse(), Ok(Phase::Watching | Phase::Succeeded | Phase::Failed)))
    };
    let seen =
        observe(|| fleet.get_revision(api::RevisionRequest { revision: number }), has_news).await.unwrap_or_default();
    let revision = seen
        .revision
        .unwrap_or_else(|| api::Revision { state: RolloutState::Running.to_string(), ..Default::default() });
    let after = json!({ "revision": number, "state": revision.state, "steps": seen.steps });
    Ok(match revision.failure {
        Some(failure) => Report::changed(&after).warning([format!("The rollout failed. {failure}")]),
        None if revision.state.parse() == Ok(RolloutState::Succeeded) => Report::changed(&after),
        None => Report::accepted(
            format!(
                "The rollout has begun. Follow it with config_history_get, revision {number}, in about {} s.",
                seen.watch_seconds.max(1)
            ),
            &after,
        ),
    })
}

/// Replaces the remote configuration of collectors. One gets it first; the others follow only if that one applies it and
/// stays healthy, and a failure restores the last good revision. Try fleet_preview_config first.
/// Needs approval unless the operator has waived it; a dry run tells.
#[derive(Deserialize, JsonSchema)]
pub struct PushConfig {
    /// YAML that replaces the last push and is merged over the collector's local files, so repeat what is still
    /// wanted of the last push, and leave out what the files set. A secret or a header's value must be ${env:NAME}.
    config: String,
    #[serde(flatten)]
    targets: Targets,
    /// Why, for the approver and the history.
    reason: Option<String>,
}

impl Change for PushConfig {
    const NAME: &'static str = "fleet_push_config";
    const TOOLSETS: &'static [Toolset] = TOOLSETS;
    const DESTRUCTIVE: bool = true;
    const APPROVAL_RULE: fn(&Call) -> ApprovalRule = approval_rule;
    type State = api::Change;

    fn claim(&self, _: &Call) -> Result<Claim> {
        self.targets.claim()
    }

    async fn plan(&self, call: &Call<'_>, _: &Claim) -> Result<Plan<api::Change>> {
        let effect = |preview: &_| in_stages("this configuration", preview);
        self.targets.plan(call, Action::Push(self.config.clone()), self.reason.as_ref(), effect).await
    }

    async fn apply(&self, call: &Call<'_>, permit: Permit, change: api::Change) -> Result<Report> {
        roll_out(call.fleet()?, &permit, change).await
    }
}

/// Gives collectors an earlier revision that succeeded on them, secrets included, in the same stages as a push. A failed
/// push needs no rollback: the hub restores by itself.
/// Needs approval unless the operator has waived it; a dry run tells.
#[derive(Deserialize, JsonSchema)]
pub struct RollbackConfig {
    #[serde(flatten)]
    targets: Targets,
    /// From config_history_list; by default the good revision before the present one, or after a failure the last good one.
    revision: Option<u64>,
    /// Why, for the approver and the history.
    reason: Option<String>,
}

impl Change for RollbackConfig {
    const NAME: &'static str = "fleet_rollback_config";
    const TOOLSETS: &'static [Toolset] = TOOLSETS;
    const DESTRUCTIVE: bool = true;
    const APPROVAL_RULE: fn(&Call) -> ApprovalRule = approval_rule;
    type State = api::Change;

    fn claim(&self, _: &Call) -> Result<Claim> {
        self.targets.claim()
    }

    async fn plan(&self, call: &Call<'_>, _: &Claim) -> Result<Plan<api::Change>> {
        let action = Action::Rollback(api::Rollback { revision: self.revision });
        let effect = |preview: &api::ChangePreview| in_stages(&format!("revision {}", preview.rollback_to()), preview);
        self.targets.plan(call, action, self.reason.as_ref(), effect).await
    }

    async fn apply(&self, call: &Call<'_>, permit: Permit, change: api::Change) -> Result<Report> {
        roll_out(call.fleet()?, &permit, change).await
    }
}

/// Restarts collectors, all at once; each takes no telemetry until it is back.
/// Needs approval unless the operator has waived it; a dry run tells.
#[derive(Deserialize, JsonSchema)]
pub struct RestartAgent {
    #[serde(flatten)]
    targets: Targets,
}

impl Change for RestartAgent {
    const NAME: &'static str = "fleet_restart_agent";
    const TOOLSETS: &'static [Toolset] = TOOLSETS;
    const DESTRUCTIVE: bool = false;
    const APPROVAL_RULE: fn(&Call) -> ApprovalRule = approval_rule;
    type State = api::Change;

    fn claim(&self, _: &Call) -> Result<Claim> {
        self.targets.claim()
    }

    async fn plan(&self, call: &Call<'_>, _: &Claim) -> Result<Plan<api::Change>> {
        let effect = |preview: &api::ChangePreview| match preview.targets.as_slice() {
            [only] => format!("Restarts {}.", only.name),
            several => format!("Restarts {} collectors at once.", several.len()),
        };
        self.targets.plan(call, Action::Restart(api::Restart {}), None, effect).await
    }

    async fn apply(&self, call: &Call<'_>, permit: Permit, change: api::Change) -> Result<Report> {
        let fleet = call.fleet()?;
        let selection =
            api::Selection { ids: permit.targets().map(|it| it.id().into()).collect(), ..Default::default() };
        let request = api::CollectorsRequest { selection: Some(selection), limit: u32::MAX, ..Default::default() };
        let before = fleet.list_collectors(request.clone()).await?;
        fleet.apply(&permit, change).await?;
        // Nothing acknowledges the command: only a new start time shows that it was obeyed.
        let restarted = |after: &api::Collectors| {
            let mut pairs = before.items.iter().zip(&after.items);
            pairs.all(|(before, after)| after.started_at.is_some() && after.started_at != before.started_at)
        };
        Ok(match observe(|| fleet.list_collectors(request.clone()), restarted).await {
            Some(after) if restarted(&after) => Report::changed(&after.items),
            after => Report::accepted(
                "Each gets the command once, at its next poll at the latest. Look for a newer startedAt in fleet_get_agent.",
                &after.map(|after| after.items),
            ),
        })
    }
}
