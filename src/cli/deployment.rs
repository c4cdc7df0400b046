//! From the options to a toolbox that is ready for calls.

use std::sync::Arc;

use strum::VariantArray;

use super::{Error, Options};
use crate::base::clock::Timestamp;
use crate::demo::Demo;
use crate::gate::{Gate, LivePolicy, World};
use crate::policy::Audience;
use crate::settings::{Fault, HttpSettings, Profile, file};
use crate::tools::{self, Backends, Toolbox, Toolset};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Serve(Audience),
    /// To show what a server on these settings would offer.
    List,
    /// A person's one call, which may be of any toolset. It gets the gate's own answer, and so can still read under a
    /// policy on which no server starts.
    Call,
    /// To ask what a call would meet, which needs no writable state.
    Explain,
}

/// A toolbox, with what must live as long as it does.
pub struct Deployment {
    pub toolbox: Arc<Toolbox>,
    pub http: HttpSettings,
    _simulation: Option<Demo>,
}

impl Deployment {
    /// Refuses with every fault of the settings at once.
    pub async fn start(options: &Options, purpose: Purpose) -> Result<Self, Error> {
        let sources = options.sources()?;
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

        let simulation = options.simulate(&mut settings).await?;
        let policy = LivePolicy::new(sources, tools::operations(), file_bytes, &settings);
        let audience = match purpose {
            Purpose::Serve(audience) => Some(audience),
            Purpose::List => Some(Audience::of(&settings.rules.authorization)),
            Purpose::Call | Purpose::Explain => None,
        };
        if let Some(audience) = audience {
            faults.add_new(policy.last_read().start_up_faults(audience, Timestamp::now()));
        }
        let backends = match Backends::new(&settings) {
            Ok(backends) => faults.or(backends)?,
            Err(more) => {
                faults.add_new(more);
                return Err(faults.into());
            }
        };

        let started_as = if purpose == Purpose::Explain { Profile::ReadOnly } else { profile };
        let world = if simulation.is_some() { World::Simulated } else { World::Real };
        let gate = Gate::new(policy, started_as, world, settings.state)?;
        let toolsets = if purpose == Purpose::Call { Toolset::VARIANTS.into() } else { options.named_toolsets() };
        Ok(Self {
            toolbox: Toolbox::new(gate, backends, &toolsets).into(),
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
