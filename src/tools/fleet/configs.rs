//! Reading, comparing and checking configurations.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Among, TOOLSETS, scope_of};
use crate::base::clock::Timestamp;
use crate::base::page::{Page, Paging};
use crate::base::{Json, Result, Scope};
use crate::fleet::api::{self, change::Action};
use crate::fleet::ottl::{self, Context, Fault};
use crate::fleet::{MAX_TEMPLATES, RolloutState};
use crate::tools::{Call, Read, Toolset};

/// Finds the collectors whose configuration differs from their peers', and how: groups connected collectors by what they
/// really run, and diffs each group against its environment's most common one. Also counts those that are not on the
/// revision pushed to them. A page holds up to 30 groups.
#[derive(Deserialize, JsonSchema)]
pub struct TemplatesDrift {
    #[serde(flatten)]
    among: Among,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Drift {
    #[serde(flatten)]
    page: Page,
    not_reporting: u32,
    off_wanted_revision: u32,
    off_wanted_examples: Vec<api::Member>,
}

impl Read for TemplatesDrift {
    const NAME: &'static str = "templates_drift";
    const TOOLSETS: &'static [Toolset] = TOOLSETS;
    type Answer = Drift;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        scope_of(&self.among.environment)
    }

    async fn run(self, call: &Call<'_>) -> Result<Self::Answer> {
        let limit = self.paging.limit()?.min(MAX_TEMPLATES);
        let after = self.paging.after()?.map(|(environment, most_common, fingerprint)| api::Template {
            environment,
            most_common,
            fingerprint,
            ..Default::default()
        });
        let request = api::DriftRequest { selection: Some(self.among.selection()), after, limit: limit as u32 + 1 };
        let api::Drift { items, total_count, not_reporting, off_wanted_revision, off_wanted_examples } =
            call.fleet()?.find_drift(request).await?;
        let keyed = items.iter().map(|it| ((&it.environment, it.most_common, &it.fingerprint), it));
        let bound = call.bound().less(Json::of(&off_wanted_examples).as_str().len());
        let page = Page::fill(keyed, limit, &bound).with_total(total_count.into());
        Ok(Drift { page, not_reporting, off_wanted_revision, off_wanted_examples })
    }
}

/// Lists the revisions pushed to collectors, newest first: who, when, why, and how each rollout ended.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HistoryList {
    /// Only this environment.
    environment: Option<String>,
    /// Only those meant for this collector, by instance id or name.
    instance_id: Option<String>,
    /// Only those made from this time on.
    since: Option<Timestamp>,
    #[serde(flatten)]
    paging: Paging,
}

impl Read for HistoryList {
    const NAME: &'static str = "config_history_list";
    const TOOLSETS: &'static [Toolset] = TOOLSETS;
    type Answer = Page;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        scope_of(&self.environment)
    }

    async fn run(self, call: &Call<'_>) -> Result<Page> {
        let limit = self.paging.limit()?;
        let request = api::RevisionsRequest {
            environment: self.environment,
            collector_id: self.instance_id,
            since_unix_millis: self.since.map(Timestamp::unix_millis),
            before: self.paging.after()?,
            limit: limit as u32 + 1,
        };
        let found = call.fleet()?.list_revisions(request).await?;
        Ok(Page::fill(found.items.iter().map(|item| (item.revision, item)), limit, call.bound()))
    }
}

/// One revision: its configuration (secrets masked), and where its rollout stands on each collector. Call it to follow a
/// push or a rollback until the state is succeeded or failed.
#[derive(Deserialize, JsonSchema)]
pub struct HistoryGet {
    /// Its number.
    revision: u64,
}

#[derive(Serialize)]
pub struct Rollout {
    #[serde(flatten)]
    revision: Option<api::Revision>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
    steps: Vec<api::Step>,
    config: String,
}

impl Read for HistoryGet {
    const NAME: &'static str = "config_history_get";
    const TOOLSETS: &'static [Toolset] = TOOLSETS;
    type Answer = Rollout;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        scope_of(&None)
    }

    async fn run(self, call: &Call<'_>) -> Result<Rollout> {
        let found = call.fleet()?.get_revision(api::RevisionRequest { revision: self.revision }).await?;
        let is_running = found.revision.as_ref().is_some_and(|it| it.state.parse() == Ok(RolloutState::Running));
        let next = is_running.then(|| format!("A step is 'watching' once its collector has applied the revision, and passes after {0} s of health. Ask again in {0} s.", found.watch_seconds));
        Ok(Rollout { next, revision: found.revision, steps: found.steps, config: found.config })
    }
}

/// Checks a collector configuration as fleet_push_config would, and changes nothing. With instanceIds, or an environment
/// and a selector, also gives the targets and the diff. The settings of each component are not checked.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PreviewConfig {
    /// YAML that would replace the last push, and be merged over the collector's local files.
    config: String,
    /// The environment of the collectors; needed with a selector, and always by fleet_push_config.
    environment: Option<String>,
    /// The collectors, each by its instance id or by a name that only it has.
    instance_ids: Option<Vec<String>>,
    /// Or the collectors with all these labels.
    selector: Option<HashMap<String, String>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Previewed {
    would_be_refused: bool,
    errors: Vec<String>,
    warnings: Vec<String>,
    not_checked: Vec<String>,
    target_count: usize,
    targets: Vec<api::Target>,
    diffs: Vec<api::Diff>,
}

impl Read for PreviewConfig {
    const NAME: &'static str = "fleet_preview_config";
    const TOOLSETS: &'static [Toolset] = TOOLSETS;
    type Answer = Previewed;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        scope_of(&self.environment)
    }

    async fn run(self, call: &Call<'_>) -> Result<Previewed> {
        let (ids, labels) = (self.instance_ids.unwrap_or_default(), self.selector.unwrap_or_default());
        let selection = Some(api::Selection { environment: self.environment, ids, labels });
        let selection = selection.filter(|selection| *selection != api::Selection::default());
        let change = api::Change { selection, action: Some(Action::Push(self.config)), ..Default::default() };
        let preview = call.fleet()?.preview(change).await?;
        let would_be_refused = preview.refusal().is_err();
        let api::ChangePreview { errors, warnings, not_checked, targets, diffs, .. } = preview;
        Ok(Previewed { would_be_refused, errors, warnings, not_checked, target_count: targets.len(), targets, diffs })
    }
}

/// Checks one OTTL condition or statement. The verdict is valid, invalid, or notChecked if it uses anything outside the
/// supported subset, in which case it may be either.
#[derive(Deserialize, JsonSchema)]
pub struct ValidateOttl {
    /// Such as: severity_number < SEVERITY_NUMBER_WARN and IsMatch(body, "health")
    expression: String,
    /// The kind of record that it is about; log by default.
    context: Option<Context>,
}

#[derive(Serialize)]
pub struct Validated {
    verdict: &'static str,
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

impl Read for ValidateOttl {
    const NAME: &'static str = "fleet_validate_ottl";
    const TOOLSETS: &'static [Toolset] = TOOLSETS;
    const QUOTES_STORED_TEXT: bool = false;
    type Answer = Validated;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(None)
    }

    async fn run(self, _: &Call<'_>) -> Result<Validated> {
        let (text, context) = (&self.expression, self.context.unwrap_or(Context::Log));
        let (kind, result) = if ottl::is_statement(text) {
            ("statement", ottl::statement(text, context))
        } else {
            ("condition", ottl::condition(text, context).map(drop))
        };
        let (verdict, reason) = match result {
            Ok(()) => ("valid", None),
            Err(Fault::Invalid(why)) => ("invalid", Some(why)),
            Err(Fault::NotChecked(why)) => ("notChecked", Some(why)),
        };
        Ok(Validated { verdict, kind, reason })
    }
}
