//! Dead letters, one by one.

use futures_util::FutureExt;
use serde::Serialize;
use uuid::Uuid;

use super::body;
use super::content::{Content, Detail};
use super::dead_letter_groups::confirm_types;
use super::envelope::Envelope;
use crate::base::bound::Bound;
use crate::base::clock::Timestamp;
use crate::base::page::Paging;
use crate::base::{Failure, Result, mask};
use crate::critter::Service;
use crate::critter::layout::{StoreKind, Table};
use crate::critter::listing::{Listing, Part, Select, Window};
use crate::critter::postgres::{Filter, Row};
use crate::critter::site::Site;
use crate::critter::sites::Subject;
use crate::health::Place;

pub const TABLE: &str = "wolverine_dead_letters";
/// What one letter may take of a list. Asked for by its id, it may take the whole answer.
const MOST_BYTES_IN_A_LIST: usize = 12_000;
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

impl Service {
    pub async fn query_dead_letters(
        &self,
        place: &Place,
        wanted: &DeadLetterFilter,
        paging: &Paging,
        bound: &Bound,
    ) -> Result<Listing> {
        let window = Window::new(paging, bound)?;
        let sites = self.sites(place, Subject::Messages).await?;
        let listing = sites.list(&window, |site| read_site(site, wanted, &window).boxed()).await?;
        if listing.is_surely_empty() {
            confirm_types(&sites, wanted).await?;
        }
        let note = "A broker's own dead letter queue is not in the database. A stack is shown where one was stored, \
            and has Wolverine's own frames only if you pass id.";
        Ok(listing.noting(note))
    }
}

async fn read_site(site: &Site, wanted: &DeadLetterFilter, window: &Window) -> Result<Vec<Part>> {
    let (detail, room) = match wanted.id {
        Some(_) => (Detail::Whole, window.bound().clone()),
        None => (Detail::Brief, window.bound().at_most(MOST_BYTES_IN_A_LIST)),
    };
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
            estimated_rows: table.estimated_rows,
            filter: wanted.conditions(table, site)?,
            order: if table.key == ["id"] { &["e.id"] } else { &["e.id", "coalesce(e.received_at, '')"] },
            is_descending: false,
        };
        let place = site.place_of(&store);
        let show = |row: &Row| Ok(dead_letter(row, site, &place, detail)?.map(|letter| room.fit(&letter)));
        parts.push(window.read(site, select, &show).await?);
    }
    Ok(parts)
}

fn dead_letter<'a>(row: &'a Row, site: &Site, place: &Place, detail: Detail) -> Result<Option<DeadLetter<'a>>> {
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
        place: Place { tenant_id: site.tenant_of(envelope.and_then(Envelope::tenant)), ..place.clone() },
        content: envelope.map(|envelope| Content::of(envelope, detail)),
        damage: decoded.as_ref().err().map(|damage| format!("It cannot be read or replayed: {damage}.")),
    }))
}
