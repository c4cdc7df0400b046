//! Reads a few fields of an encoded message in place. Decoding allocates for every text and list, which for tens of
//! thousands of observers, jobs or events takes longer than Chronicle needs to send them.

use prost::Message;
use prost::encoding::{DecodeContext, WireType, skip_field};

/// The bytes are not the message that was expected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Garbled;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field<'a> {
    Absent,
    Number(u64),
    /// A text, or a message.
    Bytes(&'a [u8]),
    Other,
}

/// As in protobuf, an absent field has the default value of its type.
impl<'a> Field<'a> {
    pub fn number(self) -> Result<u64, Garbled> {
        match self {
            Self::Absent => Ok(0),
            Self::Number(number) => Ok(number),
            _ => Err(Garbled),
        }
    }

    pub fn variant(self) -> Result<i32, Garbled> {
        Ok(self.number()? as i32)
    }

    pub fn bytes(self) -> Result<&'a [u8], Garbled> {
        match self {
            Self::Absent => Ok(&[]),
            Self::Bytes(bytes) => Ok(bytes),
            _ => Err(Garbled),
        }
    }

    pub fn text(self) -> Result<&'a str, Garbled> {
        str::from_utf8(self.bytes()?).map_err(|_| Garbled)
    }

    pub fn message<M: Message + Default>(self) -> Result<M, Garbled> {
        decoded(self.bytes()?)
    }
}

pub fn decoded<M: Message + Default>(message: &[u8]) -> Result<M, Garbled> {
    M::decode(message).map_err(|_| Garbled)
}

/// The first field with each of these numbers. Once it has them all, it reads no further. In protobuf a later one
/// would win, but only joining two encoded messages repeats a single field, and Chronicle never does.
#[inline]
pub fn pick<const N: usize>(mut message: &[u8], numbers: [u32; N]) -> Result<[Field<'_>; N], Garbled> {
    let (mut picked, mut missing) = ([Field::Absent; N], N);
    while missing > 0 && !message.is_empty() {
        let (number, field) = take(&mut message).ok_or(Garbled)?;
        let slot = numbers.iter().position(|wanted| *wanted == number).and_then(|index| picked.get_mut(index));
        if let Some(slot @ Field::Absent) = slot {
            *slot = field;
            missing -= 1;
        }
    }
    Ok(picked)
}

/// The entries of a repeated text or message.
pub fn each(mut message: &[u8], wanted: u32) -> impl Iterator<Item = Result<&[u8], Garbled>> {
    std::iter::from_fn(move || {
        while !message.is_empty() {
            let Some((number, field)) = take(&mut message) else {
                message = &[];
                return Some(Err(Garbled));
            };
            if number == wanted {
                return Some(field.bytes());
            }
        }
        None
    })
}

/// The shortest part of the message that has all entries of a repeated field. Equal parts have equal entries.
pub fn stretch(message: &[u8], wanted: u32) -> &[u8] {
    let (mut rest, mut read) = (message, 0);
    let (mut start, mut end) = (None, 0);
    while let Some((number, _)) = take(&mut rest) {
        let before = std::mem::replace(&mut read, message.len() - rest.len());
        if number == wanted {
            (start, end) = (start.or(Some(before)), read);
        }
    }
    message.get(start.unwrap_or(0)..end).unwrap_or_default()
}

/// This runs hundreds of thousands of times in one verdict. Inlined, and without prost's errors, it stays in registers.
#[inline(always)]
fn take<'a>(message: &mut &'a [u8]) -> Option<(u32, Field<'a>)> {
    let key = u32::try_from(varint(message)?).ok()?;
    let number = Some(key >> 3).filter(|number| *number > 0)?;
    let field = match key & 7 {
        0 => Field::Number(varint(message)?),
        1 => Field::Number(u64::from_le_bytes(message.split_off(..8)?.try_into().ok()?)),
        2 => {
            let length = usize::try_from(varint(message)?).ok()?;
            Field::Bytes(message.split_off(..length)?)
        }
        wire_type => {
            *message = after_other(message, number, wire_type)?;
            Field::Other
        }
    };
    Some((number, field))
}

#[inline(always)]
fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let (mut value, mut shift) = (0, 0);
    loop {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7F).checked_shl(shift)?;
        if byte < 0x80 {
            return Some(value);
        }
        shift += 7;
    }
}

/// What follows a field of a kind that nothing here reads.
#[cold]
fn after_other(mut message: &[u8], number: u32, wire_type: u32) -> Option<&[u8]> {
    let wire_type = WireType::try_from(u64::from(wire_type)).ok()?;
    skip_field(wire_type, number, &mut message, DecodeContext::default()).ok().map(|()| message)
}
