//! Listing, showing and counting alerts.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::marks::{AlertState, Marks, Said};
use super::{find, scope_of, survey_for};
use crate::base::page::{Page, Paging};
use crate::base::{Result, Scope};
use crate::health::{Condition, Coverage, Status};
use crate::tools::triage::finding::{self, Located, Shown};
use crate::tools::triage::survey::{self, Examined, Focus};
use crate::tools::triage::{EVERY_BACKEND, Listing, NOT_CHRONICLES_DEFAULT, Selection};
use crate::tools::{Call, Read, Toolset};

#[derive(Serialize)]
pub struct Alert {
    id: String,
    state: AlertState,
    #[serde(flatten)]
    finding: Shown,
    #[serde(skip_serializing_if = "Option::is_none")]
    mark: Option<Said>,
}

impl Alert {
    fn new(located: &Located, marks: &Marks, call: &Call) -> Self {
        let mark = marks.of(located).cloned();
        let state = mark.as_ref().map_or(AlertState::Active, |said| said.state);
        Self { id: located.id(), state, finding: located.show(call), mark }
    }
}

async fn survey_with_marks(selection: &Selection, call: &Call<'_>) -> Result<(Vec<Examined>, Marks)> {
    let focus = Focus { with_incidents: true, ..selection.focus() };
    tokio::try_join!(survey::survey(call, selection.service_name.as_deref(), &focus), Marks::read(call))
}

/// Lists the alerts that are firing now, worst first: the findings of the health tools and Chronicle's other incidents,
/// each under an id that stays the same while it lasts. Snoozed and cleared ones are only counted, in `hiddenCount`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListActiveAlerts {
    #[serde(flatten)]
    selection: Selection,
    /// Also list snoozed and cleared alerts.
    include_hidden: Option<bool>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Alerts {
    #[serde(flatten)]
    listing: Listing,
    hidden_count: usize,
}

impl Read for ListActiveAlerts {
    const NAME: &str = "list_active_alerts";
    const TOOLSETS: &[Toolset] = EVERY_BACKEND;
    type Answer = Alerts;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(self.selection.scope())
    }

    async fn run(self, call: &Call<'_>) -> Result<Alerts> {
        let (services, marks) = survey_with_marks(&self.selection, call).await?;
        let is_listed = |alert: &Located| self.include_hidden == Some(true) || !marks.state_of(alert).is_hidden();
        let (listed, hidden): (Vec<_>, Vec<_>) = finding::of_all(&services).into_iter().partition(is_listed);
        let page =
            Page::of(listed, Located::key, |it| Alert::new(&it, &marks, call), &self.paging, &Listing::room(call))?;
        Ok(Alerts { listing: Listing::new(page, survey::coverage(&services)), hidden_count: hidden.len() })
    }
}

/// Shows one alert as it is now, even a snoozed or cleared one, with who marked it and until when. An alert whose
/// fault has ended is `not_found`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GetAlert {
    /// An id from list_active_alerts.
    alert_id: String,
}

impl Read for GetAlert {
    const NAME: &str = "get_alert";
    const TOOLSETS: &[Toolset] = EVERY_BACKEND;
    type Answer = Alert;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        scope_of(&self.alert_id).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<Alert> {
        let (services, marks) = tokio::try_join!(survey_for(call, &self.alert_id), Marks::read(call))?;
        Ok(Alert::new(&find(&services, &self.alert_id)?, &marks, call))
    }
}

/// Counts the alerts that are firing now, by severity, service and condition. Snoozed and cleared ones count only in
/// `byState`.
#[derive(Deserialize, JsonSchema)]
pub struct SummarizeActiveAlerts {
    #[serde(flatten)]
    selection: Selection,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AlertCounts {
    count: usize,
    by_severity: BTreeMap<Status, usize>,
    by_service: BTreeMap<String, usize>,
    by_condition: BTreeMap<Condition, usize>,
    by_state: BTreeMap<AlertState, usize>,
    #[serde(flatten)]
    coverage: Coverage,
}

impl Read for SummarizeActiveAlerts {
    const NAME: &str = "summarize_active_alerts";
    const TOOLSETS: &[Toolset] = NOT_CHRONICLES_DEFAULT;
    type Answer = AlertCounts;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(self.selection.scope())
    }

    async fn run(self, call: &Call<'_>) -> Result<AlertCounts> {
        let (services, marks) = survey_with_marks(&self.selection, call).await?;
        let mut counts = AlertCounts { coverage: survey::coverage(&services), ..AlertCounts::default() };
        for alert in finding::of_all(&services) {
            let state = marks.state_of(&alert);
            *counts.by_state.entry(state).or_default() += 1;
            if !state.is_hidden() {
                counts.count += 1;
                *counts.by_severity.entry(alert.finding.severity).or_default() += 1;
                *counts.by_service.entry(alert.service.name.clone()).or_default() += 1;
                *counts.by_condition.entry(alert.finding.condition).or_default() += 1;
            }
        }
        Ok(counts)
    }
}
