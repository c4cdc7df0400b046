//! Why one event source is as it is: its events, and who and what caused each.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::mermaid::{Figure, Flowchart};
use crate::base::clock::Timestamp;
use crate::base::page::{Page, Paging};
use crate::base::{Failure, Json, Result, Scope, mask};
use crate::chronicle::{Causation, Event, EventRange, Identity};
use crate::settings::Capability;
use crate::tools::chronicle::{EventItem, Place, event_filter};
use crate::tools::{Call, Read, Toolset};

/// No traced event is shown in less, so reading more than the bound has room for would be wasted.
const LEAST_ITEM_BYTES: usize = 200;

/// Shows one event source's history, oldest first, with who caused each event and through which requests. Use it to
/// answer "why is this order in this state?". It does not follow correlation ids to other event sources.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExplainCausalTrace {
    /// The event source, such as an order's id.
    event_source_id: String,
    /// Only these event types, separated by commas.
    event_type: Option<String>,
    /// Default: event-log.
    event_sequence_id: Option<String>,
    /// Also draw it, as a Mermaid flowchart.
    mermaid: Option<bool>,
    #[serde(flatten)]
    place: Place,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Trace {
    #[serde(flatten)]
    scope: Scope,
    event_sequence_id: String,
    event_source_id: String,
    #[serde(flatten)]
    page: Page,
    #[serde(skip_serializing_if = "Option::is_none")]
    mermaid: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Traced<'a> {
    #[serde(flatten)]
    event: EventItem,
    #[serde(skip_serializing_if = "Option::is_none")]
    caused_by: Option<&'a Identity>,
    causation: Vec<Cause<'a>>,
}

#[derive(Serialize)]
struct Cause<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    occurred: Option<Timestamp>,
    properties: BTreeMap<&'a str, Cow<'a, str>>,
}

impl Read for ExplainCausalTrace {
    const NAME: &str = "explain_causal_trace";
    const TOOLSETS: &[Toolset] = &[Toolset::Chronicle];
    const NEEDS: &[Capability] = &[Capability::Events];
    type Answer = Trace;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        self.place.scope(call).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<Trace> {
        let filter = event_filter(&self.event_sequence_id, &self.event_type, &Some(self.event_source_id.clone()))?;
        if filter.event_source_id.is_none() {
            return Err(Failure::invalid_argument("eventSourceId is blank. get_events shows the ids."));
        }
        let limit = self.paging.limit()?.min(call.bound().max_bytes() / LEAST_ITEM_BYTES).max(1);
        let after = self.paging.after::<u64>()?;
        let namespace = self.place.open(call).await?;
        namespace.check_filter(&filter).await?;
        let range = EventRange::oldest(limit).continued_at(after.map_or(0, |after| after.saturating_add(1)));
        let read = namespace.events(&filter, range).await?;

        let diagram_bytes = if self.mermaid == Some(true) { call.bound().max_bytes() / 4 } else { 0 };
        let items = read.events.iter().map(|event| (event.sequence_number, traced(event)));
        let page = Page::fill(items, limit, &call.bound().less(diagram_bytes * 5 / 4));
        let page = match read.next {
            Some(next) if !page.truncated => page.continued_after(&next.saturating_sub(1)),
            None if after.is_none() => page.with_total(read.events.len() as u64),
            _ => page,
        };
        let (mermaid, undrawn) = (diagram_bytes > 0).then(|| draw(&page.items, diagram_bytes)).unzip();
        let is_empty = page.total_count == Some(0);
        let of_types = if filter.event_types.is_empty() { "" } else { " of these types" };
        let none = || format!("No event{of_types} has this eventSourceId here. Ids are exact, and case matters.");
        let note = is_empty.then(none).or(undrawn.flatten());
        let hint = is_empty.then(|| self.place.elsewhere(&namespace)).flatten();
        let (scope, event_source_id) = (namespace.scope(), self.event_source_id);
        Ok(Trace { scope, event_sequence_id: filter.sequence, event_source_id, page, mermaid, note, hint })
    }
}

fn traced(event: &Event) -> Traced<'_> {
    Traced {
        event: EventItem::from(event.clone()),
        caused_by: event.caused_by.as_ref(),
        causation: event.causation.iter().map(cause).collect(),
    }
}

fn cause(causation: &Causation) -> Cause<'_> {
    let properties = causation.properties.iter().map(|(name, value)| (name.as_str(), mask::named(name, value)));
    Cause { kind: &causation.kind, occurred: causation.occurred, properties: properties.collect() }
}

/// The events in order, framed by correlation id, each pointed at by whoever caused it; and a note if some are missing.
/// It is drawn from the items as they are shown, so that it cannot show what they redact.
fn draw(items: &[Json], room: usize) -> (String, Option<String>) {
    let events: Vec<Value> = items.iter().filter_map(Json::decode).collect();
    let text = |event: &Value, pointer| match event.pointer(pointer) {
        Some(Value::String(text)) => text.clone(),
        other => other.map(Value::to_string).unwrap_or_default(),
    };
    let label = |event| format!("{} {}", text(event, "/sequenceNumber"), text(event, "/eventType"));
    let (mut chart, mut previous, mut drawn) = (Flowchart::top_down(), None, 0);
    for correlated in events.chunk_by(|a, b| text(a, "/correlationId") == text(b, "/correlationId")) {
        let id = correlated.first().map(|event| text(event, "/correlationId")).unwrap_or_default();
        let fits = chart.within(room, |chart| {
            chart.group(&format!("correlation {id:.8}"), |chart| {
                correlated.iter().for_each(|event| _ = chart.node(Figure::Event, &label(event)))
            });
            for event in correlated {
                let node = chart.node(Figure::Event, &label(event));
                if let Some(before) = previous.replace(node) {
                    chart.arrow(before, node);
                }
                let names =
                    ["/causedBy/name", "/causedBy/userName", "/causedBy/subject"].map(|pointer| text(event, pointer));
                if let Some(name) = names.iter().find(|name| !name.is_empty()) {
                    let person = chart.node(Figure::Person, name);
                    chart.dotted_arrow(person, node);
                }
            }
        });
        drawn += if fits { correlated.len() } else { 0 };
    }
    let note =
        format!("The diagram has room for the first {drawn} of these events. Lower the limit to draw a page whole.");
    (chart.finish(), (drawn < items.len()).then_some(note))
}
