//! Small conversions from wire values that many replies share.

use std::fmt::Debug;

use prost::Message;
use uuid::Uuid;

use super::connection::Fault;
use super::wire;
use super::wire::fields::{Field, pick};
use crate::base::clock::Timestamp;
use crate::base::mask;

/// An absent Guid is all zeros.
pub fn guid(guid: Option<wire::Guid>) -> Uuid {
    guid.unwrap_or_default().into()
}

pub fn time(time: Option<wire::Time>) -> Option<Timestamp> {
    wire::timestamp(&time?.value)
}

/// The same for a time that is still encoded.
pub fn time_in(time: Field<'_>) -> Option<Timestamp> {
    let [value] = pick(time.bytes().ok()?, [1]).ok()?;
    wire::timestamp(value.text().ok()?)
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
