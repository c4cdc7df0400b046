//! Events, by any combination of filters.

use std::collections::BTreeMap;

use futures_util::FutureExt;
use serde::Serialize;
use uuid::Uuid;

use super::stored_data::{self, StoredData};
use super::{event_types, tenancy};
use crate::base::bound::Bound;
use crate::base::clock::Timestamp;
use crate::base::page::Paging;
use crate::base::{Failure, Json, Result, mask, names};
use crate::critter::Service;
use crate::critter::layout::{Store, StoreKind, Table};
use crate::critter::listing::{Listing, Part, Select, Window};
use crate::critter::postgres::{Filter, Row};
use crate::critter::site::Site;
use crate::critter::sites::Subject;
use crate::health::Place;

pub const TABLE: &str = "mt_events";
pub const STREAMS: &str = "mt_streams";
/// Columns that exist only if the service enabled them, with the argument that filters on each.
const METADATA: [(&str, &str); 3] =
    [("correlation_id", "correlationId"), ("causation_id", "causationId"), ("user_name", "userName")];

#[derive(Clone, Debug, Default)]
pub struct EventFilter {
    pub stream_id: Option<String>,
    pub event_type_names: Vec<String>,
    pub tags: BTreeMap<String, String>,
    pub sequence_floor: Option<u64>,
    pub sequence_ceiling: Option<u64>,
    pub timestamp_from: Option<Timestamp>,
    pub timestamp_to: Option<Timestamp>,
    pub correlation_id: Option<String>,
    pub causation_id: Option<String>,
    pub user_name: Option<String>,
    pub include_data: bool,
    pub include_archived: bool,
    pub newest_first: bool,
    /// Count every match, however long that takes within the timeout.
    pub exact_count: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Event<'a> {
    sequence: i64,
    id: Uuid,
    stream_id: Option<&'a str>,
    version: i64,
    r#type: &'a str,
    timestamp: Option<Timestamp>,
    #[serde(flatten)]
    place: Place,
    #[serde(flatten)]
    metadata: BTreeMap<&'static str, &'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    archived: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    headers: Option<Json>,
    #[serde(flatten)]
    data: StoredData,
    /// The size of a payload in a binary format, which `data` does not show.
    #[serde(skip_serializing_if = "Option::is_none")]
    binary_data_bytes: Option<u64>,
}

impl Service {
    pub async fn query_events(
        &self,
        place: &Place,
        wanted: &EventFilter,
        paging: &Paging,
        bound: &Bound,
    ) -> Result<Listing> {
        let window = Window::new(paging, bound)?.counting_all(wanted.exact_count);
        let sites = self.sites(place, Subject::Events).await?;
        let listing = sites.list(&window, |site| read_site(site, wanted, &window).boxed()).await?;
        let note = if listing.is_surely_empty() && !wanted.event_type_names.is_empty() {
            event_types::confirm(&sites, &wanted.event_type_names).await?;
            "Types match exactly, and are stored in snake case by default: seat_changed for SeatChanged."
        } else if listing.has_several_sources {
            "Each store has its own sequence, and the stores follow one another."
        } else if listing.total_count_is_floor {
            "There are at least totalCount. Pass exactCount to count them all."
        } else {
            return Ok(listing);
        };
        Ok(listing.noting(note))
    }
}

async fn read_site(site: &Site, wanted: &EventFilter, window: &Window) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    for store in site.stores(StoreKind::Events) {
        let table = store.require(TABLE)?;
        let select = Select {
            source: &store.schema,
            columns: &columns(table, wanted.include_data),
            from: &table.to_string(),
            estimated_rows: table.estimated_rows,
            filter: conditions(wanted, site, &store, table)?,
            // With a partition for each tenant, each has its own sequence.
            order: if table.is_keyed_by("tenant_id") { &["e.seq_id", "e.tenant_id"] } else { &["e.seq_id"] },
            is_descending: wanted.newest_first,
        };
        let place = site.place_of(&store);
        let show = |row: &Row| Ok(Some(Json::of(&event(row, site, &place)?)));
        parts.push(window.read(site, select, &show).await?);
    }
    Ok(parts)
}

fn columns(table: &Table, include_data: bool) -> String {
    let metadata = METADATA.map(|(column, _)| table.optional(column, "text")).join(", ");
    let binary = if table.has("bdata") { "octet_length(bdata)" } else { "null" };
    let (data, headers) = match include_data {
        true => (stored_data::COLUMN, table.optional("headers", "text")),
        false => ("null::text as data", "null::text as headers".to_owned()),
    };
    format!(
        "seq_id, id, stream_id::text, version::bigint, type, timestamp, tenant_id, {}, {metadata}, {data}, {headers}, \
         {binary}::bigint as binary_bytes",
        table.optional("is_archived", "boolean")
    )
}

fn conditions(wanted: &EventFilter, site: &Site, store: &Store, table: &Table) -> Result<Filter> {
    let mut filter = Filter::default();
    tenancy::narrow_events(&mut filter, site, store)?;
    if let Some(stream) = &wanted.stream_id {
        if table.type_of("stream_id") == Some("uuid") && stream.parse::<Uuid>().is_err() {
            return Err(Failure::invalid_argument(format!("streamId must be a UUID in {}.", store.uri())));
        }
        filter.compare("stream_id =", Some(stream));
        tenancy::streams_by_tenant(store).inspect(|streams| tenancy::name_every_tenant(&mut filter, site, streams));
    }
    match wanted.event_type_names.as_slice() {
        // These only fill the gaps that failed writes leave.
        [] => filter.require("type <> 'tombstone'"),
        types => filter.one_of("type", types),
    }
    if table.has("is_archived") && !wanted.include_archived {
        filter.require("is_archived = false");
    }
    let in_range = |sequence: u64| i64::try_from(sequence).unwrap_or(i64::MAX);
    filter.compare("seq_id >=", wanted.sequence_floor.map(in_range));
    filter.compare("seq_id <=", wanted.sequence_ceiling.map(in_range));
    filter.compare("e.timestamp >=", wanted.timestamp_from);
    filter.compare("e.timestamp <=", wanted.timestamp_to);
    for ((column, argument), value) in
        METADATA.iter().zip([&wanted.correlation_id, &wanted.causation_id, &wanted.user_name])
    {
        if value.is_some() && !table.has(column) {
            return Err(Failure::invalid_argument(format!("{} does not store {argument}. Leave it out.", store.uri())));
        }
        filter.compare(&format!("{column} ="), value.as_ref());
    }
    for (tag, value) in &wanted.tags {
        require_tag(&mut filter, store, table, tag, value)?;
    }
    Ok(filter)
}

/// Tags are in a table for each kind, or in one `hstore` column.
fn require_tag(filter: &mut Filter, store: &Store, events: &Table, tag: &str, value: &str) -> Result<()> {
    let tables = || store.prefixed("mt_event_tag_");
    let condition = match (tables().find(|(name, _)| name.eq_ignore_ascii_case(tag)), events.type_of("tags")) {
        (Some((_, table)), _) => {
            let same_tenant = if table.has("tenant_id") { "and t.tenant_id = e.tenant_id" } else { "" };
            format!(
                "exists (select from {table} t where t.seq_id = e.seq_id {same_tenant} and t.value = {})",
                filter.bind(value)
            )
        }
        // The type's name has the extension's schema, where its constructor and operator are too.
        (None, Some(hstore)) => {
            let schema = hstore.strip_suffix("hstore").filter(|schema| !schema.is_empty()).unwrap_or("pg_catalog.");
            let (tag, value) = (filter.bind(tag.to_lowercase()), filter.bind(value));
            format!("tags operator({schema}@>) {schema}hstore({tag}::text, {value}::text)")
        }
        (None, None) => return Err(names::not_found("tag", tag, tables().map(|(name, _)| name))),
    };
    filter.require(condition);
    Ok(())
}

fn event<'a>(row: &'a Row, site: &Site, place: &Place) -> Result<Event<'a>> {
    let mut metadata = BTreeMap::new();
    for (column, field) in METADATA {
        metadata.extend(row.get::<Option<&str>>(column)?.map(|value| (field, value)));
    }
    Ok(Event {
        sequence: row.get("seq_id")?,
        id: row.get("id")?,
        stream_id: row.get("stream_id")?,
        version: row.get("version")?,
        r#type: row.get("type")?,
        timestamp: row.time("timestamp")?,
        place: Place { tenant_id: site.tenant_of(row.get("tenant_id")?), ..place.clone() },
        metadata,
        archived: row.get::<Option<bool>>("is_archived")?.unwrap_or_default(),
        headers: row.get::<Option<&str>>("headers")?.and_then(masked_headers),
        data: StoredData::of(row)?,
        binary_data_bytes: row.number("binary_bytes")?,
    })
}

fn masked_headers(stored: &str) -> Option<Json> {
    let headers = Json::parse(stored)?.fields().filter(|headers| !headers.is_empty())?;
    Some(Json::object(headers.into_iter().map(|(name, value)| {
        let text = value.decode::<String>().unwrap_or_else(|| value.to_string());
        let masked = mask::named(&name, &text);
        let value = if masked == text { value } else { Json::of(&masked) };
        (name, value)
    })))
}
