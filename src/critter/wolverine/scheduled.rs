//! Messages that are stored until their time comes.

use futures_util::FutureExt;
use serde::Serialize;
use uuid::Uuid;

use super::backlog::{self, INBOX};
use super::body;
use super::envelope::Envelope;
use crate::base::bound::Bound;
use crate::base::clock::Timestamp;
use crate::base::page::Paging;
use crate::base::{Json, Result, mask};
use crate::critter::Service;
use crate::critter::layout::{StoreKind, Table};
use crate::critter::listing::{Listing, Part, Select, Window};
use crate::critter::postgres::{Filter, Row, quote_text};
use crate::critter::site::Site;
use crate::critter::sites::Subject;
use crate::health::Place;

/// The type of a row whose body holds the real message's envelope.
pub const WRAPPER: &str = "scheduled-envelope";
pub(super) const IS_SCHEDULED: &str = "status = 'Scheduled'";

#[derive(Clone, Debug, Default)]
pub struct ScheduledFilter {
    pub message_type: Option<String>,
    pub due_from: Option<Timestamp>,
    pub due_to: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ScheduledMessage {
    pub id: Uuid,
    pub message_type: String,
    pub scheduled_time: Option<Timestamp>,
    pub destination: Option<String>,
    pub attempts: u64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub overdue: bool,
    /// The recurring schedule of which it is the next occurrence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub body_is_damaged: bool,
    #[serde(flatten)]
    pub place: Place,
}

/// A table that holds scheduled messages.
#[derive(Clone)]
pub(super) struct Shelf {
    pub table: Table,
    /// The queue's URI. None for an inbox, where they stand among other messages.
    pub queue: Option<String>,
}

impl Shelf {
    pub fn all(site: &Site) -> Vec<Self> {
        let inboxes = site.stores(StoreKind::Messages).into_iter().filter_map(|store| store.table(INBOX).cloned());
        let queues = backlog::queues(site).into_iter().filter(|queue| queue.holds_scheduled);
        let queues = queues.map(|queue| Self { table: queue.table.clone(), queue: Some(queue.uri) });
        inboxes.map(|table| Self { table, queue: None }).chain(queues).collect()
    }

    pub fn condition(&self) -> &'static str {
        if self.queue.is_some() { "true" } else { IS_SCHEDULED }
    }

    /// Its rows, as a subquery with the same columns for every shelf. With a WHERE in it, PostgreSQL would sort a union
    /// of them whole, instead of merging their indexes.
    pub fn rows(&self) -> String {
        let (destination, attempts, status) = match &self.queue {
            Some(uri) => (quote_text(uri), "0", "'Scheduled'"),
            None => ("received_at".to_owned(), "attempts", "status"),
        };
        format!(
            "(select id, message_type::text, execution_time, {destination}::text as destination, \
                     {attempts}::bigint as attempts, {status}::text as status, body from {})",
            self.table
        )
    }
}

pub(super) fn columns() -> String {
    format!(
        "id, message_type, execution_time, destination, attempts, execution_time < now() is true as overdue, {}",
        body::COLUMNS
    )
}

impl Service {
    /// Soonest first, in each database.
    pub async fn query_scheduled(
        &self,
        place: &Place,
        wanted: &ScheduledFilter,
        paging: &Paging,
        bound: &Bound,
    ) -> Result<Listing> {
        let window = Window::new(paging, bound)?;
        let sites = self.sites(place, Subject::Messages).await?;
        let listing = sites.list(&window, |site| read_site(site, wanted, &window).boxed()).await?;
        Ok(listing.noting(
            "Only stored messages are listed. Those scheduled on a buffered queue, as local queues are by default, \
             or in a broker, are not in the database.",
        ))
    }
}

async fn read_site(site: &Site, wanted: &ScheduledFilter, window: &Window) -> Result<Vec<Part>> {
    let shelves = Shelf::all(site);
    if shelves.is_empty() {
        return Ok(Vec::new());
    }
    let mut filter = Filter::default();
    filter.require(format!("{IS_SCHEDULED} and execution_time is not null"));
    filter.compare("execution_time >=", wanted.due_from);
    filter.compare("execution_time <=", wanted.due_to);
    if let Some(message_type) = &wanted.message_type {
        let (named, wrapped) =
            (filter.bind(message_type), body::may_have_header(&mut filter, "message-type", message_type));
        filter.require(format!("(message_type = {named} or message_type = '{WRAPPER}' and {wrapped})"));
    }
    body::narrow_to_tenant(&mut filter, site);
    let select = Select {
        source: "",
        columns: &columns(),
        from: &format!("({})", shelves.iter().map(Shelf::rows).collect::<Vec<_>>().join(" union all ")),
        // Most of an inbox is handled messages, which the index of scheduled ones passes over.
        estimated_rows: None,
        filter,
        order: &["e.execution_time", "e.id", "coalesce(e.destination, '')"],
        is_descending: false,
    };
    let is_wanted =
        |message: &ScheduledMessage| wanted.message_type.as_ref().is_none_or(|name| *name == message.message_type);
    let show = |row: &Row| Ok(message(row, site)?.filter(is_wanted).map(|message| Json::of(&message)));
    Ok(vec![window.read(site, select, &show).await?])
}

/// None if it is another tenant's.
pub(super) fn message(row: &Row, site: &Site) -> Result<Option<ScheduledMessage>> {
    let decoded = body::decode(row)?;
    if !body::is_of_tenant(&decoded, site) {
        return Ok(None);
    }
    let (envelope, row_type) = (decoded.as_ref().ok(), row.get::<&str>("message_type")?);
    let wrapped = |key| envelope.filter(|_| row_type == WRAPPER)?.header(key);
    let destination = wrapped("destination").or(row.get("destination")?);
    Ok(Some(ScheduledMessage {
        id: row.get("id")?,
        message_type: wrapped("message-type").unwrap_or(row_type).to_owned(),
        scheduled_time: row.time("execution_time")?,
        destination: destination.map(|uri| mask::credentials(uri).into_owned()),
        attempts: row.number("attempts")?.unwrap_or_default(),
        overdue: row.get("overdue")?,
        schedule: envelope.and_then(|envelope| envelope.header("recurring-schedule")).map(str::to_owned),
        body_is_damaged: envelope.is_none(),
        place: Place { tenant_id: site.tenant_of(envelope.and_then(Envelope::tenant)), ..site.place() },
    }))
}
