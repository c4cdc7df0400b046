//! Alerts: the findings of triage under stable ids, and what has been said about each.

mod marking;
mod marks;
mod reading;

use self::marking::Marking;
use super::Tool;
use super::triage::survey::{self, CHRONICLE_SERVER, Examined, Focus};
use crate::base::{Failure, Result, Scope};
use crate::tools::Backends;
use crate::tools::triage::finding::{self, Located};

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::read::<reading::ListActiveAlerts>(),
        Tool::read::<reading::GetAlert>(),
        Tool::read::<reading::SummarizeActiveAlerts>(),
        Tool::change::<Marking<marking::AcknowledgeAlert>>(),
        Tool::change::<Marking<marking::SnoozeAlert>>(),
        Tool::change::<Marking<marking::ClearAlert>>(),
    ]
}

/// An alert's id starts with its service and tenant, so a grant can be checked before any backend is asked.
fn scope_of(alert_id: &str) -> Result<Scope> {
    finding::scope_in(alert_id)
        .ok_or_else(|| Failure::invalid_argument("alertId is not an id from list_active_alerts."))
}

/// Looks at no more than is needed to find this alert.
async fn survey_for(backends: &Backends, alert_id: &str) -> Result<Vec<Examined>> {
    let scope = scope_of(alert_id)?;
    let focus = Focus { with_incidents: true, ..Focus::on_tenant(scope.tenant()) };
    survey::survey(backends, Some(scope.store.as_str()).filter(|name| *name != CHRONICLE_SERVER), &focus).await
}

fn find<'a>(services: &'a [Examined], alert_id: &str) -> Result<Located<'a>> {
    let found = finding::of_all(services).into_iter().find(|located| located.id() == alert_id);
    found.ok_or_else(|| match survey::coverage(services).silent.first() {
        Some(silent) => Failure::unavailable(format!(
            "Whether this alert is active is unknown, since {} did not answer: {}",
            silent.database, silent.reason
        )),
        None => {
            Failure::not_found("No such alert is active, so it may have ended. list_active_alerts has those that are.")
        }
    })
}
