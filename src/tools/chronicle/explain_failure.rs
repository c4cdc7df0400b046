//! One failed partition, with the event on which it failed and those before it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::failures::MAX_MESSAGE_BYTES;
use super::place::given;
use super::{AttemptItem, Place, TOOLSETS, guid};
use crate::base::clock::Timestamp;
use crate::base::{Code, Failure, Json, Result, Scope};
use crate::chronicle::{Event, EventFilter, EventRange, FailedPartition, Namespace, ObserverList, Stored};
use crate::settings::Capability;
use crate::tools::{Call, Read, Toolset};

const DEFAULT_PRECEDING: usize = 10;
const MAX_PRECEDING: usize = 50;
/// A preceding event with more content than this is shown without it.
const MAX_CONTEXT_CONTENT_BYTES: usize = 4096;

/// Explains one failed partition: its first and its latest cause, the latest attempt with its stack, the event on which
/// it failed, and the events just before that in the sequence. When the causes differ, the first is usually the real
/// fault. `status` is `explained`, or says why the event is missing.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExplainFailedPartition {
    /// A GUID from list_failed_partitions.
    failed_partition_id: String,
    #[serde(flatten)]
    place: Place,
    /// Default: the observer's own.
    event_sequence_id: Option<String>,
    /// How many events before the failed one to show, up to 50. Default: 10.
    preceding_count: Option<usize>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    status: Status,
    failed_partition_id: Uuid,
    #[serde(flatten)]
    scope: Scope,
    event_sequence_id: Option<String>,
    observer_id: String,
    partition: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    is_quarantined: Option<bool>,
    attempts: usize,
    first_occurred: Option<Timestamp>,
    first_cause: Option<String>,
    latest_cause: Option<String>,
    attempt: Option<AttemptItem>,
    diagnostics_redacted: bool,
    failed_event: Option<Shown>,
    context: Context,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Explained,
    NoAttempt,
    /// The attempt names no position.
    NoEvent,
    /// The observer is no longer listed, so its sequence is unknown.
    SequenceUnavailable,
    /// The server cannot read that far back without sending everything after it.
    Unsupported,
    MissingEvent,
}

#[derive(Serialize)]
struct Context {
    status: &'static str,
    limit: usize,
    events: Vec<Json>,
    truncated: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Shown {
    sequence_number: u64,
    event_type_id: String,
    generation: u32,
    event_source_id: String,
    occurred: Option<Timestamp>,
    correlation_id: Uuid,
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<Stored>,
    content_status: &'static str,
}

impl Read for ExplainFailedPartition {
    const NAME: &str = "explain_failed_partition";
    const TOOLSETS: &[Toolset] = TOOLSETS;
    const NEEDS: &[Capability] = &[Capability::DeadLetters, Capability::Events];
    type Answer = Explanation;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        self.place.scope(call).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<Explanation> {
        let id = guid("failedPartitionId", &self.failed_partition_id)?;
        let preceding = self.preceding_count.unwrap_or(DEFAULT_PRECEDING).min(MAX_PRECEDING);
        let place = self.place.open(call).await?;
        let (failures, observers) = tokio::try_join!(place.failed_partitions(None), place.observers())?;
        let unknown =
            || self.place.lacks(&place, "failed partition", "It may have recovered; call list_failed_partitions.");
        let failure = failures.into_iter().find(|failure| failure.id == id).ok_or_else(unknown)?;
        let sequence = sequence_of(&failure, &observers, given(&self.event_sequence_id))?;
        let (status, events) = read_events(&place, &failure, sequence.as_deref(), preceding).await?;
        let mut events = events.into_iter();
        let attempt = failure.latest().map(AttemptItem::from);
        let mut explanation = Explanation {
            status,
            failed_partition_id: id,
            scope: place.scope(),
            event_sequence_id: sequence,
            is_quarantined: failure.is_quarantined,
            attempts: failure.attempts.len(),
            first_occurred: failure.first_failed(),
            first_cause: failure.first_cause(MAX_MESSAGE_BYTES),
            latest_cause: failure.latest_cause(MAX_MESSAGE_BYTES),
            diagnostics_redacted: attempt.as_ref().is_some_and(AttemptItem::is_masked),
            attempt,
            failed_event: events.next().map(|event| Shown::new(event, usize::MAX)),
            context: Context::empty(status, preceding),
            observer_id: failure.observer_id,
            partition: failure.partition,
        };
        let room = call.bound().max_bytes().saturating_sub(Json::of(&explanation).as_str().len() + 200);
        explanation.context.fill(events, room);
        Ok(explanation)
    }
}

/// The sequence that the caller names, or else the observer's own. None if that is no longer listed.
fn sequence_of(failure: &FailedPartition, observers: &ObserverList, named: Option<&str>) -> Result<Option<String>> {
    let listed = observers.all()?.into_iter().filter(|observer| observer.id == failure.observer_id);
    let own: Vec<_> = listed.map(|observer| observer.event_sequence_id).collect();
    match (own.as_slice(), named) {
        ([], named) => Ok(named.map(String::from)),
        ([only], None) => Ok(Some((*only).to_owned())),
        (_, Some(named)) if own.contains(&named) => Ok(Some(named.to_owned())),
        _ => Err(Failure::invalid_argument(format!(
            "This observer is on {}. Give that as eventSequenceId.",
            own.join(" or ")
        ))),
    }
}

/// The failed event, then those before it, newest first.
async fn read_events(
    place: &Namespace<'_>,
    failure: &FailedPartition,
    sequence: Option<&str>,
    preceding: usize,
) -> Result<(Status, Vec<Event>)> {
    let (position, sequence) = match (failure.latest().map(|attempt| attempt.sequence_number), sequence) {
        (None, _) => return Ok((Status::NoAttempt, Vec::new())),
        (Some(None), _) => return Ok((Status::NoEvent, Vec::new())),
        (_, None) => return Ok((Status::SequenceUnavailable, Vec::new())),
        (Some(Some(position)), Some(sequence)) => (position, sequence),
    };
    let range = EventRange {
        from: position.saturating_sub(preceding as u64),
        to: Some(position),
        ..EventRange::newest(preceding + 1)
    };
    Ok(match place.events(&EventFilter::all(sequence), range).await {
        Ok(page) if page.events.first().is_some_and(|event| event.sequence_number == position) => {
            (Status::Explained, page.events)
        }
        Ok(_) => (Status::MissingEvent, Vec::new()),
        Err(failure) if failure.code() == Code::Unsupported => (Status::Unsupported, Vec::new()),
        Err(failure) => return Err(failure),
    })
}

impl Context {
    fn empty(status: Status, limit: usize) -> Self {
        let status = match status {
            _ if limit == 0 => "not_requested",
            Status::Explained => "available",
            _ => "unavailable",
        };
        Self { status, limit, events: Vec::new(), truncated: false }
    }

    /// Keeps the nearest events that fit, and shows them oldest first.
    fn fill(&mut self, newest_first: impl Iterator<Item = Event>, mut room: usize) {
        for event in newest_first {
            let shown = Json::of(&Shown::new(event, MAX_CONTEXT_CONTENT_BYTES));
            let Some(left) = room.checked_sub(shown.as_str().len() + 1) else {
                self.truncated = true;
                break;
            };
            room = left;
            self.events.insert(0, shown);
        }
    }
}

impl Shown {
    fn new(event: Event, max_content_bytes: usize) -> Self {
        let content = (event.content.len() <= max_content_bytes).then(|| Stored::new(&event.content));
        let content_status = match content {
            None => "budget_exceeded",
            Some(_) if event.is_redacted() => "redacted",
            Some(Stored::Parsed(_)) => "present",
            Some(Stored::Unparsable { .. }) => "unparsable",
        };
        let Event { sequence_number, event_type, generation, event_source_id, occurred, correlation_id, .. } = event;
        Self {
            sequence_number,
            event_type_id: event_type,
            generation,
            event_source_id,
            occurred,
            correlation_id,
            content,
            content_status,
        }
    }
}
