//! Why one event source is as it is: its events, and who and what caused each.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::mermaid::{Figure, Flowchart};
use crate::base::clock::Timestamp;
use crate::base::json::text_at;
use crate::base::page::{Page, Paging};
use crate::base::{Failure, Json, Result, Scope, mask};
use crate::chronicle::{Causation, Event, EventRange, Identity, MAX_EVENTS};
use crate::settings::Capability;
use crate::tools::chronicle::{EventItem, Hinted, Place, event_filter, event_page, paged_range};
use crate::tools::{Call, Read, Toolset};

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
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Traced<'a> {
    #[serde(flatten)]
    event: EventItem<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    caused_by: Option<Identity>,
    /// Null if it does not decode.
    causation: Option<Vec<Cause>>,
}

#[derive(Serialize)]
struct Cause {
    #[serde(rename = "type")]
    kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    occurred: Option<Timestamp>,
    properties: BTreeMap<String, String>,
}

impl Read for ExplainCausalTrace {
    const NAME: &str = "explain_causal_trace";
    const TOOLSETS: &[Toolset] = &[Toolset::Chronicle];
    const NEEDS: &[Capability] = &[Capability::Events];
    type Answer = Hinted<Trace>;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        self.place.scope(call).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<Self::Answer> {
        let filter = event_filter(&self.event_sequence_id, &self.event_type, &Some(self.event_source_id.clone()))?;
        if filter.event_source_id.is_none() {
            return Err(Failure::invalid_argument("eventSourceId is blank. get_events shows the ids."));
        }
        let range = paged_range(EventRange::oldest(MAX_EVENTS), &self.paging, call.bound())?;
        let namespace = self.place.open(call).await?;
        namespace.check_filter(&filter).await?;
        let read = namespace.events(&filter, range).await?;

        let diagram_bytes = if self.mermaid == Some(true) { call.bound().max_bytes() / 4 } else { 0 };
        let mut page = event_page(&read, range, traced, &call.bound().less(diagram_bytes * 5 / 4));
        page.total_count = (read.next.is_none() && self.paging.cursor.is_none()).then_some(read.events.len() as u64);
        let (mermaid, undrawn) = (diagram_bytes > 0).then(|| draw(&page.items, diagram_bytes)).unzip();
        let is_empty = page.total_count == Some(0);
        let of_types = if filter.event_types.is_empty() { "" } else { " of these types" };
        let none = || format!("No event{of_types} has this eventSourceId here. Ids are exact, and case matters.");
        let note = is_empty.then(none).or(undrawn.flatten());

        let (scope, event_source_id) = (namespace.scope(), self.event_source_id);
        let trace = Trace { scope, event_sequence_id: filter.sequence, event_source_id, page, mermaid, note };
        Ok(self.place.hinted(&namespace, is_empty, trace))
    }
}

fn traced(event: &Event) -> Traced<'_> {
    let (caused_by, causation) = event.provenance().map(|it| (it.caused_by, it.causation)).unzip();
    Traced {
        event: EventItem::new(event),
        caused_by: caused_by.flatten(),
        causation: causation.map(|all| all.into_iter().map(cause).collect()),
    }
}

fn cause(Causation { kind, occurred, mut properties }: Causation) -> Cause {
    properties.iter_mut().for_each(|(name, value)| *value = mask::named(name, value).into_owned());
    Cause { kind, occurred, properties }
}

/// The events in order, framed by correlation id, each pointed at by whoever caused it; and a note if some are missing.
/// It is drawn from the items as they are shown, so that it cannot show what they redact.
fn draw(items: &[Json], room: usize) -> (String, Option<String>) {
    let events: Vec<Value> = items.iter().filter_map(Json::decode).collect();
    let label = |event| format!("{} {}", text_at(event, "/sequenceNumber"), text_at(event, "/eventType"));
    let (mut chart, mut previous, mut drawn) = (Flowchart::top_down(), None, 0);
    for correlated in events.chunk_by(|a, b| text_at(a, "/correlationId") == text_at(b, "/correlationId")) {
        let id = correlated.first().map(|event| text_at(event, "/correlationId")).unwrap_or_default();
        let fits = chart.within(room, |chart| {
            chart.group(&format!("correlation {id:.8}"), |chart| {
                correlated.iter().for_each(|event| _ = chart.node(Figure::Event, &label(event)))
            });
            for event in correlated {
                let node = chart.node(Figure::Event, &label(event));
                if let Some(before) = previous.replace(node) {
                    chart.arrow(before, node);
                }
                let names = ["/causedBy/name", "/causedBy/userName", "/causedBy/subject"]
                    .map(|pointer| text_at(event, pointer));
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
