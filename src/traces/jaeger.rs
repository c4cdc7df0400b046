//! Calls to one Jaeger.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;
use http::uri::PathAndQuery;
use prost::Message;
use tonic::client::Grpc;
use tonic::transport::Channel;
use tonic::{Status, Streaming};

use super::Trace;
use super::span::{Received, Span, Summary};
use crate::base::clock::Timestamp;
use crate::base::doctor::Check;
use crate::base::{Code, Failure, Result, entries, grpc, names};
use crate::otel::jaeger::query_service_client::QueryServiceClient;
use crate::otel::{Advice, Remote, jaeger, otlp};
use crate::settings::Endpoint;

const ADVICE: Advice =
    Advice { address: "It must be Jaeger's gRPC query port, usually 16685.", token: "one that Jaeger's proxy accepts" };
const GET_TRACE: &str = "/jaeger.api_v3.QueryService/GetTrace";
const FIND_TRACES: &str = "/jaeger.api_v3.QueryService/FindTraces";
const MAX_MESSAGE_BYTES: usize = 16 * 1024 * 1024;
/// About as many spans and attributes as a message of that size has in earnest.
const MAX_ENTRIES: usize = 1 << 19;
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
        let received = match self.spans(GET_TRACE, jaeger::TraceRequest { trace_id: id.into() }.encode_to_vec()).await?
        {
            // Older versions give this no code of its own.
            Err(status) if status.code() == tonic::Code::NotFound || status.message().contains("trace not found") => {
                Received::default()
            }
            result => result.map_err(failure)?,
        };
        if !received.spans.iter().any(|span| service.is_none_or(|service| *span.service == *service)) {
            if let Some(service) = service {
                self.check_names(service, None).await?;
            }
            let of_service = service.map(|service| format!(" with a span of {service}")).unwrap_or_default();
            return Err(Failure::not_found(format!(
                "Jaeger has no such trace{of_service}. It may have expired, or not have been sampled."
            )));
        }
        Ok(Trace::of(&received, max_spans))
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
        let request = jaeger::SearchRequest { query: Some(query) }.encode_to_vec();
        let Received { mut spans, is_partial } = self.spans(FIND_TRACES, request).await?.map_err(failure)?;
        if is_partial {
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
        self.remote.diagnose(&self.setting, found, ADVICE)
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

    /// Takes the messages undecoded, so that their entries can be counted first. The inner error is Jaeger's.
    async fn spans(&self, method: &'static str, request: Vec<u8>) -> Result<Result<Received, Status>> {
        let mut client = Grpc::new(self.remote.channel()?).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let call = async {
            client.ready().await.map_err(|error| Status::from_error(error.into()))?;
            let (request, path) = (self.remote.request(request.into()), PathAndQuery::from_static(method));
            read(client.server_streaming(request, path, grpc::Verbatim).await?.into_inner()).await
        };
        Ok(self.remote.in_time(call).await)
    }

    fn client(&self) -> Result<QueryServiceClient<Channel>> {
        Ok(QueryServiceClient::new(self.remote.channel()?).max_decoding_message_size(MAX_MESSAGE_BYTES))
    }
}

async fn read(mut stream: Streaming<Bytes>) -> Result<Received, Status> {
    let garbled = || Status::internal("it sent something that is not a span");
    let (mut spans, mut bytes) = (Vec::new(), 0);
    while let Some(message) = stream.message().await? {
        if bytes > MAX_BYTES {
            return Ok(Received { spans, is_partial: true });
        }
        if !entries::has_at_most(&message, MAX_ENTRIES, entries::EVERY_LEVEL) {
            return Err(Status::resource_exhausted(format!("over {MAX_ENTRIES} list entries in one message")));
        }
        bytes += message.len();
        for span in Span::all_in(otlp::Batch::decode(message).map_err(|_| garbled())?) {
            if spans.len() == MAX_SPANS {
                return Ok(Received { spans, is_partial: true });
            }
            spans.push(span.ok_or_else(garbled)?);
        }
    }
    Ok(Received { spans, is_partial: false })
}

fn time_of(duration: Duration) -> jaeger::Time {
    jaeger::Time { seconds: duration.as_secs().cast_signed(), nanos: duration.subsec_nanos().cast_signed() }
}

fn failure(status: Status) -> Failure {
    grpc::read_failure("Jaeger", Code::BackendDenied, &status)
}
