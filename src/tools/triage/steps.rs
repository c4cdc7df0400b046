//! The calls that a finding offers: a read that shows more, and the change that repairs it.

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::finding::Located;
use crate::health::Backend::{Chronicle, Critter, Fleet};
use crate::health::Condition::*;
use crate::health::{Finding, Place};

/// A call, ready to make.
#[derive(Serialize)]
pub struct Step {
    tool: &'static str,
    #[serde(serialize_with = "as_object")]
    arguments: Vec<(&'static str, Value)>,
}

impl Step {
    fn new(tool: &'static str) -> Self {
        Self { tool, arguments: Vec::new() }
    }

    /// An argument without a value is left out.
    fn with(mut self, name: &'static str, value: Option<impl Into<Value>>) -> Self {
        self.arguments.extend(value.map(|value| (name, value.into())));
        self
    }
}

fn as_object<S: Serializer>(arguments: &[(&'static str, Value)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(arguments.iter().map(|(name, value)| (name, value)))
}

impl Located<'_> {
    /// From a list of findings. None where no read can add to the evidence.
    pub(super) fn first_look(&self) -> Option<Step> {
        match (self.service.backend, self.finding.projection.as_deref()) {
            (Chronicle, id @ Some(_)) => Some(self.in_namespace("diagnose_observer").with("observerId", id)),
            (Critter, name @ Some(_)) => Some(self.read_of_service("diagnose_projection").with("projectionName", name)),
            _ => self.closer_look(),
        }
    }

    /// From a diagnosis.
    pub(super) fn closer_look(&self) -> Option<Step> {
        let Finding { condition, ids, latest, projection, .. } = &self.finding;
        let id = ids.first().map(String::as_str);
        Some(match (self.service.backend, condition, id) {
            // That tells a server that is down from one that fails a read.
            (Chronicle, NoAnswer, _) => Step::new("get_server_version"),
            (_, NoAnswer | NoLiveNode | Disconnected, _) => return None,
            (Fleet, ..) => Step::new("fleet_get_agent").with("instanceId", id),
            (Chronicle, FailedPartitions | Quarantined, Some(_)) => {
                self.in_namespace("explain_failed_partition").with("failedPartitionId", id)
            }
            (Chronicle, _, Some(_)) => self.in_namespace("get_job").with("jobId", id),
            (Chronicle, Stalled | Stopped, None) => {
                self.in_namespace("get_observer").with("observerId", projection.as_deref())
            }
            (Chronicle, ..) => self.read_of_service("get_projection_lag"),
            (Critter, Halted | SkippedEvents, _) if latest.is_some() => {
                self.read_of_service("query_events").with("sequenceFloor", *latest).with("sequenceCeiling", *latest)
            }
            (Critter, DeadLetters | ReplayWaiting | ReplaysBlocked, _) => {
                self.read_of_service("summarize_dead_letters")
            }
            (Critter, Backlog | StaleNode, _) => self.read_of_service("get_backlog_state"),
            (Critter, ..) => self.read_of_service("list_shard_health"),
        })
    }

    pub(super) fn repair(&self) -> Option<Step> {
        let Finding { condition, ids, projection, place, .. } = &self.finding;
        let (projection, job) = (projection.as_deref(), ids.first().map(String::as_str));
        let in_service = |tool| self.in_service(tool, place.tenant_id.as_deref());
        Some(match (self.service.backend, condition) {
            (Chronicle, FailedPartitions) => in_service("replay_dead_letters").with("ids", Some(ids.clone())),
            (Chronicle, Quarantined) => self.in_namespace("clear_observer_quarantine").with("observerId", projection),
            (Chronicle, ReplayStopped | JobStopped) => self.in_namespace("resume_job").with("jobId", job),
            (Chronicle, HeldByJob | JobNotEnding) => self.in_namespace("delete_job").with("jobId", job),
            (Critter, Halted | Stopped | Paused) => in_service("restart_projection").with("projectionName", projection),
            _ => return None,
        })
    }

    fn in_namespace(&self, tool: &'static str) -> Step {
        let (store, namespace) = (self.service.name.as_str(), self.finding.place.tenant_id.as_deref());
        Step::new(tool).with("eventStore", Some(store)).with("namespace", namespace)
    }

    /// A caller that may read only its tenant must be able to make this call too.
    fn read_of_service(&self, tool: &'static str) -> Step {
        self.in_service(tool, self.tenant_id())
    }

    fn in_service(&self, tool: &'static str, tenant_id: Option<&str>) -> Step {
        let Place { database_identifier, store_uri, .. } = &self.finding.place;
        Step::new(tool)
            .with("serviceName", Some(self.service.name.as_str()))
            .with("tenantId", tenant_id)
            .with("databaseIdentifier", database_identifier.as_deref())
            .with("storeUri", store_uri.as_deref())
    }
}
