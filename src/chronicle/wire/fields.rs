//! Reads a few fields of an encoded message in place. Decoding allocates for every text and list, which for tens of
//! thousands of observers, jobs or events takes longer than Chronicle needs to send them.

use prost::Message;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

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

/// The fields with these numbers. Of one that is repeated, the last.
pub fn pick<const N: usize>(mut message: &[u8], numbers: [u32; N]) -> Result<[Field<'_>; N], Garbled> {
    let mut picked = [Field::Absent; N];
    while !message.is_empty() {
        let (number, field) = take(&mut message).ok_or(Garbled)?;
        if let Some((slot, _)) = picked.iter_mut().zip(&numbers).find(|(_, wanted)| **wanted == number) {
            *slot = field;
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
    let (mut rest, mut start, mut end) = (message, None, 0);
    let mut read = 0;
    while let Some((number, _)) = take(&mut rest) {
        let before = std::mem::replace(&mut read, message.len() - rest.len());
        if number == wanted {
            (start, end) = (start.or(Some(before)), read);
        }
    }
    message.get(start.unwrap_or(0)..end).unwrap_or_default()
}

#[inline]
fn take<'a>(message: &mut &'a [u8]) -> Option<(u32, Field<'a>)> {
    let (number, wire_type) = message.first().and_then(|_| decode_key(message).ok())?;
    let field = match wire_type {
        WireType::Varint => Field::Number(decode_varint(message).ok()?),
        WireType::LengthDelimited => {
            let length = usize::try_from(decode_varint(message).ok()?).ok()?;
            Field::Bytes(message.split_off(..length)?)
        }
        other => skip_field(other, number, message, DecodeContext::default()).ok().map(|()| Field::Other)?,
    };
    Some((number, field))
}
