//! How to reach Chronicle.

use secrecy::SecretString;

use super::Section;

#[derive(Clone, Debug, Default)]
pub struct ChronicleSettings {
    pub connection_string: Option<SecretString>,
    pub event_store: Option<String>,
    pub namespace: Option<String>,
    pub use_cli_configuration: bool,
}

impl ChronicleSettings {
    pub(super) fn read(root: &mut Section<'_>) -> Self {
        Self {
            connection_string: root.secret("ConnectionString"),
            event_store: root.text("EventStore"),
            namespace: root.text("Namespace"),
            use_cli_configuration: root.flag("UseCliConfiguration").unwrap_or(true),
        }
    }
}
