//! Bearer tokens that we issue. Only their digests are stored.

use ring::digest::{SHA256, digest};
use secrecy::SecretString;

use super::{Failure, Result};

/// 256 random bits, after a prefix by which secret scanners and people can tell what it is.
pub fn generate(prefix: &str) -> Result<SecretString> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| Failure::unavailable(format!("no random numbers: {error}")))?;
    Ok(format!("{prefix}_{}", hex::encode(bytes)).into())
}

pub fn sha256_hex(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(digest(&SHA256, bytes.as_ref()))
}

/// The token of a request's `Authorization: Bearer` header.
pub fn bearer(headers: &http::HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(http::header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
