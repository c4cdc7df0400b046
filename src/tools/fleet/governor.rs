//! What the fleet's telemetry is made of, from the copy that the hub samples.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{TOOLSETS, scope_of};
use crate::base::page::{MAX_LIMIT, Paging};
use crate::base::{Result, Scope};
use crate::fleet::{Signal, api};
use crate::settings::Capability;
use crate::tools::{Call, Read, Toolset};

const DEFAULT_HOURS: u32 = 24;
const DEFAULT_LIMIT: usize = 20;

// Which telemetry a question is about.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Window {
    /// Only this environment.
    environment: Option<String>,
    /// Only telemetry with this service.name, which answers call `service`.
    service_name: Option<String>,
    /// How far back, rounded out to a whole hour; 24 by default.
    #[schemars(range(min = 1, max = 24))]
    hours: Option<u32>,
}

impl Window {
    fn request(self, signal: Option<Signal>, limit: Option<usize>) -> Result<api::SampleRequest> {
        Ok(api::SampleRequest {
            environment: self.environment,
            service: self.service_name,
            signal: signal.map(|signal| signal.to_string()),
            hours: self.hours.unwrap_or(DEFAULT_HOURS),
            limit: Paging { limit, cursor: None }.limit_or(DEFAULT_LIMIT)? as u32,
        })
    }
}

/// The first of a ranking. It has no cursor, since the order changes with every export.
#[derive(Serialize)]
pub struct Top<T> {
    #[serde(flatten)]
    answer: T,
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    more: Option<String>,
}

impl<T> Top<T> {
    fn new(shown: usize, total: u32, answer: T) -> Self {
        let more = (shown < total as usize).then(|| {
            format!(
                "These are the top {shown} of {total}. For others, raise limit (up to {MAX_LIMIT}), or narrow by \
                 environment or serviceName."
            )
        });
        Self { answer, truncated: more.is_some(), more }
    }
}

/// Records and bytes of telemetry by service and signal, largest first. Exact for the copy that collectors send the hub.
#[derive(Deserialize, JsonSchema)]
pub struct Volume {
    #[serde(flatten)]
    window: Window,
    /// Only this signal.
    signal: Option<Signal>,
    /// How many of the largest to return; 20 by default.
    limit: Option<usize>,
}

impl Read for Volume {
    const NAME: &'static str = "governor_volume";
    const TOOLSETS: &'static [Toolset] = TOOLSETS;
    type Answer = Top<api::Volume>;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        scope_of(&self.window.environment)
    }

    async fn run(self, call: &Call<'_>) -> Result<Self::Answer> {
        let volume = call.fleet()?.measure_volume(self.window.request(self.signal, self.limit)?).await?;
        Ok(Top::new(volume.items.len(), volume.total_count, volume))
    }
}

/// The attributes with the most distinct values in sampled telemetry, by service and metric. Counts are lower bounds.
#[derive(Deserialize, JsonSchema)]
pub struct Cardinality {
    #[serde(flatten)]
    window: Window,
    /// Only this signal.
    signal: Option<Signal>,
    /// How many of the highest to return; 20 by default.
    limit: Option<usize>,
}

impl Read for Cardinality {
    const NAME: &'static str = "governor_cardinality";
    const TOOLSETS: &'static [Toolset] = TOOLSETS;
    type Answer = Top<api::Cardinality>;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        scope_of(&self.window.environment)
    }

    async fn run(self, call: &Call<'_>) -> Result<Self::Answer> {
        let found = call.fleet()?.measure_cardinality(self.window.request(self.signal, self.limit)?).await?;
        Ok(Top::new(found.items.len(), found.total_count, found))
    }
}

/// The most frequent patterns in sampled logs, with <*> for the parts that vary, and a reason where one looks like noise.
#[derive(Deserialize, JsonSchema)]
pub struct TopPatterns {
    #[serde(flatten)]
    window: Window,
    /// How many of the most frequent to return; 20 by default.
    limit: Option<usize>,
}

impl Read for TopPatterns {
    const NAME: &'static str = "governor_top_patterns";
    const TOOLSETS: &'static [Toolset] = TOOLSETS;
    const NEEDS: &'static [Capability] = &[Capability::Traces];
    type Answer = Top<api::Patterns>;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        scope_of(&self.window.environment)
    }

    async fn run(self, call: &Call<'_>) -> Result<Self::Answer> {
        let found = call.fleet()?.find_patterns(self.window.request(None, self.limit)?).await?;
        Ok(Top::new(found.items.len(), found.total_count, found))
    }
}

/// The share of sampled records that a filter with this OTTL condition would drop, and how many of them are warnings or
/// errors. Changes nothing. On the `maskedOrShortened` samples a collector, which sees the whole text, may decide otherwise.
#[derive(Deserialize, JsonSchema)]
pub struct OptimizePreview {
    /// Such as: severity_text == "INFO" and IsMatch(body, "healthcheck")
    condition: String,
    /// The condition is about a log, a span or a data point; logs by default.
    signal: Option<Signal>,
    #[serde(flatten)]
    window: Window,
}

impl Read for OptimizePreview {
    const NAME: &'static str = "governor_optimize_preview";
    const TOOLSETS: &'static [Toolset] = TOOLSETS;
    // It shows no record, but conditions could spell one out.
    const NEEDS: &'static [Capability] = &[Capability::Traces];
    const QUOTES_STORED_TEXT: bool = false;
    type Answer = api::DropEffect;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        scope_of(&self.window.environment)
    }

    async fn run(self, call: &Call<'_>) -> Result<api::DropEffect> {
        let sample = self.window.request(self.signal.or(Some(Signal::Logs)), None)?;
        call.fleet()?.simulate_drop(api::DropRequest { sample: Some(sample), condition: self.condition }).await
    }
}
