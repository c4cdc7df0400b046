//! Settings of the process itself: its state and its HTTP endpoint.

use std::path::PathBuf;
use std::time::Duration;

use super::Section;

#[derive(Clone, Debug)]
pub struct StateSettings {
    /// `None` if it is not set and the user has no home.
    pub directory: Option<PathBuf>,
    pub audit_retention: Duration,
}

impl StateSettings {
    pub(super) fn read(root: &mut Section<'_>) -> Self {
        let default = || dirs::state_dir().or_else(dirs::data_local_dir).map(|folder| folder.join("sluice"));
        let days = root.number("AuditRetentionDays", 1..=36_500).unwrap_or(90);
        Self {
            directory: root.file_path("StateDirectory").or_else(default),
            audit_retention: Duration::from_secs(days * 86_400),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct HttpSettings {
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
    pub behind_tls_proxy: bool,
    pub allowed_hosts: Vec<String>,
    pub allowed_origins: Vec<String>,
}

impl HttpSettings {
    pub(super) fn read(section: &mut Section<'_>) -> Self {
        let (certificate, key) = (section.file_path("Certificate"), section.file_path("Key"));
        if certificate.is_none() && key.is_some() {
            section.fault("Certificate", "is required with Key");
        }
        Self {
            certificate,
            key,
            behind_tls_proxy: section.flag("BehindTlsProxy").unwrap_or(false),
            allowed_hosts: section.texts("AllowedHosts"),
            allowed_origins: section.texts("AllowedOrigins"),
        }
    }
}
