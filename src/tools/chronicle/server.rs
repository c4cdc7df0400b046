//! What a server holds: its version, stores, namespaces and identities.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Hinted, InStore, Place, TOOLSETS};
use crate::base::page::{Page, Paging};
use crate::base::{Result, Scope};
use crate::chronicle::Identity;
use crate::tools::{Call, Read, Toolset};

/// Gives the version of the Chronicle server. Use it to check that Chronicle can be reached.
#[derive(Deserialize, JsonSchema)]
pub struct GetServerVersion {}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Version {
    version: String,
    commit_sha: String,
}

impl Read for GetServerVersion {
    const NAME: &str = "get_server_version";
    const TOOLSETS: &[Toolset] = TOOLSETS;
    const QUOTES_STORED_TEXT: bool = false;
    type Answer = Version;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(None)
    }

    async fn run(self, call: &Call<'_>) -> Result<Version> {
        let server = call.chronicle()?.version().await?;
        Ok(Version { version: server.version, commit_sha: server.commit_sha })
    }
}

/// Lists Chronicle's event stores, one for each service. `isDefault` marks the one that tools use when eventStore is
/// left out.
#[derive(Deserialize, JsonSchema)]
pub struct ListEventStores {
    #[serde(flatten)]
    paging: Paging,
}

impl Read for ListEventStores {
    const NAME: &str = "list_event_stores";
    const TOOLSETS: &[Toolset] = TOOLSETS;
    type Answer = Page;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(None)
    }

    async fn run(self, call: &Call<'_>) -> Result<Page> {
        let chronicle = call.chronicle()?;
        let stores = chronicle.stores().await?;
        names(stores.iter().map(|store| store.name()).collect(), &chronicle.scope(None, None).store, &self.paging, call)
    }
}

/// Lists the namespaces of an event store, one for each tenant. `isDefault` marks the one that tools use when
/// namespace is left out.
#[derive(Deserialize, JsonSchema)]
pub struct ListNamespaces {
    #[serde(flatten)]
    store: InStore,
    #[serde(flatten)]
    paging: Paging,
}

impl Read for ListNamespaces {
    const NAME: &str = "list_namespaces";
    const TOOLSETS: &[Toolset] = TOOLSETS;
    type Answer = Page;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        self.store.scope(call).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<Page> {
        let namespaces = self.store.open(call).await?.namespaces().await?;
        let default = call.chronicle()?.scope(None, None).namespace;
        names(namespaces.iter().map(|namespace| namespace.name()).collect(), &default, &self.paging, call)
    }
}

fn names(names: Vec<&str>, default: &str, paging: &Paging, call: &Call) -> Result<Page> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Item<'a> {
        name: &'a str,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_default: bool,
    }
    Page::of(names, |name| name.to_string(), |name| Item { name, is_default: name == default }, paging, call.bound())
}

/// Lists the users and systems that have caused events in a namespace. `onBehalfOf` is whom one acted for.
#[derive(Deserialize, JsonSchema)]
pub struct ListIdentities {
    #[serde(flatten)]
    place: Place,
    #[serde(flatten)]
    paging: Paging,
}

impl Read for ListIdentities {
    const NAME: &str = "list_identities";
    const TOOLSETS: &[Toolset] = TOOLSETS;
    type Answer = Hinted<Page>;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        self.place.scope(call).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<Self::Answer> {
        let place = self.place.open(call).await?;
        let key = |it: &Identity| (it.subject.clone(), it.user_name.clone(), it.name.clone());
        let page = Page::of(place.identities().await?, key, |identity| identity, &self.paging, call.bound())?;
        Ok(self.place.hinted(&place, page.total_count == Some(0), page))
    }
}
