//! Which backend a `serviceName` means.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::names::not_found;
use crate::base::{Code, Failure, Result, Scope};
use crate::chronicle::Store;
use crate::critter;
use crate::fleet::Fleet;
use crate::health::{Backend, Place};
use crate::tools::Backends;

pub const FLEET: &str = "fleet";
/// How long a read of another backend's service waits to hear that Chronicle has no store of that name.
const NAMESAKE_PATIENCE: Duration = Duration::from_secs(1);

pub enum Service<'a> {
    Chronicle(Store<'a>),
    Critter(&'a critter::Service),
    Fleet(&'a Fleet),
}

impl Service<'_> {
    pub fn name(&self) -> &str {
        match self {
            Self::Chronicle(store) => store.name(),
            Self::Critter(service) => service.name(),
            Self::Fleet(_) => FLEET,
        }
    }

    pub fn backend(&self) -> Backend {
        match self {
            Self::Chronicle(_) => Backend::Chronicle,
            Self::Critter(_) => Backend::Critter,
            Self::Fleet(_) => Backend::Fleet,
        }
    }
}

/// The services that the settings name, which are all but Chronicle's stores.
pub fn configured(backends: &Backends) -> impl Iterator<Item = Service<'_>> {
    backends.services().iter().map(Service::Critter).chain(backends.fleet().ok().map(Service::Fleet))
}

/// The service of this name. A Chronicle that is down does not keep another backend from being used.
pub async fn resolve<'a>(backends: &'a Backends, name: &str) -> Result<Service<'a>> {
    let Some(service) = sole_configured(backends, name)? else { return store(backends, name).await };
    match tokio::time::timeout(NAMESAKE_PATIENCE, is_a_store(backends, name)).await {
        Ok(Ok(true)) => Err(ambiguous(name)),
        _ => Ok(service),
    }
}

/// As [`resolve`], for a change that several backends have. Its grant holds only the name, so doubt denies it.
pub async fn require_unambiguous<'a>(backends: &'a Backends, name: &str) -> Result<Service<'a>> {
    let Some(service) = sole_configured(backends, name)? else { return store(backends, name).await };
    match is_a_store(backends, name).await {
        Ok(false) => Ok(service),
        Ok(true) => Err(ambiguous(name)),
        Err(_) => Err(Failure::unavailable(
            "Chronicle did not list its event stores, so this name is not known to mean only one service. Nothing was \
             changed. Try again once Chronicle answers, or through a server that has only this backend.",
        )),
    }
}

/// The scope of a call that acts in one Chronicle namespace, or in all tenants of any other service, unless it says.
pub fn scope_of(backends: &Backends, service_name: &str, tenant_id: Option<&str>) -> Scope {
    match backends.chronicle() {
        Ok(chronicle) if is_chronicles(backends, service_name) => {
            Scope::new(service_name, chronicle.scope(None, tenant_id).namespace)
        }
        _ => Scope::of_tenant(service_name, tenant_id),
    }
}

/// Whether the name can only be that of a Chronicle store. No backend is asked.
pub fn is_chronicles(backends: &Backends, name: &str) -> bool {
    backends.chronicle().is_ok() && !configured(backends).any(|service| service.name() == name)
}

fn sole_configured<'a>(backends: &'a Backends, name: &str) -> Result<Option<Service<'a>>> {
    let mut named = configured(backends).filter(|service| service.name() == name);
    match (named.next(), named.next()) {
        (_, Some(_)) => Err(ambiguous(name)),
        (service, None) => Ok(service),
    }
}

async fn is_a_store(backends: &Backends, name: &str) -> Result<bool> {
    let Ok(chronicle) = backends.chronicle() else { return Ok(false) };
    Ok(chronicle.stores().await?.iter().any(|store| store.name() == name))
}

async fn store<'a>(backends: &'a Backends, name: &str) -> Result<Service<'a>> {
    let mut known: Vec<String> = configured(backends).map(|service| service.name().to_owned()).collect();
    if let Ok(chronicle) = backends.chronicle() {
        match chronicle.store(name).await {
            Err(failure) if failure.code() == Code::NotFound => {}
            store => return store.map(Service::Chronicle),
        }
        known.extend(chronicle.stores().await?.iter().map(|store| store.name().to_owned()));
    }
    Err(not_found("service", name, known))
}

fn ambiguous(name: &str) -> Failure {
    Failure::refused(format!(
        "'{name}' is ambiguous: it names two services. The operator can rename the one under Services."
    ))
}

pub fn fleet_has_no(what: &str) -> Failure {
    Failure::unsupported(format!("A collector fleet has no {what}. Start with fleet_health_summary."))
}

/// Fails if one of these arguments was given to a Chronicle service: a filter is never dropped.
pub fn refuse_on_chronicle(arguments: &[(&str, bool)]) -> Result<()> {
    match arguments.iter().find(|(_, is_given)| *is_given) {
        Some((name, _)) => Err(Failure::invalid_argument(format!("{name} does not apply to Chronicle. Leave it out."))),
        None => Ok(()),
    }
}

// The arguments that narrow a call to a part of a service. Flatten it into a tool's own.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Part {
    /// One tenant; in Chronicle, a namespace.
    pub tenant_id: Option<String>,
    /// One of a Marten or Wolverine service's databases.
    pub database_identifier: Option<String>,
    /// One of a Marten or Wolverine service's stores.
    pub store_uri: Option<String>,
}

impl Part {
    pub fn scope(&self, service_name: &str) -> Scope {
        Scope::of_tenant(service_name, self.tenant_id.as_deref())
    }

    pub fn place(&self) -> Place {
        let Self { tenant_id, database_identifier, store_uri } = self.clone();
        Place { tenant_id: tenant_id.filter(|tenant| tenant != Scope::ALL), database_identifier, store_uri }
    }
}
