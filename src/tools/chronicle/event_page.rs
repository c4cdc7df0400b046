//! What the tools that read events share: their filter, their paging, and an event as it is shown.

use serde::Serialize;
use uuid::Uuid;

use super::given;
use crate::base::bound::Bound;
use crate::base::clock::Timestamp;
use crate::base::page::{Page, Paging};
use crate::base::{Failure, Result, text};
use crate::chronicle::{EVENT_LOG, Event, EventFilter, EventPage, EventRange, Stored};

/// No event is shown in less, so reading more than the bound has room for would be wasted.
const LEAST_ITEM_BYTES: usize = 170;

/// Whether reading goes newest first, and the last position that was read.
type Cursor = (bool, u64);

pub fn event_filter(sequence: &Option<String>, types: &Option<String>, source: &Option<String>) -> Result<EventFilter> {
    let mut event_types: Vec<_> =
        text::comma_separated(given(types).unwrap_or_default()).map(without_generation).collect();
    if event_types.is_empty() && given(types).is_some() {
        return Err(Failure::invalid_argument("A list of event types names none. list_event_types shows them."));
    }
    event_types.sort();
    event_types.dedup();
    let sequence = given(sequence).unwrap_or(EVENT_LOG).into();
    Ok(EventFilter { sequence, event_types, event_source_id: given(source).map(String::from) })
}

/// get_observer writes a type as `Id+2`. A filter matches every generation, since events come upcast.
fn without_generation(event_type: &str) -> String {
    let split = event_type.rsplit_once('+').filter(|(_, generation)| generation.parse::<u32>().is_ok());
    split.map_or(event_type, |(id, _)| id).into()
}

/// The part of a range that `paging` asks for, and that an answer has room for.
pub fn paged_range(whole: EventRange, paging: &Paging, bound: &Bound) -> Result<EventRange> {
    let range = EventRange { limit: paging.limit()?.min(bound.max_bytes() / LEAST_ITEM_BYTES).max(1), ..whole };
    match paging.after::<Cursor>()? {
        None => Ok(range),
        Some((true, last)) if range.newest_first => Ok(range.continued_at(last.saturating_sub(1))),
        Some((false, last)) if !range.newest_first => Ok(range.continued_at(last.saturating_add(1))),
        Some(_) => Err(Failure::invalid_argument("cursor is from the other direction. Keep newestFirst as it was.")),
    }
}

/// Shows what was read of a [`paged_range`].
pub fn event_page<'a, Item: Serialize>(
    read: &'a EventPage,
    range: EventRange,
    show: impl Fn(&'a Event) -> Item,
    bound: &Bound,
) -> Page {
    let items = read.events.iter().map(|event| ((range.newest_first, event.sequence_number), show(event)));
    let last_read =
        read.next.map(|next| if range.newest_first { next.saturating_add(1) } else { next.saturating_sub(1) });
    Page::fill(items, range.limit, bound).or_continued_after(last_read.map(|last| (range.newest_first, last)))
}

/// An event with its content. Showing it needs [`Capability::Events`](crate::settings::Capability::Events).
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EventItem<'a> {
    sequence_number: u64,
    event_type: &'a str,
    generation: u32,
    event_source_id: &'a str,
    occurred: Option<Timestamp>,
    correlation_id: Uuid,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tags: Vec<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_revised: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<Stored>,
}

impl<'a> EventItem<'a> {
    pub fn new(event: &'a Event) -> Self {
        Self { content: Some(Stored::new(&event.content)), ..Self::without_content(event) }
    }

    pub fn without_content(event: &'a Event) -> Self {
        Self {
            sequence_number: event.sequence_number,
            event_type: &event.event_type,
            generation: event.generation,
            event_source_id: &event.event_source_id,
            occurred: event.occurred,
            correlation_id: event.correlation_id,
            tags: event.tags(),
            is_revised: event.is_revised,
            content: None,
        }
    }
}
