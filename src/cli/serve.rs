//! `sluice serve`, and `sluice` alone.

use std::io::IsTerminal;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};

use tokio::net::TcpListener;

use super::deployment::{Deployment, Purpose};
use super::{Error, Exit, Options, block_on};

use crate::gate::{self, Gate};
use crate::mcp::{Handler, http, stdio};
use crate::policy::Audience;
use crate::state::servers::{Presence, Server};

#[derive(clap::Args, Default)]
pub struct Arguments {
    /// Serve streamable HTTP at /api/mcp on this address, such as 127.0.0.1:8931, instead of stdio
    #[arg(long, value_name = "ADDRESS", value_parser = socket_address)]
    http: Option<SocketAddr>,
}

/// A port alone is on loopback.
fn socket_address(text: &str) -> Result<SocketAddr, &'static str> {
    let on_loopback = text.parse().ok().map(|port| (Ipv4Addr::LOCALHOST, port).into());
    on_loopback.or_else(|| text.to_socket_addrs().ok()?.min_by_key(SocketAddr::is_ipv6)).ok_or("expected HOST:PORT")
}

pub fn run(arguments: Arguments, options: &Options) -> Result<Exit, Error> {
    let audience = if arguments.http.is_some() { Audience::TokenHolders } else { Audience::One };
    block_on(async {
        let deployment = Deployment::start(options, Purpose::Serve(audience)).await?;
        let toolbox = deployment.toolbox.clone();
        let _presence = announce(toolbox.gate(), audience);
        gate::watch(toolbox.gate().clone());
        if let Some(address) = arguments.http {
            let endpoint = http::Endpoint::new(address, &deployment.http)?;
            let socket = TcpListener::bind(address)
                .await
                .map_err(|error| Error::message(format!("cannot listen on {address}: {error}")))?;
            tracing::info!("serving MCP at {}://{}{}", endpoint.scheme(), socket.local_addr()?, http::PATH);
            endpoint.serve(socket, toolbox).await;
        } else {
            if std::io::stdin().is_terminal() {
                tracing::info!("waiting for an MCP client on stdin; `sluice demo` and `sluice --help` are for people");
            }
            stdio::serve(Handler::new(toolbox)).await?;
        }
        Ok(Exit::Done)
    })
}

/// Lets `sluice policy` say which servers an edit reached.
fn announce(gate: &Gate, audience: Audience) -> Option<Presence> {
    let server = Server {
        pid: std::process::id(),
        file: gate.policy().file().map(ToOwned::to_owned),
        profile: gate.started_as(),
        principal: gate.policy().last_read().authorization().principal.clone().filter(|_| audience == Audience::One),
        has_fixed_policy: gate.policy().sources().has_in_environment("Authorization"),
        has_fixed_grants: gate.policy().sources().has_in_environment("Authorization:Grants"),
    };
    gate.state().announce(&server).inspect_err(|error| tracing::warn!("the state folder is not writable: {error}")).ok()
}
