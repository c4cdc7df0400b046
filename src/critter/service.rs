//! The configured services. Nothing connects until a call needs it.

use std::sync::Arc;

use super::cached::{BRIEFLY, Cached};
use super::database::Database;
use super::directory::{self, Directory, Entry, Listed, Tenant};
use super::postgres::Pool;
use crate::base::{Code, Result, Scope, names};
use crate::gate::Permit;
use crate::settings::services::{ConnectionString, ServiceSettings};
use crate::settings::{Profile, Settings};

pub struct Services {
    all: Vec<Service>,
    pub(super) profile: Profile,
}

pub struct Service {
    name: String,
    pub(super) settings: Arc<ServiceSettings>,
    pub(super) main: Arc<Database>,
    pool: Arc<Pool>,
    /// The databases that the settings name.
    configured: Directory,
    directory: Cached<Directory>,
}

impl Services {
    pub fn new(settings: &Settings) -> Self {
        let all = settings.services.iter().map(|(name, settings)| Service::new(name, settings)).collect();
        Self { all, profile: settings.rules.profile }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Service> {
        self.all.iter()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.iter().map(Service::name)
    }

    pub fn get(&self, name: &str) -> Option<&Service> {
        self.iter().find(|service| service.name == name)
    }

    pub fn require(&self, name: &str) -> Result<&Service> {
        self.get(name).ok_or_else(|| names::not_found("Marten or Wolverine service", name, self.names()))
    }
}

impl Service {
    fn new(name: &str, settings: &ServiceSettings) -> Self {
        let (settings, pool) = (Arc::new(settings.clone()), Pool::new());
        let open = |address: &ConnectionString| Database::new(pool.endpoint(address.clone()), settings.clone());
        let main = open(&settings.connection_string);
        let mut configured = Directory::default();
        configured.entries.push(Entry::new(main.clone(), Vec::new(), true));
        for further in &settings.databases {
            let address = &further.connection_string;
            let tenants = further.tenants.iter().map(|id| Tenant { id: id.clone(), is_disabled: false });
            match configured.entries.iter_mut().find(|entry| entry.database.address().is_same_database(address)) {
                Some(entry) => entry.tenants.extend(tenants),
                None => {
                    configured.entries.push(Entry::new(open(address), tenants.collect(), further.tenants.is_empty()))
                }
            }
        }
        configured.tell_namesakes_apart();
        Self { name: name.to_owned(), settings, main, pool, configured, directory: Cached::new(BRIEFLY) }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Holds a write to its permit. `tenant` is the only one that it touches, if it touches only one.
    pub(super) fn check_reach(&self, permit: &Permit, tenant: Option<&str>) -> Result<()> {
        let is_covered = [tenant, None].iter().any(|tenant| *permit.scope() == Scope::of_tenant(&self.name, *tenant));
        if is_covered { Ok(()) } else { Err(Code::NotAuthorized.into()) }
    }

    /// While the main database is down, the databases that it listed last.
    pub(super) async fn directory(&self) -> Arc<Directory> {
        let read = self.directory.get(|| async { Ok(self.directory_with(self.listed().await?)) }).await;
        read.unwrap_or_else(|failure| {
            let last = Arc::unwrap_or_clone(self.last_directory());
            Arc::new(Directory { unread: Some(failure), ..last })
        })
    }

    /// Makes the next call look again at which databases and tables there are.
    pub(super) fn forget(&self) {
        self.directory.expire();
        self.last_directory().entries.iter().for_each(|entry| entry.database.forget_layout());
    }

    pub(super) fn forget_directory(&self) {
        self.directory.expire();
    }

    /// As the call under way found it.
    pub(super) fn last_directory(&self) -> Arc<Directory> {
        self.directory.last().unwrap_or_else(|| self.configured.clone().into())
    }

    pub(super) fn open(&self, address: ConnectionString) -> Arc<Database> {
        Database::new(self.pool.endpoint(address), self.settings.clone())
    }

    pub(super) async fn listed(&self) -> Result<Vec<Listed>> {
        match directory::listing_statement(&*self.main.layout().await?) {
            Some(statement) => directory::read_listed(&self.main.read().await?, &statement).await,
            None => Ok(Vec::new()),
        }
    }

    /// Databases that are as they were keep their connections.
    fn directory_with(&self, listed: Vec<Listed>) -> Directory {
        let (mut directory, last) = (self.configured.clone(), self.last_directory());
        directory.add(listed, |address| {
            let kept = last.entries.iter().find(|entry| *entry.database.address() == address);
            kept.map_or_else(|| self.open(address), |entry| entry.database.clone())
        });
        directory.tell_namesakes_apart();
        directory
    }
}
