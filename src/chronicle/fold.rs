//! Merges events into one instance for each event source, in memory that does not grow with the events.
//!
//! Events come newest first. The first one seen of a source then settles whether it exists, so only the instances
//! that will be shown need to be kept. Of every other source, a hash is enough to count it once.

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use serde::Serialize;

use super::{Event, Stored};
use crate::base::clock::Timestamp;
use crate::base::{Failure, Json, Result};

/// Their hashes take 19 MB.
pub const MAX_SOURCES: usize = 1_750_000;

pub struct Limits {
    /// How many instances are kept, and how large they are together.
    pub instances: usize,
    pub bytes: usize,
    /// How many event sources are counted. One more is refused.
    pub sources: usize,
}

pub struct Fold<'a> {
    /// The event types that delete an instance.
    removals: &'a [String],
    /// Only sources after this one are kept.
    after: Option<String>,
    /// Nor this source, or any after it: the page is full before them.
    ceiling: Option<String>,
    limits: Limits,
    kept: BTreeMap<String, Partial>,
    kept_bytes: usize,
    seen: Sources,
    pub total_instances: u64,
    pub folded_events: u64,
}

/// A set of event sources, by their hashes. One table would double its memory while it grows, and a tree's many small
/// nodes would fragment the heap that pages of events pass through.
#[derive(Default)]
struct Sources {
    tables: [HashSet<u64>; 32],
    hasher: RandomState,
    count: usize,
}

impl Sources {
    /// Whether it is new.
    fn insert(&mut self, source: &str) -> bool {
        let hash = self.hasher.hash_one(source);
        let table = hash as usize % self.tables.len();
        let is_new = self.tables.get_mut(table).is_some_and(|table| table.insert(hash));
        self.count += usize::from(is_new);
        is_new
    }
}

struct Partial {
    /// Each with where it first appeared, as a position and an index in that event.
    properties: BTreeMap<String, ((u64, usize), Json)>,
    bytes: usize,
    last_position: u64,
    last_occurred: Option<Timestamp>,
    unparsed: u64,
    /// Events before a removal belong to an earlier life.
    is_complete: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Instance {
    pub event_source_id: String,
    properties: Json,
    last_event_sequence_number: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_occurred: Option<Timestamp>,
    /// Events whose content is not a JSON object, and so is missing from the properties.
    #[serde(skip_serializing_if = "Option::is_none")]
    unparsed_events: Option<u64>,
}

impl<'a> Fold<'a> {
    pub fn new(removals: &'a [String], after: Option<String>, limits: Limits) -> Self {
        let (ceiling, kept, kept_bytes, seen, total_instances, folded_events) = Default::default();
        Self { removals, after, ceiling, limits, kept, kept_bytes, seen, total_instances, folded_events }
    }

    /// Takes the events, newest first, that came before all those taken so far.
    pub fn prepend(&mut self, events: &[Event]) -> Result<()> {
        // Where ids grow with time, each new source pushes out another. So no content is parsed until that is settled.
        self.admit(events)?;
        for event in events {
            let Some(partial) = self.kept.get_mut(&event.event_source_id).filter(|it| !it.is_complete) else {
                continue;
            };
            partial.is_complete = self.removals.contains(&event.event_type);
            if !partial.is_complete {
                self.kept_bytes += partial.prepend(event);
                self.evict();
            }
        }
        self.folded_events += events.len() as u64;
        Ok(())
    }

    /// Counts the sources that are new, and keeps those that may be on the page.
    fn admit(&mut self, events: &[Event]) -> Result<()> {
        let mut lasts: Vec<&Event> = events
            .iter()
            .filter(|it| self.seen.insert(&it.event_source_id) && !self.removals.contains(&it.event_type))
            .collect();
        if self.seen.count > self.limits.sources {
            let advice = "Name fewer eventTypes, or one eventSourceId.";
            return Err(Failure::refused(format!("More than {} event sources match. {advice}", self.limits.sources)));
        }
        self.total_instances += lasts.len() as u64;
        lasts.retain(|last| self.after.as_ref().is_none_or(|after| last.event_source_id > *after));
        lasts.sort_unstable_by_key(|last| &last.event_source_id);
        for last in lasts {
            if self.ceiling.as_ref().is_some_and(|ceiling| last.event_source_id >= *ceiling) {
                break;
            }
            self.kept.insert(last.event_source_id.clone(), Partial::ending_with(last));
            self.evict();
        }
        Ok(())
    }

    fn evict(&mut self) {
        while self.kept.len() > self.limits.instances || (self.kept_bytes > self.limits.bytes && self.kept.len() > 1) {
            let Some((source, partial)) = self.kept.pop_last() else { return };
            self.kept_bytes -= partial.bytes;
            self.ceiling = Some(source);
        }
    }

    /// The last source kept, if instances exist beyond it.
    pub fn continues_after(&self) -> Option<String> {
        self.ceiling.as_ref().and(self.kept.keys().next_back()).cloned()
    }

    /// The instances kept, by event source id.
    pub fn into_instances(self) -> impl Iterator<Item = Instance> {
        self.kept.into_iter().map(|(event_source_id, partial)| {
            let mut properties: Vec<_> = partial.properties.into_iter().collect();
            properties.sort_by_key(|(_, (appeared, _))| *appeared);
            Instance {
                event_source_id,
                properties: Json::object(properties.into_iter().map(|(name, (_, value))| (name, value))),
                last_event_sequence_number: partial.last_position,
                last_occurred: partial.last_occurred,
                unparsed_events: Some(partial.unparsed).filter(|count| *count > 0),
            }
        })
    }
}

impl Partial {
    fn ending_with(event: &Event) -> Self {
        let (properties, bytes, unparsed, is_complete) = Default::default();
        Self {
            properties,
            bytes,
            last_position: event.sequence_number,
            last_occurred: event.occurred,
            unparsed,
            is_complete,
        }
    }

    /// Adds the properties that no later event has set, and gives their size.
    fn prepend(&mut self, event: &Event) -> usize {
        let fields = match Stored::new(&event.content) {
            Stored::Parsed(content) => content.fields(),
            Stored::Unparsable { .. } => None,
        };
        self.unparsed += u64::from(fields.is_none());
        let mut added = 0;
        for (index, (name, value)) in fields.unwrap_or_default().into_iter().enumerate().rev() {
            let (appeared, size) = ((event.sequence_number, index), name.len() + value.as_str().len());
            self.properties.entry(name).and_modify(|(first, _)| *first = appeared).or_insert_with(|| {
                added += size;
                (appeared, value)
            });
        }
        self.bytes += added;
        added
    }
}
