//! PostgreSQL connection strings, in Npgsql's form (`Host=db;Database=orders`) or as a URL.
//!
//! No error quotes the text: a password with an unquoted `;` would end up in it.

use std::path::PathBuf;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use secrecy::{ExposeSecret, SecretString};

use crate::base::tls;

const DEFAULT_PORT: u16 = 5432;

/// Keywords that tune a driver's own pool, buffers or logging, and so mean nothing here. Any other unknown keyword is
/// an error, because it may be a misspelled `SSL Mode`.
const WITHOUT_EFFECT: &str = "applicationname arraynullabilitymode autoprepareminusages cancellationtimeout \
    checkcertificaterevocation clientencoding commandtimeout connectionidlelifetime connectionlifetime \
    connectionpruninginterval connecttimeout convertinfinitydatetime encoding enlist entityadmindatabase \
    entitytemplatedatabase fallbackapplicationname gssencmode gssencryptionmode hostrecheckseconds \
    includeerrordetail includeerrordetails includefailedbatchedcommand includerealm integratedsecurity \
    internalcommandtimeout keepalive keepalives keepalivescount keepalivesidle keepalivesinterval kerberosservicename \
    krbsrvname loadbalancehosts loadtablecomposites logparameters maxautoprepare maximumpoolsize maxpoolsize \
    minimumpoolsize minpoolsize multiplexing noresetonclose persistsecurityinfo pooling readbuffersize searchpath \
    servercompatibilitymode socketreceivebuffersize socketsendbuffersize sslnegotiation targetsessionattributes \
    targetsessionattrs tcpkeepalive tcpkeepaliveinterval tcpkeepalivetime timeout timezone trustservercertificate \
    writebuffersize writecoalescingbufferthresholdbytes";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ConnectionString {
    /// Tried in order. Never empty.
    pub hosts: Vec<Host>,
    pub database: String,
    pub username: String,
    pub password: Option<Password>,
    pub ssl_mode: SslMode,
    pub root_certificate: Option<PathBuf>,
    pub client_certificate: Option<PathBuf>,
    pub client_key: Option<PathBuf>,
    pub requires_channel_binding: bool,
    /// Command-line options for the server's process, such as `-c role=reader`.
    pub options: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Password(pub SecretString);

impl PartialEq for Password {
    fn eq(&self, other: &Self) -> bool {
        self.0.expose_secret() == other.0.expose_secret()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    /// A host name, an address, or the folder of a Unix socket.
    pub name: String,
    pub port: u16,
}

impl Host {
    pub fn is_socket_folder(&self) -> bool {
        self.name.starts_with('/')
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SslMode {
    Disable,
    /// Encrypted if the server can, with its certificate unchecked.
    #[default]
    Prefer,
    /// Encrypted. The certificate is checked only if a root certificate is named.
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConnectionStringError {
    #[error("part {0} is not Keyword=Value; put a value that holds a semicolon in quotes")]
    NotAPair(usize),
    #[error("part {0} has a quote that is not closed, or text after the closing one")]
    BadQuotes(usize),
    #[error("the keyword of part {0} is not one that Npgsql or libpq knows")]
    UnknownKeyword(usize),
    #[error("{0} is not supported")]
    Unsupported(&'static str),
    #[error("it names no {0}")]
    Missing(&'static str),
    #[error("a port is not a number from 1 to 65535; in a URL, percent-encode the password")]
    BadPort,
    #[error("SSL Mode is none of Disable, Allow, Prefer, Require, VerifyCA and VerifyFull")]
    BadSslMode,
    #[error("it is not UTF-8 once its percent-escapes are decoded")]
    BadEscape,
    #[error("it holds an @ after the host; percent-encode the password")]
    StrayAt,
}

type Parsed<T> = Result<T, ConnectionStringError>;

impl FromStr for ConnectionString {
    type Err = ConnectionStringError;

    fn from_str(text: &str) -> Parsed<Self> {
        let text = text.trim();
        let url = text.strip_prefix("postgresql://").or_else(|| text.strip_prefix("postgres://"));
        Self::from_pairs(url.map_or_else(|| keyword_pairs(text), url_pairs)?)
    }
}

impl ConnectionString {
    fn from_pairs(pairs: Vec<(String, String)>) -> Parsed<Self> {
        let mut parsed = Self::default();
        let (mut hosts, mut port) = (String::new(), DEFAULT_PORT);
        for (index, (keyword, value)) in pairs.into_iter().enumerate().filter(|(_, (_, value))| !value.is_empty()) {
            match squeeze(&keyword).as_str() {
                "host" | "server" => hosts = value,
                "port" => port = parse_port(&value)?,
                "database" | "db" | "dbname" => parsed.database = value,
                "username" | "userid" | "user" | "uid" => parsed.username = value,
                "password" | "pwd" | "psw" => parsed.password = Some(Password(value.into())),
                "sslmode" => parsed.ssl_mode = parse_ssl_mode(&value)?,
                "rootcertificate" | "sslrootcert" => parsed.root_certificate = Some(value.into()),
                "sslcertificate" | "sslcert" => parsed.client_certificate = Some(value.into()),
                "sslkey" => parsed.client_key = Some(value.into()),
                "channelbinding" => parsed.requires_channel_binding = squeeze(&value) == "require",
                "options" => parsed.options = Some(value),
                "passfile" => return Err(ConnectionStringError::Unsupported("Passfile")),
                "sslpassword" => return Err(ConnectionStringError::Unsupported("SSL Password (an encrypted key)")),
                "requireauth" => return Err(ConnectionStringError::Unsupported("Require Auth")),
                other if WITHOUT_EFFECT.split(' ').any(|known| known == other) => {}
                _ => return Err(ConnectionStringError::UnknownKeyword(index + 1)),
            }
        }
        parsed.hosts = hosts.split(',').map(|host| parse_host(host.trim(), port)).collect::<Parsed<_>>()?;
        if parsed.username.is_empty() {
            return Err(ConnectionStringError::Missing("Username"));
        }
        if parsed.database.is_empty() {
            parsed.database.clone_from(&parsed.username);
        }
        // libpq's word for the operating system's roots, which it allows only with a full check.
        if parsed.root_certificate.take_if(|path| path.as_os_str() == "system").is_some() {
            parsed.ssl_mode = SslMode::VerifyFull;
        }
        Ok(parsed)
    }

    /// The first host and its port.
    pub fn server(&self) -> String {
        self.hosts.first().map(|host| format!("{}:{}", host.name, host.port)).unwrap_or_default()
    }

    /// Whether every host is this machine.
    pub fn is_local(&self) -> bool {
        self.hosts.iter().all(|host| host.is_socket_folder() || tls::is_loopback(&host.name))
    }

    pub fn is_same_database(&self, other: &Self) -> bool {
        self.database == other.database && self.hosts == other.hosts
    }
}

/// `SSL Mode`, `sslmode` and `ssl_mode` are one keyword, as `VerifyFull` and `verify-full` are one value.
fn squeeze(word: &str) -> String {
    word.chars().filter(|letter| !" _-".contains(*letter)).map(|letter| letter.to_ascii_lowercase()).collect()
}

fn parse_ssl_mode(value: &str) -> Parsed<SslMode> {
    match squeeze(value).as_str() {
        "disable" => Ok(SslMode::Disable),
        "allow" | "prefer" => Ok(SslMode::Prefer),
        "require" => Ok(SslMode::Require),
        "verifyca" => Ok(SslMode::VerifyCa),
        "verifyfull" => Ok(SslMode::VerifyFull),
        _ => Err(ConnectionStringError::BadSslMode),
    }
}

fn parse_port(text: &str) -> Parsed<u16> {
    text.parse().ok().filter(|port| *port != 0).ok_or(ConnectionStringError::BadPort)
}

fn parse_host(text: &str, default_port: u16) -> Parsed<Host> {
    let (name, port) = match text.rsplit_once(':') {
        // A bare IPv6 address has colons of its own, and no port.
        Some((name, port)) if name.ends_with(']') || !name.contains(':') => (name, parse_port(port)?),
        _ => (text, default_port),
    };
    match name.trim_start_matches('[').trim_end_matches(']') {
        "" => Err(ConnectionStringError::Missing("Host")),
        name => Ok(Host { name: name.to_owned(), port }),
    }
}

fn keyword_pairs(mut text: &str) -> Parsed<Vec<(String, String)>> {
    let mut pairs = Vec::new();
    loop {
        text = text.trim_start_matches(|letter: char| letter == ';' || letter.is_whitespace());
        if text.is_empty() {
            return Ok(pairs);
        }
        let part = pairs.len() + 1;
        let pair = text.split_once('=').filter(|(keyword, _)| !keyword.contains(';'));
        let (keyword, rest) = pair.ok_or(ConnectionStringError::NotAPair(part))?;
        let (value, rest) = take_value(rest.trim_start()).ok_or(ConnectionStringError::BadQuotes(part))?;
        pairs.push((keyword.trim().to_owned(), value));
        text = rest;
    }
}

/// Splits a value from what follows it. Inside quotes of either kind, a doubled quote stands for one.
fn take_value(text: &str) -> Option<(String, &str)> {
    let Some(quote) = text.chars().next().filter(|first| matches!(first, '"' | '\'')) else {
        let (value, rest) = text.split_once(';').unwrap_or((text, ""));
        return Some((value.trim_end().to_owned(), rest));
    };
    let (mut value, mut rest) = (String::new(), text);
    while let Some(inside) = rest.strip_prefix(quote) {
        let (piece, after) = inside.split_once(quote)?;
        value.push_str(piece);
        value.extend(after.starts_with(quote).then_some(quote));
        rest = after;
    }
    let rest = rest.trim_start();
    (rest.is_empty() || rest.starts_with(';')).then_some((value, rest))
}

/// Reads `user:password@host:port,host:port/database?keyword=value`, which general URL parsers refuse for its hosts.
fn url_pairs(url: &str) -> Parsed<Vec<(String, String)>> {
    let (url, query) = url.split_once('?').unwrap_or((url, ""));
    let (authority, database) = url.split_once('/').unwrap_or((url, ""));
    if database.contains('@') {
        return Err(ConnectionStringError::StrayAt);
    }
    let (credentials, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let mut pairs = vec![("user", user), ("password", password), ("host", hosts), ("dbname", database)];
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        pairs.push(parameter.split_once('=').ok_or(ConnectionStringError::NotAPair(pairs.len() + 1))?);
    }
    let decode = |text| percent_decode_str(text).decode_utf8().map_err(|_| ConnectionStringError::BadEscape);
    pairs.into_iter().map(|(keyword, value)| Ok((keyword.to_owned(), decode(value)?.into_owned()))).collect()
}
