//! An event, whichever generation sent it.

use std::collections::BTreeMap;

use uuid::Uuid;

use crate::base::clock::Timestamp;
use crate::base::entries::{self, EVERY_LEVEL, MOST_ENTRIES};
use crate::chronicle::Identity;
use crate::chronicle::convert::{event_type_in, guid_in, time, time_in};
use crate::chronicle::wire;
use crate::chronicle::wire::fields::{Field, Garbled, decoded, each, pick};

#[derive(Clone, Debug)]
pub struct Event {
    pub sequence_number: u64,
    pub event_type: String,
    pub generation: u32,
    pub event_source_id: String,
    pub occurred: Option<Timestamp>,
    pub correlation_id: Uuid,
    /// As stored: meant to be JSON, but not checked, and not masked.
    pub content: String,
    /// Whether the content was corrected after the event was appended.
    pub is_revised: bool,
    /// Most of it says what caused the event, which few readers ask.
    context: Vec<u8>,
    layout: &'static Layout,
}

pub struct Provenance {
    pub caused_by: Option<Identity>,
    pub causation: Vec<Causation>,
}

pub struct Causation {
    pub kind: String,
    pub occurred: Option<Timestamp>,
    /// As stored, and not masked.
    pub properties: BTreeMap<String, String>,
}

/// The numbers of those fields of an event and of its context that differ between messages.
#[derive(Debug)]
pub struct Layout {
    context: u32,
    content: u32,
    revisions: u32,
    correlation_id: u32,
    causation: u32,
    caused_by: u32,
    tags: u32,
}

impl Layout {
    /// Of [`wire::v16::Event`].
    pub const V16: &Self =
        &Self { context: 1, content: 2, revisions: 4, correlation_id: 10, causation: 11, caused_by: 12, tags: 14 };
    /// Of [`wire::v19::Event`].
    pub const V19: &Self =
        &Self { context: 2, content: 3, revisions: 5, correlation_id: 8, causation: 9, caused_by: 10, tags: 11 };
    /// Of [`wire::v19::SnapshotEvent`], which has no revisions.
    pub const V19_SNAPSHOT: &Self = &Self { context: 1, content: 2, revisions: 0, ..*Self::V19 };

    /// The events in this repeated field of a message.
    pub fn events(&'static self, message: &[u8], field: u32) -> Result<Vec<Event>, Garbled> {
        each(message, field).map(|event| self.event(event?)).collect()
    }

    pub fn event(&'static self, encoded: &[u8]) -> Result<Event, Garbled> {
        let [context, content, revisions] = pick(encoded, [self.context, self.content, self.revisions])?;
        let context = context.bytes()?;
        let [event_type, source, position, occurred, correlation] = pick(context, [1, 3, 4, 7, self.correlation_id])?;
        let (id, generation) = event_type_in(event_type.bytes()?)?;
        Ok(Event {
            sequence_number: position.number()?,
            event_type: id.to_owned(),
            generation,
            event_source_id: source.text()?.to_owned(),
            occurred: time_in(occurred),
            correlation_id: guid_in(correlation)?,
            content: content.text()?.to_owned(),
            is_revised: revisions != Field::Absent,
            context: context.to_vec(),
            layout: self,
        })
    }
}

impl Event {
    /// Whether its content was erased. What is left says why, and what type it had.
    pub fn is_redacted(&self) -> bool {
        self.event_type == "EventRedacted"
    }

    /// No answer has room for more than these.
    pub fn tags(&self) -> Vec<&str> {
        let tags = each(&self.context, self.layout.tags).take(MOST_ENTRIES);
        tags.filter_map(|tag| str::from_utf8(tag.ok()?).ok()).collect()
    }

    /// None if it does not decode, or is far too long.
    pub fn provenance(&self) -> Option<Provenance> {
        entries::has_at_most(&self.context, MOST_ENTRIES, EVERY_LEVEL).then_some(())?;
        let caused_by = each(&self.context, self.layout.caused_by).last().map(|it| decoded::<wire::Identity>(it?));
        let causation = each(&self.context, self.layout.causation).map(|it| decoded::<wire::Causation>(it?));
        Some(Provenance {
            caused_by: caused_by.transpose().ok()?.map(Identity::from),
            causation: causation.map(|it| it.map(Causation::from)).collect::<Result<_, _>>().ok()?,
        })
    }
}

impl From<wire::Causation> for Causation {
    fn from(it: wire::Causation) -> Self {
        Self { kind: it.kind, occurred: time(it.occurred), properties: it.properties.into_iter().collect() }
    }
}
