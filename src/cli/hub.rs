//! `sluice hub`: runs the server that collectors dial, and manages its tokens.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use secrecy::ExposeSecret;
use serde_json::json;
use tokio::net::TcpListener;

use super::output::{CAUTION, FAINT, GOOD, STRONG, print_json, say};
use super::{Error, Exit, Options};
use crate::base::clock::parse_span;
use crate::base::{listener, tls};
use crate::hub::{Hub, Issued, Role, Timing, Tokens};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// Where the hub keeps its state [default: hub, in the state directory]
    #[arg(long, global = true, env = "SLUICE_HUB_DIRECTORY", value_name = "PATH")]
    directory: Option<PathBuf>,
    #[command(flatten)]
    serving: Box<Serving>,
}

#[derive(clap::Args)]
struct Serving {
    /// The address for OpAMP, OTLP and the API; anywhere but loopback needs a certificate
    #[arg(long, default_value = "127.0.0.1:4320", value_name = "ADDRESS")]
    listen: SocketAddr,
    /// The server's certificate chain, as PEM
    #[arg(long, value_name = "PATH")]
    certificate: Option<PathBuf>,
    /// Its private key, as PEM [default: the certificate's file]
    #[arg(long, requires = "certificate", value_name = "PATH")]
    key: Option<PathBuf>,
    /// How long a collector may take to fetch a configuration and come up with it
    #[arg(long, default_value = "2m", value_parser = parse_span, value_name = "SPAN")]
    apply_timeout: Duration,
    /// How long it must then stay healthy
    #[arg(long, default_value = "30s", value_parser = parse_span, value_name = "SPAN")]
    watch: Duration,
    /// After how long a silent collector counts as disconnected
    #[arg(long, default_value = "90s", value_parser = parse_span, value_name = "SPAN")]
    silence: Duration,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Manage who may talk to the hub; a running hub obeys at once
    #[command(subcommand)]
    Token(TokenCommand),
}

#[derive(clap::Subcommand)]
enum TokenCommand {
    /// Make a token, and show it once
    New {
        /// What to call it in `list` and `revoke`
        name: String,
        #[command(flatten)]
        role: RoleChoice,
    },
    /// Show each token's name and role
    List,
    /// End a token, and the connections that use it
    Revoke { name: String },
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct RoleChoice {
    /// For collectors, which it puts in this environment
    #[arg(long, value_name = "ENVIRONMENT")]
    collector: Option<String>,
    /// For an MCP server that only reads
    #[arg(long)]
    read: bool,
    /// For an MCP server that may also change collectors
    #[arg(long)]
    change: bool,
}

pub fn run(arguments: Arguments, options: &Options) -> Result<Exit, Error> {
    let directory = arguments.directory.clone().map_or_else(|| default_directory(options), Ok)?;
    match arguments.command {
        Some(Command::Token(command)) => manage(command, &Tokens::open(&directory)?, options.json)?,
        None => {
            let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
            runtime.block_on(serve(&arguments.serving, &directory, options.json))?;
        }
    }
    Ok(Exit::Done)
}

/// Other settings may still be faulty: `Fleet:Token` is, until a token has been made.
fn default_directory(options: &Options) -> Result<PathBuf, Error> {
    let sources = options.sources()?;
    let (settings, _) = sources.bind_leniently(sources.read_file()?.as_deref())?;
    let state =
        settings.state.directory.ok_or_else(|| Error::message("there is no state directory; give --directory"))?;
    Ok(state.join("hub"))
}

async fn serve(serving: &Serving, directory: &Path, as_json: bool) -> Result<(), Error> {
    let Serving { listen, certificate, key, apply_timeout, watch, silence } = serving;
    let identity = certificate.as_ref().map(|file| tls::Identity::from_pem_files(file, key.as_ref().unwrap_or(file)));
    let tls = identity.transpose()?.map(tls::server_config).transpose()?;
    if tls.is_none() && !tls::is_loopback(&listen.ip().to_string()) {
        return Err(Error::message("anywhere but loopback the hub needs TLS; give --certificate and --key"));
    }
    let hub = Hub::open(directory, Timing { apply: *apply_timeout, watch: *watch, silence: *silence })?;
    let socket = TcpListener::bind(listen).await;
    let socket = socket.map_err(|error| Error::message(format!("cannot listen on {listen}: {error}")))?;
    let address = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, socket.local_addr()?);
    if as_json {
        print_json(&json!({ "address": address }))?;
    } else {
        say!("{GOOD}The hub listens on {address}{GOOD:#} {FAINT}(state in {}){FAINT:#}", directory.display())?;
    }
    if hub.tokens.list()?.is_empty() {
        tracing::warn!("nobody can connect until `sluice hub token new` has made a token");
    }
    tokio::select! {
        () = hub.clone().serve(socket, tls) => {}
        () = listener::termination() => {}
    }
    Ok(hub.save()?)
}

fn manage(command: TokenCommand, tokens: &Tokens, as_json: bool) -> Result<(), Error> {
    match command {
        TokenCommand::New { name, role } => {
            let role = match role {
                RoleChoice { collector: Some(environment), .. } => Role::Collector(environment.into()),
                RoleChoice { change: true, .. } => Role::Change,
                _ => Role::Read,
            };
            let token = tokens.issue(&name, &role)?;
            if as_json {
                print_json(&json!({ "name": name, "token": token.expose_secret() }))?;
            } else {
                // Alone on stdout, so that a script can capture it.
                say!("{}", token.expose_secret())?;
                anstream::eprintln!("{CAUTION}Keep it now:{CAUTION:#} the hub stores only its hash.");
            }
        }
        TokenCommand::List if as_json => print_json(&json!({ "items": tokens.list()? }))?,
        TokenCommand::List => {
            for Issued { name, role, created_at } in tokens.list()? {
                let role = match role {
                    Role::Collector(environment) => format!("collector in {environment}"),
                    Role::Read => "read".into(),
                    Role::Change => "change".into(),
                };
                say!("{STRONG}{name:24}{STRONG:#} {role:32} {FAINT}made {created_at}{FAINT:#}")?;
            }
        }
        TokenCommand::Revoke { name } => {
            tokens.revoke(&name)?;
            if as_json { print_json(&json!({ "revoked": name }))? } else { say!("Revoked {name}.")? }
        }
    }
    Ok(())
}
