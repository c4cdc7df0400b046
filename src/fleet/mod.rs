//! The client of the hub.

use crate::base::doctor::Check;
use crate::settings::{Faults, Settings};

pub struct Fleet;

impl Fleet {
    /// Does no I/O on the network.
    pub fn new(settings: &Settings) -> Result<Option<Self>, Faults> {
        Ok(settings.fleet.as_ref().map(|_| Self))
    }

    pub async fn doctor(&self) -> Vec<Check> {
        Vec::new()
    }
}
