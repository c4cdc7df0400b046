//! The client of Cratis Chronicle.

use crate::base::doctor::Check;
use crate::settings::{Faults, Settings};

pub struct Chronicle;

impl Chronicle {
    /// Does no I/O on the network.
    pub fn new(settings: &Settings) -> Result<Option<Self>, Faults> {
        Ok((settings.chronicle.connection_string.is_some() || !settings.names_another_backend_than_chronicle())
            .then_some(Self))
    }

    pub async fn doctor(&self) -> Vec<Check> {
        Vec::new()
    }
}
