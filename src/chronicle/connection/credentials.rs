//! Who we say we are.

use secrecy::{ExposeSecret, SecretString};

use crate::base::clock::Timestamp;

/// The public pair that a development server accepts.
const DEVELOPMENT_PAIR: (&str, &str) = ("chronicle-dev-client", "chronicle-dev-secret");

#[derive(Clone, Debug)]
pub enum Credentials {
    Anonymous,
    /// A ready bearer token.
    ApiKey(SecretString),
    /// Exchanged for a token.
    Client(ClientPair),
    /// The token of a login with the Cratis CLI, and what to use once it has run out.
    Login {
        token: SecretString,
        expires: Timestamp,
        then: Option<ClientPair>,
    },
}

#[derive(Clone, Debug)]
pub struct ClientPair {
    pub id: String,
    pub secret: SecretString,
}

impl ClientPair {
    pub(super) fn development() -> Self {
        Self { id: DEVELOPMENT_PAIR.0.into(), secret: DEVELOPMENT_PAIR.1.into() }
    }

    pub(super) fn is_development(&self) -> bool {
        (self.id.as_str(), self.secret.expose_secret()) == DEVELOPMENT_PAIR
    }
}

impl Credentials {
    pub fn is_development_pair(&self) -> bool {
        matches!(self, Self::Client(pair) if pair.is_development())
    }

    /// Their kind, without any part of them.
    pub fn describe(&self) -> &'static str {
        match self {
            Self::Anonymous => "no credentials",
            Self::ApiKey(_) => "the API key",
            Self::Client(_) if self.is_development_pair() => "the development client",
            Self::Client(_) => "the client id and secret",
            Self::Login { .. } => "the Cratis CLI's login",
        }
    }
}
