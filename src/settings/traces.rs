//! Where traces are stored.

use super::Section;

#[derive(Clone, Debug, Default)]
pub struct TraceSettings {
    pub address: Option<String>,
}

impl TraceSettings {
    pub(super) fn read(section: &mut Section<'_>) -> Self {
        Self { address: section.text("Address") }
    }

    pub fn is_configured(&self) -> bool {
        self.address.is_some()
    }
}
