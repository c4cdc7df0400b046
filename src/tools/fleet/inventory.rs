//! Which collectors there are, and how they are.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Among, TOOLSETS, scope_of};
use crate::base::page::{Page, Paging};
use crate::base::{Json, Result, Scope, text};
use crate::fleet::api;
use crate::tools::{Call, Read, Toolset};

/// Start here for a collector fleet: how many collectors of each environment have each status, their problems grouped
/// by error, and rollouts that are running or have failed.
#[derive(Deserialize, JsonSchema)]
pub struct HealthSummary {
    /// Only this environment.
    environment: Option<String>,
}

impl Read for HealthSummary {
    const NAME: &'static str = "fleet_health_summary";
    const TOOLSETS: &'static [Toolset] = TOOLSETS;
    type Answer = api::Summary;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        scope_of(&self.environment)
    }

    async fn run(self, call: &Call<'_>) -> Result<api::Summary> {
        call.fleet()?.summarize(api::SummaryRequest { environment: self.environment, merge_errors: false }).await
    }
}

/// Lists OpenTelemetry collectors, each with its instance id, status, error and version.
#[derive(Deserialize, JsonSchema)]
pub struct ListAgents {
    /// Comma-separated: healthy, degraded (running, with a failing component), unhealthy, starting, unknown (reports no
    /// health), disconnected, stopped. For all that have errors, use "degraded,unhealthy".
    status: Option<String>,
    #[serde(flatten)]
    among: Among,
    #[serde(flatten)]
    paging: Paging,
}

impl Read for ListAgents {
    const NAME: &'static str = "fleet_list_agents";
    const TOOLSETS: &'static [Toolset] = TOOLSETS;
    type Answer = Page;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        scope_of(&self.among.environment)
    }

    async fn run(self, call: &Call<'_>) -> Result<Page> {
        let limit = self.paging.limit()?;
        let request = api::CollectorsRequest {
            selection: Some(self.among.selection()),
            statuses: text::comma_separated(&self.status.unwrap_or_default()).map(Into::into).collect(),
            after_id: self.paging.after()?,
            limit: limit as u32 + 1,
        };
        let found = call.fleet()?.list_collectors(request).await?;
        let keyed = found.items.iter().map(|collector| (&collector.id, collector));
        Ok(Page::fill(keyed, limit, call.bound()).with_total(found.total_count.into()))
    }
}

/// One collector: its labels, failing components, effective configuration (secrets masked), the revision that it should
/// run, and why it cannot be configured or restarted, if it cannot.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GetAgent {
    /// Its instance id, or a name that only it has.
    instance_id: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Agent {
    #[serde(flatten)]
    collector: Option<api::Collector>,
    labels: BTreeMap<String, String>,
    faults: Vec<api::ComponentFault>,
    wanted_revision: Option<u64>,
    config_state: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    config_error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cannot_configure: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cannot_restart: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    drift: Option<String>,
    /// Null if it has reported none.
    effective_config: Option<Vec<api::File>>,
}

impl Read for GetAgent {
    const NAME: &'static str = "fleet_get_agent";
    const TOOLSETS: &'static [Toolset] = TOOLSETS;
    type Answer = Agent;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        scope_of(&None)
    }

    async fn run(self, call: &Call<'_>) -> Result<Agent> {
        let found = call.fleet()?.get_collector(api::CollectorRequest { id: self.instance_id }).await?;
        Ok(Agent {
            collector: found.collector,
            labels: found.labels.into_iter().collect(),
            faults: found.faults,
            wanted_revision: found.wanted_revision,
            config_state: found.config_state,
            config_error: found.config_error,
            cannot_configure: found.cannot_configure,
            cannot_restart: found.cannot_restart,
            drift: found.differs_from.map(|count| format!("Its configuration differs from the one that {count} others in its environment run. templates_drift shows how.")),
effective_config: Some(found.effective_config).filter(|files| !files.is_empty()),
        })
    }
}

/// The builds and packages that connected collectors report, by version, system and architecture, and the latest
/// upgrades. There is no catalogue: a build that no collector reports is not listed, though it may exist.
#[derive(Deserialize, JsonSchema)]
pub struct ListPackages {
    /// Only this version, such as 0.141.0.
    version: Option<String>,
    /// Only this architecture, such as arm64.
    architecture: Option<String>,
    #[serde(flatten)]
    among: Among,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Packages {
    #[serde(flatten)]
    page: Page,
    version_changes: Vec<api::VersionChange>,
    #[serde(skip_serializing_if = "Option::is_none")]
    more_version_changes: Option<String>,
}

impl Read for ListPackages {
    const NAME: &'static str = "fleet_list_packages";
    const TOOLSETS: &'static [Toolset] = TOOLSETS;
    type Answer = Packages;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        scope_of(&self.among.environment)
    }

    async fn run(self, call: &Call<'_>) -> Result<Self::Answer> {
        let Self { version, architecture, among, paging } = self;
        let limit = paging.limit()?;
        let after = paging.after()?.map(|(name, version, os, architecture, state, error)| api::Package {
            name,
            version,
            os,
            architecture,
            state,
            error,
            collectors: 0,
        });
        let selection = Some(among.selection());
        let request = api::PackagesRequest { selection, version, architecture, after, limit: limit as u32 + 1 };
        let api::Packages { items, total_count, version_changes, version_change_count } =
            call.fleet()?.list_packages(request).await?;
        let keyed =
            items.iter().map(|it| ((&it.name, &it.version, &it.os, &it.architecture, &it.state, &it.error), it));
        let bound = call.bound().less(Json::of(&version_changes).as_str().len());
        let shown = version_changes.len();
        let more_version_changes = (shown < version_change_count as usize).then(|| {
            format!(
                "These are the latest {shown} of {version_change_count}. For others, narrow by environment or selector."
            )
        });
        let page = Page::fill(keyed, limit, &bound).with_total(total_count.into());
        Ok(Packages { page, version_changes, more_version_changes })
    }
}
