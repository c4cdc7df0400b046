//! How to reach a Marten or Wolverine service.

mod connection_string;

use std::time::Duration;

pub use connection_string::{ConnectionString, ConnectionStringError, Host, Password, SslMode};
use secrecy::{ExposeSecret, SecretString};

use super::Section;

const DEFAULT_SQL_SECONDS: u64 = 5;

#[derive(Clone, Debug)]
pub struct ServiceSettings {
    pub connection_string: ConnectionString,
    /// Those that no tenant table lists, or lists under an address that is of no use here.
    pub databases: Vec<FurtherDatabase>,
    /// The service's own, where it shares a database. Empty for all.
    pub schemas: Vec<String>,
    pub enable_sql_query: bool,
    pub statement_timeout: Duration,
    pub tenant_template: Option<TenantTemplate>,
}

#[derive(Clone, Debug)]
pub struct FurtherDatabase {
    pub connection_string: ConnectionString,
    pub tenants: Vec<String>,
}

/// The connection string of a new tenant, but for the name of its database.
#[derive(Clone, Debug)]
pub struct TenantTemplate(SecretString);

impl ServiceSettings {
    pub(super) fn read(section: &mut Section<'_>) -> Self {
        let further = |section: &mut Section<'_>| FurtherDatabase {
            connection_string: connection_string(section),
            tenants: section.texts("Tenants"),
        };
        Self {
            connection_string: connection_string(section),
            databases: section.list("Databases", further).unwrap_or_default(),
            schemas: section.texts("Schemas"),
            enable_sql_query: section.flag("EnableSqlQuery").unwrap_or(false),
            statement_timeout: Duration::from_secs(
                section.number("MaxSqlSeconds", 1..=120).unwrap_or(DEFAULT_SQL_SECONDS),
            ),
            tenant_template: section.parsed("TenantConnectionTemplate", TenantTemplate::parse),
        }
    }
}

fn connection_string(section: &mut Section<'_>) -> ConnectionString {
    const KEY: &str = "ConnectionString";
    let parsed = section.text(KEY).ok_or_else(|| "is required".to_owned()).and_then(|text| parse(&text));
    parsed.map_err(|cause| section.fault(KEY, cause)).unwrap_or_default()
}

fn parse(text: &str) -> Result<ConnectionString, String> {
    text.parse().map_err(|error| format!("is not a PostgreSQL connection string: {error}"))
}

impl TenantTemplate {
    const PLACEHOLDER: &str = "{database}";

    fn parse(text: &str) -> Result<Self, String> {
        if text.starts_with("postgres") {
            return Err("must be in Npgsql's Keyword=Value form, since the service reads it too".into());
        }
        if !parse(text)?.database.contains(Self::PLACEHOLDER) {
            return Err(format!("must have {} in its Database", Self::PLACEHOLDER));
        }
        Ok(Self(text.into()))
    }

    /// None unless the name is one that cannot add a keyword of its own.
    pub fn fill(&self, database: &str) -> Option<SecretString> {
        let is_plain = database.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        (is_plain && (1..=63).contains(&database.len()))
            .then(|| self.0.expose_secret().replace(Self::PLACEHOLDER, database).into())
    }
}
