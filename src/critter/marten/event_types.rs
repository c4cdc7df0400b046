//! Tells an empty list of events from a type that is named as its class is.

use std::collections::BTreeSet;

use futures_util::FutureExt;

use super::{events, tenancy};
use crate::base::{Result, names};
use crate::critter::layout::StoreKind;
use crate::critter::postgres::Filter;
use crate::critter::site::Site;
use crate::critter::sites::Sites;

/// No table lists the types, and no index has them.
const SAMPLE: u64 = 20_000;

pub async fn confirm(sites: &Sites<'_>, wanted: &[String]) -> Result<()> {
    let known = BTreeSet::from_iter(sites.ask(|site| recent(site).boxed()).await?.0.concat());
    let is_near_miss =
        |name: &&String| !known.contains(*name) && known.iter().any(|known| squeezed(known) == squeezed(name));
    wanted.iter().find(is_near_miss).map_or(Ok(()), |name| Err(names::not_found("event type", name, &known)))
}

/// `Ferries.SeatChanged` and `seat_changed` come out the same.
fn squeezed(name: &str) -> String {
    name.rsplit('.').next().unwrap_or(name).replace('_', "").to_lowercase()
}

async fn recent(site: &Site) -> Result<Vec<String>> {
    let mut types = Vec::new();
    for store in site.stores(StoreKind::Events) {
        let (table, mut filter) = (store.require(events::TABLE)?, Filter::default());
        tenancy::narrow_events(&mut filter, site, &store)?;
        let statement = format!(
            "select distinct type from (select type, tenant_id from {table} order by seq_id desc limit {SAMPLE}) e \
             where {filter}"
        );
        for row in site.read().await?.rows(&statement, &filter).await? {
            types.push(row.get("type")?);
        }
    }
    Ok(types)
}
