//! The decoder of Wolverine's envelopes.

use proptest::collection::vec;
use proptest::prelude::*;
use sluice::critter::wolverine::envelope::{Damage, Envelope, header_marker};

use crate::support::seeded;

fn encode(headers: &[(String, String)], payload: &[u8]) -> Vec<u8> {
    let mut body = [0x48df_6863_5828_8000_u64.to_le_bytes().as_slice(), &(headers.len() as u32).to_le_bytes()].concat();
    for text in headers.iter().flat_map(|(key, value)| [key, value]) {
        prost::encoding::encode_varint(text.len() as u64, &mut body);
        body.extend(text.as_bytes());
    }
    [&body, (payload.len() as u32).to_le_bytes().as_slice(), payload].concat()
}

fn with_header(key: &str, value: &str, payload: &[u8]) -> Vec<u8> {
    encode(&[(key.into(), value.into())], payload)
}

fn headers() -> impl Strategy<Value = Vec<(String, String)>> {
    vec(("[a-z-]{0,12}", "\\PC{0,90}"), 0..6)
}

#[test]
fn reads_a_known_envelope() {
    let body = b"\0\0\xd2\xa3\x2f\x44\xdf\x48\x01\0\0\0\x04deck\x05upper\x03\0\0\0[7]";
    let envelope = Envelope::decode(body, body.len()).unwrap();
    assert_eq!((envelope.header("deck"), envelope.payload, envelope.tenant()), (Some("upper"), &b"[7]"[..], None));
}

#[test]
fn the_tenant_is_the_last_one_named_by_the_innermost_envelope() {
    let inner = encode(&[("tenant-id".into(), "first".into()), ("tenant-id".into(), "last".into())], b"{}");
    let wrap = |body: Vec<u8>, _| with_header("content-type", "binary/envelope", &body);
    let (once, deep) = (wrap(inner.clone(), 0), (0..50).fold(inner, wrap));
    assert_eq!(Envelope::decode_innermost(&once, once.len()).unwrap().tenant(), Some("last"));
    assert_eq!(Envelope::decode_innermost(&deep, deep.len()), Err(Damage::WrappedTooDeeply));
    let default = with_header("tenant-id", "*DEFAULT*", b"");
    assert_eq!(Envelope::decode(&default, default.len()).unwrap().tenant(), None);
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn decodes_what_was_encoded(headers in headers(), payload in vec(any::<u8>(), 0..200)) {
        let body = encode(&headers, &payload);
        let envelope = Envelope::decode(&body, body.len()).unwrap();
        prop_assert!(envelope.headers.iter().copied().eq(headers.iter().map(|(key, value)| (key.as_str(), value.as_str()))));
        prop_assert_eq!(envelope.payload, &payload);
        for marker in headers.iter().map(|(key, value)| header_marker(key, value)) {
            prop_assert!(body.windows(marker.len()).any(|window| window == marker));
        }
    }

    #[test]
    fn a_body_that_is_cut_short_is_damaged_unless_only_the_fetch_was(headers in headers(), payload in vec(any::<u8>(), 1..50), cut: prop::sample::Index) {
        let body = encode(&headers, &payload);
        let start = &body[..cut.index(body.len())];
        prop_assert!(Envelope::decode(start, start.len()).is_err());
        prop_assert_eq!(Envelope::decode(start, body.len()).is_ok(), start.len() >= body.len() - payload.len());
    }

    #[test]
    fn damage_never_panics_or_yields_more_than_is_there(headers in headers(), flips in vec(any::<(prop::sample::Index, u8)>(), 1..5)) {
        let mut body = encode(&headers, b"{}");
        for (at, byte) in flips {
            *at.get_mut(&mut body) = byte;
        }
        if let Ok(envelope) = Envelope::decode_innermost(&body, body.len()) {
            let text: usize = envelope.headers.iter().map(|(key, value)| key.len() + value.len() + 2).sum();
            prop_assert!(16 + text + envelope.payload_length <= body.len());
        }
    }
}
