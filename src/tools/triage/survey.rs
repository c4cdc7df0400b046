//! Gathers the facts of one service or of all, at once, and keeps the silence of one from hiding the others.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use parking_lot::Mutex;

use super::chronicle;
use super::service::{self, Service};
use crate::base::{Code, Failure, Result, Scope};
use crate::critter::{self, Aspect};
use crate::health::{Backend, Coverage, Facts, Place, Shard, Silent, Status, Watch, judge};
use crate::tools::Backends;

/// Stands for all of Chronicle's stores while it does not say which it has.
pub const CHRONICLE_SERVER: &str = "(Chronicle)";
/// Chronicle's own store, which is plumbing.
const SYSTEM_STORE: &str = "System";

static WATCH: LazyLock<Mutex<Watch>> = LazyLock::new(Mutex::default);

/// What to look at in each service.
#[derive(Clone, Debug, Default)]
pub struct Focus {
    pub place: Place,
    /// Spares Chronicle the measuring of other observers.
    pub projection: Option<String>,
    /// Spares a Marten or Wolverine service the counting of the rest.
    pub aspect: Aspect,
    /// Otherwise Chronicle only counts the shards that are caught up, which in a large store are nearly all.
    pub with_every_shard: bool,
    pub with_incidents: bool,
    pub without_fleet: bool,
}

impl Focus {
    pub fn on(place: Place) -> Self {
        Self { place, ..Self::default() }
    }

    pub fn on_tenant(tenant_id: Option<&str>) -> Self {
        Self::on(tenant_id.filter(|tenant| *tenant != Scope::ALL).map(Place::tenant).unwrap_or_default())
    }
}

pub struct Examined {
    pub name: String,
    pub backend: Backend,
    pub facts: Facts,
    /// The tenant that the call named. The facts then quote nothing of another.
    pub tenant_id: Option<String>,
    /// Why nothing at all is known of it.
    pub failure: Option<Failure>,
}

impl Examined {
    pub fn new(name: &str, backend: Backend, facts: Result<Facts>) -> Self {
        let unknown = |failure| (Facts { coverage: silence(name, &failure), ..Facts::default() }, Some(failure));
        let (facts, failure) = facts.map_or_else(unknown, |facts| (facts, None));
        Self { name: name.to_owned(), backend, facts, tenant_id: None, failure }
    }

    /// Chronicle's own store counts only if something is wrong with it. Recent versions show it only to administrators.
    fn is_quiet_plumbing(&self) -> bool {
        let is_denied = self.failure.as_ref().is_some_and(|failure| failure.code().is_denial());
        self.name == SYSTEM_STORE && (is_denied || judge(&self.facts).status == Status::Healthy)
    }
}

/// The named service, or every one. A service that does not answer is among them, with that in its coverage.
pub async fn survey(backends: &Backends, service_name: Option<&str>, focus: &Focus) -> Result<Vec<Examined>> {
    match service_name {
        Some(name) => Ok(vec![examine(backends, name, focus).await?]),
        None if focus.place != Place::default() => {
            Err(Failure::invalid_argument("A tenant, database or store belongs to one service: give serviceName too."))
        }
        None => Ok(everything(backends, focus).await),
    }
}

/// As [`survey`] without the fleet, for a list. If nothing answered, that is an error: an empty list reads as good news.
pub async fn with_events(backends: &Backends, service_name: Option<&str>, focus: &Focus) -> Result<Vec<Examined>> {
    let services = survey(backends, service_name, &Focus { without_fleet: true, ..focus.clone() }).await?;
    let failures: Option<Vec<&Failure>> = services.iter().map(|service| service.failure.as_ref()).collect();
    match failures.and_then(|failures| failures.first().copied().cloned()) {
        Some(failure) => Err(failure),
        None => Ok(services),
    }
}

pub async fn examine(backends: &Backends, name: &str, focus: &Focus) -> Result<Examined> {
    let examined = match service::resolve(backends, name).await {
        Ok(service) => look_at(service, focus).await,
        Err(failure) => Examined::new(name, Backend::Chronicle, Err(failure)),
    };
    match examined.failure {
        Some(failure) if !matches!(failure.code(), Code::Unavailable | Code::Timeout) => Err(failure),
        _ => Ok(examined),
    }
}

async fn everything(backends: &Backends, focus: &Focus) -> Vec<Examined> {
    let stores = async {
        let Ok(chronicle) = backends.chronicle() else { return Vec::new() };
        match chronicle.stores().await {
            Ok(stores) => join_all(stores.into_iter().map(|store| look_at(Service::Chronicle(store), focus))).await,
            Err(failure) => vec![Examined::new(CHRONICLE_SERVER, Backend::Chronicle, Err(failure))],
        }
    };
    let is_wanted = |service: &Service| !focus.without_fleet || service.backend() != Backend::Fleet;
    let others = join_all(service::configured(backends).filter(is_wanted).map(|service| look_at(service, focus)));
    let (mut services, others) = tokio::join!(stores, others);
    if services.len() > 1 {
        services.retain(|store| !store.is_quiet_plumbing());
    }
    services.extend(others);
    services
}

async fn look_at(service: Service<'_>, focus: &Focus) -> Examined {
    let facts = match &service {
        Service::Chronicle(store) => chronicle::facts(store, focus).await,
        Service::Critter(service) => watched_facts(service, focus).await,
        Service::Fleet(_) if focus.without_fleet => Err(service::fleet_has_no("projections or messages")),
        Service::Fleet(fleet) => fleet.facts(focus.place.tenant_id.as_deref()).await,
    };
    Examined { tenant_id: focus.place.tenant_id.clone(), ..Examined::new(service.name(), service.backend(), facts) }
}

/// Older Marten does not record when a shard last moved, so one that looks stalled is read again a moment later.
async fn watched_facts(service: &critter::Service, focus: &Focus) -> Result<Facts> {
    let mut facts = service.facts(&focus.place, focus.aspect).await?;
    let Some(pause) = watch(service.name(), &mut facts.shards) else { return Ok(facts) };
    tokio::time::sleep(pause).await;
    let again = service.facts(&focus.place, Aspect::Projections).await;
    if let Some(mut again) = again.ok().filter(|again| again.shards.len() == facts.shards.len()) {
        watch(service.name(), &mut again.shards);
        (facts.shards, facts.marks) = (again.shards, again.marks);
    }
    Ok(facts)
}

/// [`Watch::observe`], with the memory of every call of this process.
pub fn watch(service_name: &str, shards: &mut [Shard]) -> Option<Duration> {
    WATCH.lock().observe(service_name, shards, Instant::now())
}

/// The coverage of one database that failed. A denial's own words are for the operator alone.
pub fn silence(database: &str, failure: &Failure) -> Coverage {
    let denied = "It refused Sluice's credentials. `sluice doctor` says why.";
    Coverage::silent(database, if failure.code().is_denial() { denied } else { failure.message() })
}

/// The coverage of several services as one.
pub fn coverage(services: &[Examined]) -> Coverage {
    let mut all = Coverage::default();
    for Examined { name, facts, .. } in services {
        let label = |database: &String| if database == name { name.clone() } else { format!("{name}: {database}") };
        let silent = facts.coverage.silent.iter().map(|it| Silent { database: label(&it.database), ..it.clone() });
        all.absorb(Coverage { announced: facts.coverage.announced, silent: silent.collect() });
    }
    all
}
