//! All that is known of one projection, in any backend.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::NOT_CHRONICLES_DEFAULT;
use super::finding::Shown;
use super::service::Part;
use super::shards::{self, GAP_NOTE, Judged, Row};
use super::survey::{self, Examined, Focus};
use crate::base::names::not_found;
use crate::base::{Result, Scope};
use crate::critter::Aspect;
use crate::health::{Condition, Coverage, Shard, Status, judge};
use crate::tools::{Call, Read, Toolset};

const MOST_SHOWN: usize = 20;
const IDLE_NOTE: &str = "It has never run here, and no event here is meant for it, so there is nothing to judge. \
    list_degraded_surfaces covers every namespace.";

/// The verdict on some shards of one service, which both diagnoses give.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Diagnosis {
    health: Status,
    shard_count: usize,
    /// The worst few.
    shards: Vec<Row>,
    findings: Vec<Explained>,
    #[serde(flatten)]
    coverage: Coverage,
    note: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Explained {
    alert_id: String,
    #[serde(flatten)]
    finding: Shown,
}

impl Diagnosis {
    pub fn of(service: &Examined, is_meant: impl Fn(&Shard) -> bool, call: &Call) -> Self {
        let mut shards: Vec<Judged> = shards::judged(service).filter(|judged| is_meant(judged.shard)).collect();
        shards.sort_by_cached_key(|shard| (shard.severity(), shard.identity()));
        // These explain a shard that stands still, and hide one that is about to.
        let is_about_all = |condition| {
            use Condition::*;
            matches!(condition, NoLiveNode | NoSignOfLife | NoAnswer)
        };
        let mut findings = judge(&service.facts).findings;
        findings.retain(|finding| is_about_all(finding.condition));
        findings.extend(shards.iter().flat_map(|shard| shard.findings.iter().cloned()));
        let mut findings: Vec<_> = service.locate(findings).collect();
        findings.sort_by_cached_key(|located| located.key());
        findings.dedup_by_key(|located| located.id());
        let explained = findings.iter().map(|it| Explained { alert_id: it.id(), finding: it.show_in_diagnosis(call) });
        let is_idle = !shards.is_empty() && shards.iter().all(|judged| judged.shard.is_idle());
        let (without_findings, note) = if is_idle { (Status::Unknown, IDLE_NOTE) } else { (Status::Healthy, GAP_NOTE) };
        Self {
            health: findings.first().map_or(without_findings, |worst| worst.finding.severity),
            shard_count: shards.len(),
            shards: shards.iter().take(MOST_SHOWN).map(|shard| shard.health(None)).collect(),
            findings: explained.take(MOST_SHOWN).collect(),
            coverage: service.facts.coverage.clone(),
            note,
        }
    }
}

/// Says whether one projection is running, and why not: its shards worst first, each with its position, mark and gap,
/// then the findings, with the error that halted it or the latest event that it skipped, and the repair.
/// `health` is the verdict. A Chronicle observer has one shard in each namespace.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DiagnoseProjection {
    /// A Marten service, or a Chronicle event store.
    service_name: String,
    /// Such as Name for the shard Name:V2:All, or a whole shard name, or a Chronicle observer's id.
    projection_name: String,
    #[serde(flatten)]
    part: Part,
}

impl Read for DiagnoseProjection {
    const NAME: &str = "diagnose_projection";
    const TOOLSETS: &[Toolset] = NOT_CHRONICLES_DEFAULT;
    type Answer = Diagnosis;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(Some(self.part.scope(&self.service_name)))
    }

    async fn run(self, call: &Call<'_>) -> Result<Diagnosis> {
        let name = &self.projection_name;
        let focus = Focus {
            projection: Some(name.clone()),
            aspect: Aspect::Projections,
            with_every_shard: true,
            without_fleet: true,
            ..Focus::on(self.part.place())
        };
        let service = survey::examine(call, &self.service_name, &focus).await?;
        let is_meant = |shard: &Shard| [&shard.projection, &shard.name].iter().any(|it| it.eq_ignore_ascii_case(name));
        // In a database that did not answer it may well exist, and the diagnosis says that it is unknown.
        if !service.facts.shards.iter().any(is_meant) && !service.facts.coverage.is_partial() {
            let known: std::collections::BTreeSet<_> = service.facts.shards.iter().map(|it| &it.projection).collect();
            return Err(not_found("projection with recorded progress", name, known));
        }
        Ok(Diagnosis::of(&service, is_meant, call))
    }
}
