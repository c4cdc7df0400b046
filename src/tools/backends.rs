//! The systems that this process was pointed at. Nothing connects until a tool asks.

use futures_util::future::OptionFuture;

use super::Toolset;
use crate::base::doctor::Check;
use crate::base::{Failure, Result};
use crate::chronicle::Chronicle;
use crate::critter::Services;
use crate::fleet::Fleet;
use crate::settings::{Faults, Settings};
use crate::traces::Traces;

pub struct Backends {
    chronicle: Option<Chronicle>,
    services: Services,
    fleet: Option<Fleet>,
    traces: Option<Traces>,
}

impl Backends {
    pub fn new(settings: &Settings) -> Result<Self, Faults> {
        Ok(Self {
            chronicle: Chronicle::new(settings)?,
            services: Services::new(settings),
            fleet: settings.fleet.as_ref().map(Fleet::new),
            traces: Traces::new(&settings.traces),
        })
    }

    pub fn chronicle(&self) -> Result<&Chronicle> {
        self.chronicle.as_ref().ok_or_else(|| not_configured("Chronicle", "ConnectionString"))
    }

    /// The Marten and Wolverine services, of which there may be none.
    pub fn services(&self) -> &Services {
        &self.services
    }

    pub fn fleet(&self) -> Result<&Fleet> {
        self.fleet.as_ref().ok_or_else(|| not_configured("collector fleet", "Fleet:Address"))
    }

    pub fn traces(&self) -> Result<&Traces> {
        self.traces.as_ref().ok_or_else(|| not_configured("trace store", "Traces:Address"))
    }

    pub fn toolsets(&self) -> impl Iterator<Item = Toolset> {
        let configured = [
            (Toolset::Chronicle, self.chronicle.is_some()),
            (Toolset::Services, !self.services.is_empty()),
            (Toolset::Fleet, self.fleet.is_some()),
            (Toolset::Traces, self.traces.is_some()),
        ];
        configured.into_iter().filter_map(|(toolset, is_configured)| is_configured.then_some(toolset))
    }

    pub async fn doctor(&self) -> Vec<Check> {
        let (chronicle, services, fleet, traces) = tokio::join!(
            OptionFuture::from(self.chronicle.as_ref().map(Chronicle::doctor)),
            self.services.doctor(),
            OptionFuture::from(self.fleet.as_ref().map(Fleet::doctor)),
            OptionFuture::from(self.traces.as_ref().map(Traces::doctor)),
        );
        [chronicle, Some(services), fleet, traces].into_iter().flatten().flatten().collect()
    }
}

fn not_configured(backend: &str, setting: &str) -> Failure {
    Failure::unsupported(format!("No {backend} is configured. The operator can set {setting}."))
}
