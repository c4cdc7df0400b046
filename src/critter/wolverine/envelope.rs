//! Wolverine's serialized envelope, as it stands in a `body` column.
//!
//! Little-endian: 8 bytes of time, a count of headers, each header as two length-prefixed strings, then the payload
//! after its length. Nothing marks the format, so every length is checked against the bytes that are there.

/// The tenant of what has no tenant.
pub const DEFAULT_TENANT: &str = "*DEFAULT*";
pub const TENANT_HEADER: &str = "tenant-id";
const MOST_WRAPPINGS: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Envelope<'a> {
    pub headers: Vec<(&'a str, &'a str)>,
    /// As much of the payload as was fetched.
    pub payload: &'a [u8],
    pub payload_length: usize,
}

/// Why a body is no envelope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    #[error("the body is empty")]
    Empty,
    #[error("the body ends before its headers do")]
    HeadersCutShort,
    #[error("a header is not UTF-8")]
    HeaderNotText,
    #[error("a length is negative or too long")]
    BadLength,
    #[error("the body ends before its payload does")]
    PayloadCutShort,
    #[error("envelopes are wrapped in one another too deeply")]
    WrappedTooDeeply,
}

impl<'a> Envelope<'a> {
    /// Decodes a body of `length` bytes from its first bytes, which must reach past the headers.
    pub fn decode(start: &'a [u8], length: usize) -> Result<Self, Damage> {
        if length == 0 {
            return Err(Damage::Empty);
        }
        let mut reader = Reader(start);
        let _sent_at: [u8; 8] = reader.array()?;
        let headers = (0..reader.count()?).map(|_| Ok((reader.text()?, reader.text()?))).collect::<Result<_, _>>()?;
        let payload_length = reader.count()?;
        if payload_length > length.saturating_sub(start.len() - reader.0.len()) {
            return Err(Damage::PayloadCutShort);
        }
        let payload = reader.0.get(..payload_length).unwrap_or(reader.0);
        Ok(Self { headers, payload, payload_length })
    }

    /// Decodes the message itself. One that is scheduled for another endpoint waits inside a second envelope, which
    /// has neither its type nor its tenant.
    pub fn decode_innermost(start: &'a [u8], length: usize) -> Result<Self, Damage> {
        let mut envelope = Self::decode(start, length)?;
        for _ in 0..MOST_WRAPPINGS {
            if envelope.header("content-type") != Some("binary/envelope") {
                return Ok(envelope);
            }
            envelope = Self::decode(envelope.payload, envelope.payload_length)?;
        }
        Err(Damage::WrappedTooDeeply)
    }

    /// Older writers repeat keys, and Wolverine's reader keeps the last.
    pub fn header(&self, key: &str) -> Option<&'a str> {
        self.headers.iter().rev().find(|(name, _)| *name == key).map(|(_, value)| *value)
    }

    pub fn tenant(&self) -> Option<&'a str> {
        self.header(TENANT_HEADER).filter(|tenant| !tenant.is_empty() && *tenant != DEFAULT_TENANT)
    }
}

/// Bytes that every body with this header holds. Others may hold them too, so a match is only a candidate.
pub fn header_marker(key: &str, value: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    for text in [key, value] {
        let mut length = text.len();
        while length >= 0x80 {
            bytes.push(length as u8 | 0x80);
            length >>= 7;
        }
        bytes.push(length as u8);
        bytes.extend_from_slice(text.as_bytes());
    }
    bytes
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Damage> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or(Damage::HeadersCutShort)?;
        self.0 = rest;
        Ok(*bytes)
    }

    fn count(&mut self) -> Result<usize, Damage> {
        usize::try_from(i32::from_le_bytes(self.array()?)).map_err(|_| Damage::BadLength)
    }

    /// A length in LEB128, of at most five bytes.
    fn text_length(&mut self) -> Result<usize, Damage> {
        let mut length = 0_u64;
        for shift in [0, 7, 14, 21, 28] {
            let [byte] = self.array()?;
            length |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return usize::try_from(length).map_err(|_| Damage::BadLength);
            }
        }
        Err(Damage::BadLength)
    }

    fn text(&mut self) -> Result<&'a str, Damage> {
        let length = self.text_length()?;
        let (bytes, rest) = self.0.split_at_checked(length).ok_or(Damage::HeadersCutShort)?;
        self.0 = rest;
        str::from_utf8(bytes).map_err(|_| Damage::HeaderNotText)
    }
}
