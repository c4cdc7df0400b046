//! Marten and Wolverine services.

use super::Tool;

pub(super) fn tools() -> Vec<Tool> {
    Vec::new()
}
