//! How to reach a gRPC server: the hub, or a trace store.

use std::path::PathBuf;
use std::time::Duration;

use secrecy::SecretString;
use url::Url;

use super::Section;
use crate::base::tls;

/// A gRPC server that may want a bearer token.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub host: String,
    pub port: u16,
    pub uses_tls: bool,
    pub token: Option<SecretString>,
    /// Trusted in place of the system's authorities.
    pub certificate_authority: Option<PathBuf>,
    pub timeout: Duration,
}

impl Endpoint {
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

    /// `None` if no address is given.
    pub(super) fn read(section: &mut Section<'_>, usual_port: u16) -> Option<Self> {
        let address = section.parsed("Address", |text| address(text, usual_port));
        let token = section.parsed("Token", |token| {
            let is_plain = token.bytes().all(|byte| byte.is_ascii_graphic());
            is_plain.then(|| SecretString::from(token)).ok_or("must be printable ASCII, without spaces")
        });
        let certificate_authority = section.file_path("CertificateAuthority");
        let timeout = section.number("TimeoutSeconds", 1..=300).map_or(Self::DEFAULT_TIMEOUT, Duration::from_secs);
        if token.is_some() && !section.has("Address") {
            section.fault("Address", "is required with Token");
        }
        let (host, port, uses_tls) = address?;
        if token.is_some() && !uses_tls && !tls::is_loopback(&host) {
            section.fault("Address", "must be https, since the token would cross the network");
        }
        Some(Self { host, port, uses_tls, token, certificate_authority, timeout })
    }
}

fn address(text: &str, usual_port: u16) -> Result<(String, u16, bool), String> {
    let fault = || format!("must be a scheme, a host and a port, such as http://localhost:{usual_port}");
    let url = Url::parse(text).ok().filter(|url| {
        let is_bare =
            url.path() == "/" && url.query().is_none() && url.username().is_empty() && url.password().is_none();
        is_bare && matches!(url.scheme(), "http" | "https")
    });
    let url = url.ok_or_else(fault)?;
    let host = url.host_str().ok_or_else(fault)?.trim_matches(['[', ']']).to_owned();
    Ok((host, url.port_or_known_default().ok_or_else(fault)?, url.scheme() == "https"))
}
