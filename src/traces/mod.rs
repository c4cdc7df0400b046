//! Traces, from Jaeger's gRPC query API.

mod jaeger;
mod span;
mod tree;

use std::sync::Arc;

use futures_util::future::join_all;
pub use jaeger::{Jaeger, Search};

pub use tree::Trace;

use crate::base::doctor::Check;
use crate::base::{Failure, Result, names};
use crate::settings::traces::TraceSettings;

pub struct Traces {
    default: Option<Arc<Jaeger>>,
    bindings: Vec<Binding>,
}

/// A service whose traces have a store, or a name, of their own.
struct Binding {
    service: String,
    traced_as: String,
    store: Arc<Jaeger>,
}

impl Traces {
    /// Does no I/O on the network.
    pub fn new(settings: &TraceSettings) -> Option<Self> {
        let default = settings.default.clone().map(|endpoint| Arc::new(Jaeger::new("Traces".into(), endpoint)));
        let bindings = settings.services.iter().filter_map(|(service, binding)| {
            let own =
                binding.endpoint.clone().map(|it| Arc::new(Jaeger::new(format!("Traces:Services:{service}"), it)));
            let traced_as = binding.service_name.as_ref().unwrap_or(service).clone();
            Some(Binding { service: service.clone(), traced_as, store: own.or_else(|| default.clone())? })
        });
        let bindings = bindings.collect();
        settings.is_configured().then_some(Self { default, bindings })
    }

    /// The store of a service, and the name that the service has there.
    pub fn of_service<'a>(&'a self, service: &'a str) -> Result<(&'a Jaeger, &'a str)> {
        match (self.bindings.iter().find(|binding| binding.service.eq_ignore_ascii_case(service)), &self.default) {
            (Some(binding), _) => Ok((&binding.store, &binding.traced_as)),
            (None, Some(default)) => Ok((default, service)),
            (None, None) => Err(names::not_found("service with a trace store", service, self.services())),
        }
    }

    /// The default store, or else the only one.
    pub fn usual(&self) -> Result<&Jaeger> {
        match (&self.default, self.bindings.as_slice()) {
            (Some(store), _) | (None, [Binding { store, .. }]) => Ok(store),
            _ => Err(Failure::invalid_argument("serviceName is required, since there is no default trace store.")
                .with("services", self.services().collect::<Vec<_>>())),
        }
    }

    /// Each store once.
    pub fn stores(&self) -> Vec<&Jaeger> {
        let mut stores: Vec<_> = self.default.iter().chain(self.bindings.iter().map(|it| &it.store)).collect();
        stores.sort_by_key(|store| store.setting());
        stores.dedup_by_key(|store| store.setting().to_owned());
        stores.into_iter().map(|store| &**store).collect()
    }

    pub async fn doctor(&self) -> Vec<Check> {
        join_all(self.stores().into_iter().map(Jaeger::doctor)).await.concat()
    }

    fn services(&self) -> impl Iterator<Item = &str> {
        self.bindings.iter().map(|binding| binding.service.as_str())
    }
}
