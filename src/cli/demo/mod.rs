//! `sluice demo`: an agent and an operator work an incident, through the real server and the real commands.

mod client;
mod stage;
mod story;
mod transcript;

use super::{Error, Exit, Options, block_on};
use crate::base::listener::termination;
use crate::demo::chronicle::Release;

#[derive(clap::Args)]
pub struct Arguments {
    /// The version of Chronicle to simulate
    #[arg(long, default_value = "19", value_name = "VERSION")]
    chronicle: Version,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Version {
    #[value(name = "16")]
    V16,
    #[value(name = "19")]
    V19,
}

pub fn run(arguments: Arguments, options: &Options) -> Result<Exit, Error> {
    let release = match arguments.chronicle {
        Version::V16 => Release::V16,
        Version::V19 => Release::V19,
    };
    block_on(async {
        // Leaving through here on Ctrl-C drops the stage, which removes its folder.
        tokio::select! {
            biased;
            () = termination() => Ok(Exit::Failed),
            told = story::tell(release, transcript::Transcript::new(options.json)) => told.map(|()| Exit::Done),
        }
    })
}
