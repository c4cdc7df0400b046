//! Marten and Wolverine services, through their PostgreSQL databases.

use crate::base::doctor::Check;
use crate::settings::{Faults, Settings};

pub struct Services;

impl Services {
    /// Does no I/O on the network.
    pub fn new(settings: &Settings) -> Result<Self, Faults> {
        let _ = settings;
        Ok(Self)
    }

    pub async fn doctor(&self) -> Vec<Check> {
        Vec::new()
    }

    pub fn is_empty(&self) -> bool {
        true
    }
}
