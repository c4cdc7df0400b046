//! Dead letters, one by one.

use std::collections::BTreeMap;

use futures_util::FutureExt;
use serde::Serialize;
use uuid::Uuid;

use super::body;
use super::envelope::Envelope;
use crate::base::bound::Bound;
use crate::base::clock::Timestamp;
use crate::base::page::Paging;
use crate::base::{Failure, Json, Result, mask};
use crate::critter::Service;
use crate::critter::layout::{Store, StoreKind, Table};
use crate::critter::listing::{Listing, Part, Select, Window};
use crate::critter::postgres::{Filter, Row};
use crate::critter::site::Site;
use crate::critter::sites::Subject;
use crate::health::Place;

pub const TABLE: &str = "wolverine_dead_letters";
/// What one letter may take of a list. Asked for by its id, it may take the whole answer.
const MOST_BYTES_IN_A_LIST: usize = 12_000;
/// Headers that are shown as fields, or say nothing to a reader.
const NOT_SHOWN: &str = "id message-type content-type accepted-content-types source destination original-destination \
    tenant-id correlation-id attempts reply-uri exception-type exception-message exception-stack failed-at \
    failure-group failure-title";

#[derive(Clone, Debug, Default)]
pub struct DeadLetterFilter {
    pub id: Option<String>,
    pub message_type: Option<String>,
    pub exception_type: Option<String>,
    /// The listener's URI.
    pub received_at: Option<String>,
    pub sent_from: Option<Timestamp>,
    pub sent_to: Option<Timestamp>,
}

impl DeadLetterFilter {
    /// Leaves out archived letters, as Wolverine does.
    pub(super) fn conditions(&self, table: &Table, site: &Site) -> Result<Filter> {
        let mut filter = Filter::default();
        filter.compare("id =", self.id.as_deref().map(envelope_id).transpose()?);
        filter.compare("message_type =", self.message_type.as_ref());
        filter.compare("exception_type =", self.exception_type.as_ref());
        filter.compare("received_at =", self.received_at.as_ref());
        filter.compare("sent_at >=", self.sent_from);
        filter.compare("sent_at <=", self.sent_to);
        if table.has("archived_at") {
            filter.require("archived_at is null");
        }
        body::narrow_to_tenant(&mut filter, site);
        Ok(filter)
    }
}

pub fn envelope_id(text: &str) -> Result<Uuid> {
    text.parse().map_err(|_| Failure::invalid_argument("An envelope's id is a UUID, as the lists of messages give it."))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct DeadLetter<'a> {
    id: Uuid,
    message_type: &'a str,
    exception_type: Option<&'a str>,
    exception_message: Option<String>,
    received_at: Option<&'a str>,
    sent_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    failed_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    replay_count: Option<u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    flagged_for_replay: bool,
    #[serde(flatten)]
    place: Place,
    #[serde(flatten)]
    content: Option<Content<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    damage: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Content<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    correlation_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    attempts: Option<u32>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    headers: BTreeMap<&'a str, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    body_not_shown: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stack_trace: Option<String>,
}

impl Service {
    pub async fn query_dead_letters(
        &self,
        place: &Place,
        wanted: &DeadLetterFilter,
        paging: &Paging,
        bound: &Bound,
    ) -> Result<Listing> {
        let window = Window::new(paging, bound, false)?;
        let sites = self.sites(place, Subject::Messages).await?;
        let listing = window.join(sites.ask(|site| read_site(site, wanted, &window).boxed()).await?);
        if listing.is_surely_empty() {
            self.confirm_tenant(place).await?;
            self.confirm_types(place, wanted).await?;
        }
        let note = "A broker's own dead letter queue is not in the database. A stack is shown where one was stored.";
        Ok(listing.noting(note))
    }
}

async fn read_site(site: &Site, wanted: &DeadLetterFilter, window: &Window) -> Result<Vec<Part>> {
    let room = window.bound().at_most(if wanted.id.is_some() { usize::MAX } else { MOST_BYTES_IN_A_LIST });
    let mut parts = Vec::new();
    for store in site.stores(StoreKind::Messages) {
        let table = store.require(TABLE)?;
        let columns = format!(
            "id, message_type, exception_type, left(exception_message, 65536) as exception_message, received_at, \
             sent_at, replayable is true as replayable, {}, {}, {}",
            table.optional("failed_at", "timestamptz"),
            table.optional("replay_count", "bigint"),
            body::COLUMNS,
        );
        let select = Select {
            source: &store.schema,
            columns: &columns,
            from: &table.to_string(),
            filter: wanted.conditions(table, site)?,
            order: if table.key == ["id"] { &["e.id"] } else { &["e.id", "coalesce(e.received_at, '')"] },
            is_descending: false,
        };
        let show = |row: &Row| Ok(dead_letter(row, site, &store)?.map(|letter| room.fit(&letter)));
        parts.push(window.read(site, &site.read().await?, select, &show).await?);
    }
    Ok(parts)
}

fn dead_letter<'a>(row: &'a Row, site: &Site, store: &Store) -> Result<Option<DeadLetter<'a>>> {
    let decoded = body::decode(row)?;
    if !body::is_of_tenant(&decoded, site) {
        return Ok(None);
    }
    let envelope = decoded.as_ref().ok();
    let failed_at = || envelope?.header("failed-at")?.parse().ok().and_then(Timestamp::from_unix_millis);
    Ok(Some(DeadLetter {
        id: row.get("id")?,
        message_type: row.get("message_type")?,
        exception_type: row.get("exception_type")?,
        exception_message: row.get::<Option<&str>>("exception_message")?.map(|text| mask::credentials(text).into()),
        received_at: row.get("received_at")?,
        sent_at: row.time("sent_at")?,
        failed_at: row.time("failed_at")?.or_else(failed_at),
        replay_count: row.number("replay_count")?.filter(|count| *count > 0),
        flagged_for_replay: row.get("replayable")?,
        place: Place { tenant_id: site.tenant_of(envelope.and_then(Envelope::tenant)), ..site.place_of(store) },
        content: envelope.map(content),
        damage: decoded.as_ref().err().map(|damage| format!("It cannot be read or replayed: {damage}.")),
    }))
}

fn content<'a>(envelope: &Envelope<'a>) -> Content<'a> {
    let masked = |key| envelope.header(key).map(|value| mask::credentials(value).into_owned());
    let is_shown = |key: &str| !NOT_SHOWN.split(' ').any(|hidden| hidden == key);
    let headers = envelope.headers.iter().filter(|(key, _)| is_shown(key));
    let content_type = envelope.header("content-type").unwrap_or("application/json");
    let is_json = content_type.contains("json") && !content_type.contains("encrypted");
    let body = str::from_utf8(envelope.payload).ok().filter(|_| is_json).and_then(Json::parse);
    let why_not = match is_json {
        false => "which only the service can read",
        true if envelope.payload.len() < envelope.payload_length => "too large to show",
        true => "which does not parse",
    };
    Content {
        correlation_id: masked("correlation-id"),
        attempts: envelope.header("attempts").and_then(|attempts| attempts.parse().ok()),
        headers: headers.map(|(key, value)| (*key, mask::named(key, value).into_owned())).collect(),
        body_not_shown: body
            .is_none()
            .then(|| format!("{} bytes of {content_type}, {why_not}", envelope.payload_length)),
        body,
        stack_trace: masked("exception-stack"),
    }
}
