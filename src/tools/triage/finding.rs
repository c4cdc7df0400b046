//! A finding as a caller sees it: with its cause only if it may, and with the calls to make next.

use serde::Serialize;

use super::steps::Step;
use super::survey::Examined;
use crate::base::{Scope, mask, text};
use crate::health::{Cause, Condition, Finding, Place, Status, judge};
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
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<Step>,
    #[serde(skip_serializing_if = "Option::is_none")]
    repair: Option<Step>,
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
    pub(super) fn tenant_id(&self) -> Option<&str> {
        self.finding.place.tenant_id.as_deref().or(self.service.tenant_id.as_deref())
    }

    fn shown(&self, call: &Call, next: Option<Step>) -> Shown {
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
}

fn one_line(cause: &Cause) -> String {
    let parts = [cause.exception_type.as_deref().unwrap_or_default(), cause.message.as_str()];
    let line = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ");
    text::clip(&mask::credentials(&line), LONGEST_CAUSE).into_owned()
}
