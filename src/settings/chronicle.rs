//! How to reach Chronicle.

use std::path::PathBuf;
use std::time::Duration;

use secrecy::SecretString;

use super::Section;

/// The variables that Cratis's own tools read.
pub const ADDRESS_VARIABLE: &str = "CHRONICLE_CONNECTION_STRING";
const CONNECT_TIMEOUT_VARIABLE: &str = "CHRONICLE_CONNECT_TIMEOUT_SECONDS";

#[derive(Clone, Debug)]
pub struct ChronicleSettings {
    pub connection_string: Option<SecretString>,
    /// The value of [`ADDRESS_VARIABLE`].
    pub address_variable: Option<SecretString>,
    pub event_store: Option<String>,
    pub namespace: Option<String>,
    pub api_key: Option<SecretString>,
    /// The client id and its secret.
    pub client: Option<(String, SecretString)>,
    pub use_development_credentials: bool,
    /// The Cratis CLI's configuration, unless it is not to be used.
    pub cli_file: Option<PathBuf>,
    pub context: Option<String>,
    pub connect_timeout: Duration,
    pub call_timeout: Duration,
    pub max_reply_bytes: usize,
}

/// Takes nothing from this machine: no variable, and no context.
impl Default for ChronicleSettings {
    fn default() -> Self {
        Self {
            connection_string: None,
            address_variable: None,
            event_store: None,
            namespace: None,
            api_key: None,
            client: None,
            use_development_credentials: true,
            cli_file: None,
            context: None,
            connect_timeout: Duration::from_secs(5),
            call_timeout: Duration::from_secs(15),
            max_reply_bytes: 16 << 20,
        }
    }
}

impl ChronicleSettings {
    pub(super) fn read(root: &mut Section<'_>) -> Self {
        let defaults = Self::default();
        // Chronicle.Mcp retired this key, and old files still have it.
        root.has("ManagementPort");
        let connect_seconds = variable(CONNECT_TIMEOUT_VARIABLE).and_then(|seconds| seconds.trim().parse::<u16>().ok());
        let settings = Self {
            connection_string: root.secret("ConnectionString"),
            address_variable: variable(ADDRESS_VARIABLE).map(SecretString::from),
            event_store: root.text("EventStore"),
            namespace: root.text("Namespace"),
            api_key: root.secret("ApiKey"),
            client: client(root),
            use_development_credentials: root.flag("UseDevelopmentCredentials").unwrap_or(true),
            cli_file: cli_file(root),
            context: root.text("Context"),
            connect_timeout: connect_seconds.filter(|seconds| *seconds > 0).map_or(defaults.connect_timeout, seconds),
            call_timeout: root.number("CallTimeoutSeconds", 1..=600).map_or(defaults.call_timeout, seconds),
            max_reply_bytes: root.number("MaxReplyBytes", 1 << 16..=1 << 30).unwrap_or(defaults.max_reply_bytes),
        };
        if settings.context.is_some() && settings.cli_file.is_none() {
            root.fault(
                "Context",
                "needs the Cratis CLI's configuration, but UseCliConfiguration is false or there is no home folder",
            );
        }
        settings
    }

    /// Whether the user pointed at a Chronicle, rather than leaving it to be looked for.
    pub fn has_address(&self) -> bool {
        self.connection_string.is_some() || self.address_variable.is_some() || self.context.is_some()
    }
}

fn client(root: &mut Section<'_>) -> Option<(String, SecretString)> {
    let (id, secret) = (root.text("ClientId"), root.secret("ClientSecret"));
    match (&id, &secret) {
        (Some(_), None) => root.fault("ClientSecret", "is needed beside ClientId"),
        (None, Some(_)) => root.fault("ClientId", "is needed beside ClientSecret"),
        _ => {}
    }
    id.zip(secret)
}

fn cli_file(root: &mut Section<'_>) -> Option<PathBuf> {
    let (is_used, file) = (root.flag("UseCliConfiguration").unwrap_or(true), root.file_path("CliConfigurationPath"));
    file.or_else(|| Some(dirs::home_dir()?.join(".cratis").join("config.json"))).filter(|_| is_used)
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

fn seconds(count: u16) -> Duration {
    Duration::from_secs(count.into())
}
