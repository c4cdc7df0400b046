//! Bounded reads on generation 16, which takes a range of positions but no limit.
//!
//! A read asks for one window of positions after another, each sized by how many events the last one held.

use std::time::{Duration, Instant};

use super::{Event, EventFilter, EventPage, EventRange, Layout};
use crate::base::Result;
use crate::chronicle::Namespace;
use crate::chronicle::connection::Fault;
use crate::chronicle::wire::{self, LIST_ITEMS, rpc, v16};

/// The widest window, and so the most events that a sudden run of matches can send.
const WIDEST: u64 = 4096;
/// How much wider than an empty window the next one is.
const GROWTH: u64 = 16;
/// A history of up to this many events is short, and is read whole.
const SHORT_HISTORY: usize = 64;
/// With this much content, a page ends early.
const HEAVY_BYTES: usize = 4 << 20;
/// After this long, a search for rare events gives what it has, and where to go on.
const PATIENCE: Duration = Duration::from_secs(2);

pub async fn read(place: &Namespace<'_>, filter: &EventFilter, range: EventRange) -> Result<EventPage> {
    let mut scan = Scan { place, filter, range, widest: WIDEST, knows_tail: false };
    let needs_tail = filter.narrows() || (range.newest_first && range.to.is_none());
    if needs_tail && !scan.stop_at_tail().await? {
        return Ok(EventPage::default());
    }
    if filter.event_source_id.is_some() {
        // Most event sources have a few events, anywhere in the sequence. Looking back from the last one shows
        // whether this is such a source, and while it is, windows can grow freely.
        let backward = Scan { widest: u64::MAX, ..scan };
        if range.newest_first {
            return backward.run().await;
        }
        let whole = EventRange { newest_first: true, limit: range.limit.max(SHORT_HISTORY), ..scan.range };
        let mut history = Scan { range: whole, ..backward }.run().await?;
        if history.next.is_none() {
            history.events.reverse();
            return Ok(EventPage::cut(history.events, range.limit, None));
        }
    }
    scan.run().await
}

#[derive(Clone, Copy)]
struct Scan<'a> {
    place: &'a Namespace<'a>,
    filter: &'a EventFilter,
    /// What is still unread.
    range: EventRange,
    widest: u64,
    knows_tail: bool,
}

impl Scan<'_> {
    async fn run(mut self) -> Result<EventPage> {
        let (started, limit) = (Instant::now(), self.range.limit);
        let mut events: Vec<Event> = Vec::new();
        // One event beyond the limit shows where the next page starts.
        let mut width = limit as u64 + 1;
        loop {
            let (window, unread) = self.next_window(width);
            let found = match self.fetch(window).await {
                Err(Fault::TooLarge) if window.0 < window.1 => {
                    self.widest = ((window.1 - window.0) / 4).max(1);
                    width = self.widest;
                    continue;
                }
                found => found?,
            };
            let count = found.len() as u64;
            events.extend(found);
            let is_full = events.len() > limit || (events.len() == limit && self.knows_tail);
            let is_heavy = events.iter().map(|event| event.content.len()).sum::<usize>() > HEAVY_BYTES;
            let has_waited = self.knows_tail && started.elapsed() > PATIENCE;
            let Some(next) = unread.filter(|_| !is_full && !is_heavy && !has_waited) else {
                return Ok(EventPage::cut(events, limit, unread));
            };
            self.range = self.range.continued_at(next);
            if !self.knows_tail && !self.stop_at_tail().await? {
                return Ok(EventPage::cut(events, limit, None));
            }
            let missing = (limit + 1 - events.len()) as u64;
            let expected = width.saturating_mul(missing).checked_div(count).unwrap_or(u64::MAX);
            width = expected.min(width.saturating_mul(GROWTH)).min(self.widest).max(1);
        }
    }

    /// Ends the range at the last matching event. False if that leaves nothing.
    async fn stop_at_tail(&mut self) -> Result<bool> {
        let Some(tail) = self.place.tail(self.filter).await? else { return Ok(false) };
        let to = self.range.to.map_or(tail, |to| to.min(tail));
        (self.range.to, self.knows_tail) = (Some(to), true);
        Ok(self.range.from <= to)
    }

    /// The lowest and highest position to ask for, and the position after them in reading order.
    fn next_window(&self, width: u64) -> ((u64, u64), Option<u64>) {
        let (from, to) = (self.range.from, self.range.to.unwrap_or(wire::NO_POSITION - 3));
        if self.range.newest_first {
            let low = to.saturating_sub(width - 1).max(from);
            ((low, to), (low > from).then(|| low - 1))
        } else {
            let high = from.saturating_add(width - 1).min(to);
            ((from, high), (high < to).then(|| high + 1))
        }
    }

    async fn fetch(&self, (from, to): (u64, u64)) -> Result<Vec<Event>, Fault> {
        let wire::Scope { event_store, namespace } = self.place.request();
        let request = v16::EventsRequest {
            event_store,
            namespace,
            event_sequence_id: self.filter.sequence.clone(),
            from,
            to: Some(to),
            event_source_id: self.filter.source(),
            event_types: self.filter.types_16(),
        };
        let reply = self.place.session().read_encoded(&rpc::EVENTS_16, request, 1).await?;
        let mut events = Layout::V16.events(&reply, LIST_ITEMS)?;
        events
            .sort_by_key(|event| if self.range.newest_first { !event.sequence_number } else { event.sequence_number });
        Ok(events)
    }
}
