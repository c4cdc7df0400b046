//! Small conversions from wire values that many replies share.

use std::fmt::Debug;

use prost::Message;
use uuid::Uuid;

use super::connection::Fault;
use super::wire;
use super::wire::fields::{Field, Garbled, pick};
use crate::base::clock::Timestamp;
use crate::base::mask;

/// An absent Guid is all zeros.
pub fn guid(guid: Option<wire::Guid>) -> Uuid {
    guid.unwrap_or_default().into()
}

/// The same for a Guid that is still encoded.
pub fn guid_in(guid: Field<'_>) -> Result<Uuid, Garbled> {
    let [low, high] = pick(guid.bytes()?, [1, 2])?;
    Ok(wire::Guid { low: low.number()?, high: high.number()? }.into())
}

pub fn time(time: Option<wire::Time>) -> Option<Timestamp> {
    wire::timestamp(&time?.value)
}

/// The same for a time that is still encoded.
pub fn time_in(time: Field<'_>) -> Option<Timestamp> {
    let [value] = pick(time.bytes().ok()?, [1]).ok()?;
    wire::timestamp(value.text().ok()?)
}

/// The id and the generation of an event type that is still encoded.
pub fn event_type_in(encoded: &[u8]) -> Result<(&str, u32), Garbled> {
    let [id, generation] = pick(encoded, [1, 2])?;
    Ok((id.text()?, generation.number()? as u32))
}

pub fn masked(text: String) -> String {
    if text.is_empty() { text } else { mask::credentials(&text).into_owned() }
}

impl<T: Message + Default + Debug> wire::Query<T> {
    /// The value of a query that has one. Taking a missing one as the default would invent a position of 0.
    pub(super) fn single(mut self) -> Result<T, Fault> {
        self.data.pop().ok_or(Fault::Garbled)
    }
}
