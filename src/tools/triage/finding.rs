//! A finding as a caller sees it: with its cause only if it may, and with the calls to make next.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::survey::{CHRONICLE_SERVER, Examined};
use crate::base::{Scope, mask, text};
use crate::health::{Backend, Cause, Condition, Finding, Place, Status, judge};
use crate::settings::Capability;
use crate::tools::Call;

const LONGEST_CAUSE: usize = 300;
const LONGEST_EVIDENCE: usize = 500;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Shown {
    severity: Status,
    condition: Condition,
    service_name: String,
    #[serde(flatten)]
    place: Place,
    subject: String,
    evidence: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<String>,
    /// Names the capability that would show the cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    cause_withheld: Option<String>,
    next: Step,
    #[serde(skip_serializing_if = "Option::is_none")]
    repair: Option<Step>,
}

/// A call, ready to make.
#[derive(Serialize)]
struct Step {
    tool: &'static str,
    arguments: Map<String, Value>,
}

/// A finding, and the service that it is about.
pub struct Located<'a> {
    pub service: &'a Examined,
    pub finding: Finding,
}

/// The findings of all these services, worst first.
pub fn of_all(services: &[Examined]) -> Vec<Located<'_>> {
    let mut all: Vec<Located> = services.iter().flat_map(|it| it.locate(judge(&it.facts).findings)).collect();
    all.sort_by_key(|located| located.finding.rank());
    all
}

impl Examined {
    pub fn locate(&self, findings: Vec<Finding>) -> impl Iterator<Item = Located<'_>> {
        findings.into_iter().map(|finding| Located { service: self, finding })
    }
}

/// The scope that a [`Located::id`] starts with.
pub fn scope_in(id: &str) -> Option<Scope> {
    let mut parts = id.splitn(4, '/').map(|part| part.replace("%2F", "/").replace("%25", "%"));
    let (service, tenant, _condition, _subject) = (parts.next()?, parts.next()?, parts.next()?, parts.next()?);
    Some(Scope::new(service, tenant))
}

impl Located<'_> {
    /// The same for as long as the fault lasts: `service/tenant/condition/subject`, then any database and store.
    pub fn id(&self) -> String {
        let Finding { place, condition, subject, .. } = &self.finding;
        let escaped = |name: &str| name.replace('%', "%25").replace('/', "%2F");
        let tenant = escaped(place.tenant_id.as_deref().unwrap_or(Scope::ALL));
        let mut id = format!("{}/{tenant}/{}/{subject}", escaped(&self.service.name), <&str>::from(condition));
        id.extend([&place.database_identifier, &place.store_uri].into_iter().flatten().map(|part| format!("@{part}")));
        mask::credentials(&id).into_owned()
    }

    /// Orders a list of them worst first. Sizes change from one page to the next, so they are left out.
    pub fn key(&self) -> (Status, u8, String) {
        (self.finding.severity, self.finding.condition as u8, self.id())
    }

    pub fn show(&self, call: &Call) -> Shown {
        self.shown(call, self.first_look())
    }

    /// Within a diagnosis, where the next call is the one that goes deeper.
    pub fn show_in_diagnosis(&self, call: &Call) -> Shown {
        self.shown(call, self.closer_look())
    }

    /// The tenant whose data it quotes, if only one's. A shared shard is quoted only for the tenant that was asked about.
    fn tenant_id(&self) -> Option<&str> {
        self.finding.place.tenant_id.as_deref().or(self.service.tenant_id.as_deref())
    }

    fn shown(&self, call: &Call, mut next: Step) -> Shown {
        // A caller that may read only its tenant must be able to make the next call too.
        if let Some(tenant_id) = self.tenant_id().filter(|_| next.arguments.contains_key("serviceName")) {
            next.arguments.insert("tenantId".into(), tenant_id.into());
        }
        let Finding { severity, condition, place, subject, evidence, cause, .. } = &self.finding;
        let scope = Scope::of_tenant(&self.service.name, self.tenant_id());
        let is_withheld = cause.is_some() && !call.may(Capability::DeadLetters, &scope);
        Shown {
            severity: *severity,
            condition: *condition,
            service_name: self.service.name.clone(),
            place: place.clone(),
            subject: mask::credentials(subject).into_owned(),
            evidence: text::clip(&mask::credentials(evidence), LONGEST_EVIDENCE).into_owned(),
            cause: cause.as_ref().filter(|_| !is_withheld).map(one_line),
            cause_withheld: is_withheld.then(|| Capability::DeadLetters.to_string()),
            next,
            repair: self.repair(),
        }
    }

    fn first_look(&self) -> Step {
        let projection = self.finding.projection.as_ref();
        match (self.service.backend, self.finding.condition) {
            _ if self.service.name == CHRONICLE_SERVER => step("get_server_version", [json!({})]),
            (_, Condition::NoAnswer) => step("get_service_health", [json!({ "serviceName": self.service.name })]),
            (Backend::Fleet, _) => step("fleet_get_agent", [json!({ "instanceId": self.finding.ids.first() })]),
            (Backend::Chronicle, _) if projection.is_some() => {
                self.in_namespace("diagnose_observer", json!({ "observerId": projection }))
            }
            (Backend::Critter, _) if projection.is_some() => {
                self.in_service("diagnose_projection", json!({ "projectionName": projection }))
            }
            _ => self.closer_look(),
        }
    }

    fn closer_look(&self) -> Step {
        use Condition::*;
        let Finding { condition, ids, latest, projection, .. } = &self.finding;
        match (self.service.backend, condition, ids.first()) {
            (Backend::Chronicle, FailedPartitions | Quarantined, Some(id)) => {
                self.in_namespace("explain_failed_partition", json!({ "failedPartitionId": id }))
            }
            (Backend::Chronicle, _, Some(id)) => self.in_namespace("get_job", json!({ "jobId": id })),
            (Backend::Chronicle, Disconnected | Stalled | Stopped, None) => {
                self.in_namespace("get_observer", json!({ "observerId": projection }))
            }
            (Backend::Chronicle, ..) => self.in_service("get_projection_lag", json!({})),
            (_, Halted | SkippedEvents, _) if latest.is_some() => {
                self.in_service("query_events", json!({ "sequenceFloor": latest, "sequenceCeiling": latest }))
            }
            (_, DeadLetters | ReplayWaiting | ReplaysBlocked, _) => {
                self.in_service("summarize_dead_letters", json!({}))
            }
            (_, Backlog | NoLiveNode | StaleNode, _) => self.in_service("get_backlog_state", json!({})),
            _ => self.in_service("list_shard_health", json!({})),
        }
    }

    fn repair(&self) -> Option<Step> {
        use Condition::*;
        let Finding { condition, ids, projection, .. } = &self.finding;
        let job = json!({ "jobId": ids.first() });
        Some(match (self.service.backend, condition) {
            (Backend::Chronicle, FailedPartitions) => self.in_service("replay_dead_letters", json!({ "ids": ids })),
            (Backend::Chronicle, Quarantined) => {
                self.in_namespace("clear_observer_quarantine", json!({ "observerId": projection }))
            }
            (Backend::Chronicle, ReplayStopped | JobStopped) => self.in_namespace("resume_job", job),
            (Backend::Chronicle, HeldByJob | JobNotEnding) => self.in_namespace("delete_job", job),
            (Backend::Critter, Halted | Stopped | Paused) => {
                self.in_service("restart_projection", json!({ "projectionName": projection }))
            }
            _ => return None,
        })
    }

    fn in_namespace(&self, tool: &'static str, more: Value) -> Step {
        step(tool, [json!({ "eventStore": self.service.name, "namespace": self.finding.place.tenant_id }), more])
    }

    fn in_service(&self, tool: &'static str, more: Value) -> Step {
        step(tool, [json!({ "serviceName": self.service.name }), json!(self.finding.place), more])
    }
}

fn step(tool: &'static str, objects: impl IntoIterator<Item = Value>) -> Step {
    let fields = |object| if let Value::Object(fields) = object { fields } else { Map::new() };
    Step { tool, arguments: objects.into_iter().flat_map(fields).collect() }
}

fn one_line(cause: &Cause) -> String {
    let parts = [cause.exception_type.as_deref().unwrap_or_default(), cause.message.as_str()];
    let line = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ");
    text::clip(&mask::credentials(&line), LONGEST_CAUSE).into_owned()
}
