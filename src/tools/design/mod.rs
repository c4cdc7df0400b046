//! Understanding and designing a Chronicle application.

use super::Tool;

pub(super) fn tools() -> Vec<Tool> {
    Vec::new()
}
