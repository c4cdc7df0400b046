//! Reading events, and the tail of a sequence.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{EventItem, Hinted, Place, TOOLSETS, event_filter, event_page, paged_range};
use crate::base::page::{Page, Paging};
use crate::base::{Failure, Result, Scope};
use crate::chronicle::{Event, EventRange, MAX_EVENTS};
use crate::settings::Capability;
use crate::tools::{Call, Read, Toolset};

/// Reads events with their content, oldest first or newest first. A page costs the same anywhere in the sequence.
/// A search for rare event types can return a short or empty page: only a missing `nextCursor` means the end.
/// Content that is not JSON is shown as {"unparsable": text}.
#[derive(Deserialize, JsonSchema)]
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

impl Read for GetEvents {
    const NAME: &str = "get_events";
    const TOOLSETS: &[Toolset] = TOOLSETS;
    const NEEDS: &[Capability] = &[Capability::Events];
    type Answer = Hinted<Page>;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        self.place.scope(call).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<Self::Answer> {
        self.read(call, |event| EventItem::new(event)).await
    }
}

impl GetEvents {
    pub async fn read(self, call: &Call<'_>, show: fn(&Event) -> EventItem<'_>) -> Result<Hinted<Page>> {
        let filter = event_filter(&self.event_sequence_id, &self.event_type, &self.event_source_id)?;
        let (from, to, newest_first) = (self.from.unwrap_or(0), self.to, self.newest_first.unwrap_or(false));
        if to.is_some_and(|to| to < from) {
            return Err(Failure::invalid_argument("from is above to. It is the lower bound, also with newestFirst."));
        }
        let range = paged_range(EventRange { from, to, newest_first, limit: MAX_EVENTS }, &self.paging, call.bound())?;
        let place = self.place.open(call).await?;
        place.check_filter(&filter).await?;
        let page = event_page(&place.events(&filter, range).await?, range, show, call.bound());
        Ok(self.place.hinted(&place, page.items.is_empty() && self.paging.cursor.is_none(), page))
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
        let filter = event_filter(&self.event_sequence_id, &self.event_type, &self.event_source_id)?;
        let place = self.place.open(call).await?;
        place.check_filter(&filter).await?;
        let sequence_number = place.tail(&filter).await?;
        Ok(self.place.hinted(&place, sequence_number.is_none(), Tail { sequence_number }))
    }
}
