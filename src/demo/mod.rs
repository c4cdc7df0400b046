//! Simulated backends, for the demo and the tests.

pub mod chronicle;
pub mod fleet;

use tempfile::TempDir;

use self::chronicle::{Release, Simulator, shop};
use self::fleet::SimulatedFleet;
use crate::base::{Failure, Result};
use crate::settings::Settings;
use crate::settings::chronicle::ChronicleSettings;

/// The simulated backends, which run until this is dropped.
pub struct Demo {
    chronicle: Simulator,
    fleet: SimulatedFleet,
    _hub_folder: TempDir,
}

impl Demo {
    pub async fn start() -> Result<Self> {
        let folder = TempDir::with_prefix("sluice-demo-");
        let folder =
            folder.map_err(|error| Failure::unavailable(format!("no temporary folder for the demo: {error}")))?;
        let mut world = shop::bad_day();
        // The causes have passed, so that each repair works.
        let europe = world.namespace(shop::STORE, shop::NAMESPACE);
        europe.still_failing.clear();
        europe.resuming_helps = true;
        let fleet = SimulatedFleet::start(folder.path()).await?;
        Ok(Self { chronicle: Simulator::start(Release::V19, world)?, fleet, _hub_folder: folder })
    }

    /// Replaces every backend of `settings` with a simulated one, so that no real system is reached.
    pub fn redirect(&self, settings: &mut Settings) {
        tracing::info!("every backend is a simulation, and no real system is reached");
        settings.chronicle = ChronicleSettings {
            connection_string: Some(self.chronicle.connection_string().into()),
            event_store: Some(shop::STORE.to_owned()),
            namespace: Some(shop::NAMESPACE.to_owned()),
            ..Default::default()
        };
        (settings.services, settings.traces) = Default::default();
        self.fleet.redirect(settings);
    }
}
