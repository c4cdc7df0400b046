//! The `body` column: fetching it within bounds, and finding the tenant that only it records.

use super::envelope::{DEFAULT_TENANT, Damage, Envelope, TENANT_HEADER, header_marker};
use crate::base::Result;
use crate::critter::postgres::{Filter, Row, bytes_of};
use crate::critter::site::Site;

/// Selects what `decode` needs. A body can be of any size, and its headers come first.
pub const COLUMNS: &str = "substring(body for 1048576) as body, octet_length(body)::bigint as body_length";

pub type Decoded<'a> = Result<Envelope<'a>, Damage>;

pub fn decode(row: &Row) -> Result<Decoded<'_>> {
    let start = row.get::<Option<&[u8]>>("body")?.unwrap_or_default();
    let length = row.number("body_length")?.unwrap_or_default();
    Ok(Envelope::decode_innermost(start, length.try_into().unwrap_or(usize::MAX)))
}

/// The condition that a body has the bytes of this header.
pub fn may_have_header(filter: &mut Filter, key: &str, value: &str) -> String {
    format!("position({}::bytea in body) > 0", filter.bind(bytes_of(&header_marker(key, value))))
}

/// Keeps the rows that may be of the call's tenant, so that few need decoding. `is_of_tenant` has the last word.
pub fn narrow_to_tenant(filter: &mut Filter, site: &Site) {
    let Some(tenant) = site.tenant_filter() else { return };
    let named = may_have_header(filter, TENANT_HEADER, tenant);
    let or_unnamed = format!("({named} or position(E'\\t{TENANT_HEADER}'::bytea in body) = 0)");
    filter.require(if tenant == DEFAULT_TENANT { or_unnamed } else { named });
}

/// A damaged body among several tenants' is nobody's.
pub fn is_of_tenant(decoded: &Decoded, site: &Site) -> bool {
    let Some(tenant) = &site.tenant else { return true };
    match decoded {
        Ok(envelope) => envelope.tenant().or(site.entry.owner()).unwrap_or(DEFAULT_TENANT) == tenant,
        Err(_) => site.entry.owner().is_some(),
    }
}
