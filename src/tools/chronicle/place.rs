//! The arguments that Chronicle's tools share.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;
use uuid::fmt::Hyphenated;

use crate::base::{Code, Failure, Result, Scope};
use crate::chronicle::{Namespace, Store};
use crate::policy::Claim;
use crate::tools::Call;

const MOST_NAMESPACES_NAMED: usize = 5;

// Flatten it into the arguments of a tool that works in one namespace.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Place {
    /// Default: the configured store.
    pub event_store: Option<String>,
    /// Default: the configured namespace.
    pub namespace: Option<String>,
}

// Flatten it into the arguments of a tool that reads what a whole store shares.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InStore {
    /// Default: the configured store.
    pub event_store: Option<String>,
}

/// An answer that says where else to look, if it found nothing in a namespace that the caller did not choose.
#[derive(Serialize)]
pub struct Hinted<T> {
    #[serde(flatten)]
    answer: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
}

impl Place {
    pub fn scope(&self, call: &Call) -> Result<Scope> {
        Ok(call.chronicle()?.scope(self.event_store.as_deref(), self.namespace.as_deref()))
    }

    pub async fn open<'a>(&self, call: &'a Call<'_>) -> Result<Namespace<'a>> {
        let store = InStore { event_store: self.event_store.clone() }.open(call).await?;
        let opened = store.namespace(&self.scope(call)?.namespace).await;
        opened.map_err(|failure| of_default("namespace", &self.namespace, failure))
    }

    /// Says which namespace was read and which others exist, if the caller named none. A service with tenants leaves
    /// its default namespace unused, and an empty answer from there reads as good news.
    fn elsewhere(&self, opened: &Namespace<'_>) -> Option<String> {
        let others = given(&self.namespace).is_none().then(|| opened.siblings()).filter(|others| !others.is_empty())?;
        let named = others.get(..MOST_NAMESPACES_NAMED).unwrap_or(&others);
        let more = if named.len() < others.len() { " and more: see list_namespaces" } else { "" };
        Some(format!(
            "No namespace was named, so this is only about {}. {} also has {}{more}.",
            opened.name(),
            opened.store().name(),
            named.join(", ")
        ))
    }

    pub fn hinted<T>(&self, opened: &Namespace<'_>, is_empty: bool, answer: T) -> Hinted<T> {
        Hinted { answer, hint: is_empty.then(|| self.elsewhere(opened)).flatten() }
    }

    /// `not_found`, for an id that the namespace does not have.
    pub(super) fn lacks(&self, opened: &Namespace<'_>, kind: &str, advice: &str) -> Failure {
        let hint = self.elsewhere(opened).map(|hint| hint + " ").unwrap_or_default();
        Failure::not_found(format!("No {kind} has this id here. {hint}{advice}"))
    }

    /// A claim on the one thing that `id` names, by the caller's exact text.
    pub fn claim(&self, call: &Call, id: &str) -> Result<Claim> {
        Ok(Claim::one(self.scope(call)?, id))
    }
}

impl InStore {
    pub fn scope(&self, call: &Call) -> Result<Scope> {
        Ok(call.chronicle()?.scope(self.event_store.as_deref(), Some(Scope::ALL)))
    }

    pub async fn open<'a>(&self, call: &'a Call<'_>) -> Result<Store<'a>> {
        let opened = call.chronicle()?.store(&self.scope(call)?.store).await;
        opened.map_err(|failure| of_default("eventStore", &self.event_store, failure))
    }
}

/// A caller that gave no name is told whose name it is that does not exist.
fn of_default(argument: &str, name: &Option<String>, failure: Failure) -> Failure {
    if failure.code() != Code::NotFound || given(name).is_some() {
        return failure;
    }
    failure.with("hint", format!("That is the configured default. Give {argument}."))
}

/// Only the form with hyphens, so that one id has no spellings that a grant would tell apart but for case.
pub fn guid(argument: &str, text: &str) -> Result<Uuid> {
    let malformed = |_| {
        Failure::invalid_argument(format!("{argument} must be a GUID, such as 01234567-89ab-cdef-0123-456789abcdef."))
    };
    text.parse().map(Hyphenated::into_uuid).map_err(malformed)
}

pub fn is_guid(text: &str) -> bool {
    guid("", text).is_ok()
}

/// An optional name. Blank means omitted.
pub fn given(name: &Option<String>) -> Option<&str> {
    name.as_deref().filter(|name| !name.trim().is_empty())
}

/// A name that must be there.
pub fn filled<'a>(argument: &str, name: &'a str) -> Result<&'a str> {
    if name.trim().is_empty() { Err(Failure::invalid_argument(format!("{argument} is blank."))) } else { Ok(name) }
}
