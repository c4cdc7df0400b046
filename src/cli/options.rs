//! The options that every command takes.

use std::path::PathBuf;

use strum::{VariantArray, VariantNames};
use tracing::level_filters::LevelFilter;

use super::Error;

use crate::demo::Demo;

use crate::policy::Policy;
use crate::settings::{Faults, Profile, Settings, Sources};
use crate::state::State;
use crate::tools::{self, Toolset};

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Options {
    /// The settings file [default: appsettings.json beside the executable, else in your configuration folder]
    #[arg(long, global = true, env = "SLUICE_CONFIG", value_name = "PATH")]
    pub config: Option<PathBuf>,
    /// Overrides the Profile setting
    #[arg(long, global = true, value_parser = clap::builder::PossibleValuesParser::new(Profile::VARIANTS))]
    pub profile: Option<String>,
    /// Toolsets to list besides those of the configured backends
    #[arg(long, global = true, value_delimiter = ',', value_name = "NAMES", value_parser = toolset_names())]
    pub toolsets: Vec<String>,
    /// Use simulated backends, and no real one
    #[arg(long, global = true)]
    pub demo: bool,
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    pub json: bool,
    /// How much to log on stderr: off, error, warn, info, debug or trace [default: info]
    #[arg(long, global = true, env = "SLUICE_LOG", value_name = "LEVEL")]
    pub log: Option<LevelFilter>,
}

fn toolset_names() -> clap::builder::PossibleValuesParser {
    <Toolset as VariantNames>::VARIANTS.iter().chain(&["all"]).into()
}

impl Options {
    pub fn sources(&self) -> Result<Sources, Faults> {
        let sources = Sources::of_process(self.config.clone())?;
        Ok(match &self.profile {
            Some(profile) => sources.with_flag("Profile", profile),
            None => sources,
        })
    }

    pub fn settings(&self) -> Result<Settings, Faults> {
        self.sources()?.load()
    }

    /// The stored state. It opens under faulty settings too, which is when an operator needs it most.
    pub fn state(&self) -> Result<State, Faults> {
        let sources = self.sources()?;
        let (settings, _) = sources.load_leniently().or_else(|faults| {
            tracing::warn!("any StateDirectory in the file is ignored, as {faults}");
            sources.bind_leniently(None)
        })?;
        Ok(State::new(settings.state))
    }

    pub fn policy(&self) -> Result<Policy, Faults> {
        Ok(Policy::new(self.settings()?.rules, &tools::operations()))
    }

    pub fn named_toolsets(&self) -> Vec<Toolset> {
        let is_named =
            |toolset: &Toolset| self.toolsets.iter().any(|name| name == "all" || name.parse() == Ok(*toolset));
        <Toolset as VariantArray>::VARIANTS.iter().copied().filter(is_named).collect()
    }

    /// Under `--demo`, starts the simulation and points the settings at it. It runs until it is dropped.
    pub async fn simulate(&self, settings: &mut Settings) -> Result<Option<Demo>, Error> {
        if !self.demo {
            return Ok(None);
        }
        let simulation = Demo::start().await?;
        simulation.redirect(settings);
        Ok(Some(simulation))
    }
}
