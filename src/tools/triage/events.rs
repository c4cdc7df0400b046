//! The raw events of any service.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::NOT_CHRONICLES_DEFAULT;
use super::chronicle::refuse_other_places;
use super::service::{self, Part, Service, fleet_has_no, refuse_on_chronicle};
use crate::base::clock::Timestamp;
use crate::base::page::{Page, Paging};
use crate::base::{Failure, Json, Result, Scope};
use crate::critter::EventFilter;
use crate::settings::Capability;
use crate::tools::chronicle::{EventItem, GetEvents, Hinted, Place};
use crate::tools::{Call, Read, Toolset};

/// Reads a service's events, oldest first. All filters must match, bounds are inclusive, and a filter that the store
/// cannot apply is an error. For Marten, `totalCount` counts the matches. Chronicle takes the stream, type and
/// sequence filters, reads its event log in one namespace, and answers as get_events does.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct QueryEvents {
    /// A Marten service, or a Chronicle event store.
    service_name: String,
    #[serde(flatten)]
    part: Part,
    /// One stream; in Chronicle, one event source.
    stream_id: Option<String>,
    /// One event type, as stored, such as order_placed.
    event_type_name: Option<String>,
    /// Any of these event types.
    event_type_names: Option<Vec<String>>,
    /// Tag names and their values. Every one must match.
    tags: Option<serde_json::Map<String, Value>>,
    /// The lowest sequence number.
    sequence_floor: Option<u64>,
    /// The highest sequence number.
    sequence_ceiling: Option<u64>,
    /// Marten: the earliest time.
    timestamp_from: Option<Timestamp>,
    /// Marten: the latest time.
    timestamp_to: Option<Timestamp>,
    /// Marten, if the store records it.
    correlation_id: Option<String>,
    /// Marten, if the store records it.
    causation_id: Option<String>,
    /// Marten, if the store records it.
    user_name: Option<String>,
    /// False leaves out the payloads.
    include_data: Option<bool>,
    /// Also show archived events.
    include_archived: Option<bool>,
    /// Start at the newest event.
    newest_first: Option<bool>,
    /// Count every match, which can be slow. Otherwise a large totalCount is marked as a floor.
    exact_count: Option<bool>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Events {
    Chronicle {
        #[serde(flatten)]
        page: Hinted<Page>,
        tenant_id: String,
    },
    Marten(Json),
}

impl Read for QueryEvents {
    const NAME: &str = "query_events";
    const TOOLSETS: &[Toolset] = NOT_CHRONICLES_DEFAULT;
    const NEEDS: &[Capability] = &[Capability::Events];
    type Answer = Events;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        Ok(Some(service::scope_of(call, &self.service_name, self.part.tenant_id.as_deref())))
    }

    async fn run(self, call: &Call<'_>) -> Result<Events> {
        match service::resolve(call, &self.service_name).await? {
            Service::Chronicle(_) => self.of_chronicle(call).await,
            Service::Critter(service) => {
                let (place, paging) = (self.part.place(), self.paging.clone());
                Ok(Events::Marten(Json::of(
                    &service.query_events(&place, &self.of_marten()?, &paging, call.bound()).await?,
                )))
            }
            Service::Fleet(_) => Err(fleet_has_no("events")),
        }
    }
}

impl QueryEvents {
    fn types(&self) -> Result<Vec<String>> {
        match (&self.event_type_name, &self.event_type_names) {
            (Some(_), Some(_)) => Err(Failure::invalid_argument("Give eventTypeName or eventTypeNames, not both.")),
            (_, Some(names)) if names.is_empty() => Err(Failure::invalid_argument("eventTypeNames is empty.")),
            (one, several) => Ok(one.iter().chain(several.iter().flatten()).cloned().collect()),
        }
    }

    fn of_marten(self) -> Result<EventFilter> {
        let event_type_names = self.types()?;
        let as_text = |(name, value): (String, Value)| match value {
            Value::String(text) => Ok((name, text)),
            Value::Number(number) => Ok((name, number.to_string())),
            _ => Err(Failure::invalid_argument("Each value in tags must be a string or a number.")),
        };
        Ok(EventFilter {
            event_type_names,
            stream_id: self.stream_id,
            tags: self.tags.into_iter().flatten().map(as_text).collect::<Result<BTreeMap<_, _>>>()?,
            sequence_floor: self.sequence_floor,
            sequence_ceiling: self.sequence_ceiling,
            timestamp_from: self.timestamp_from,
            timestamp_to: self.timestamp_to,
            correlation_id: self.correlation_id,
            causation_id: self.causation_id,
            user_name: self.user_name,
            include_data: self.include_data.unwrap_or(true),
            include_archived: self.include_archived.unwrap_or(false),
            newest_first: self.newest_first.unwrap_or(false),
            exact_count: self.exact_count.unwrap_or(false),
        })
    }

    async fn of_chronicle(self, call: &Call<'_>) -> Result<Events> {
        refuse_other_places(&self.part.place())?;
        refuse_on_chronicle(&[
            ("tags", self.tags.is_some()),
            ("timestampFrom", self.timestamp_from.is_some()),
            ("timestampTo", self.timestamp_to.is_some()),
            ("correlationId", self.correlation_id.is_some()),
            ("causationId", self.causation_id.is_some()),
            ("userName", self.user_name.is_some()),
            ("includeArchived", self.include_archived == Some(true)),
            ("exactCount", self.exact_count == Some(true)),
        ])?;
        let Scope { store, namespace } = service::scope_of(call, &self.service_name, self.part.tenant_id.as_deref());
        let read = GetEvents {
            place: Place { event_store: Some(store), namespace: self.part.tenant_id.clone() },
            event_sequence_id: None,
            from: self.sequence_floor,
            to: self.sequence_ceiling,
            event_type: Some(self.types()?.join(",")).filter(|types| !types.is_empty()),
            event_source_id: self.stream_id,
            newest_first: self.newest_first,
            paging: self.paging,
        };
        let page = match self.include_data {
            Some(false) => read.read(call, |event| EventItem::without_content(event)).await?,
            _ => read.run(call).await?,
        };
        Ok(Events::Chronicle { page, tenant_id: namespace })
    }
}
