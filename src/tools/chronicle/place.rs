//! The arguments that Chronicle's tools share.

use schemars::JsonSchema;
use serde::Deserialize;
use uuid::Uuid;
use uuid::fmt::Hyphenated;

use crate::base::{Failure, Result, Scope};
use crate::chronicle::{Namespace, Store};
use crate::policy::Claim;
use crate::tools::Call;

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

impl Place {
    pub fn scope(&self, call: &Call) -> Result<Scope> {
        Ok(call.chronicle()?.scope(self.event_store.as_deref(), self.namespace.as_deref()))
    }

    pub async fn open<'a>(&self, call: &'a Call<'_>) -> Result<Namespace<'a>> {
        call.chronicle()?.open(&self.scope(call)?).await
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
        call.chronicle()?.store(&self.scope(call)?.store).await
    }
}

/// Only the form with hyphens, so that one id has no spellings that a grant would tell apart but for case.
pub fn guid(argument: &str, text: &str) -> Result<Uuid> {
    let malformed = |_| {
        Failure::invalid_argument(format!("{argument} must be a GUID, such as 01234567-89ab-cdef-0123-456789abcdef."))
    };
    text.parse().map(Hyphenated::into_uuid).map_err(malformed)
}

/// An optional name. Blank means omitted.
pub fn given(name: &Option<String>) -> Option<&str> {
    name.as_deref().filter(|name| !name.trim().is_empty())
}

/// A name that must be there.
pub(super) fn filled<'a>(argument: &str, name: &'a str) -> Result<&'a str> {
    if name.trim().is_empty() { Err(Failure::invalid_argument(format!("{argument} is blank."))) } else { Ok(name) }
}
