//! An event sequence whose bulk is computed from each position, so that a million events take no memory.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use uuid::Uuid;

use super::ago;
use crate::chronicle::wire::{Causation, Identity, Revision, Time};

#[derive(Clone, Debug, Default)]
pub struct Event {
    pub event_type: String,
    pub generation: u32,
    pub source: String,
    pub content: String,
    pub occurred: Time,
    pub correlation_id: Uuid,
    pub caused_by: Option<Identity>,
    pub causation: Vec<Causation>,
    pub revisions: Vec<Revision>,
    pub tags: Vec<String>,
}

impl Event {
    /// An event that occurred just now.
    pub fn new(event_type: &str, source: &str, content: &str) -> Self {
        Self {
            event_type: event_type.to_owned(),
            generation: 1,
            source: source.to_owned(),
            content: content.to_owned(),
            occurred: ago(0),
            correlation_id: Uuid::new_v4(),
            ..Default::default()
        }
    }
}

/// Says what stands at each position.
pub(super) trait Script: Send {
    /// The types repeat after this many events.
    fn period(&self) -> u64;
    fn event_type(&self, position: u64) -> &'static str;
    fn source(&self, position: u64) -> String;
    /// The positions outside which this source has no events.
    fn span(&self, source: &str) -> Range<u64>;
    fn event(&self, position: u64) -> Event;
}

pub(super) struct Search<'a> {
    pub range: Range<u64>,
    pub backward: bool,
    /// Empty for every type.
    pub types: &'a [&'a str],
    pub source: Option<&'a str>,
    pub limit: usize,
}

#[derive(Default)]
pub struct Sequence {
    script: Option<Box<dyn Script>>,
    /// The script covers the positions below this.
    scripted: u64,
    /// These replace the script's events, or follow them.
    stored: BTreeMap<u64, Event>,
    /// The keys of each read model's instances, which take a pass over the whole sequence to find.
    keys: HashMap<String, Arc<[String]>>,
}

impl Sequence {
    pub(super) fn scripted(script: impl Script + 'static, length: u64) -> Self {
        Self { script: Some(Box::new(script)), scripted: length, ..Default::default() }
    }

    /// The position that the next event gets.
    pub fn next_position(&self) -> u64 {
        self.stored.last_key_value().map_or(0, |(last, _)| last + 1).max(self.scripted)
    }

    /// Gives the event's position. No observer notices it by itself.
    pub fn append(&mut self, event: Event) -> u64 {
        let position = self.next_position();
        self.put(position, event);
        position
    }

    pub fn put(&mut self, position: u64, event: Event) {
        self.keys.clear();
        self.stored.insert(position, event);
    }

    pub fn get(&self, position: u64) -> Option<Event> {
        let scripted =
            || self.script.as_ref().filter(|_| position < self.scripted).map(|script| script.event(position));
        self.stored.get(&position).cloned().or_else(scripted)
    }

    /// The positions that match, in the order of reading.
    pub(super) fn find(&self, search: &Search) -> Vec<u64> {
        let Search { range, backward, types, source, limit } = search;
        let stored = self.stored.range(range.start..range.end.max(range.start));
        let stored =
            stored.filter(|(_, event)| among(types, &event.event_type) && source.is_none_or(|id| id == event.source));
        let mut found = take(stored.map(|(position, _)| *position), *backward, *limit);
        let can_match =
            |script: &&dyn Script| (0..script.period()).any(|position| among(types, script.event_type(position)));
        if let Some(script) = self.script.as_deref().filter(can_match) {
            let span = source.map_or(0..self.scripted, |source| script.span(source));
            let scripted =
                (range.start.max(span.start)..range.end.min(span.end).min(self.scripted)).filter(|position| {
                    among(types, script.event_type(*position))
                        && !self.stored.contains_key(position)
                        && source.is_none_or(|id| id == script.source(*position))
                });
            found.extend(take(scripted, *backward, *limit));
        }
        found.sort_by(|a, b| if *backward { b.cmp(a) } else { a.cmp(b) });
        found.truncate(*limit);
        found
    }

    pub(super) fn last_before(&self, end: u64, types: &[&str], source: Option<&str>) -> Option<u64> {
        self.find(&Search { range: 0..end, backward: true, types, source, limit: 1 }).pop()
    }

    pub(super) fn count_before(&self, end: u64, types: &[&str]) -> u64 {
        let stored = self.stored.range(..end).filter(|(_, event)| among(types, &event.event_type)).count() as u64;
        let Some(script) = &self.script else { return stored };
        let (end, period) = (end.min(self.scripted), script.period());
        let matches = |position: &u64| among(types, script.event_type(*position));
        let in_first = |count: u64| (0..count).filter(matches).count() as u64;
        let replaced = self.stored.range(..end).filter(|(position, _)| matches(position)).count() as u64;
        stored + end / period * in_first(period) + in_first(end % period) - replaced
    }

    /// The sources whose latest event of these types is not a removal.
    pub(super) fn keys(&mut self, read_model: &str, types: &[&str], removals: &[&str]) -> Arc<[String]> {
        if let Some(keys) = self.keys.get(read_model) {
            return keys.clone();
        }
        let mut is_alive = BTreeMap::new();
        for position in
            self.find(&Search { range: 0..u64::MAX, backward: false, types, source: None, limit: usize::MAX })
        {
            let (source, event_type) = match (self.stored.get(&position), &self.script) {
                (Some(event), _) => (event.source.clone(), event.event_type.as_str()),
                (None, Some(script)) => (script.source(position), script.event_type(position)),
                (None, None) => continue,
            };
            is_alive.insert(source, !removals.contains(&event_type));
        }
        let keys: Arc<[String]> = is_alive.into_iter().filter(|(_, alive)| *alive).map(|(key, _)| key).collect();
        self.keys.insert(read_model.to_owned(), keys.clone());
        keys
    }
}

fn among(types: &[&str], event_type: &str) -> bool {
    types.is_empty() || types.contains(&event_type)
}

fn take(positions: impl DoubleEndedIterator<Item = u64>, from_the_end: bool, limit: usize) -> Vec<u64> {
    if from_the_end { positions.rev().take(limit).collect() } else { positions.take(limit).collect() }
}
