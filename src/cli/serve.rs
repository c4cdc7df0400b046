//! `sluice serve`, and `sluice` alone.

use super::options::Callers;
use super::{Error, Exit, Options, block_on};
use crate::base::clock::Timestamp;
use crate::gate::{self, Gate};
use crate::mcp::{Handler, stdio};
use crate::policy::Caller;
use crate::state::servers::{Presence, Server};

#[derive(clap::Args, Default)]
pub struct Arguments {}

pub fn run(_arguments: Arguments, options: &Options) -> Result<Exit, Error> {
    block_on(async {
        let deployment = options.deploy(Callers::One).await?;
        let gate = deployment.toolbox.gate();
        let _presence = announce(gate);
        gate::watch(gate.clone());
        stdio::serve(Handler::new(deployment.toolbox.clone(), Caller::Deployment)).await?;
        Ok(Exit::Done)
    })
}

/// Lets `sluice policy` say which servers an edit reached.
fn announce(gate: &Gate) -> Option<Presence> {
    let reading = gate.policy().read();
    let principal = reading.policy().ok().and_then(|policy| policy.principal(&Caller::Deployment, Timestamp::now()));
    let server = Server {
        pid: std::process::id(),
        file: gate.policy().file().map(ToOwned::to_owned),
        profile: gate.started_as(),
        principal: principal.map(str::to_owned),
    };
    gate.state().announce(&server).inspect_err(|error| tracing::warn!("the state folder is not writable: {error}")).ok()
}
