//! Counts the entries of a protobuf message's lists without decoding it. An empty entry takes two bytes on the wire
//! and hundreds in memory, so a limit on bytes does not bound what decoding costs.

use prost::encoding::{WireType, decode_key, decode_varint};

/// Decoded, that many take some tens of MiB at worst.
pub const MOST_ENTRIES: usize = 1 << 17;
/// Only a message that holds itself nests this deep, and each level of that is allocated like an entry.
const CHAIN_DEPTH: usize = 7;
/// Decoding gives up here too.
pub const EVERY_LEVEL: usize = 100;

/// Whether the first `levels` of the message hold at most this many entries.
pub fn has_at_most(message: &[u8], entries: usize, levels: usize) -> bool {
    message.len() / 2 <= entries || Count { left: entries, levels }.take(message, 0).is_some()
}

struct Count {
    left: usize,
    levels: usize,
}

impl Count {
    /// An entry is a field that comes again. Text is tried as a message too, and fails within a few bytes.
    fn take(&mut self, mut message: &[u8], depth: usize) -> Option<()> {
        let mut seen = 0_u64;
        while let Some((tag, field)) = next_delimited(&mut message) {
            // No field that we declare has a higher tag, and others are skipped.
            let Some(bit) = 1_u64.checked_shl(tag) else { continue };
            if seen & bit != 0 || depth >= CHAIN_DEPTH {
                self.left = self.left.checked_sub(1)?;
            }
            seen |= bit;
            if depth + 1 < self.levels {
                self.take(field, depth + 1)?;
            }
        }
        Some(())
    }
}

/// None at the end, and where decoding would fail.
fn next_delimited<'a>(message: &mut &'a [u8]) -> Option<(u32, &'a [u8])> {
    while !message.is_empty() {
        let (tag, wire_type) = decode_key(message).ok()?;
        let length = match wire_type {
            WireType::LengthDelimited => usize::try_from(decode_varint(message).ok()?).ok()?,
            WireType::Varint => decode_varint(message).ok().map(|_| 0)?,
            WireType::SixtyFourBit => 8,
            WireType::ThirtyTwoBit => 4,
            WireType::StartGroup | WireType::EndGroup => 0,
        };
        let field = message.split_off(..length)?;
        if wire_type == WireType::LengthDelimited {
            return Some((tag, field));
        }
    }
    None
}
