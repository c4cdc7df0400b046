//! Reads of an event sequence that cost about what they return, however long the sequence is.

mod event;
mod pages;
mod windows;

pub(super) use event::Layout;
pub use event::{Causation, Event, Provenance};

use super::wire::{self, position, rpc, v16, v19};
use super::{Generation, Namespace};
use crate::base::{Failure, Result};

pub const EVENT_LOG: &str = "event-log";
/// The most events that one read gives.
pub const MAX_EVENTS: usize = 1000;

/// Which events count. Names that do not exist match nothing: check a user's with [`Namespace::check_filter`].
#[derive(Clone, Debug)]
pub struct EventFilter {
    pub sequence: String,
    /// Ids, each matching every generation. Empty means all.
    pub event_types: Vec<String>,
    pub event_source_id: Option<String>,
}

/// Which part of them to read. Both bounds are inclusive, and `from` is the lower in either direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventRange {
    pub from: u64,
    pub to: Option<u64>,
    pub newest_first: bool,
    pub limit: usize,
}

#[derive(Clone, Debug, Default)]
pub struct EventPage {
    /// In the order of reading. There can be fewer than the limit, or none, and still be a next page.
    pub events: Vec<Event>,
    /// Where reading goes on; see [`EventRange::continued_at`]. None at the end.
    pub next: Option<u64>,
}

impl EventFilter {
    /// Every event of a sequence.
    pub fn all(sequence: &str) -> Self {
        Self { sequence: sequence.into(), event_types: Vec::new(), event_source_id: None }
    }

    fn narrows(&self) -> bool {
        !self.event_types.is_empty() || self.event_source_id.is_some()
    }

    fn source(&self) -> String {
        self.event_source_id.clone().unwrap_or_default()
    }

    fn types_16(&self) -> Vec<wire::EventType> {
        self.event_types.iter().map(|id| wire::EventType { id: id.clone(), generation: 1, tombstone: false }).collect()
    }

    fn types_19(&self) -> Result<String> {
        if self.event_types.iter().any(|id| id.contains(',')) {
            return Err(Failure::unsupported("This Chronicle cannot filter by an event type whose id holds a comma."));
        }
        Ok(self.event_types.join(","))
    }
}

impl EventRange {
    pub fn oldest(limit: usize) -> Self {
        Self { from: 0, to: None, newest_first: false, limit }
    }

    pub fn newest(limit: usize) -> Self {
        Self { newest_first: true, ..Self::oldest(limit) }
    }

    /// The rest of the range, from a page's `next`.
    pub fn continued_at(self, next: u64) -> Self {
        if self.newest_first {
            Self { to: Some(self.to.map_or(next, |to| to.min(next))), ..self }
        } else {
            Self { from: self.from.max(next), ..self }
        }
    }
}

impl EventPage {
    /// Cuts events that are in reading order to the limit. `unread` is where reading stopped, if short of the end.
    fn cut(mut events: Vec<Event>, limit: usize, unread: Option<u64>) -> Self {
        let next = events.get(limit).map(|event| event.sequence_number).or(unread);
        events.truncate(limit);
        Self { events, next }
    }
}

impl Namespace<'_> {
    /// The position of the last matching event, if there is one.
    pub async fn tail(&self, filter: &EventFilter) -> Result<Option<u64>> {
        let wire::Scope { event_store, namespace } = self.request();
        let (event_sequence_id, event_source_id) = (filter.sequence.clone(), filter.source());
        let tail = match self.generation() {
            Generation::V16 => {
                let event_types = filter.types_16();
                let request =
                    v16::TailRequest { event_store, namespace, event_sequence_id, event_types, event_source_id };
                self.read(&rpc::TAIL_16, request).await?
            }
            Generation::V19 => {
                let event_type_ids = filter.types_19()?;
                let request =
                    v19::TailRequest { event_store, namespace, event_sequence_id, event_type_ids, event_source_id };
                self.read(&rpc::TAIL_19, request).await?.single()?
            }
        };
        Ok(position(tail.sequence_number))
    }

    /// Up to `range.limit` matching events, and at most [`MAX_EVENTS`].
    pub async fn events(&self, filter: &EventFilter, range: EventRange) -> Result<EventPage> {
        // Chronicle gives the highest numbers other meanings, and no event is that far.
        let range = EventRange { to: range.to.and_then(position), limit: range.limit.clamp(1, MAX_EVENTS), ..range };
        if position(range.from).is_none() || range.to.is_some_and(|to| to < range.from) {
            return Ok(EventPage::default());
        }
        let page = match self.generation() {
            Generation::V16 => windows::read(self, filter, range).await?,
            Generation::V19 => pages::read(self, filter, range).await?,
        };
        // Whoever reads page after page would never end.
        if page.next.is_some_and(|next| range.continued_at(next) == range) {
            return Err(Failure::unavailable("Chronicle gave a page of events that leads back to itself. Try again."));
        }
        Ok(page)
    }
}
