//! Alerts, derived from the verdicts on health.

use super::Tool;

pub(super) fn tools() -> Vec<Tool> {
    Vec::new()
}
