//! How to reach the hub of a collector fleet.

use super::{Endpoint, Section};

const HUB_PORT: u16 = 4320;

#[derive(Clone, Debug)]
pub struct FleetSettings {
    pub hub: Endpoint,
    /// Whether a grant may waive approval of fleet changes.
    pub auto_approve: bool,
}

impl FleetSettings {
    /// `None` if no address is given.
    pub(super) fn read(section: &mut Section<'_>) -> Option<Self> {
        let (hub, auto_approve) = (Endpoint::read(section, HUB_PORT), section.flag("AutoApprove").unwrap_or(false));
        let hub = hub?;
        if hub.token.is_none() {
            section.fault("Token", "is required; `sluice hub token new` makes one");
        }
        Some(Self { hub, auto_approve })
    }
}
