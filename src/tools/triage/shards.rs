//! Every shard with its lag and its verdict. Two tools show the same rows, in two orders.

use std::cmp::Reverse;
use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::service::Part;
use super::survey::{self, Examined, Focus};
use super::{EVENT_BACKENDS, Listing, NOT_CHRONICLES_DEFAULT};
use crate::base::page::{Page, Paging};
use crate::base::{Result, Scope};
use crate::critter::Aspect;
use crate::health::{Finding, Mark, MarksByPlace, Place, Shard, ShardState, Status, judge_marks, judge_shards};
use crate::tools::{Call, Read, Toolset};

pub const CAUGHT_UP: &str = "CaughtUp";
pub const GAP_NOTE: &str =
    "gap counts sequence numbers, not events. 0 is level with the mark; null is unknown, not caught up.";

pub struct Judged<'a> {
    pub service: &'a Examined,
    pub shard: &'a Shard,
    mark: Option<&'a Mark>,
    /// Worst first. A stuck mark is among those of every shard below it.
    pub findings: Vec<Finding>,
}

pub fn judged(service: &Examined) -> impl Iterator<Item = Judged<'_>> {
    let facts = &service.facts;
    let marks = MarksByPlace::new(facts);
    let stuck: HashMap<_, _> = judge_marks(facts).map(|(mark, finding)| (&mark.place, finding)).collect();
    judge_shards(facts).map(move |(shard, mut findings)| {
        let mark = marks.of(shard);
        findings.extend(
            mark.and_then(|mark| stuck.get(&mark.place)).filter(|_| shard.state != ShardState::Retired).cloned(),
        );
        findings.sort_by_key(Finding::rank);
        Judged { service, shard, mark, findings }
    })
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    service_name: String,
    #[serde(flatten)]
    place: Place,
    name: String,
    status: &'static str,
    position: Option<u64>,
    high_water_mark: Option<u64>,
    gap: Option<u64>,
    /// How far the highest event is above the mark, where no shard may read yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    above_mark: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    waiting_seconds: Option<u64>,
    #[serde(flatten)]
    health: Option<RowHealth>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RowHealth {
    health: Status,
    state: ShardState,
    #[serde(skip_serializing_if = "Option::is_none")]
    failed_partitions: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped_events: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

impl Judged<'_> {
    pub fn severity(&self) -> Status {
        let without_findings = if self.shard.is_idle() { Status::Unknown } else { Status::Healthy };
        self.findings.first().map_or(without_findings, |worst| worst.severity)
    }

    /// Its worst condition, or the way in which it is well.
    pub fn status(&self) -> &'static str {
        match (self.findings.first(), self.shard.state) {
            (Some(worst), _) => worst.condition.into(),
            (None, ShardState::NeverRan) => "Idle",
            (None, ShardState::Retired) => "Retired",
            (None, _) if self.shard.gap.is_none() => "Unmeasurable",
            (None, _) if self.shard.is_behind() => "Following",
            (None, _) => CAUGHT_UP,
        }
    }

    /// Tells it from every other shard of every service.
    pub fn identity(&self) -> String {
        let Place { tenant_id, database_identifier, store_uri } = &self.shard.place;
        let [tenant, database, store] =
            [tenant_id, database_identifier, store_uri].map(|it| it.as_deref().unwrap_or(""));
        [&self.service.name, tenant, &self.shard.name, database, store].join("\n")
    }

    /// A lag that is unknown may be the largest.
    fn lag_order(&self) -> Reverse<u64> {
        Reverse(self.shard.gap.unwrap_or(u64::MAX))
    }

    fn lag(&self) -> Row {
        let shard = self.shard;
        Row {
            service_name: self.service.name.clone(),
            place: shard.place.clone(),
            name: shard.name.clone(),
            status: self.status(),
            position: shard.position,
            high_water_mark: shard.mark,
            gap: shard.gap,
            above_mark: self.mark.and_then(Mark::gap),
            waiting_seconds: shard.waiting_for.filter(|_| shard.is_behind()).map(|waited| waited.as_secs()),
            health: None,
        }
    }

    fn health_and_reason(&self) -> Row {
        self.health(self.findings.first().map(|worst| worst.evidence.clone()))
    }

    pub fn health(&self, reason: Option<String>) -> Row {
        let health = RowHealth {
            health: self.severity(),
            state: self.shard.state,
            failed_partitions: self.shard.failed_partitions.as_ref().map(|failed| failed.count),
            skipped_events: self.shard.skipped.as_ref().map(|skipped| skipped.count),
            reason,
        };
        Row { health: Some(health), ..self.lag() }
    }
}

// What both tools take.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Shards {
    /// A Chronicle event store, or a Marten service. By default, all.
    service_name: Option<String>,
    #[serde(flatten)]
    part: Part,
    #[serde(flatten)]
    paging: Paging,
}

impl Shards {
    fn scope(&self) -> Option<Scope> {
        self.service_name.as_ref().map(|name| self.part.scope(name))
    }

    async fn list(&self, call: &Call<'_>, order: fn(&Judged) -> Status, show: fn(&Judged) -> Row) -> Result<Listing> {
        let focus = Focus { with_every_shard: true, aspect: Aspect::Projections, ..Focus::on(self.part.place()) };
        let services = survey::with_events(call, self.service_name.as_deref(), &focus).await?;
        let key = |shard: &Judged| (order(shard), shard.lag_order(), shard.identity());
        let page = Page::of(services.iter().flat_map(judged), key, |it| show(&it), &self.paging, &Listing::room(call))?;
        let none = "No shard has recorded progress. That is no verdict: inline and live projections record none.";
        let note = if page.total_count == Some(0) { none } else { GAP_NOTE };
        Ok(Listing::new(page, survey::coverage(&services)).noting(note))
    }
}

/// Lists how far each projection shard or Chronicle observer is behind, furthest first. An observer is measured
/// against the last event of its own types on its own sequence. `gap` counts sequence numbers, not events, and is null
/// where it cannot be measured, as during a replay.
#[derive(Deserialize, JsonSchema)]
pub struct GetProjectionLag {
    #[serde(flatten)]
    shards: Shards,
}

impl Read for GetProjectionLag {
    const NAME: &str = "get_projection_lag";
    const TOOLSETS: &[Toolset] = EVENT_BACKENDS;
    type Answer = Listing;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(self.shards.scope())
    }

    async fn run(self, call: &Call<'_>) -> Result<Listing> {
        self.shards.list(call, |_| Status::Healthy, |shard| shard.lag()).await
    }
}

/// Lists every projection shard or Chronicle observer, worst first, with its verdict and the reason, its state, its
/// lag, and its failed partitions or skipped events.
#[derive(Deserialize, JsonSchema)]
pub struct ListShardHealth {
    #[serde(flatten)]
    shards: Shards,
}

impl Read for ListShardHealth {
    const NAME: &str = "list_shard_health";
    const TOOLSETS: &[Toolset] = NOT_CHRONICLES_DEFAULT;
    type Answer = Listing;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(self.shards.scope())
    }

    async fn run(self, call: &Call<'_>) -> Result<Listing> {
        self.shards.list(call, |shard| shard.severity(), |shard| shard.health_and_reason()).await
    }
}
