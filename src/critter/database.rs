//! One of a service's databases.

use std::sync::Arc;
use std::time::Duration;

use super::cached::{BRIEFLY, Cached};
use super::layout::Layout;
use super::postgres::{Endpoint, Filter, Session};
use super::sql::Catalog;
use crate::base::Result;
use crate::gate::Permit;
use crate::settings::services::{ConnectionString, ServiceSettings};

/// It takes milliseconds to read, and is only the second of two checks on a statement.
const CATALOG_LIFETIME: Duration = Duration::from_secs(60);

pub struct Database {
    pub(super) endpoint: Arc<Endpoint>,
    pub(super) catalog: Cached<Catalog>,
    layout: Cached<Layout>,
    settings: Arc<ServiceSettings>,
}

impl Database {
    pub fn new(endpoint: Arc<Endpoint>, settings: Arc<ServiceSettings>) -> Arc<Self> {
        Arc::new(Self { endpoint, catalog: Cached::new(CATALOG_LIFETIME), layout: Cached::new(BRIEFLY), settings })
    }

    pub fn address(&self) -> &ConnectionString {
        &self.endpoint.address
    }

    pub fn timeout(&self) -> Duration {
        self.settings.statement_timeout
    }

    pub async fn read(&self) -> Result<Session> {
        Session::read(&self.endpoint, self.timeout()).await
    }

    pub async fn write(&self, permit: &Permit) -> Result<Session> {
        Session::write(&self.endpoint, self.timeout(), permit).await
    }

    /// Runs one statement and commits it. Gives the number of rows that it changed.
    pub async fn change(&self, permit: &Permit, statement: &str, filter: &Filter) -> Result<u64> {
        let session = self.write(permit).await?;
        let changed = session.execute(statement, filter).await?;
        session.commit().await.map(|()| changed)
    }

    pub async fn layout(&self) -> Result<Arc<Layout>> {
        self.layout.get(|| async { Layout::read(&self.read().await?, &self.settings.schemas).await }).await
    }

    pub fn forget_layout(&self) {
        self.layout.expire();
    }
}
