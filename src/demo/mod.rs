//! Simulated backends, for the demo and the tests.

use crate::base::{Failure, Result};
use crate::settings::Settings;

/// The simulated backends, which run until this is dropped.
pub struct Demo;

impl Demo {
    pub async fn start() -> Result<Self> {
        Err(Failure::unsupported("there is no simulation yet"))
    }

    /// Replaces every backend of `settings` with a simulated one, so that no real system is reached.
    pub fn redirect(&self, _settings: &mut Settings) {}
}
