//! The verdict on everything, on one service, and the list of all that is wrong.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::finding::{self, Located};
use super::survey::{self, Focus};
use super::{EVERY_BACKEND, Listing, Selection, shards};
use crate::base::page::{Page, Paging};
use crate::base::{Json, Result, Scope};
use crate::health::{Backend, Coverage, Status, judge};
use crate::tools::{Call, Read, Toolset};

/// A summary stays under 4 KB.
const SUMMARY_FINDINGS_BYTES: usize = 2_900;
const SERVICE_FINDINGS_BYTES: usize = 12_000;
const MOST_SERVICES_NAMED: usize = 8;

/// The worst findings, as many as fit.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Worst {
    finding_count: usize,
    findings: Vec<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    more: Option<&'static str>,
}

impl Worst {
    fn of(all: &[Located], room: usize, call: &Call) -> Self {
        let mut used = 0;
        let fitting = all.iter().map(|located| Json::of(&located.show(call))).take_while(|shown| {
            let is_first = used == 0;
            used += shown.as_str().len() + 1;
            is_first || used <= room
        });
        let findings: Vec<Json> = fitting.collect();
        let more = (findings.len() < all.len()).then_some("list_degraded_surfaces has the rest.");
        Self { finding_count: all.len(), findings, more }
    }
}

/// That of the worst finding.
fn status_of(all: &[Located]) -> Status {
    all.first().map_or(Status::Healthy, |worst| worst.finding.severity)
}

/// Start here. Gives one verdict on every service (Chronicle stores, Marten and Wolverine services, the collector
/// fleet): healthy, degraded, unhealthy or unknown. The worst findings come first, each with its evidence, its cause,
/// and, where there is one, the `next` call and the `repair`. `partial` means that something did not answer.
#[derive(Deserialize, JsonSchema)]
pub struct SummarizeClusterHealth {}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterHealth {
    status: Status,
    partial: bool,
    services_asked: usize,
    services_answered: usize,
    services_by_status: BTreeMap<Status, usize>,
    /// The worst few.
    services: Vec<ServiceLine>,
    #[serde(flatten)]
    worst: Worst,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ServiceLine {
    service_name: String,
    status: Status,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    partial: bool,
}

impl Read for SummarizeClusterHealth {
    const NAME: &str = "summarize_cluster_health";
    const TOOLSETS: &[Toolset] = EVERY_BACKEND;
    type Answer = ClusterHealth;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(None)
    }

    async fn run(self, call: &Call<'_>) -> Result<ClusterHealth> {
        let examined = survey::survey(call, None, &Focus::default()).await?;
        let (mut all, mut services, mut services_by_status) = (Vec::new(), Vec::new(), BTreeMap::new());
        for service in &examined {
            let verdict = judge(&service.facts);
            let partial = service.facts.coverage.is_partial();
            services.push(ServiceLine { service_name: service.name.clone(), status: verdict.status, partial });
            *services_by_status.entry(verdict.status).or_default() += 1;
            all.extend(service.locate(verdict.findings));
        }
        all.sort_by_key(|located| located.finding.rank());
        services.sort_by_key(|service| (service.status, !service.partial));
        let partial = services.iter().any(|service| service.partial);
        services.truncate(MOST_SERVICES_NAMED);
        Ok(ClusterHealth {
            status: status_of(&all),
            partial,
            services_asked: examined.len(),
            services_answered: examined.iter().filter(|service| service.failure.is_none()).count(),
            services_by_status,
            services,
            worst: Worst::of(&all, SUMMARY_FINDINGS_BYTES, call),
        })
    }
}

/// Gives the verdict on one service, with its findings worst first, and counts of its shards, dead letters and nodes.
/// A service that does not answer is `unknown`, never healthy; one that refuses Sluice's credentials is a denial.
/// In `databasesAnswered`, a Chronicle namespace or the fleet's hub counts as a database.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GetServiceHealth {
    /// A Chronicle event store, a Marten or Wolverine service, or `fleet`.
    service_name: String,
    /// One tenant, namespace or collector environment. By default, all.
    tenant_id: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ServiceHealth {
    service_name: String,
    backend: Backend,
    status: Status,
    #[serde(flatten)]
    coverage: Coverage,
    #[serde(flatten)]
    counts: Option<Counts>,
    #[serde(flatten)]
    worst: Worst,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Counts {
    shards_by_status: BTreeMap<&'static str, usize>,
    dead_letters: u64,
    /// Whether there may be more dead letters than were counted.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    dead_letters_is_floor: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    live_nodes: Option<usize>,
}

impl Counts {
    fn of(service: &survey::Examined) -> Self {
        let facts = &service.facts;
        let mut shards_by_status = BTreeMap::from([(shards::CAUGHT_UP, facts.caught_up_shards)]);
        shards::judged(service).for_each(|shard| *shards_by_status.entry(shard.status()).or_default() += 1);
        let partitions = facts.shards.iter().filter_map(|shard| Some(shard.failed_partitions.as_ref()?.count));
        Self {
            shards_by_status,
            dead_letters: facts.dead_letters.iter().map(|group| group.count).chain(partitions).sum(),
            dead_letters_is_floor: facts.coverage.is_partial() || facts.dead_letters.iter().any(|it| it.count_is_floor),
            live_nodes: (!facts.nodes.is_empty()).then(|| facts.nodes.iter().filter(|node| node.is_live()).count()),
        }
    }
}

impl Read for GetServiceHealth {
    const NAME: &str = "get_service_health";
    const TOOLSETS: &[Toolset] = EVERY_BACKEND;
    type Answer = ServiceHealth;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(Some(Scope::of_tenant(&self.service_name, self.tenant_id.as_deref())))
    }

    async fn run(self, call: &Call<'_>) -> Result<ServiceHealth> {
        let focus = Focus::on_tenant(self.tenant_id.as_deref());
        let service = survey::examine(call, &self.service_name, &focus).await?;
        let all = finding::of_all(std::slice::from_ref(&service));
        Ok(ServiceHealth {
            service_name: self.service_name,
            backend: service.backend,
            status: status_of(&all),
            coverage: service.facts.coverage.clone(),
            counts: (service.failure.is_none() && service.backend != Backend::Fleet).then(|| Counts::of(&service)),
            worst: Worst::of(&all, SERVICE_FINDINGS_BYTES, call),
        })
    }
}

/// Lists everything that is not healthy, worst first, across services or in one. Each item has its evidence, its
/// cause, and any `next` call and `repair`. What did not answer is an item too.
#[derive(Deserialize, JsonSchema)]
pub struct ListDegradedSurfaces {
    #[serde(flatten)]
    selection: Selection,
    #[serde(flatten)]
    paging: Paging,
}

impl Read for ListDegradedSurfaces {
    const NAME: &str = "list_degraded_surfaces";
    const TOOLSETS: &[Toolset] = EVERY_BACKEND;
    type Answer = Listing;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(self.selection.scope())
    }

    async fn run(self, call: &Call<'_>) -> Result<Listing> {
        let services = survey::survey(call, self.selection.service_name.as_deref(), &self.selection.focus()).await?;
        let page =
            Page::of(finding::of_all(&services), Located::key, |it| it.show(call), &self.paging, &Listing::room(call))?;
        Ok(Listing::new(page, survey::coverage(&services)))
    }
}
