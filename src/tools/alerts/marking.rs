//! Acknowledging, snoozing and clearing an alert. These change Sluice's own state, and no backend.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::marks::{AlertState, Mark, Marks, Said, Seen};
use super::{find, scope_of, survey_for};
use crate::base::clock::{Timestamp, describe_span};
use crate::base::{Failure, Result, mask};
use crate::gate::Permit;
use crate::policy::Claim;
use crate::tools::triage::EVERY_BACKEND;
use crate::tools::{Call, Change, Plan, Report, Toolset};

const DAY: Duration = Duration::from_secs(86_400);
const WEEK: Duration = Duration::from_secs(7 * 86_400);
const LONGEST_NOTE: usize = 500;

/// Records that somebody is on an alert. It stays listed, marked as acknowledged, for a day or until it gets more
/// severe. This also ends a snooze or a clear.
#[derive(Deserialize, JsonSchema)]
pub struct AcknowledgeAlert {
    #[serde(flatten)]
    alert: AlertRef,
}

/// Hides an alert from list_active_alerts for a while, or until it gets more severe. It repairs nothing, and the
/// health tools still report the fault.
#[derive(Deserialize, JsonSchema)]
pub struct SnoozeAlert {
    #[serde(flatten)]
    alert: AlertRef,
    /// For how long, up to a week. Default: 60.
    #[schemars(range(min = 1, max = 10_080))]
    minutes: Option<u32>,
}

/// Dismisses an alert as it now stands, such as a skipped event that was looked into. It is hidden for a week, and
/// comes back at once if its severity, size or latest failure changes. It repairs nothing, and the health tools still
/// report the fault.
#[derive(Deserialize, JsonSchema)]
pub struct ClearAlert {
    #[serde(flatten)]
    alert: AlertRef,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AlertRef {
    /// An id from list_active_alerts. It is the target that a grant names.
    alert_id: String,
    /// Why, for whoever reads the alert next. At most 500 characters.
    note: Option<String>,
}

pub trait Marker: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    const NAME: &str;
    const STATE: AlertState;

    /// The alert, and how long its mark lasts.
    fn terms(&self) -> (&AlertRef, Duration);
}

impl Marker for AcknowledgeAlert {
    const NAME: &str = "acknowledge_alert";
    const STATE: AlertState = AlertState::Acknowledged;

    fn terms(&self) -> (&AlertRef, Duration) {
        (&self.alert, DAY)
    }
}

impl Marker for SnoozeAlert {
    const NAME: &str = "snooze_alert";
    const STATE: AlertState = AlertState::Snoozed;

    fn terms(&self) -> (&AlertRef, Duration) {
        (&self.alert, Duration::from_secs(60 * u64::from(self.minutes.unwrap_or(60))))
    }
}

impl Marker for ClearAlert {
    const NAME: &str = "clear_alert";
    const STATE: AlertState = AlertState::Cleared;

    fn terms(&self) -> (&AlertRef, Duration) {
        (&self.alert, WEEK)
    }
}

// The change that a marker makes.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Marking<T>(T);

impl<T: Marker> Change for Marking<T> {
    const NAME: &str = T::NAME;
    const TOOLSETS: &[Toolset] = EVERY_BACKEND;
    const DESTRUCTIVE: bool = false;
    type State = Seen;

    fn claim(&self, _: &Call) -> Result<Claim> {
        self.0.terms().0.claim()
    }

    async fn plan(&self, call: &Call<'_>, _: &Claim) -> Result<Plan<Seen>> {
        let (alert, lasts) = self.0.terms();
        alert.plan(call, T::STATE, lasts).await
    }

    async fn apply(&self, call: &Call<'_>, permit: Permit, seen: Seen) -> Result<Report> {
        let ((alert, lasts), at) = (self.0.terms(), Timestamp::now());
        let note = alert.note.as_deref().map(|note| mask::credentials(note).into_owned());
        let mark = Mark::new(
            Said { state: T::STATE, by: permit.principal().to_owned(), at, until: at.plus(lasts), note },
            seen,
        );
        call.mark_alert(permit.target()?, &mark).await?;
        Ok(Report::changed(&mark.said))
    }
}

impl AlertRef {
    fn claim(&self) -> Result<Claim> {
        if self.note.as_ref().is_some_and(|note| note.chars().count() > LONGEST_NOTE) {
            return Err(Failure::invalid_argument(format!("note has more than {LONGEST_NOTE} characters.")));
        }
        Ok(Claim::one(scope_of(&self.alert_id)?, &self.alert_id))
    }

    async fn plan(&self, call: &Call<'_>, state: AlertState, lasts: Duration) -> Result<Plan<Seen>> {
        let (services, marks) = tokio::try_join!(survey_for(call, &self.alert_id), Marks::read(call))?;
        let alert = find(&services, &self.alert_id)?;
        let (action, end) = match state {
            AlertState::Cleared => ("Hides the alert", "anything about it changes"),
            AlertState::Snoozed => ("Hides the alert", "it gets more severe"),
            AlertState::Acknowledged | AlertState::Active => ("Marks the alert as acknowledged", "it gets more severe"),
        };
        let effect = format!("{action} for {}, or until {end}.", describe_span(lasts));
        let seen = Seen::from(&alert.finding);
        // A clear dismisses the fault exactly as it stands, so an approval must be of that too.
        let fault =
            if state == AlertState::Cleared { json!(seen) } else { json!({ "severity": alert.finding.severity }) };
        let before = json!({ "state": marks.state_of(&alert), "fault": fault });
        let plan = Plan::new(effect, &before, seen);
        Ok(plan.warning(state.is_hidden().then_some("The fault is still there, and the health tools still report it.")))
    }
}
