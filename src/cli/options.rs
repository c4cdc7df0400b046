//! The options that every command takes, and the deployment that they describe.

use std::path::PathBuf;
use std::sync::Arc;

use strum::{VariantArray, VariantNames};
use tracing::level_filters::LevelFilter;

use super::Error;
use crate::base::clock::Timestamp;
use crate::demo::Demo;
use crate::gate::{Gate, LivePolicy};
use crate::policy::Policy;
use crate::settings::{Fault, Faults, HttpSettings, Profile, Settings, Sources, file};
use crate::state::State;
use crate::tools::{self, Backends, Toolbox, Toolset};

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
    /// How much to log on stderr: off, error, warn, info, debug or trace
    #[arg(long, global = true, env = "SLUICE_LOG", default_value = "info", value_name = "LEVEL")]
    pub log: LevelFilter,
}

fn toolset_names() -> clap::builder::PossibleValuesParser {
    <Toolset as VariantNames>::VARIANTS.iter().chain(&["all"]).into()
}

/// Who calls the tools.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Callers {
    One,
    /// A person, who needs no short list of tools.
    Terminal,

    TokenHolders,
    /// An operator who only asks what a call would meet.
    Nobody,
}

/// A toolbox, with what must live as long as it does.
pub struct Deployment {
    pub toolbox: Arc<Toolbox>,
    pub http: HttpSettings,
    _simulation: Option<Demo>,
}

impl Options {
    pub fn sources(&self) -> Result<Sources, Faults> {
        let sources = Sources::of_process(self.config.clone())?;
        Ok(self.profile.iter().fold(sources, |sources, profile| sources.with_flag("Profile", profile)))
    }

    pub fn settings(&self) -> Result<Settings, Faults> {
        self.sources()?.load()
    }

    /// The stored state. It opens under faulty settings too, which is when an operator needs it most.
    pub fn state(&self) -> Result<State, Faults> {
        let sources = self.sources()?;
        let bound =
            sources.read_file().map_err(Faults::from).and_then(|bytes| sources.bind_leniently(bytes.as_deref()));
        let (settings, _) = bound.or_else(|faults| {
            tracing::warn!("any StateDirectory in the file is ignored, as {faults}");
            sources.bind_leniently(None)
        })?;
        Ok(State::new(settings.state))
    }

    pub fn policy(&self) -> Result<Policy, Faults> {
        Ok(Policy::new(self.settings()?.rules, &tools::operations()))
    }

    fn extra_toolsets(&self, callers: Callers) -> Vec<Toolset> {
        let is_named = |toolset: &Toolset| {
            callers == Callers::Terminal
                || self.toolsets.iter().any(|name| name == "all" || name.parse() == Ok(*toolset))
        };
        <Toolset as VariantArray>::VARIANTS.iter().copied().filter(is_named).collect()
    }

    /// Refuses with every fault of the settings at once.
    pub async fn deploy(&self, callers: Callers) -> Result<Deployment, Error> {
        let sources = self.sources()?;
        let file_bytes = sources.read_file()?;
        let (mut settings, mut faults) = sources.bind_leniently(file_bytes.as_deref())?;
        let profile = settings.rules.profile;
        settings.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        if sources.file().is_none() && file::is_in_working_directory() {
            let ignored = Fault::of_file(
                "in the working directory is not read, since an agent can write there; to use it, name it with --config",
            );
            if profile == Profile::Mutation { faults.0.push(ignored) } else { tracing::warn!("{ignored}") }
        }

        let simulation = if self.demo { Some(Demo::start().await?) } else { None };
        simulation.iter().for_each(|simulation| simulation.redirect(&mut settings));
        let policy = LivePolicy::new(sources, tools::operations(), file_bytes, &settings);
        // A person's one call gets the gate's own answer, and can still read under a policy that has expired.
        if matches!(callers, Callers::One | Callers::TokenHolders) {
            faults.add_new(policy.read().policy()?.start_up_faults(callers == Callers::TokenHolders, Timestamp::now()));
        }
        let backends = match Backends::new(&settings) {
            Ok(backends) => faults.or(backends)?,
            Err(more) => {
                faults.add_new(more);
                return Err(faults.into());
            }
        };

        let gate =
            Gate::new(policy, if callers == Callers::Nobody { Profile::ReadOnly } else { profile }, settings.state)?
                .simulated(self.demo);
        Ok(Deployment {
            toolbox: Toolbox::new(gate, backends, &self.extra_toolsets(callers)).into(),
            http: settings.http,
            _simulation: simulation,
        })
    }
}

impl Drop for Deployment {
    fn drop(&mut self) {
        if let Err(failure) = self.toolbox.gate().journal().flush() {
            tracing::warn!("the last reads were not audited: {failure}");
        }
    }
}
