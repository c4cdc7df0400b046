//! The client of Jaeger.

use crate::base::doctor::Check;
use crate::settings::{Faults, Settings};

pub struct Traces;

impl Traces {
    /// Does no I/O on the network.
    pub fn new(settings: &Settings) -> Result<Option<Self>, Faults> {
        Ok(settings.traces.is_configured().then_some(Self))
    }

    pub async fn doctor(&self) -> Vec<Check> {
        Vec::new()
    }
}
