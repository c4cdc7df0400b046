//! Distributed traces.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Call, Read, Tool, Toolset};
use crate::base::clock::Timestamp;
use crate::base::page::{Page, Paging};
use crate::base::{Failure, Result, Scope, names};
use crate::settings::Capability;
use crate::traces::{Jaeger, Search, Trace};

const TOOLSETS: &[Toolset] = &[Toolset::Traces];
const DEFAULT_TRACES: usize = 20;
/// Jaeger has no cursor, so each page fetches those before it again.
const MAX_DEPTH: usize = 1000;
const DEFAULT_MINUTES: u32 = 60;
const DEFAULT_SPANS: usize = 50;

pub(super) fn tools() -> Vec<Tool> {
    vec![Tool::read::<QueryRecentTraces>(), Tool::read::<GetTrace>(), Tool::read::<CheckProviderHealth>()]
}

/// Finds a service's recent traces, newest first, each with its duration and first error. One span of the service must
/// meet all the filters. get_trace shows a trace in full.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct QueryRecentTraces {
    /// The service, by its service.name or its name in the settings.
    service_name: String,
    /// Only traces with a span of this name.
    operation: Option<String>,
    /// Only traces in which a span of the service failed.
    errors_only: Option<bool>,
    /// Only traces in which a span of the service took at least this long.
    min_duration_ms: Option<u32>,
    /// Only traces with a span that has these attributes, such as {"http.route": "/orders"}.
    attributes: Option<HashMap<String, String>>,
    /// How far back to look; 60 by default.
    #[schemars(range(min = 1))]
    lookback_minutes: Option<u32>,
    #[serde(flatten)]
    paging: Paging,
}

/// The end of the first page's window, how many traces have been shown, and the last one's start and id.
type Cursor = (Timestamp, usize, Timestamp, String);

#[derive(Serialize)]
struct Found {
    since: Timestamp,
    #[serde(flatten)]
    page: Page,
}

impl Read for QueryRecentTraces {
    const NAME: &'static str = "query_recent_traces";
    const TOOLSETS: &'static [Toolset] = TOOLSETS;
    const NEEDS: &'static [Capability] = &[Capability::Traces];
    type Answer = Found;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(Some(Scope::of_tenant(&self.service_name, None)))
    }

    async fn run(self, call: &Call<'_>) -> Result<Found> {
        let (store, service) = call.traces()?.of_service(&self.service_name)?;
        let (limit, cursor) = (self.paging.limit_or(DEFAULT_TRACES)?, self.paging.after::<Cursor>()?);
        let (until, seen) = cursor.as_ref().map_or((Timestamp::now(), 0), |(until, seen, ..)| (*until, *seen));
        if seen >= MAX_DEPTH {
            return Err(Failure::refused(format!("A search ends after {MAX_DEPTH} traces. Narrow it.")));
        }
        let since = until.minus(Duration::from_secs(60) * self.lookback_minutes.unwrap_or(DEFAULT_MINUTES));
        let mut attributes = self.attributes.unwrap_or_default();
        attributes.extend((self.errors_only == Some(true)).then(|| ("error".into(), "true".into())));
        let least_duration = self.min_duration_ms.map(|millis| Duration::from_millis(millis.into()));
        let (operation, depth) = (self.operation.as_deref(), seen + limit + 1);
        let mut found =
            store.search(Search { service, operation, attributes, least_duration, from: since, until, depth }).await?;
        found.sort_by(|one, other| (other.started_at, &other.trace_id).cmp(&(one.started_at, &one.trace_id)));
        let unseen = found.iter().zip(1_usize..).filter(|(trace, _)| {
            cursor.as_ref().is_none_or(|(_, _, start, id)| (trace.started_at, &trace.trace_id) < (*start, id))
        });
        let keyed = unseen.map(|(trace, count)| ((until, count, trace.started_at, &trace.trace_id), trace));
        Ok(Found { since, page: Page::fill(keyed, limit, call.bound()) })
    }
}

/// One trace: its errors and its slowest path, then a tree of its most telling spans.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct GetTrace {
    /// Up to 32 hex digits.
    trace_id: String,
    /// A service that takes part in it, which picks the trace store.
    service_name: Option<String>,
    /// Most spans in the tree; 50 by default.
    #[schemars(range(min = 1, max = 200))]
    max_spans: Option<usize>,
}

impl Read for GetTrace {
    const NAME: &'static str = "get_trace";
    const TOOLSETS: &'static [Toolset] = TOOLSETS;
    const NEEDS: &'static [Capability] = &[Capability::Traces];
    type Answer = Trace;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(self.service_name.as_ref().map(|service| Scope::of_tenant(service, None)))
    }

    async fn run(self, call: &Call<'_>) -> Result<Trace> {
        let id = self.trace_id.trim();
        if !(1..=32).contains(&id.len()) || !id.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return Err(Failure::invalid_argument("traceId is up to 32 hex digits, as query_recent_traces gives it."));
        }
        let (store, service) = match &self.service_name {
            Some(service) => call.traces()?.of_service(service).map(|(store, service)| (store, Some(service)))?,
            None => (call.traces()?.usual()?, None),
        };
        store.trace(&format!("{id:0>32}"), service, self.max_spans.unwrap_or(DEFAULT_SPANS)).await
    }
}

/// Whether each trace store answers and which services it knows, or whether one service's store has traces of it.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct CheckProviderHealth {
    /// Only this service's store.
    service_name: Option<String>,
}

#[derive(Serialize)]
struct Providers {
    healthy: bool,
    items: Vec<Provider>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Provider {
    setting: String,
    reachable: bool,
    latency_ms: Option<u128>,
    service_count: Option<usize>,
    /// The first of them, or those most like the one asked for.
    services: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    knows_service: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl Provider {
    const MAX_SERVICES: usize = 50;

    async fn probe((store, service): (&Jaeger, Option<&str>)) -> Self {
        let (setting, started) = (store.setting().into(), Instant::now());
        let mut known = match store.services().await {
            Ok(known) => known,
            Err(failure) => return Self { setting, error: Some(failure.to_string()), ..Self::default() },
        };
        known.sort();
        Self {
            setting,
            reachable: true,
            latency_ms: Some(started.elapsed().as_millis()),
            service_count: Some(known.len()),
            knows_service: service.map(|service| known.iter().any(|known| known == service)),
            services: Some(match service {
                Some(service) => names::nearest(service, known),
                None => known.into_iter().take(Self::MAX_SERVICES).collect(),
            }),
            error: None,
        }
    }
}

impl Read for CheckProviderHealth {
    const NAME: &'static str = "check_trace_provider_health";
    const TOOLSETS: &'static [Toolset] = TOOLSETS;
    type Answer = Providers;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(self.service_name.as_ref().map(|service| Scope::of_tenant(service, None)))
    }

    async fn run(self, call: &Call<'_>) -> Result<Providers> {
        let asked: Vec<_> = match &self.service_name {
            Some(service) => vec![call.traces()?.of_service(service).map(|(store, service)| (store, Some(service)))?],
            None => call.traces()?.stores().into_iter().map(|store| (store, None)).collect(),
        };
        let items = join_all(asked.into_iter().map(Provider::probe)).await;
        Ok(Providers { healthy: items.iter().all(|item| item.reachable && item.knows_service != Some(false)), items })
    }
}
