//! Calls to one Jaeger.

use std::collections::HashMap;
use std::time::Duration;

use tonic::transport::Channel;
use tonic::{Status, Streaming};

use super::Trace;
use super::span::{Span, Summary};
use crate::base::clock::Timestamp;
use crate::base::doctor::Check;
use crate::base::{Code, Failure, Result, grpc, names};
use crate::otel::jaeger::query_service_client::QueryServiceClient;
use crate::otel::{Remote, jaeger, otlp};
use crate::settings::fleet::Endpoint;

const MAX_MESSAGE_BYTES: usize = 16 * 1024 * 1024;
/// Of one answer. Reading stops at whichever comes first.
const MAX_BYTES: usize = 32 * 1024 * 1024;
const MAX_SPANS: usize = 100_000;

pub struct Jaeger {
    setting: String,
    remote: Remote,
}

pub struct Search<'a> {
    pub service: &'a str,
    pub operation: Option<&'a str>,
    pub attributes: HashMap<String, String>,
    pub least_duration: Option<Duration>,
    pub from: Timestamp,
    pub until: Timestamp,
    /// The most traces to fetch.
    pub depth: usize,
}

impl Jaeger {
    pub(super) fn new(setting: String, endpoint: Endpoint) -> Self {
        Self { setting, remote: Remote::new(endpoint) }
    }

    /// The section of the settings that names it.
    pub fn setting(&self) -> &str {
        &self.setting
    }

    pub async fn services(&self) -> Result<Vec<String>> {
        let (mut client, request) = (self.client()?, self.remote.request(jaeger::ServicesRequest {}));
        Ok(self.remote.in_time(client.get_services(request)).await.map_err(failure)?.into_inner().names)
    }

    /// With `service`, only a trace in which that service has a span.
    pub async fn trace(&self, id: &str, service: Option<&str>, max_spans: usize) -> Result<Trace> {
        let (mut client, request) = (self.client()?, self.remote.request(jaeger::TraceRequest { trace_id: id.into() }));
        let (spans, is_whole) =
            match self.remote.in_time(async { read(client.get_trace(request).await?.into_inner()).await }).await {
                // Older versions give this no code of its own.
                Err(status)
                    if status.code() == tonic::Code::NotFound || status.message().contains("trace not found") =>
                {
                    (Vec::new(), true)
                }
                result => result.map_err(failure)?,
            };
        if !spans.iter().any(|span| service.is_none_or(|service| *span.service == *service)) {
            if let Some(service) = service {
                self.check_names(service, None).await?;
            }
            let of_service = service.map(|service| format!(" with a span of {service}")).unwrap_or_default();
            return Err(Failure::not_found(format!(
                "Jaeger has no such trace{of_service}. It may have expired, or not have been sampled."
            )));
        }
        Ok(Trace::of(&spans, is_whole, max_spans))
    }

    pub async fn search(&self, search: Search<'_>) -> Result<Vec<Summary>> {
        let since_1970 = |time: Timestamp| time_of(Duration::from_millis(time.unix_millis().try_into().unwrap_or(0)));
        let query = jaeger::Search {
            service: search.service.into(),
            operation: search.operation.unwrap_or_default().into(),
            attributes: search.attributes,
            earliest_start: Some(since_1970(search.from)),
            latest_start: Some(since_1970(search.until)),
            least_duration: search.least_duration.map(time_of),
            depth: search.depth.try_into().unwrap_or(i32::MAX),
        };
        let (mut client, request) = (self.client()?, self.remote.request(jaeger::SearchRequest { query: Some(query) }));
        let found = self.remote.in_time(async { read(client.find_traces(request).await?.into_inner()).await }).await;
        let (mut spans, is_whole) = found.map_err(failure)?;
        if !is_whole {
            return Err(Failure::refused(
                "These traces are too large to read together. Lower limit, or narrow the search.",
            ));
        }
        if spans.is_empty() {
            self.check_names(search.service, search.operation).await?;
        }
        spans.sort_by_key(|span| span.trace);
        Ok(spans.chunk_by(|one, other| one.trace == other.trace).filter_map(Summary::of).collect())
    }

    pub(super) async fn doctor(&self) -> Vec<Check> {
        let found = self
            .services()
            .await
            .map(|services| format!("speaks Jaeger's api_v3, and knows {} services", services.len()));
        self.remote.diagnose(&self.setting, found, "It must be Jaeger's gRPC query port, usually 16685.")
    }

    /// Jaeger answers a misspelt name with no traces.
    async fn check_names(&self, service: &str, operation: Option<&str>) -> Result<()> {
        let services = self.services().await?;
        if !services.iter().any(|known| known == service) {
            return Err(names::not_found("traced service", service, services));
        }
        let Some(operation) = operation else { return Ok(()) };
        let (mut client, request) =
            (self.client()?, self.remote.request(jaeger::OperationsRequest { service: service.into() }));
        let known = self.remote.in_time(client.get_operations(request)).await.map_err(failure)?.into_inner().operations;
        if known.iter().any(|known| known.name == operation) {
            return Ok(());
        }
        Err(names::not_found("operation", operation, known.iter().map(|known| &known.name)))
    }

    fn client(&self) -> Result<QueryServiceClient<Channel>> {
        Ok(QueryServiceClient::new(self.remote.channel()?).max_decoding_message_size(MAX_MESSAGE_BYTES))
    }
}

/// The spans, and whether they are all that Jaeger had to send.
async fn read(mut stream: Streaming<otlp::Batch>) -> Result<(Vec<Span>, bool), Status> {
    let (mut spans, mut bytes) = (Vec::new(), 0);
    while let Some(batch) = stream.message().await? {
        if bytes > MAX_BYTES {
            return Ok((spans, false));
        }
        bytes += prost::Message::encoded_len(&batch);
        for span in Span::all_in(batch) {
            if spans.len() == MAX_SPANS {
                return Ok((spans, false));
            }
            spans.push(span.ok_or_else(|| Status::internal("it sent something that is not a span"))?);
        }
    }
    Ok((spans, true))
}

fn time_of(duration: Duration) -> jaeger::Time {
    jaeger::Time { seconds: duration.as_secs().cast_signed(), nanos: duration.subsec_nanos().cast_signed() }
}

fn failure(status: Status) -> Failure {
    grpc::read_failure("Jaeger", Code::BackendDenied, &status)
}
