//! Where traces are stored.

use super::{Endpoint, Section};

const JAEGER_PORT: u16 = 16685;

#[derive(Clone, Debug, Default)]
pub struct TraceSettings {
    /// For every service without an address of its own.
    pub default: Option<Endpoint>,
    pub services: Vec<(String, TraceBinding)>,
}

#[derive(Clone, Debug)]
pub struct TraceBinding {
    pub endpoint: Option<Endpoint>,
    /// What the service is called in its traces, if that differs.
    pub service_name: Option<String>,
}

impl TraceSettings {
    pub(super) fn read(section: &mut Section<'_>) -> Self {
        let default = Endpoint::read(section, JAEGER_PORT);
        let has_default = section.has("Address");
        let services = section.named("Services", |service| {
            if !has_default && !service.has("Address") {
                service.fault("Address", "is required, since Traces:Address is not set");
            }
            TraceBinding { endpoint: Endpoint::read(service, JAEGER_PORT), service_name: service.text("ServiceName") }
        });
        Self { default, services }
    }

    pub fn is_configured(&self) -> bool {
        self.default.is_some() || !self.services.is_empty()
    }
}
