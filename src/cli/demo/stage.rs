//! Where the demo plays: a simulated Chronicle, a temporary settings file, and a server running on both.

use std::io;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use super::client::Client;
use crate::base::clock::Timestamp;
use crate::cli::Error;
use crate::demo::chronicle::shop::{self, NAMESPACE, STORE};
use crate::demo::chronicle::{Release, Simulator};
use crate::settings::file::FILE_NAME;

pub const AGENT: &str = "on-call-agent";
/// Variables that start like this could point a child at the user's real settings or systems.
const SETTINGS_PREFIXES: [&str; 3] = ["cratis", "chronicle_", "sluice_"];

pub struct Stage {
    client: Client,
    _chronicle: Simulator,
    folder: TempDir,
}

impl Stage {
    pub async fn set(release: Release) -> Result<Self, Error> {
        let mut world = shop::incident();
        world.namespace(STORE, NAMESPACE).resuming_helps = true;
        let (chronicle, folder) = (Simulator::start(release, world)?, TempDir::with_prefix("sluice-demo-")?);
        let standing_grant = json!({
            "Principal": AGENT, "EventStore": STORE, "Namespace": NAMESPACE, "Operations": ["replay_dead_letters"], "Targets": ["*"],
        });
        let expiry = Timestamp::now().plus(Duration::from_secs(3600));
        let settings = json!({
            "ConnectionString": chronicle.connection_string(),
            "EventStore": STORE,
            "Namespace": NAMESPACE,
            "UseCliConfiguration": false,
            "StateDirectory": "state",
            "Profile": "Mutation",
            "Authorization": { "Principal": AGENT, "ExpiresAt": expiry, "Grants": [standing_grant] },
        });
        std::fs::write(
            folder.path().join(FILE_NAME),
            format!("{:#}\n", json!({ "Cratis": { "Chronicle": { "Mcp": settings } } })),
        )?;
        let client = Client::launch(sluice(folder.path())?, &folder.path().join("server.log")).await?;
        Ok(Self { client, _chronicle: chronicle, folder })
    }

    pub async fn call(&mut self, tool: &str, arguments: &Value) -> io::Result<Value> {
        self.client.call(tool, arguments).await
    }

    /// Runs a subcommand on the server's settings file, as an operator would in another terminal.
    pub async fn run(&self, arguments: &str) -> Result<(), Error> {
        let output = sluice(self.folder.path())?.args(arguments.split(' ')).output().await?;
        let failed =
            || Error::message(format!("`sluice {arguments}` failed: {}", String::from_utf8_lossy(&output.stderr)));
        if output.status.success() { Ok(()) } else { Err(failed()) }
    }

    /// Ends the server first, since Windows cannot remove files that are open.
    pub async fn strike(self) -> io::Result<()> {
        self.client.close().await?;
        self.folder.close()
    }
}

/// This very program, on the settings in `folder` and no others.
fn sluice(folder: &Path) -> io::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    for (name, _) in std::env::vars_os() {
        if SETTINGS_PREFIXES.iter().any(|prefix| name.to_string_lossy().to_lowercase().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command.env("SLUICE_CONFIG", folder.join(FILE_NAME)).kill_on_drop(true);
    Ok(command)
}
