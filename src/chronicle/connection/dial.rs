//! Opens the socket to one host, and decides how far its certificate is checked.

use std::path::Path;
use std::sync::Arc;

use p12_keystore::{KeyStore, Pkcs12ImportPolicy};
use rustls::ClientConfig;
use rustls::pki_types::{PrivatePkcs8KeyDer, ServerName};
use secrecy::{ExposeSecret, SecretString};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::{Destination, Host, Http, Obstacle, Stage, TlsOptions};
use crate::base::tls::{self, Checks, Identity, Trust};
use crate::base::{Failure, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protection {
    Checked,
    Unchecked,
    Cleartext,
}

impl TlsOptions {
    /// The connection string decides. Where it does not, only a local server's certificate goes unchecked.
    pub fn protection(&self, host: &Host) -> Protection {
        let skips = self.skip_validation.unwrap_or(host.is_local() && self.ca_certificate.is_none());
        if skips { Protection::Unchecked } else { Protection::Checked }
    }
}

pub async fn dial(host: &Host, destination: &Destination) -> Result<Http, Obstacle> {
    let Destination { tls: options, max_reply_bytes, .. } = destination;
    let protection = options.protection(host);
    let name = ServerName::try_from(host.name.clone()).map_err(|error| Obstacle::unreachable(host, error))?;
    let socket = open(host).await?;
    let config = config(options, protection).map_err(|failure| {
        Obstacle::at(
            Stage::Tls,
            failure,
            "Check certificatePath, certificatePassword and caCertificatePath in the connection string.",
        )
    })?;
    let error = match TlsConnector::from(Arc::new(config)).connect(name, socket).await {
        Ok(stream) => return Http::over(Box::new(stream), host, protection, *max_reply_bytes).await,
        Err(error) => error,
    };
    let fix = match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(_)) => {
            "Name its authority with caCertificatePath in the connection string, and connect by a name that it holds."
        }
        // Chronicle 16 speaks TLS whatever the option says, and Cratis's tools set it by default. So TLS goes first.
        _ if options.allow_cleartext => {
            return Http::over(Box::new(open(host).await?), host, Protection::Cleartext, *max_reply_bytes).await;
        }
        _ => "Check the port. A server without TLS needs disableTls=true in the connection string.",
    };
    Err(Obstacle::at(Stage::Tls, format_args!("TLS with Chronicle at {host} failed: {error}"), fix))
}

async fn open(host: &Host) -> Result<TcpStream, Obstacle> {
    let socket = TcpStream::connect((host.name.as_str(), host.port)).await;
    socket
        .and_then(|socket| socket.set_nodelay(true).map(|()| socket))
        .map_err(|error| Obstacle::unreachable(host, error))
}

/// Made for each connection, so that a renewed certificate file is picked up.
fn config(options: &TlsOptions, protection: Protection) -> Result<ClientConfig> {
    let password = options.certificate_password.as_ref();
    let identity = options.client_certificate.as_deref().map(|file| identity(file, password)).transpose()?;
    let trust = Trust {
        checks: if protection == Protection::Checked { Checks::ChainAndName } else { Checks::Nothing },
        authorities: options.ca_certificate.as_deref().map(tls::read_certificates).transpose()?.unwrap_or_default(),
        pinned: identity.as_ref().and_then(|identity| identity.chain.first().cloned()),
    };
    let mut config = tls::client_config(trust, identity)?;
    config.alpn_protocols = vec![b"h2".into()];
    Ok(config)
}

/// A PKCS #12 file, or a PEM file with both the certificate and its key.
fn identity(file: &Path, password: Option<&SecretString>) -> Result<Identity> {
    const DER_SEQUENCE: u8 = 0x30;
    let unreadable =
        |cause: &dyn std::fmt::Display| Failure::unavailable(format!("The client certificate cannot be read: {cause}"));
    let bytes = std::fs::read(file).map_err(|error| unreadable(&error))?;
    if bytes.first() != Some(&DER_SEQUENCE) {
        return Identity::from_pem_files(file, file);
    }
    let password = password.map_or("", ExposeSecret::expose_secret);
    let store =
        KeyStore::from_pkcs12(&bytes, password, Pkcs12ImportPolicy::Strict).map_err(|error| unreadable(&error))?;
    let (_, entry) = store.private_key_chain().ok_or_else(|| unreadable(&"it holds no key"))?;
    Ok(Identity {
        chain: entry.certs().iter().map(|certificate| certificate.as_der().to_vec().into()).collect(),
        key: PrivatePkcs8KeyDer::from(entry.key().as_der().to_vec()).into(),
    })
}
