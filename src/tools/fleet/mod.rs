//! Collector fleets.

use super::Tool;

pub(super) fn tools() -> Vec<Tool> {
    Vec::new()
}
