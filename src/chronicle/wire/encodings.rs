//! The wrappers and .NET encodings that many messages share.

use std::fmt::Debug;

use prost::Message;
use uuid::Uuid;

use super::Guid;
use crate::base::clock::Timestamp;

/// The position of nothing: the tail of an empty sequence, or the last event of an observer that has handled none.
pub const NO_POSITION: u64 = u64::MAX;

/// A real position. The three highest numbers are markers.
pub fn position(number: u64) -> Option<u64> {
    (number < NO_POSITION - 2).then_some(number)
}

/// The number of [`List::items`].
pub const LIST_ITEMS: u32 = 1;
/// The number of [`Query::data`].
pub const QUERY_DATA: u32 = 6;

/// A reply that is only a list.
#[derive(Clone, PartialEq, Message)]
pub struct List<T: Message + Default + Debug> {
    #[prost(message, repeated, tag = "1")]
    pub items: Vec<T>,
}

/// The data of a query, whose bytes also decode as a [`Verdict`](super::Verdict). A single value is a list of one.
#[derive(Clone, PartialEq, Message)]
pub struct Query<T: Message + Default + Debug> {
    #[prost(message, repeated, tag = "6")]
    pub data: Vec<T>,
}

impl From<Uuid> for Guid {
    fn from(id: Uuid) -> Self {
        let bits = u128::from_le_bytes(id.to_bytes_le());
        Self { low: bits as u64, high: (bits >> 64) as u64 }
    }
}

impl From<Guid> for Uuid {
    fn from(guid: Guid) -> Self {
        Self::from_bytes_le((u128::from(guid.high) << 64 | u128::from(guid.low)).to_le_bytes())
    }
}

/// The time in the text of a [`Time`](super::Time), unless it is .NET's unset date or no time at all.
pub fn timestamp(text: &str) -> Option<Timestamp> {
    if text.starts_with("0001-") { None } else { text.parse().ok() }
}
