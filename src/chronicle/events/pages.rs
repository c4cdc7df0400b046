//! Bounded reads on generation 19: by page where the server has that, else only near the tail.

use super::{EventFilter, EventPage, EventRange, Layout};
use crate::base::{Failure, Result};
use crate::chronicle::Namespace;
use crate::chronicle::connection::Fault;
use crate::chronicle::wire::fields::{Field, Garbled, each, pick};
use crate::chronicle::wire::{self, QUERY_DATA, rpc, v19};

/// How far behind the tail a read without an upper bound may start.
const REACH: u64 = 5000;

pub async fn read(place: &Namespace<'_>, filter: &EventFilter, range: EventRange) -> Result<EventPage> {
    let wire::Scope { event_store, namespace } = place.request();
    let (from, until) = if range.newest_first { (range.to, Some(range.from)) } else { (Some(range.from), range.to) };
    let mut request = v19::PageRequest {
        event_store,
        namespace,
        event_sequence_id: filter.sequence.clone(),
        from,
        until,
        count: range.limit as i32,
        backward: range.newest_first,
        event_source_id: filter.source(),
        event_type_ids: filter.types_19()?,
    };
    loop {
        match place.session().read_encoded(&rpc::PAGE_19, request.clone(), 2).await {
            Err(Fault::TooLarge) if request.count > 1 => request.count = (request.count / 4).max(1),
            Err(Fault::Unimplemented) => return read_to_tail(place, filter, range).await,
            reply => return Ok(page_in(&reply?, range.limit)?),
        }
    }
}

/// Reads a [`v19::Page`] in place.
fn page_in(reply: &[u8], limit: usize) -> Result<EventPage, Garbled> {
    let page = each(reply, QUERY_DATA).last().ok_or(Garbled)??;
    let [next] = pick(page, [2])?;
    let next = (next != Field::Absent).then(|| next.number()).transpose()?;
    Ok(EventPage::cut(Layout::V19.events(page, 1)?, limit, next))
}

/// The older minors send everything from a position to the tail, so that position has to be near it.
async fn read_to_tail(place: &Namespace<'_>, filter: &EventFilter, range: EventRange) -> Result<EventPage> {
    let Some(tail) = place.tail(filter).await?.filter(|tail| *tail >= range.from) else {
        return Ok(EventPage::default());
    };
    let last = range.to.map_or(tail, |to| to.min(tail));
    let reachable = if filter.event_source_id.is_some() { 0 } else { tail.saturating_sub(REACH) };
    let start = match (range.newest_first, filter.narrows()) {
        (false, _) => range.from,
        (true, true) => range.from.max(reachable),
        (true, false) => range.from.max(reachable).max(last.saturating_sub(range.limit as u64)),
    };
    if start < reachable || start > last {
        return Err(Failure::unsupported(format!(
            "This Chronicle sends every event up to the tail ({tail}), so only positions from {reachable} on can be read. \
             Read the newest events or one event source's, or upgrade to Chronicle 19.153 or later."
        )));
    }
    let wire::Scope { event_store, namespace } = place.request();
    let request = v19::FromRequest {
        event_store,
        namespace,
        event_sequence_id: filter.sequence.clone(),
        from: start,
        event_source_id: filter.source(),
        event_type_ids: filter.types_19()?,
    };
    let reply = place.session().read_encoded(&rpc::EVENTS_FROM_19, request, 1).await?;
    let mut events = Layout::V19.events(&reply, QUERY_DATA)?;
    events.retain(|event| event.sequence_number <= last);
    if range.newest_first {
        events.reverse();
    }
    Ok(EventPage::cut(events, range.limit, (start > range.from).then(|| start - 1)))
}
