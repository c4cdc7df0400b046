//! Streams whose early events were replaced by a snapshot.

use futures_util::FutureExt;
use serde::Serialize;

use super::events::{self, STREAMS};
use super::tenancy;
use crate::base::bound::Bound;
use crate::base::page::Paging;
use crate::base::{Json, Result};
use crate::critter::Service;
use crate::critter::layout::{Store, StoreKind};
use crate::critter::listing::{Listing, Part, Select, Window};
use crate::critter::postgres::{Filter, Row};
use crate::critter::site::Site;
use crate::critter::sites::Subject;
use crate::health::Place;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CompactedStream<'a> {
    stream_id: &'a str,
    stream_type: Option<&'a str>,
    /// Events up to this version are now one snapshot.
    compacted_through_version: Option<u64>,
    version: Option<u64>,
    #[serde(flatten)]
    place: Place,
}

impl Service {
    pub async fn compacted_streams(&self, place: &Place, paging: &Paging, bound: &Bound) -> Result<Listing> {
        let window = Window::new(paging, bound)?;
        let sites = self.sites(place, Subject::Events).await?;
        let listing = sites.list(&window, |site| read_site(site, &window).boxed()).await?;
        Ok(listing.noting("The database shows which streams were compacted, but not when, or by which policy."))
    }
}

async fn read_site(site: &Site, window: &Window) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    for store in site.stores(StoreKind::Events) {
        let mut filter = Filter::default();
        tenancy::narrow_events(&mut filter, site, &store)?;
        let select = Select {
            source: &store.schema,
            columns: "id::text, type, tenant_id, version::bigint, through::bigint",
            from: &compacted(&store)?,
            estimated_rows: store.require(STREAMS)?.estimated_rows,
            filter,
            order: &["coalesce(e.tenant_id, '')", "e.id"],
            is_descending: false,
        };
        let show = |row: &Row| {
            Ok(Some(Json::of(&CompactedStream {
                stream_id: row.get("id")?,
                stream_type: row.get("type")?,
                compacted_through_version: row.number("through")?,
                version: row.number("version")?,
                place: Place { tenant_id: site.tenant_of(row.get("tenant_id")?), ..site.place_of(&store) },
            })))
        };
        parts.push(window.read(site, select, &show).await?);
    }
    Ok(parts)
}

/// Before streams had a column for it, the snapshot event was the only trace.
fn compacted(store: &Store) -> Result<String> {
    let streams = store.require(STREAMS)?;
    if streams.has("compacted_version") {
        return Ok(format!(
            "(select id, type, tenant_id, version, compacted_version as through from {streams} where compacted_version > 0)"
        ));
    }
    Ok(format!(
        "(select s.id, s.type, s.tenant_id, s.version, c.version as through from {} c \
          join {streams} s on (s.tenant_id, s.id) = (c.tenant_id, c.stream_id) where c.type ^@ 'Compacted<')",
        store.require(events::TABLE)?
    ))
}
