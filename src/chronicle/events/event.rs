//! An event, whichever generation sent it.

use std::collections::BTreeMap;

use uuid::Uuid;

use crate::base::clock::Timestamp;
use crate::chronicle::Identity;
use crate::chronicle::convert::{guid, time};
use crate::chronicle::wire::{self, v16, v19};

#[derive(Clone, Debug)]
pub struct Event {
    pub sequence_number: u64,
    pub event_type: String,
    pub generation: u32,
    pub event_source_id: String,
    pub occurred: Option<Timestamp>,
    pub correlation_id: Uuid,
    pub causation: Vec<Causation>,
    pub caused_by: Option<Identity>,
    pub tags: Vec<String>,
    /// As stored: meant to be JSON, but not checked, and not masked.
    pub content: String,
    /// Whether the content was corrected after the event was appended.
    pub is_revised: bool,
}

#[derive(Clone, Debug)]
pub struct Causation {
    pub kind: String,
    pub occurred: Option<Timestamp>,
    /// As stored, and not masked.
    pub properties: BTreeMap<String, String>,
}

impl Event {
    /// Whether its content was erased. What is left says why, and what type it had.
    pub fn is_redacted(&self) -> bool {
        self.event_type == "EventRedacted"
    }
}

/// The two generations give the same fields other numbers.
macro_rules! event_from {
    ($wire:ty) => {
        impl From<$wire> for Event {
            fn from(event: $wire) -> Self {
                let context = event.context.unwrap_or_default();
                let event_type = context.event_type.unwrap_or_default();
                Self {
                    sequence_number: context.sequence_number,
                    event_type: event_type.id,
                    generation: event_type.generation,
                    event_source_id: context.event_source_id,
                    occurred: time(context.occurred),
                    correlation_id: guid(context.correlation_id),
                    causation: context.causation.into_iter().map(Causation::from).collect(),
                    caused_by: context.caused_by.map(Identity::from),
                    tags: context.tags,
                    content: event.content,
                    is_revised: !event.revisions.is_empty(),
                }
            }
        }
    };
}

event_from!(v16::Event);
event_from!(v19::Event);

impl From<wire::Causation> for Causation {
    fn from(it: wire::Causation) -> Self {
        Self { kind: it.kind, occurred: time(it.occurred), properties: it.properties.into_iter().collect() }
    }
}
