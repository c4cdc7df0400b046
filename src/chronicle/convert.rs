//! Small conversions from wire values that many replies share.

use uuid::Uuid;

use super::wire;
use crate::base::clock::Timestamp;
use crate::base::mask;

/// An absent Guid is all zeros.
pub fn guid(guid: Option<wire::Guid>) -> Uuid {
    guid.unwrap_or_default().into()
}

pub fn time(time: Option<wire::Time>) -> Option<Timestamp> {
    time?.timestamp()
}

pub fn masked(text: String) -> String {
    if text.is_empty() { text } else { mask::credentials(&text).into_owned() }
}
