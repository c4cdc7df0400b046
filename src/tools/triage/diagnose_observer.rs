//! One Chronicle observer: the shared diagnosis, and Chronicle's own records beside it.

use std::cmp::{Ordering, Reverse};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::chronicle::{Inspection, LONGEST_CAUSE, inspect_observer};
use super::diagnose_projection::Diagnosis;
use super::survey::Examined;
use crate::base::clock::Timestamp;
use crate::base::mask::MASK;
use crate::base::{Json, Result, Scope};
use crate::chronicle::{
    FailedPartition, Job, JobProgress, JobStatus, Observer, ObserverKind, ObserverOwner, RunningState,
};
use crate::health::{Backend, Movement, Shard};
use crate::settings::Capability;
use crate::tools::chronicle::{AttemptItem, Hinted, Place, filled, given};
use crate::tools::{Call, Read, Toolset};

const MOST_ROWS: usize = 5;
const ATTEMPT_BYTES: usize = 4_000;

const UNSEEN: (&str, &str) = ("unknown", "unverified");

/// Says whether one observer is well, and why not. `health` is the verdict, and `findings` have the evidence, the
/// cause and the repair. Lag is measured against the last event of the observer's own types on its own sequence. Also
/// shows its latest failed partitions, and the jobs that replay it or catch it up. The other fields are
/// Chronicle's raw records, not verdicts: `status` says how much could be read, and `sequenceTail` counts events of
/// every type, so `before_tail` is not lag.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DiagnoseObserver {
    /// An id from list_observers.
    observer_id: String,
    #[serde(flatten)]
    place: Place,
    /// Not needed: the observer's own is used.
    event_sequence_id: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ObserverDiagnosis {
    #[serde(flatten)]
    scope: Scope,
    observer_id: String,
    event_sequence_id: String,
    /// How much could be read, which is not the verdict.
    status: &'static str,
    #[serde(flatten)]
    diagnosis: Diagnosis,
    observer_status: &'static str,
    observer: Recorded,
    /// Whether a second look showed the same position.
    freshness: &'static str,
    progress: &'static str,
    tail_status: &'static str,
    /// Of all event types, so an observer that is before it need not be behind.
    sequence_tail: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tail_reason: Option<&'static str>,
    position_relative_to_tail: &'static str,
    failures: Rows<FailureRow>,
    jobs: Rows<JobRow>,
    recommendations: Value,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Recorded {
    event_sequence_id: String,
    #[serde(rename = "type")]
    kind: ObserverKind,
    owner: ObserverOwner,
    running_state: RunningState,
    #[serde(skip_serializing_if = "Option::is_none")]
    running_state_changed_at: Option<Timestamp>,
    is_replayable: bool,
    is_quarantined: bool,
    next_event_sequence_number: Option<u64>,
    last_handled_event_sequence_number: Option<u64>,
    tail_event_sequence_number: Option<u64>,
    handled_event_count: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Rows<T> {
    status: &'static str,
    total_count: Option<usize>,
    limit: usize,
    rows: Vec<T>,
    truncated: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FailureRow {
    id: Uuid,
    partition: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    is_quarantined: Option<bool>,
    attempts: usize,
    attempt_status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    first_cause: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    latest_cause: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    attempt: Option<Json>,
    diagnostics_redacted: bool,
}

#[derive(Serialize)]
struct JobRow {
    id: Uuid,
    #[serde(rename = "type")]
    kind: String,
    status: JobStatus,
    created: Option<Timestamp>,
    progress: JobProgress,
}

impl Read for DiagnoseObserver {
    const NAME: &str = "diagnose_observer";
    const TOOLSETS: &[Toolset] = &[Toolset::Chronicle];
    type Answer = Hinted<ObserverDiagnosis>;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        self.place.scope(call).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<Self::Answer> {
        let id = filled("observerId", &self.observer_id)?;
        let namespace = self.place.open(call).await?;
        let sequence = given(&self.event_sequence_id);
        let Inspection { observer, facts, sequence_tail, mut failures, mut jobs } =
            inspect_observer(&namespace, id, sequence).await?;
        failures
            .iter_mut()
            .for_each(|all| all.sort_by_key(|failure| Reverse((failure.last_failed(), failure.position()))));
        jobs.iter_mut().for_each(|all| all.sort_by_key(|job| (job.status.is_finished(), Reverse(job.created))));
        let scope = namespace.scope();
        let may_quote = call.may(Capability::DeadLetters, &scope);
        let service = Examined::new(&scope.store, Backend::Chronicle, Ok(facts));
        let (progress, freshness) = service.facts.shards.first().map_or(UNSEEN, movement);
        let has_handled_nothing = observer.last_handled.is_none();
        let diagnosis = ObserverDiagnosis {
            scope,
            observer_id: self.observer_id,
            event_sequence_id: observer.event_sequence_id.clone(),
            status: if service.facts.coverage.is_partial() { "partial" } else { "observed" },
            diagnosis: Diagnosis::of(&service, |_| true, call),
            observer_status: availability(true),
            freshness,
            progress,
            tail_status: availability(sequence_tail.is_some()),
            sequence_tail: sequence_tail.flatten(),
            tail_reason: sequence_tail.map_or(Some("rpc_failed"), |tail| tail.is_none().then_some("no_tail")),
            position_relative_to_tail: relative(observer.last_handled, sequence_tail.flatten()),
            observer: observer.into(),
            failures: Rows::of(failures, |failure| FailureRow::new(failure, may_quote, call)),
            jobs: Rows::of(jobs, JobRow::from),
            // A recommendation does not say which observer it is about.
            recommendations: json!({ "status": "unknown", "reason": "no_typed_observer_target" }),
        };
        Ok(self.place.hinted(&namespace, has_handled_nothing, diagnosis))
    }
}

/// Its `progress` and `freshness`.
fn movement(shard: &Shard) -> (&'static str, &'static str) {
    match (shard.gap, shard.movement) {
        _ if shard.is_moving() => ("advancing", "changed"),
        (Some(0), _) if shard.position.is_none() => ("no_events_in_this_namespace", "unverified"),
        (Some(0), _) => ("caught_up", "unverified"),
        (_, Movement::NoneSeenFor(watched)) if !watched.is_zero() => ("not_advancing", "unchanged"),
        _ => UNSEEN,
    }
}

fn relative(position: Option<u64>, tail: Option<u64>) -> &'static str {
    match position.zip(tail).map(|(position, tail)| position.cmp(&tail)) {
        Some(Ordering::Less) => "before_tail",
        Some(Ordering::Equal) => "at_tail",
        Some(Ordering::Greater) => "after_tail",
        None => "unknown",
    }
}

fn availability(was_read: bool) -> &'static str {
    if was_read { "available" } else { "unavailable" }
}

impl<T> Rows<T> {
    fn of<S>(all: Option<Vec<S>>, show: impl Fn(S) -> T) -> Self {
        let total_count = all.as_ref().map(Vec::len);
        let rows = all.into_iter().flatten().take(MOST_ROWS).map(show).collect();
        let (status, truncated) = (availability(total_count.is_some()), total_count > Some(MOST_ROWS));
        Self { status, total_count, limit: MOST_ROWS, rows, truncated }
    }
}

impl FailureRow {
    fn new(failure: FailedPartition, may_quote: bool, call: &Call) -> Self {
        let [first_cause, latest_cause] = [failure.first_cause(LONGEST_CAUSE), failure.latest_cause(LONGEST_CAUSE)]
            .map(|cause| cause.filter(|_| may_quote));
        let attempt = failure.latest().filter(|_| may_quote).map(AttemptItem::from);
        let is_masked =
            attempt.as_ref().is_some_and(AttemptItem::is_masked) || first_cause.iter().any(|it| it.contains(MASK));
        Self {
            attempts: failure.attempts.len(),
            attempt_status: match (failure.latest(), may_quote) {
                (None, _) => "no_attempt",
                (Some(_), true) => "recorded",
                (Some(_), false) => "withheld",
            },
            first_cause: first_cause.filter(|first| Some(first) != latest_cause.as_ref()),
            latest_cause,
            attempt: attempt.map(|attempt| call.bound().at_most(ATTEMPT_BYTES).fit(&attempt)),
            diagnostics_redacted: is_masked || !may_quote,
            id: failure.id,
            partition: failure.partition,
            is_quarantined: failure.is_quarantined,
        }
    }
}

impl From<Job> for JobRow {
    fn from(Job { id, kind, status, created, progress, .. }: Job) -> Self {
        Self { id, kind, status, created, progress }
    }
}

impl From<Observer> for Recorded {
    fn from(observer: Observer) -> Self {
        Self {
            event_sequence_id: observer.event_sequence_id,
            kind: observer.kind,
            owner: observer.owner,
            running_state: observer.state,
            running_state_changed_at: observer.state_changed_at,
            is_replayable: observer.is_replayable,
            is_quarantined: observer.state == RunningState::Quarantined,
            next_event_sequence_number: observer.next,
            last_handled_event_sequence_number: observer.last_handled,
            tail_event_sequence_number: observer.own_tail,
            handled_event_count: observer.handled_event_count,
        }
    }
}
