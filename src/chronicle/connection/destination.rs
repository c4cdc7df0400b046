//! From the settings and the Cratis CLI's context to one address and one set of credentials.

use std::time::Duration;

use secrecy::ExposeSecret;

use super::context::{Context, Unusable};
use super::{ClientPair, ConnectionString, Credentials, Host, Malformed, Servers, TlsOptions};
use crate::base::Scope;
use crate::settings::chronicle::{ADDRESS_VARIABLE, ChronicleSettings};
use crate::settings::{Fault, Profile};

const CLI_FILE: &str = "the Cratis CLI's config.json";

#[derive(Debug)]
pub struct Destination {
    pub servers: Servers,
    /// Where the address came from.
    pub origin: &'static str,
    pub credentials: Credentials,
    pub tls: TlsOptions,
    pub shuffle: bool,
    pub name_server: Option<Host>,
    pub connect_timeout: Duration,
    pub call_timeout: Duration,
    pub max_reply_bytes: usize,
}

impl Destination {
    /// Also gives the default store and namespace.
    pub fn resolve(settings: &ChronicleSettings, profile: Profile) -> Result<(Self, Scope), Fault> {
        let given = given_address(settings)?;
        let context = match load_context(settings, profile) {
            // A file that nothing depends on is not in the way.
            Err(_) if given.is_some() && settings.context.is_none() => None,
            loaded => loaded?,
        };
        let (string, origin, is_contexts_server) = match (given, context.as_ref().map(address_of)) {
            (Some((mut string, origin)), Some(Ok(own))) if own.servers.same_as(&string.servers) => {
                let is_named = settings.api_key.is_some() || settings.client.is_some();
                string.credentials = string.credentials.or(own.credentials.filter(|_| !is_named));
                (string, origin, true)
            }
            (Some((string, origin)), _) => (string, origin, false),
            (None, Some(own)) => (own?, "the Cratis CLI's context", true),
            (None, None) => (ConnectionString::default(), "the default", false),
        };
        let ConnectionString { servers, credentials: embedded, tls, shuffle, name_server, has_unknown_option } = string;
        if has_unknown_option {
            tracing::warn!("the connection string has an option that Sluice does not know, and ignores");
        }
        let credentials = match embedded {
            Some(credentials) => credentials,
            None => credentials(settings, context.as_ref().filter(|_| is_contexts_server), &servers)?,
        };
        let Context { event_store, namespace, .. } = context.unwrap_or_default();
        let defaults = Scope::new(
            settings.event_store.clone().or(event_store).unwrap_or_else(|| "default".into()),
            settings.namespace.clone().or(namespace).unwrap_or_else(|| "Default".into()),
        );
        let ChronicleSettings { connect_timeout, call_timeout, max_reply_bytes, .. } = *settings;
        Ok((
            Self {
                servers,
                origin,
                credentials,
                tls,
                shuffle,
                name_server,
                connect_timeout,
                call_timeout,
                max_reply_bytes,
            },
            defaults,
        ))
    }
}

fn given_address(settings: &ChronicleSettings) -> Result<Option<(ConnectionString, &'static str)>, Fault> {
    if let Some(text) = &settings.connection_string {
        let string = text
            .expose_secret()
            .parse()
            .map_err(|cause: Malformed| Fault::at("ConnectionString", cause.to_string()))?;
        return Ok(Some((string, "ConnectionString")));
    }
    let Some(text) = &settings.address_variable else { return Ok(None) };
    let string = text.expose_secret().parse().map_err(|cause: Malformed| fault_of(ADDRESS_VARIABLE, cause))?;
    Ok(Some((string, ADDRESS_VARIABLE)))
}

/// Under Mutation only a named context counts, so that switching contexts cannot carry a grant to another server.
fn load_context(settings: &ChronicleSettings, profile: Profile) -> Result<Option<Context>, Fault> {
    let name = settings.context.as_deref();
    let Some(file) = settings.cli_file.as_ref().filter(|_| name.is_some() || profile != Profile::Mutation) else {
        return Ok(None);
    };
    Context::load(file, name).map_err(|cause| match name {
        Some(_) => Fault::at("Context", format!("names a context, but {CLI_FILE} {cause}")),
        None => unusable(cause),
    })
}

fn address_of(context: &Context) -> Result<ConnectionString, Fault> {
    let parsed = context.server.as_deref().map(str::parse).transpose();
    Ok(parsed
        .map_err(|cause: Malformed| fault_of("the server of the Cratis CLI's context", cause))?
        .unwrap_or_default())
}

/// Those that apply when the connection string has none. `context` is given only if the servers are its own.
fn credentials(
    settings: &ChronicleSettings,
    context: Option<&Context>,
    servers: &Servers,
) -> Result<Credentials, Fault> {
    if let Some(key) = &settings.api_key {
        return Ok(Credentials::ApiKey(key.clone()));
    }
    if let Some((id, secret)) = settings.client.clone() {
        return Ok(Credentials::Client(ClientPair { id, secret }));
    }
    let development = settings.use_development_credentials.then(ClientPair::development);
    let found = match context {
        Some(context) => context.credentials(servers, development).map_err(unusable)?,
        None => development.map(Credentials::Client),
    };
    found.ok_or_else(|| Fault::at("UseDevelopmentCredentials", "is false, and no other credentials are given"))
}

fn unusable(cause: Unusable) -> Fault {
    fault_of(CLI_FILE, format_args!("{cause}; mend it, or set UseCliConfiguration to false"))
}

fn fault_of(subject: &str, cause: impl std::fmt::Display) -> Fault {
    Fault { subject: subject.into(), cause: cause.to_string() }
}
