//! What was said about an alert. A mark always ends, and sooner if the fault changes, so it cannot hide a new one.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::base::Result;
use crate::base::clock::Timestamp;
use crate::health::{Finding, Status};
use crate::tools::Call;
use crate::tools::triage::finding::Located;

const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum AlertState {
    Active,
    /// Still listed.
    Acknowledged,
    Snoozed,
    Cleared,
}

impl AlertState {
    pub fn is_hidden(self) -> bool {
        matches!(self, Self::Snoozed | Self::Cleared)
    }
}

/// The stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mark {
    version: u32,
    pub said: Said,
    seen: Seen,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Said {
    pub state: AlertState,
    pub by: String,
    pub at: Timestamp,
    pub until: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// The fault as it was when it was marked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    severity: Status,
    size: u64,
    latest: Option<u64>,
    ids: BTreeSet<String>,
}

impl From<&Finding> for Seen {
    fn from(finding: &Finding) -> Self {
        Self {
            severity: finding.severity,
            size: finding.size,
            latest: finding.latest,
            ids: finding.ids.iter().cloned().collect(),
        }
    }
}

impl Mark {
    pub fn new(said: Said, seen: Seen) -> Self {
        Self { version: VERSION, said, seen }
    }

    fn holds_for(&self, finding: &Finding, now: Timestamp) -> bool {
        let is_the_same_fault = match self.said.state {
            AlertState::Cleared => self.seen == Seen::from(finding),
            _ => finding.severity >= self.seen.severity,
        };
        self.version == VERSION && now < self.said.until && is_the_same_fault
    }
}

pub struct Marks(HashMap<String, Mark>);

impl Marks {
    pub async fn read(call: &Call<'_>) -> Result<Self> {
        call.alert_marks().await.map(Self)
    }

    /// What still holds of what was said about this alert.
    pub fn of(&self, alert: &Located) -> Option<&Said> {
        let mark = (!self.0.is_empty()).then(|| self.0.get(&alert.id())).flatten();
        mark.filter(|mark| mark.holds_for(&alert.finding, Timestamp::now())).map(|mark| &mark.said)
    }

    pub fn state_of(&self, alert: &Located) -> AlertState {
        self.of(alert).map_or(AlertState::Active, |said| said.state)
    }
}
