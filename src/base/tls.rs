//! TLS for every connection that we make or accept.

use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, ServerConfig, SignatureScheme};

use super::{Failure, Result};

pub type Certificate = CertificateDer<'static>;

/// Which servers a client believes.
#[derive(Clone, Debug, Default)]
pub struct Trust {
    pub checks: Checks,
    /// Used in place of the system's authorities, unless empty.
    pub authorities: Vec<Certificate>,
    /// A server that presents exactly this is believed without further checks.
    pub pinned: Option<Certificate>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Checks {
    #[default]
    ChainAndName,
    ChainOnly,
    Nothing,
}

/// A certificate chain and its key.
#[derive(Debug)]
pub struct Identity {
    pub chain: Vec<Certificate>,
    pub key: PrivateKeyDer<'static>,
}

impl Identity {
    /// The two may be one file.
    pub fn from_pem_files(certificate: &Path, key: &Path) -> Result<Self> {
        let key = PrivateKeyDer::from_pem_file(key).map_err(|error| fault("cannot read the PEM private key", error))?;
        Ok(Self { chain: read_certificates(certificate)?, key })
    }
}

pub fn read_certificates(pem_file: &Path) -> Result<Vec<Certificate>> {
    let read = CertificateDer::pem_file_iter(pem_file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    match read.map_err(|error| fault("cannot read the PEM certificate", error))? {
        none if none.is_empty() => Err(Failure::unavailable("the certificate file holds no PEM certificate")),
        certificates => Ok(certificates),
    }
}

/// Loads the system's authorities if it needs them, which takes milliseconds: call it on first use.
pub fn client_config(trust: Trust, identity: Option<Identity>) -> Result<ClientConfig> {
    let provider = provider();
    let chain = (trust.checks != Checks::Nothing).then(|| {
        let mut roots = RootCertStore::empty();
        let system = trust.authorities.is_empty().then(|| rustls_native_certs::load_native_certs().certs);
        roots.add_parsable_certificates(system.unwrap_or(trust.authorities).into_iter().chain(trust.pinned.clone()));
        WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build()
    });
    let chain = chain.transpose().map_err(|error| fault("no certificate authority is trusted", error))?;
    let verifier = Verifier { chain, checks: trust.checks, pinned: trust.pinned, provider: provider.clone() };
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder =
        builder.map_err(|error| fault("TLS", error))?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    match identity {
        Some(Identity { chain, key }) => builder
            .with_client_auth_cert(chain, key)
            .map_err(|error| fault("the client certificate is unusable", error)),
        None => Ok(builder.with_no_client_auth()),
    }
}

/// Offers HTTP/2 and HTTP/1.1.
pub fn server_config(Identity { chain, key }: Identity) -> Result<Arc<ServerConfig>> {
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|error| fault("the server certificate is unusable", error))?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(config.into())
}

#[expect(deprecated, reason = "ring builds with a C compiler alone, on every platform")]
pub fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// Whether traffic to this host name or address stays on the machine.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.to_canonical().is_loopback())
}

fn fault(what: &str, cause: impl std::fmt::Display) -> Failure {
    Failure::unavailable(format!("{what}: {cause}"))
}

#[derive(Debug)]
struct Verifier {
    chain: Option<Arc<WebPkiServerVerifier>>,
    checks: Checks,
    pinned: Option<Certificate>,
    provider: Arc<CryptoProvider>,
}

type Verified<T> = Result<T, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Verified<ServerCertVerified> {
        use CertificateError::{NotValidForName, NotValidForNameContext};
        let chain = self.chain.as_ref().filter(|_| self.pinned.as_ref() != Some(presented));
        match chain.map(|chain| chain.verify_server_cert(presented, intermediates, name, ocsp, now)) {
            Some(Err(rustls::Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. })))
                if self.checks == Checks::ChainOnly =>
            {
                Ok(ServerCertVerified::assertion())
            }
            Some(verdict) => verdict,
            None => Ok(ServerCertVerified::assertion()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        verify_tls12_signature(message, certificate, signature, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        verify_tls13_signature(message, certificate, signature, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
