//! Reading events, and the tail of a sequence.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::place::given;
use super::{Hinted, Place, Stored, TOOLSETS};
use crate::base::clock::Timestamp;
use crate::base::page::{Page, Paging};
use crate::base::{Failure, Result, Scope, text};
use crate::chronicle::{EVENT_LOG, Event, EventFilter, EventRange};
use crate::settings::Capability;
use crate::tools::{Call, Read, Toolset};

/// No event is shown in less, so reading more than the bound has room for would be wasted.
const LEAST_ITEM_BYTES: usize = 170;

/// Reads events with their content, oldest first or newest first. A page costs the same anywhere in the sequence.
/// A search for rare event types can return a short or empty page: only a missing `nextCursor` means the end.
/// Content that is not JSON is shown as {"unparsable": text}.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GetEvents {
    #[serde(flatten)]
    pub place: Place,
    /// Default: event-log.
    pub event_sequence_id: Option<String>,
    /// The lowest sequence number, inclusive.
    pub from: Option<u64>,
    /// The highest sequence number, inclusive.
    pub to: Option<u64>,
    /// Only the events of this event source, such as one order.
    pub event_source_id: Option<String>,
    /// Only these event types, comma-separated.
    pub event_type: Option<String>,
    /// Start at the newest event.
    pub newest_first: Option<bool>,
    #[serde(flatten)]
    pub paging: Paging,
}

/// A cursor: the direction of reading, and the last position that was read.
type Key = (bool, u64);

impl Read for GetEvents {
    const NAME: &str = "get_events";
    const TOOLSETS: &[Toolset] = TOOLSETS;
    const NEEDS: &[Capability] = &[Capability::Events];
    type Answer = Hinted<Page>;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        self.place.scope(call).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<Self::Answer> {
        let filter = filter(&self.event_sequence_id, &self.event_type, &self.event_source_id)?;
        let range = self.range(call)?;
        let place = self.place.open(call).await?;
        place.check_filter(&filter).await?;
        let read = place.events(&filter, range).await?;
        let items =
            read.events.into_iter().map(|event| ((range.newest_first, event.sequence_number), EventItem::from(event)));
        let page = Page::fill(items, range.limit, call.bound());
        let page = match read.next.filter(|_| !page.truncated) {
            Some(next) if range.newest_first => page.continued_after(&(true, next.saturating_add(1))),
            Some(next) => page.continued_after(&(false, next.saturating_sub(1))),
            None => page,
        };
        Ok(self.place.hinted(&place, page.items.is_empty() && self.paging.cursor.is_none(), page))
    }
}

impl GetEvents {
    fn range(&self, call: &Call) -> Result<EventRange> {
        let limit = self.paging.limit()?.min(call.bound().max_bytes() / LEAST_ITEM_BYTES).max(1);
        let range = EventRange {
            from: self.from.unwrap_or(0),
            to: self.to,
            newest_first: self.newest_first.unwrap_or(false),
            limit,
        };
        if range.to.is_some_and(|to| to < range.from) {
            return Err(Failure::invalid_argument("from is above to. It is the lower bound, also with newestFirst."));
        }
        match self.paging.after::<Key>()? {
            None => Ok(range),
            Some((true, last)) if range.newest_first => Ok(range.continued_at(last.saturating_sub(1))),
            Some((false, last)) if !range.newest_first => Ok(range.continued_at(last.saturating_add(1))),
            Some(_) => {
                Err(Failure::invalid_argument("cursor is from the other direction. Keep newestFirst as it was."))
            }
        }
    }
}

/// Gives the sequence number of the last event, or of the last one of some event types or of one event source.
/// It is null when there is none. Sequence numbers start at 0.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GetTailSequenceNumber {
    #[serde(flatten)]
    place: Place,
    /// Default: event-log.
    event_sequence_id: Option<String>,
    /// Only these event types, comma-separated.
    event_type: Option<String>,
    /// Only the events of this event source.
    event_source_id: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tail {
    sequence_number: Option<u64>,
}

impl Read for GetTailSequenceNumber {
    const NAME: &str = "get_tail_sequence_number";
    const TOOLSETS: &[Toolset] = TOOLSETS;
    const QUOTES_STORED_TEXT: bool = false;
    type Answer = Hinted<Tail>;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        self.place.scope(call).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<Self::Answer> {
        let filter = filter(&self.event_sequence_id, &self.event_type, &self.event_source_id)?;
        let place = self.place.open(call).await?;
        place.check_filter(&filter).await?;
        let sequence_number = place.tail(&filter).await?;
        Ok(self.place.hinted(&place, sequence_number.is_none(), Tail { sequence_number }))
    }
}

pub fn filter(sequence: &Option<String>, types: &Option<String>, source: &Option<String>) -> Result<EventFilter> {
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

/// An event with its content. Showing it needs [`Capability::Events`].
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EventItem {
    sequence_number: u64,
    event_type: String,
    generation: u32,
    event_source_id: String,
    occurred: Option<Timestamp>,
    correlation_id: Uuid,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tags: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_revised: bool,
    content: Stored,
}

impl From<Event> for EventItem {
    fn from(event: Event) -> Self {
        let Event {
            sequence_number,
            event_type,
            generation,
            event_source_id,
            occurred,
            correlation_id,
            tags,
            is_revised,
            ..
        } = event;
        let content = Stored::new(&event.content);
        Self {
            sequence_number,
            event_type,
            generation,
            event_source_id,
            occurred,
            correlation_id,
            tags,
            is_revised,
            content,
        }
    }
}
