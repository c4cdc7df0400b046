//! Who may talk to the hub. Tokens are looked up at each use, so a revocation needs no restart.

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension, Row, params};
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;

use super::store;
use crate::base::clock::Timestamp;
use crate::base::{Failure, Result, names, token};

const MAX_NAME_BYTES: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase", tag = "role", content = "environment")]
pub enum Role {
    /// Speaks OpAMP and sends telemetry, as a member of this environment.
    Collector(Arc<str>),
    /// Calls the API, but changes nothing.
    Read,
    /// Calls all of the API.
    Change,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Issued {
    pub name: String,
    #[serde(flatten)]
    pub role: Role,
    pub created_at: Timestamp,
}

pub struct Tokens(Mutex<Connection>);

impl Tokens {
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self(Mutex::new(store::connect(folder)?)))
    }

    /// The token itself is returned once, and stored nowhere.
    pub fn issue(&self, name: &str, role: &Role) -> Result<SecretString> {
        check_name("A token's name", name)?;
        let (kind, environment) = match role {
            Role::Collector(environment) => ("collector", Some(check_name("An environment", environment)?)),
            Role::Read => ("read", None),
            Role::Change => ("change", None),
        };
        let secret = token::generate(&format!("sluice_hub_{kind}"))?;
        let added = self.0.lock().execute(
            "INSERT INTO tokens VALUES (?, ?, ?, ?, ?) ON CONFLICT (name) DO NOTHING",
            params![name, kind, environment, token::sha256_hex(secret.expose_secret()), Timestamp::now().unix_millis()],
        )?;
        if added == 0 {
            return Err(Failure::refused(format!("A token named '{name}' exists. Revoke it, or pick another name.")));
        }
        Ok(secret)
    }

    pub fn revoke(&self, name: &str) -> Result<()> {
        if self.0.lock().execute("DELETE FROM tokens WHERE name = ?", [name])? > 0 {
            return Ok(());
        }
        let nearest = names::nearest(name, self.list()?.iter().map(|token| &token.name));
        let hint = nearest.first().map(|name| format!(" The nearest is '{name}'.")).unwrap_or_default();
        Err(Failure::not_found(format!("No token has that name.{hint}")))
    }

    pub fn list(&self) -> Result<Vec<Issued>> {
        let connection = self.0.lock();
        let mut query = connection.prepare("SELECT role, environment, name, created_at FROM tokens ORDER BY name")?;
        let issued = |row: &Row| Ok(Issued { role: role(row)?, name: row.get(2)?, created_at: store::time(row, 3)? });
        Ok(query.query_map([], issued)?.collect::<Result<_, _>>()?)
    }

    /// `None` for a token that is missing, unknown or revoked.
    pub(super) fn role_of(&self, token: Option<&str>) -> Result<Option<Role>> {
        let Some(digest) = token.map(token::sha256_hex) else { return Ok(None) };
        let connection = self.0.lock();
        let mut query = connection.prepare_cached("SELECT role, environment FROM tokens WHERE sha256 = ?")?;
        Ok(query.query_row([digest], role).optional()?)
    }
}

fn role(row: &Row) -> rusqlite::Result<Role> {
    Ok(match row.get_ref(0)?.as_str()? {
        "collector" => Role::Collector(row.get(1)?),
        "change" => Role::Change,
        _ => Role::Read,
    })
}

fn check_name<'a>(what: &str, name: &'a str) -> Result<&'a str> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    if is_plain && (1..=MAX_NAME_BYTES).contains(&name.len()) {
        return Ok(name);
    }
    Err(Failure::invalid_argument(format!("{what} is 1 to {MAX_NAME_BYTES} letters, digits, '-', '_' or '.'.")))
}
