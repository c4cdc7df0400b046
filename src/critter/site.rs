//! A database that a call concerns.

use std::sync::Arc;

use super::directory::{Directory, Entry};
use super::layout::{Layout, Store, StoreKind};
use super::marten::events::STREAMS;
use super::postgres::Session;
use super::wolverine::envelope::DEFAULT_TENANT;
use crate::base::Result;
use crate::health::Place;

/// With what it holds, and the part of that which the call names.
#[derive(Clone)]
pub struct Site {
    pub entry: Entry,
    pub layout: Arc<Layout>,
    /// The tenant that the call names.
    pub tenant: Option<String>,
    pub is_only_database: bool,
    store_uri: Option<String>,
}

impl Site {
    pub async fn open(entry: &Entry, directory: &Directory, place: &Place) -> Result<Self> {
        let layout = entry.database.layout().await?;
        // Tables that keep rows by tenant may hold those of a tenant that is not, or no longer, listed.
        let is_by_tenant = layout
            .named(STREAMS)
            .chain(layout.prefixed("mt_doc_").map(|(_, table)| table))
            .any(|table| table.is_keyed_by("tenant_id"));
        Ok(Self {
            entry: Entry { is_shared: entry.is_shared || is_by_tenant, ..entry.clone() },
            layout,
            tenant: place.tenant_id.clone(),
            is_only_database: directory.entries.len() + directory.unusable.len() == 1,
            store_uri: place.store_uri.clone(),
        })
    }

    pub async fn read(&self) -> Result<Session> {
        self.entry.database.read().await
    }

    /// The tenant whose rows must be picked out from those of others.
    pub fn tenant_filter(&self) -> Option<&str> {
        self.tenant.as_deref().filter(|_| self.entry.owner().is_none())
    }

    pub fn stores(&self, kind: StoreKind) -> Vec<Store> {
        let mut stores = self.layout.stores(kind);
        stores.retain(|store| self.store_uri.as_ref().is_none_or(|uri| store.is_named(uri)));
        stores
    }

    pub fn names_a_store(&self) -> bool {
        self.store_uri.is_some()
    }

    /// The arguments that would name this database.
    pub fn place(&self) -> Place {
        let tenant_id = self.entry.owner().map(str::to_owned);
        let is_needed = tenant_id.is_none() && !self.is_only_database;
        Place { tenant_id, database_identifier: is_needed.then(|| self.entry.identifier.clone()), store_uri: None }
    }

    pub fn place_of(&self, store: &Store) -> Place {
        Place { store_uri: (self.layout.stores(store.kind).len() > 1).then(|| store.uri()), ..self.place() }
    }

    /// The tenant of a row that names `stored`.
    pub fn tenant_of(&self, stored: Option<&str>) -> Option<String> {
        stored.filter(|tenant| *tenant != DEFAULT_TENANT).or(self.entry.owner()).map(str::to_owned)
    }
}
