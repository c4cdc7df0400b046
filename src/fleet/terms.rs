//! The words that the hub's API carries as text.

use schemars::JsonSchema;
use serde::Deserialize;
use strum::{Display, EnumString, VariantNames};

use super::ottl::Context;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Status {
    Healthy,
    /// Running, with an error in one of its components.
    Degraded,
    Unhealthy,
    Starting,
    /// Connected, but it reports no health.
    Unknown,
    Disconnected,
    /// It said goodbye.
    Stopped,
}

/// From the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumString)]
#[strum(serialize_all = "camelCase")]
pub enum Trouble {
    Unhealthy,
    ConfigurationFailed,
    Degraded,
    Disconnected,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema, Display, EnumString, VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Signal {
    Logs,
    Metrics,
    Traces,
}

impl Signal {
    /// What one sampled record of it is to OTTL.
    pub fn context(self) -> Context {
        match self {
            Self::Logs => Context::Log,
            Self::Metrics => Context::Datapoint,
            Self::Traces => Context::Span,
        }
    }
}

/// Where one collector's step in a rollout stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Phase {
    /// For the first collector to pass.
    Waiting,
    Due,
    Sent,
    Applying,
    Watching,
    Succeeded,
    Failed,
    Skipped,
}

impl Phase {
    pub fn is_over(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Skipped)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum RolloutState {
    Running,
    Succeeded,
    Failed,
}
