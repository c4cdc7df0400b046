//! Events, tails and identities, in the messages of either generation.

use prost::Message;
use tonic::Status;

use super::{Answer, Router, Server};
use crate::chronicle::wire::{
    EventType, Identity, List, NO_POSITION, Query, Scope, Tail, Validation, Verdict, position, rpc, v16, v19,
};
use crate::demo::chronicle::sequence::Search;
use crate::demo::chronicle::world::event_type;
use crate::demo::chronicle::{EVENT_LOG, Event, Release, Sequence};

/// The real server would send any number, and may die of it.
const MAX_EVENTS: usize = 100_000;

pub fn route(router: &mut Router) {
    if router.server.release == Release::V16 {
        router.on(rpc::TAIL_16, |server, request| {
            let sequence = server.sequence(&request.event_store, &request.namespace, &request.event_sequence_id);
            tail(sequence, &ids(&request.event_types), &request.event_source_id)
        });
        router.on_raw(rpc::EVENTS_16, events_16);
        router.on(rpc::IDENTITIES_16, |server, scope| List { items: identities(server, &scope) });
        return;
    }
    router.on(rpc::TAIL_19, |server, request| {
        let sequence = server.sequence(&request.event_store, &request.namespace, &request.event_sequence_id);
        Query { data: vec![tail(sequence, &split(&request.event_type_ids), &request.event_source_id)] }
    });
    router.on_raw(rpc::EVENTS_FROM_19, events_19);
    router.on(rpc::IDENTITIES_19, |server, scope| Query { data: identities(server, &scope) });
    if router.server.release == Release::V19 {
        router.on_raw(rpc::PAGE_19, page_19);
    }
}

impl Server<'_> {
    pub(super) fn sequence(&mut self, store: &str, namespace: &str, id: &str) -> Option<&Sequence> {
        self.find(store, namespace)?.sequences.get(id)
    }

    fn unpaged(&mut self, [store, namespace, id]: [&str; 3], search: Search) -> Answer<Vec<(u64, Event)>> {
        let sequence = self.sequence(store, namespace, id);
        if sequence.is_some_and(|sequence| sequence.find(&search).len() > MAX_EVENTS) {
            self.world.side_effects.push(format!("asked for more than {MAX_EVENTS} events at once"));
            return Err(Status::resource_exhausted("The simulation does not send that many events at once."));
        }
        Ok(read(sequence, &search))
    }
}

pub(super) fn read(sequence: Option<&Sequence>, search: &Search) -> Vec<(u64, Event)> {
    let Some(sequence) = sequence else { return Vec::new() };
    sequence.find(search).into_iter().filter_map(|position| Some((position, sequence.get(position)?))).collect()
}

/// A forward search between two inclusive bounds.
pub(super) fn search<'a>(from: u64, to: Option<u64>, types: &'a [&'a str], source: &'a str) -> Search<'a> {
    let range = from..to.map_or(u64::MAX, |to| to.saturating_add(1));
    Search { range, backward: false, types, source: Some(source).filter(|id| !id.is_empty()), limit: MAX_EVENTS + 1 }
}

pub(super) fn ids(types: &[EventType]) -> Vec<&str> {
    types.iter().map(|event_type| event_type.id.as_str()).collect()
}

fn split(ids: &str) -> Vec<&str> {
    ids.split(',').filter(|id| !id.is_empty()).collect()
}

fn tail(sequence: Option<&Sequence>, types: &[&str], source: &str) -> Tail {
    let last =
        sequence.and_then(|sequence| sequence.last_before(u64::MAX, types, Some(source).filter(|id| !id.is_empty())));
    Tail { sequence_number: last.unwrap_or(NO_POSITION) }
}

fn events_16(server: &mut Server, request: v16::EventsRequest) -> Answer {
    let types = ids(&request.event_types);
    let search = search(request.from, request.to, &types, &request.event_source_id);
    let events = server.unpaged([&request.event_store, &request.namespace, &request.event_sequence_id], search)?;
    Ok(List { items: events.into_iter().map(as_16).collect() }.encode_to_vec())
}

fn events_19(server: &mut Server, request: v19::FromRequest) -> Answer {
    let types = split(&request.event_type_ids);
    let search = search(request.from, None, &types, &request.event_source_id);
    let events = server.unpaged([&request.event_store, &request.namespace, &request.event_sequence_id], search)?;
    Ok(Query { data: events.into_iter().map(as_19).collect() }.encode_to_vec())
}

fn page_19(server: &mut Server, request: v19::PageRequest) -> Answer {
    let has_marker = [request.from, request.until].into_iter().flatten().any(|bound| position(bound).is_none());
    if has_marker || !(1..=1000).contains(&request.count) {
        let validation_results = vec![Validation { message: "The count or a bound is out of range.".to_owned() }];
        return Ok(Verdict { validation_results, ..Default::default() }.encode_to_vec());
    }
    let (count, backward, types) = (request.count as usize, request.backward, split(&request.event_type_ids));
    let (low, high) = if backward { (request.until, request.from) } else { (request.from, request.until) };
    let search =
        Search { backward, limit: count + 1, ..search(low.unwrap_or(0), high, &types, &request.event_source_id) };
    let found = read(server.sequence(&request.event_store, &request.namespace, &request.event_sequence_id), &search);
    let next = found.get(count).map(|(position, _)| *position);
    let events = found.into_iter().take(count).map(as_19).collect();
    Ok(Query { data: vec![v19::Page { events, next }] }.encode_to_vec())
}

/// Those behind the latest events.
fn identities(server: &mut Server, scope: &Scope) -> Vec<Identity> {
    let latest = Search { backward: true, limit: 20, ..search(0, None, &[], "") };
    let events = read(server.sequence(&scope.event_store, &scope.namespace, EVENT_LOG), &latest);
    let mut identities: Vec<_> = events.into_iter().filter_map(|(_, event)| event.caused_by).collect();
    identities.sort_by(|a, b| a.subject.cmp(&b.subject));
    identities.dedup_by(|a, b| a.subject == b.subject);
    identities
}

/// The two generations have the same fields here, under other numbers.
macro_rules! converter {
    ($name:ident, $generation:ident) => {
        pub(super) fn $name((sequence_number, event): (u64, Event)) -> $generation::Event {
            let context = $generation::Context {
                event_type: Some(event_type(&event.event_type, event.generation)),
                event_source_type: "Default".to_owned(),
                event_source_id: event.source,
                sequence_number,
                event_stream_type: "All".to_owned(),
                event_stream_id: "Default".to_owned(),
                occurred: Some(event.occurred),
                correlation_id: Some(event.correlation_id.into()),
                causation: event.causation,
                caused_by: event.caused_by,
                tags: event.tags,
            };
            $generation::Event { context: Some(context), content: event.content, revisions: event.revisions }
        }
    };
}

converter!(as_16, v16);
converter!(as_19, v19);
