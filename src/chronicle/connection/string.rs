//! Chronicle's connection string: `chronicle[+srv]://[id:secret@]host[:port][,host…][/][?options]`.

use std::fmt;
use std::net::Ipv6Addr;
use std::path::PathBuf;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use secrecy::SecretString;

use super::credentials::{ClientPair, Credentials};
use crate::base::tls;

const DEFAULT_PORT: u16 = 35000;
const DNS_PORT: u16 = 53;
const MAX_LENGTH: usize = 16 * 1024;

#[derive(Debug, Default)]
pub struct ConnectionString {
    pub servers: Servers,
    pub credentials: Option<Credentials>,
    pub tls: TlsOptions,
    /// Whether to start at a random host. One connection serves every call, so there is nothing else to balance.
    pub shuffle: bool,
    pub name_server: Option<Host>,
    pub has_unknown_option: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Servers {
    Hosts(Vec<Host>),
    /// The name whose SRV records list the hosts.
    Srv(String),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Host {
    /// In lower case, and without brackets.
    pub name: String,
    pub port: u16,
}

#[derive(Debug, Default)]
pub struct TlsOptions {
    pub skip_validation: Option<bool>,
    pub allow_cleartext: bool,
    pub ca_certificate: Option<PathBuf>,
    pub client_certificate: Option<PathBuf>,
    pub certificate_password: Option<SecretString>,
}

/// What is wrong with a connection string. It quotes none of it, since any part may be a misplaced secret.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Malformed {
    #[error("is longer than 16 KiB")]
    TooLong,
    #[error("must start with chronicle:// or chronicle+srv://")]
    Scheme,
    #[error("has a host that is neither a name, an IPv4 address nor an IPv6 address in brackets")]
    Host,
    #[error("has a port that is not a number from 1 to 65535")]
    Port,
    #[error("takes one name, and no port, after chronicle+srv://")]
    SrvName,
    #[error("needs both halves of id:secret before the @")]
    HalfPair,
    #[error("has an @ after its hosts; write / as %2F and ? as %3F in a secret")]
    UnescapedSecret,
    #[error("has both id:secret and apiKey; keep one")]
    TwoCredentials,
    #[error("has a percent escape that is not UTF-8")]
    Escape,
    #[error("repeats an option")]
    RepeatedOption,
    #[error("has an option {option} that is not {expected}")]
    Option { option: &'static str, expected: &'static str },
}

impl FromStr for ConnectionString {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        if text.len() > MAX_LENGTH {
            return Err(Malformed::TooLong);
        }
        let (scheme, rest) = text.trim().split_once("://").ok_or(Malformed::Scheme)?;
        let (location, options) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = location.split_once('/').unwrap_or((location, ""));
        let options: Vec<_> = options
            .split('&')
            .filter(|pair| !pair.is_empty())
            .map(|pair| pair.split_once('=').unwrap_or((pair, "")))
            .collect();
        if path.contains('@') {
            return Err(Malformed::UnescapedSecret);
        }
        let (pair, hosts) = authority.rsplit_once('@').map_or((None, authority), |(pair, hosts)| (Some(pair), hosts));
        let servers = match scheme.to_ascii_lowercase().as_str() {
            "chronicle" => {
                Servers::Hosts(hosts.split(',').map(|host| Host::parse(host, DEFAULT_PORT)).collect::<Result<_, _>>()?)
            }
            "chronicle+srv" if is_host_name(hosts) => Servers::Srv(hosts.to_ascii_lowercase()),
            "chronicle+srv" => return Err(Malformed::SrvName),
            _ => return Err(Malformed::Scheme),
        };
        let credentials = pair.map(client_pair).transpose()?.map(Credentials::Client);
        Self { servers, credentials, ..Self::default() }.with_options(&options)
    }
}

impl ConnectionString {
    fn with_options(mut self, options: &[(&str, &str)]) -> Result<Self, Malformed> {
        let mut seen = std::collections::HashSet::new();
        let (mut anonymous, mut api_key) = (false, None);
        for (name, value) in options {
            let (name, value) = (decode(name)?.to_ascii_lowercase(), decode(value)?);
            match name.as_str() {
                "apikey" => api_key = Some(Credentials::ApiKey(filled("apiKey", value)?.into())),
                "auth" => anonymous = choice("auth", &value, "none", &[("none", true)])?,
                "skiptlsvalidation" => self.tls.skip_validation = Some(flag("skipTlsValidation", &value)?),
                "disabletls" => self.tls.allow_cleartext = flag("disableTls", &value)?,
                "cacertificatepath" => self.tls.ca_certificate = Some(filled("caCertificatePath", value)?.into()),
                "certificatepath" => self.tls.client_certificate = Some(filled("certificatePath", value)?.into()),
                "certificatepassword" => self.tls.certificate_password = Some(value.into()),
                "srvnameserver" => self.name_server = Some(Host::parse(&value, DNS_PORT)?),
                "loadbalancer" => {
                    let strategies = [("least-connections", false), ("round-robin", false), ("random", true)];
                    self.shuffle =
                        choice("loadBalancer", &value, "least-connections, round-robin or random", &strategies)?;
                }
                // Sluice never runs that check.
                "skipcompatibilitycheck" => {}
                _ if name.contains('@') || value.contains('@') => return Err(Malformed::UnescapedSecret),
                _ => self.has_unknown_option = true,
            }
            if !seen.insert(name) {
                return Err(Malformed::RepeatedOption);
            }
        }
        self.credentials = match (self.credentials, api_key) {
            _ if anonymous => Some(Credentials::Anonymous),
            (Some(_), Some(_)) => return Err(Malformed::TwoCredentials),
            (pair, api_key) => pair.or(api_key),
        };
        Ok(self)
    }
}

impl Servers {
    /// Whether the two name the same hosts, in any order.
    pub fn same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Hosts(ours), Self::Hosts(theirs)) => {
                ours.iter().all(|host| theirs.contains(host)) && theirs.iter().all(|host| ours.contains(host))
            }
            _ => self == other,
        }
    }
}

impl Default for Servers {
    fn default() -> Self {
        Self::Hosts(vec![Host { name: "localhost".into(), port: DEFAULT_PORT }])
    }
}

impl fmt::Display for Servers {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Hosts(hosts) => f.write_str(&hosts.iter().map(Host::to_string).collect::<Vec<_>>().join(",")),
            Self::Srv(name) => write!(f, "the SRV name {name}"),
        }
    }
}

impl Host {
    fn parse(text: &str, default_port: u16) -> Result<Self, Malformed> {
        let (name, port) = match text.rsplit_once(':') {
            Some((name, port)) if !text.ends_with(']') => (name, Some(port)),
            _ => (text, None),
        };
        let name = match name.strip_prefix('[').and_then(|name| name.strip_suffix(']')) {
            Some(address) => address.parse::<Ipv6Addr>().map_err(|_| Malformed::Host)?.to_string(),
            None if is_host_name(name) => name.to_ascii_lowercase(),
            None => return Err(Malformed::Host),
        };
        let port = match port {
            Some(port) => {
                port.parse().ok().filter(|number| *number > 0 && !port.starts_with('+')).ok_or(Malformed::Port)?
            }
            None => default_port,
        };
        Ok(Self { name, port })
    }

    /// Whether this is the user's own machine, where a development server makes a new certificate at each start.
    pub fn is_local(&self) -> bool {
        tls::is_loopback(&self.name) || self.name == "host.docker.internal"
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { name, port } = self;
        if name.contains(':') { write!(f, "[{name}]:{port}") } else { write!(f, "{name}:{port}") }
    }
}

fn is_host_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
}

fn client_pair(text: &str) -> Result<ClientPair, Malformed> {
    let (id, secret) =
        text.split_once(':').filter(|(id, secret)| !id.is_empty() && !secret.is_empty()).ok_or(Malformed::HalfPair)?;
    Ok(ClientPair { id: decode(id)?, secret: decode(secret)?.into() })
}

fn decode(text: &str) -> Result<String, Malformed> {
    Ok(percent_decode_str(text).decode_utf8().map_err(|_| Malformed::Escape)?.into_owned())
}

fn filled(option: &'static str, value: String) -> Result<String, Malformed> {
    if value.is_empty() { Err(Malformed::Option { option, expected: "filled in" }) } else { Ok(value) }
}

fn flag(option: &'static str, value: &str) -> Result<bool, Malformed> {
    choice(option, value, "true or false", &[("true", true), ("false", false)])
}

fn choice(
    option: &'static str,
    value: &str,
    expected: &'static str,
    choices: &[(&str, bool)],
) -> Result<bool, Malformed> {
    let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(value));
    chosen.map(|(_, meaning)| *meaning).ok_or(Malformed::Option { option, expected })
}
