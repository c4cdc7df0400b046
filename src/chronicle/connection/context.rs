//! The contexts in the Cratis CLI's `config.json`. Sluice only reads that file.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::Path;

use serde::{Deserialize, Deserializer};

use super::tokens::MARGIN;
use super::{ClientPair, Credentials, Servers};
use crate::base::clock::Timestamp;

const DEFAULT_NAME: &str = "default";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Context {
    #[serde(alias = "defaultServer", deserialize_with = "filled")]
    pub server: Option<String>,
    #[serde(alias = "defaultEventStore", deserialize_with = "filled")]
    pub event_store: Option<String>,
    #[serde(alias = "defaultNamespace", deserialize_with = "filled")]
    pub namespace: Option<String>,
    #[serde(deserialize_with = "filled")]
    client_id: Option<String>,
    #[serde(deserialize_with = "filled")]
    client_secret: Option<String>,
    #[serde(deserialize_with = "filled")]
    access_token: Option<String>,
    token_expiry: Option<String>,
    #[serde(deserialize_with = "filled")]
    token_server: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct File {
    #[serde(deserialize_with = "filled")]
    active_context: Option<String>,
    contexts: Option<HashMap<String, Context>>,
}

/// Continues a sentence about the file.
#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    #[error("cannot be read ({0})")]
    Unreadable(ErrorKind),
    #[error("is not valid at line {0}")]
    Malformed(usize),
    #[error("has no context of that name")]
    NoSuchContext,
    #[error("has an activeContext that is not among its contexts")]
    NoActiveContext,
    #[error("has a context with only one of clientId and clientSecret")]
    HalfPair,
}

impl Context {
    /// The context of this name, or the active one. None if no name is asked for and the CLI has no context.
    pub fn load(file: &Path, name: Option<&str>) -> Result<Option<Self>, Unusable> {
        let text = match std::fs::read_to_string(file) {
            Err(error) if error.kind() == ErrorKind::NotFound && name.is_none() => return Ok(None),
            text => text.map_err(|error| Unusable::Unreadable(error.kind()))?,
        };
        let text = text.trim_start_matches('\u{feff}');
        let malformed = |error: serde_json::Error| Unusable::Malformed(error.line());
        let File { active_context, contexts } = serde_json::from_str(text).map_err(malformed)?;
        // Before there were contexts, the file itself was the only one.
        let flat = || serde_json::from_str(text).map(|context| HashMap::from([(DEFAULT_NAME.into(), context)]));
        let mut contexts = contexts.map_or_else(flat, Ok).map_err(malformed)?;
        match (name, active_context.as_deref()) {
            (Some(name), _) => contexts.remove(name).map(Some).ok_or(Unusable::NoSuchContext),
            (None, None | Some(DEFAULT_NAME)) => Ok(contexts.remove(DEFAULT_NAME)),
            (None, Some(active)) => contexts.remove(active).map(Some).ok_or(Unusable::NoActiveContext),
        }
    }

    /// The saved login while it lasts, then the context's own pair, then `fallback`.
    pub fn credentials(
        &self,
        servers: &Servers,
        fallback: Option<ClientPair>,
    ) -> Result<Option<Credentials>, Unusable> {
        let then = match (&self.client_id, &self.client_secret) {
            (Some(id), Some(secret)) => Some(ClientPair { id: id.clone(), secret: secret.as_str().into() }),
            (None, None) => fallback,
            _ => return Err(Unusable::HalfPair),
        };
        let is_for_these =
            self.token_server.as_ref().is_none_or(|server| server.eq_ignore_ascii_case(&servers.to_string()));
        let expires = self.token_expiry.as_ref().and_then(|expiry| expiry.parse::<Timestamp>().ok());
        Ok(match (&self.access_token, expires) {
            (Some(token), Some(expires)) if is_for_these && Timestamp::now().plus(MARGIN) < expires => {
                Some(Credentials::Login { token: token.as_str().into(), expires, then })
            }
            _ => then.map(Credentials::Client),
        })
    }
}

fn filled<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<String>::deserialize(deserializer)?.filter(|text| !text.trim().is_empty()))
}
