//! How one instance of a projection changed, step by step.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::place::{filled, given};
use super::{EventItem, Hinted, Place, TOOLSETS};
use crate::base::clock::Timestamp;
use crate::base::page::{Page, Paging};
use crate::base::{Failure, Json, Result, Scope};
use crate::chronicle::{
    BuiltBy, EVENT_LOG, Event, EventFilter, EventRange, Generation, MAX_EVENTS, Namespace, ReadModel, Snapshot, Stored,
};
use crate::settings::Capability;
use crate::tools::{Call, Read, Toolset};

const DEFAULT_MAX_EVENTS: usize = 100;

/// Shows how one instance of a projection's read model came to be: each step has its events, the instance after them,
/// and the properties that changed. Use it to find the event that made a value wrong. It changes nothing. On
/// Chronicle 16 a step holds all events of one correlation id, and the key must be an event source id.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StepProjection {
    /// An identifier or a container name from list_read_models.
    read_model: String,
    /// The instance's key, usually an event source id.
    read_model_key: String,
    #[serde(flatten)]
    place: Place,
    /// Default: the projection's own.
    event_sequence_id: Option<String>,
    /// Most events in one answer. Default: 100.
    #[schemars(range(min = 1))]
    max_events: Option<usize>,
    /// The nextCursor of the answer before.
    cursor: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct History {
    status: &'static str,
    read_model: String,
    read_model_key: String,
    total_events: usize,
    total_steps: usize,
    steps: Vec<Json>,
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Step<'a> {
    step: usize,
    occurred: Option<Timestamp>,
    correlation_id: Uuid,
    events: Vec<EventItem<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    instance: Option<Stored>,
    changed_properties: Vec<String>,
    unchanged: bool,
    removed: bool,
}

impl Read for StepProjection {
    const NAME: &str = "step_projection";
    const TOOLSETS: &[Toolset] = TOOLSETS;
    const NEEDS: &[Capability] = &[Capability::ProjectionSteps, Capability::Events, Capability::Documents];
    type Answer = Hinted<History>;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        self.place.scope(call).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<Self::Answer> {
        let seen: usize = Paging { limit: None, cursor: self.cursor.clone() }.after()?.unwrap_or(0);
        let place = self.place.open(call).await?;
        let (model, snapshots) = self.snapshots(&place).await?;
        let (total_steps, total_events) = (snapshots.len(), snapshots.iter().map(|it| it.events.len()).sum());
        let limit = steps_within(snapshots.iter().skip(seen), self.max_events.unwrap_or(DEFAULT_MAX_EVENTS));
        let steps = steps(&snapshots, seen).map(|step| (step.step, step));
        let Page { items, truncated, next_cursor, .. } = Page::fill(steps, limit, call.bound());
        let note = match place.generation() {
            Generation::V16 => "No event built this instance. Chronicle 16 finds a history only by event source id.",
            Generation::V19 => "No event built this instance. get_read_model_instances shows the keys.",
        };
        let history = History {
            status: if total_steps == 0 { "no-history" } else { "ok" },
            read_model: model.identifier,
            read_model_key: self.read_model_key,
            total_events,
            total_steps,
            steps: items,
            truncated,
            next_cursor,
            note: (total_steps == 0).then_some(note),
        };
        Ok(self.place.hinted(&place, total_steps == 0, history))
    }
}

impl StepProjection {
    async fn snapshots(&self, place: &Namespace<'_>) -> Result<(ReadModel, Vec<Snapshot>)> {
        let key = filled("readModelKey", &self.read_model_key)?;
        let (model, projections) = tokio::try_join!(place.read_model(&self.read_model), place.projections())?;
        if model.built_by == BuiltBy::Reducer {
            return Err(Failure::unsupported(
                "A reducer fills this read model, and no version of Chronicle can step one. Call get_events with the key as eventSourceId.",
            ));
        }
        let projection =
            projections.iter().find(|it| it.identifier == model.observer_id || it.read_model == model.identifier);
        let own_sequence = projection.map(|it| it.event_sequence_id.as_str()).filter(|sequence| !sequence.is_empty());
        let mut filter = EventFilter::all(given(&self.event_sequence_id).or(own_sequence).unwrap_or(EVENT_LOG));
        place.check_filter(&filter).await?;

        // Chronicle sends a history whole, so its length is measured first.
        filter.event_source_id = Some(key.into());
        let mapped = projection.filter(|it| !it.subscribes_to_all_events).into_iter().flat_map(|it| &it.event_types);
        filter.event_types = mapped.map(|event_type| event_type.id.clone()).collect();
        if is_too_long(place, &filter).await? {
            return Err(Failure::refused(format!(
                "This instance has over {MAX_EVENTS} events, and Chronicle would send a copy of it for each. Page through \
                 them with get_events and eventSourceId."
            )));
        }
        let mut snapshots = place.snapshots(&model, &filter.sequence, key).await?;
        // Chronicle shows a removed instance as one whose properties have their default values.
        let removes = |event: &Event| projection.is_some_and(|it| it.removed_by.contains(&event.event_type));
        snapshots.iter_mut().filter(|it| it.events.last().is_some_and(removes)).for_each(|it| it.instance.clear());
        Ok((model, snapshots))
    }
}

/// A page can end early, as one of large events does, so a short page does not show a short history.
async fn is_too_long(place: &Namespace<'_>, history: &EventFilter) -> Result<bool> {
    let (mut range, mut count) = (EventRange::newest(MAX_EVENTS), 0);
    loop {
        let page = place.events(history, range).await?;
        count += page.events.len();
        let Some(next) = page.next.filter(|_| count <= MAX_EVENTS) else {
            return Ok(count > MAX_EVENTS);
        };
        range = EventRange { limit: MAX_EVENTS + 1 - count, ..range.continued_at(next) };
    }
}

/// How many steps hold at most `max_events` events; at least one.
fn steps_within<'a>(snapshots: impl Iterator<Item = &'a Snapshot>, max_events: usize) -> usize {
    let mut events = 0;
    let fitting = snapshots.take_while(|snapshot| {
        events += snapshot.events.len();
        events <= max_events
    });
    fitting.count().max(1)
}

/// The steps after the first `seen`.
fn steps(snapshots: &[Snapshot], seen: usize) -> impl Iterator<Item = Step<'_>> {
    let earlier = seen.checked_sub(1).and_then(|index| snapshots.get(index));
    let mut before = earlier.and_then(|snapshot| properties(&snapshot.instance)).unwrap_or_default();
    snapshots.iter().enumerate().skip(seen).map(move |(index, snapshot)| {
        // An instance that does not parse is shown as it is, and compared with nothing.
        let parsed = properties(&snapshot.instance);
        let is_gone = parsed.as_ref().is_some_and(BTreeMap::is_empty);
        let is_known = parsed.is_some();
        let after = parsed.unwrap_or_else(|| before.clone());
        let dropped = before.keys().filter(|name| !after.contains_key(*name));
        let written = after.iter().filter(|(name, value)| before.get(*name) != Some(*value)).map(|(name, _)| name);
        let changed_properties: Vec<_> = written.chain(dropped).cloned().collect();
        let removed = is_gone && !before.is_empty();
        before = after;
        Step {
            step: index + 1,
            occurred: snapshot.occurred,
            correlation_id: snapshot.correlation_id,
            events: snapshot.events.iter().map(EventItem::new).collect(),
            instance: (!is_gone).then(|| Stored::new(&snapshot.instance)),
            unchanged: is_known && changed_properties.is_empty(),
            changed_properties,
            removed,
        }
    })
}

/// The top-level properties but for Chronicle's bookkeeping. An instance that is not there has none.
fn properties(instance: &str) -> Option<BTreeMap<String, Json>> {
    if matches!(instance.trim(), "" | "null") {
        return Some(BTreeMap::new());
    }
    Some(Json::parse(instance)?.fields()?.into_iter().filter(|(name, _)| !name.starts_with("__")).collect())
}
