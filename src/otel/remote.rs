//! A gRPC server that is reached on first use, with a token and under a deadline.

use std::sync::Arc;

use parking_lot::Mutex;
use secrecy::ExposeSecret;
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::Channel;
use tonic::{Code, Request, Status};

use crate::base::doctor::Check;
use crate::base::grpc::Address;
use crate::base::{self, Failure, Result, tls};
use crate::settings::Endpoint;

/// What `sluice doctor` adds about a setting that it finds at fault.
pub struct Advice {
    pub address: &'static str,
    pub token: &'static str,
}

pub struct Remote {
    endpoint: Endpoint,
    channel: Mutex<Option<Channel>>,
}

impl Remote {
    pub fn new(endpoint: Endpoint) -> Self {
        Self { endpoint, channel: Mutex::new(None) }
    }

    pub fn address(&self) -> String {
        let Endpoint { host, port, uses_tls, .. } = &self.endpoint;
        let authority = Address { host: host.clone(), port: *port, tls: None }.authority();
        format!("{}://{authority}", if *uses_tls { "https" } else { "http" })
    }

    pub fn channel(&self) -> Result<Channel> {
        let mut channel = self.channel.lock();
        if let Some(channel) = &*channel {
            return Ok(channel.clone());
        }
        let Endpoint { host, port, uses_tls, certificate_authority, .. } = &self.endpoint;
        let tls = uses_tls.then(|| {
            let authorities = certificate_authority.as_deref().map(tls::read_certificates).transpose()?;
            tls::client_config(tls::Trust { authorities: authorities.unwrap_or_default(), ..Default::default() }, None)
        });
        let address = Address { host: host.clone(), port: *port, tls: tls.transpose()?.map(Arc::new) };
        Ok(channel.insert(address.channel()?).clone())
    }

    pub fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        let header = self.endpoint.token.as_ref().map(|token| format!("Bearer {}", token.expose_secret()));
        if let Some(Ok(mut header)) = header.map(AsciiMetadataValue::try_from) {
            header.set_sensitive(true);
            request.metadata_mut().insert("authorization", header);
        }
        request
    }

    /// After a call that hangs or breaks, the next one starts on a new connection.
    pub async fn in_time<T>(&self, call: impl Future<Output = Result<T, Status>>) -> Result<T, Status> {
        let result = tokio::time::timeout(self.endpoint.timeout, call).await;
        let result = result.unwrap_or_else(|_| Err(Status::deadline_exceeded("no answer in time")));
        if result.as_ref().is_err_and(|status| status.code() == Code::DeadlineExceeded || is_broken(status)) {
            self.channel.lock().take();
        }
        result
    }

    /// What `sluice doctor` says of the connection, given how a call went. `setting` is its section.
    pub fn diagnose(&self, setting: &str, outcome: Result<String>, advice: Advice) -> Vec<Check> {
        let (subject, address) = (|part| format!("{setting}: {part}"), self.address());
        let is_private = self.endpoint.uses_tls || tls::is_loopback(&self.endpoint.host);
        let is_about_tls = |failure: &Failure| failure.message().contains("certificate");
        match outcome {
            Ok(found) if is_private => vec![Check::ok(subject("connection"), format!("{address} {found}"))],
            Ok(found) => vec![
                Check::ok(subject("connection"), format!("{address} {found}")),
                Check::warning(subject("TLS"), "answers cross the network unencrypted", "Use an https address."),
            ],
            Err(failure) => {
                let (part, fix) = match failure.code() {
                    base::Code::BackendDenied => ("credentials", format!("Set {setting}:Token to {}.", advice.token)),
                    _ if is_about_tls(&failure) => (
                        "TLS",
                        format!("Set {setting}:CertificateAuthority to the PEM file of the server's authority."),
                    ),
                    _ => ("connection", format!("Check {setting}:Address. {}", advice.address)),
                };
                vec![Check::failed(subject(part), format!("{address}: {failure}"), fix)]
            }
        }
    }
}

/// Whether the connection failed, rather than the server answering with an error.
fn is_broken(status: &Status) -> bool {
    std::error::Error::source(status).is_some()
}
