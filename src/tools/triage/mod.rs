//! Finding the fault, in any backend.

use super::Tool;

pub(super) fn tools() -> Vec<Tool> {
    Vec::new()
}
