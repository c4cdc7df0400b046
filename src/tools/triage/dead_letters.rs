//! Dead letters in groups, and one by one.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::chronicle::dead_letters::Failed;
use super::service::{self, Part, Service, fleet_has_no, refuse_on_chronicle};
use super::{EVENT_BACKENDS, Listing, NOT_CHRONICLES_DEFAULT};
use crate::base::clock::Timestamp;
use crate::base::page::{Page, Paging};
use crate::base::{Failure, Json, Result, Scope};
use crate::chronicle::Store;
use crate::critter::DeadLetterFilter;
use crate::settings::Capability;
use crate::tools::chronicle::guid;
use crate::tools::{Call, Read, Toolset};

// What both tools take.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Letters {
    /// A Wolverine service, or a Chronicle event store.
    service_name: String,
    #[serde(flatten)]
    part: Part,
    /// Chronicle: only this observer's.
    observer_id: Option<String>,
    /// Wolverine: only this message type, in full.
    message_type: Option<String>,
    /// Wolverine: only this exception type, in full.
    exception_type: Option<String>,
    /// Wolverine: only those of the listener with this URI.
    received_at: Option<String>,
    /// Wolverine: sent at or after this time.
    sent_from: Option<Timestamp>,
    /// Wolverine: sent at or before this time.
    sent_to: Option<Timestamp>,
    #[serde(flatten)]
    paging: Paging,
}

impl Letters {
    fn scope(&self) -> Option<Scope> {
        Some(self.part.scope(&self.service_name))
    }

    async fn of_chronicle(&self, store: &Store<'_>) -> Result<Failed> {
        refuse_on_chronicle(&[
            ("messageType", self.message_type.is_some()),
            ("exceptionType", self.exception_type.is_some()),
            ("receivedAt", self.received_at.is_some()),
            ("sentFrom", self.sent_from.is_some()),
            ("sentTo", self.sent_to.is_some()),
        ])?;
        Failed::read(store, &self.part.place(), self.observer_id.as_deref()).await
    }

    fn of_wolverine(&self, id: Option<String>) -> Result<DeadLetterFilter> {
        if self.observer_id.is_some() {
            return Err(Failure::invalid_argument("observerId applies only to Chronicle. Leave it out."));
        }
        Ok(DeadLetterFilter {
            id,
            message_type: self.message_type.clone(),
            exception_type: self.exception_type.clone(),
            received_at: self.received_at.clone(),
            sent_from: self.sent_from,
            sent_to: self.sent_to,
        })
    }
}

/// Counts a service's dead letters in groups, largest first: Wolverine's by message and exception type, and
/// Chronicle's failed partitions by observer, with their ids. With `partial`, some database or namespace did not
/// answer, so an empty list does not mean that there are none.
#[derive(Deserialize, JsonSchema)]
pub struct SummarizeDeadLetters {
    #[serde(flatten)]
    letters: Letters,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// In all groups, where `totalCount` counts the groups.
    dead_letter_count: u64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    dead_letter_count_is_floor: bool,
    #[serde(flatten)]
    listing: Listing,
}

impl Read for SummarizeDeadLetters {
    const NAME: &str = "summarize_dead_letters";
    const TOOLSETS: &[Toolset] = EVENT_BACKENDS;
    const NEEDS: &[Capability] = &[Capability::DeadLetters];
    type Answer = Summary;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(self.letters.scope())
    }

    async fn run(self, call: &Call<'_>) -> Result<Summary> {
        let letters = self.letters;
        let ((listing, dead_letter_count), is_floor) = match service::resolve(call, &letters.service_name).await? {
            Service::Chronicle(store) => (letters.of_chronicle(&store).await?.summarize(&letters.paging, call)?, false),
            Service::Critter(service) => {
                let (groups, coverage) =
                    service.summarize_dead_letters(&letters.part.place(), &letters.of_wolverine(None)?).await?;
                let page = Page::of(
                    &groups,
                    |it| {
                        (
                            Reverse(it.count),
                            Json::of(&(&it.place, &it.message_type, &it.exception_type, &it.received_at)).into_string(),
                        )
                    },
                    |group| group,
                    &letters.paging,
                    &Listing::room(call),
                )?;
                let count = groups.iter().map(|group| group.count).sum();
                ((Listing::new(page, coverage), count), groups.iter().any(|group| group.count_is_floor))
            }
            Service::Fleet(_) => return Err(fleet_has_no("dead letters")),
        };
        Ok(Summary {
            dead_letter_count,
            dead_letter_count_is_floor: is_floor || listing.coverage.is_partial(),
            listing,
        })
    }
}

/// Lists dead letters one by one, with the ids that replay_dead_letters and discard_dead_letters take: Wolverine's
/// with their body, tenant, exception and, where stored, stack; Chronicle's failed partitions with their first and
/// latest cause. With `partial`, some database did not answer.
#[derive(Deserialize, JsonSchema)]
pub struct QueryDeadLetters {
    #[serde(flatten)]
    letters: Letters,
    /// Only this one, with more room for its body.
    id: Option<String>,
}

impl Read for QueryDeadLetters {
    const NAME: &str = "query_dead_letters";
    const TOOLSETS: &[Toolset] = NOT_CHRONICLES_DEFAULT;
    const NEEDS: &[Capability] = &[Capability::DeadLetters];
    type Answer = Json;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(self.letters.scope())
    }

    async fn run(self, call: &Call<'_>) -> Result<Json> {
        let Self { letters, id } = self;
        Ok(match service::resolve(call, &letters.service_name).await? {
            Service::Chronicle(store) => {
                let id = id.map(|id| guid("id", &id)).transpose()?;
                Json::of(&letters.of_chronicle(&store).await?.list(id, &letters.paging, call)?)
            }
            Service::Critter(service) => {
                let (place, filter) = (letters.part.place(), letters.of_wolverine(id)?);
                Json::of(&service.query_dead_letters(&place, &filter, &letters.paging, call.bound()).await?)
            }
            Service::Fleet(_) => return Err(fleet_has_no("dead letters")),
        })
    }
}
