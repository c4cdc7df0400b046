//! How to reach the hub of a collector fleet.

use super::Section;

#[derive(Clone, Debug)]
pub struct FleetSettings {
    pub address: String,
}

impl FleetSettings {
    /// `None` if no address is given.
    pub(super) fn read(section: &mut Section<'_>) -> Option<Self> {
        Some(Self { address: section.text("Address")? })
    }
}
