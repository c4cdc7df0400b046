//! The bearer token of each call. Chronicle appends an audit event for every token that it issues, so one token serves
//! all calls until it runs out. It stays in memory.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::{HeaderValue, StatusCode};
use secrecy::ExposeSecret;
use serde::Deserialize;
use tokio::sync::Mutex;

use super::fault::FIX_CREDENTIALS;
use super::{ClientPair, Credentials, Destination, Fault, Http, Obstacle, Protection};
use crate::base::clock::Timestamp;

/// A token is replaced this long before it expires.
pub const MARGIN: Duration = Duration::from_secs(60);
const ASSUMED_LIFETIME_SECONDS: u64 = 3600;

#[derive(Default)]
pub struct Tokens {
    issued: Mutex<Option<Issued>>,
    is_login_refused: AtomicBool,
}

struct Issued {
    header: HeaderValue,
    /// By the wall clock, which goes on while a laptop sleeps.
    renew_at: Timestamp,
}

#[derive(Deserialize)]
struct Grant {
    access_token: String,
    expires_in: Option<u64>,
}

impl Tokens {
    /// The value of the `authorization` header.
    pub async fn current(&self, http: &Http, destination: &Destination) -> Result<Option<HeaderValue>, Fault> {
        let pair = match &destination.credentials {
            Credentials::Anonymous => return Ok(None),
            Credentials::ApiKey(key) => return bearer(key.expose_secret()).map(Some),
            Credentials::Login { token, expires, .. } if self.trusts_login_until(*expires) => {
                return bearer(token.expose_secret()).map(Some);
            }
            Credentials::Login { then: None, .. } => {
                return Err(Obstacle::denied(
                    "The Cratis CLI's login has expired",
                    "Log in again, and restart Sluice.",
                )
                .into());
            }
            Credentials::Client(pair) | Credentials::Login { then: Some(pair), .. } => pair,
        };
        match http.protection {
            Protection::Cleartext if pair.is_development() => return Ok(None),
            Protection::Cleartext => {
                return Err(
                    Obstacle::denied("A client secret is never sent without TLS", "Turn TLS on in Chronicle.").into()
                );
            }
            Protection::Checked | Protection::Unchecked => {}
        }
        let mut issued = self.issued.lock().await;
        if issued.as_ref().is_none_or(|issued| issued.renew_at <= Timestamp::now()) {
            *issued = Some(Box::pin(exchange(http, pair)).await?);
        }
        Ok(issued.as_ref().map(|issued| issued.header.clone()))
    }

    /// Drops a token that the server refused. True if asking again gives another.
    pub async fn forget(&self, refused: Option<&HeaderValue>, credentials: &Credentials) -> bool {
        if !matches!(credentials, Credentials::Client(_) | Credentials::Login { then: Some(_), .. }) {
            return false;
        }
        self.is_login_refused.store(true, Ordering::Relaxed);
        self.issued.lock().await.take_if(|issued| Some(&issued.header) == refused);
        true
    }

    fn trusts_login_until(&self, expires: Timestamp) -> bool {
        !self.is_login_refused.load(Ordering::Relaxed) && Timestamp::now().plus(MARGIN) < expires
    }
}

async fn exchange(http: &Http, pair: &ClientPair) -> Result<Issued, Fault> {
    let form = url::form_urlencoded::Serializer::new(String::new())
        .append_pair("grant_type", "client_credentials")
        .append_pair("client_id", &pair.id)
        .append_pair("client_secret", pair.secret.expose_secret())
        .finish();
    let grant: Grant = match http.post_form("/connect/token", form).await? {
        (StatusCode::OK, body) => serde_json::from_slice(&body).map_err(|_| Fault::Garbled)?,
        (StatusCode::BAD_REQUEST | StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => {
            let whose = if pair.is_development() { "the development client" } else { "our client id and secret" };
            return Err(Obstacle::denied(format_args!("Chronicle refused {whose}"), FIX_CREDENTIALS).into());
        }
        (StatusCode::NOT_FOUND, _) => {
            let fix = "Check the port. A server without authentication needs auth=none in the connection string.";
            return Err(Obstacle::at(super::Stage::Credentials, "The server issues no tokens", fix).into());
        }
        (status, _) => return Err(Fault::Unavailable(format!("its token endpoint answered {status}"))),
    };
    let lifetime = Duration::from_secs(grant.expires_in.unwrap_or(ASSUMED_LIFETIME_SECONDS));
    let renew_at = Timestamp::now().plus(lifetime.saturating_sub(MARGIN).max(lifetime / 2));
    Ok(Issued { header: bearer(&grant.access_token)?, renew_at })
}

fn bearer(token: &str) -> Result<HeaderValue, Fault> {
    let mut header = HeaderValue::try_from(format!("Bearer {}", token.trim()))
        .map_err(|_| Obstacle::denied("The key has a character that a header cannot carry", FIX_CREDENTIALS))?;
    header.set_sensitive(true);
    Ok(header)
}
