use std::path::Path;
use std::sync::Arc;

use p12_keystore::{KeyStore, KeyStoreEntry, PrivateKey, PrivateKeyChain};
use rcgen::{BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use serde_json::json;
use sluice::base::tls::provider;
use sluice::demo::chronicle::{API_KEY, Release, Simulator, shop};
use tempfile::TempDir;

use super::deployment;
use super::front::Proxy;
use crate::support::Answer;

/// A certificate authority, and a simulator for proxies to stand before.
struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    folder: TempDir,
    chronicle: Simulator,
}

impl Authority {
    fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "Test authority");
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        Self {
            issuer,
            folder: TempDir::new().unwrap(),
            chronicle: Simulator::start(Release::V16, shop::calm()).unwrap(),
        }
    }

    fn issue(&self, name: &str) -> (Certificate, KeyPair) {
        let key = KeyPair::generate().unwrap();
        (CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, &self.issuer).unwrap(), key)
    }

    fn proxy(&self, (certificate, key): &(Certificate, KeyPair), wants_client_certificate: bool) -> Proxy {
        let mut roots = RootCertStore::empty();
        roots.add(self.issuer.der().clone()).unwrap();
        let verifier = match wants_client_certificate {
            true => WebPkiClientVerifier::builder_with_provider(Arc::new(roots), provider()).build().unwrap(),
            false => WebPkiClientVerifier::no_client_auth(),
        };
        let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions().unwrap();
        let key = key.serialize_der().try_into().unwrap();
        let config = builder.with_client_cert_verifier(verifier).with_single_cert(vec![certificate.der().clone()], key);
        Proxy::before(&self.chronicle, Some(config.unwrap()))
    }

    /// The option, naming a new file with this content.
    fn file(&self, option: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.folder.path().join(uuid::Uuid::new_v4().to_string());
        std::fs::write(&path, content).unwrap();
        format!("{option}={}", Path::display(&path))
    }

    fn trusted(&self) -> String {
        self.file("caCertificatePath", self.issuer.pem())
    }
}

fn ask(address: &str, options: &str) -> Answer {
    deployment(&format!("chronicle://{address}?{options}")).launch(json!({})).call("list_jobs", json!({}))
}

#[test]
fn a_checked_certificate_needs_its_authority_and_the_right_name() {
    let authority = Authority::new();
    let (right, wrong) =
        (authority.proxy(&authority.issue("127.0.0.1"), false), authority.proxy(&authority.issue("other.test"), false));
    ask(&right.address, "skipTlsValidation=false").ends("unavailable").says("caCertificatePath");
    ask(&right.address, &Authority::new().trusted()).ends("unavailable").says("certificate");
    ask(&wrong.address, &authority.trusted()).ends("unavailable").says("other.test");
    // A bad certificate is no reason to go on without TLS.
    ask(&wrong.address, &format!("disableTls=true&{}", authority.trusted())).ends("unavailable").says("other.test");
    assert_eq!(authority.chronicle.tokens_issued(), 0);
    ask(&right.address, &authority.trusted()).ends("ok");
    ask(&wrong.address, &format!("skipTlsValidation=true&{}", authority.trusted())).ends("ok");
}

#[test]
fn a_client_certificate_comes_from_pem_or_pkcs12() {
    let authority = Authority::new();
    let proxy = authority.proxy(&authority.issue("127.0.0.1"), true);
    let (certificate, key) = authority.issue("sluice.test");
    let chain = [p12_keystore::Certificate::from_der(certificate.der()).unwrap()];
    let mut store = KeyStore::new();
    let entry = PrivateKeyChain::new(&b"id"[..], PrivateKey::from_der(&key.serialize_der()).unwrap(), chain);
    store.add_entry("sluice", KeyStoreEntry::PrivateKeyChain(entry));
    let pkcs12 = store.writer("HUSH").encryption_iterations(1).mac_iterations(1).write().unwrap();
    let pkcs12 = authority.file("certificatePath", pkcs12);

    ask(&proxy.address, "").ends("unavailable");
    ask(&proxy.address, &format!("{pkcs12}&certificatePassword=HUSH2"))
        .ends("unavailable")
        .says("certificatePassword")
        .omits("HUSH");
    ask(&proxy.address, &format!("{pkcs12}&certificatePassword=HUSH")).ends("ok");
    ask(&proxy.address, &authority.file("certificatePath", certificate.pem() + &key.serialize_pem())).ends("ok");
}

#[test]
fn a_server_that_presents_our_own_certificate_is_trusted() {
    let authority = Authority::new();
    let shared = authority.issue("shared.test");
    let ours = authority.file("certificatePath", shared.0.pem() + &shared.1.serialize_pem());
    let options = format!("skipTlsValidation=false&{ours}");
    ask(&authority.proxy(&shared, true).address, &options).ends("ok");
    ask(&authority.proxy(&authority.issue("127.0.0.1"), true).address, &options).ends("unavailable");
}

#[test]
fn cleartext_is_spoken_only_where_it_is_allowed_and_needed() {
    let chronicle = Simulator::start(Release::V19, shop::calm()).unwrap();
    let cleartext = Proxy::before(&chronicle, None);
    ask(&cleartext.address, &format!("apiKey={API_KEY}")).ends("unavailable").says("disableTls=true");
    ask(&cleartext.address, &format!("apiKey={API_KEY}&disableTls=true")).ends("ok");
    chronicle.world().client = ("ops".into(), "right".into());
    ask(&format!("ops:right@{}", cleartext.address), "disableTls=true").ends("chronicle_denied");
    assert_eq!(chronicle.tokens_issued(), 0, "a secret travelled without TLS");
    ask(&format!("ops:right@127.0.0.1:{}", chronicle.port()), "disableTls=true").ends("ok");
}
