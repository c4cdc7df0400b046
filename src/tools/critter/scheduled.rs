//! Wolverine's scheduled messages.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::address::{Address, permitted};
use crate::base::clock::Timestamp;
use crate::base::page::Paging;
use crate::base::{Failure, Json, Result, Scope};
use crate::critter::Listing;
use crate::critter::wolverine::rescheduling::Located;
use crate::critter::wolverine::scheduled::{ScheduledFilter, ScheduledMessage};
use crate::gate::Permit;
use crate::policy::Claim;
use crate::tools::{Call, Change, Plan, Read, Report, Toolset};

/// Two of a node's polls.
const NEARLY_DUE: Duration = Duration::from_secs(10);
const GONE: &str = "It was no longer scheduled: it ran, or was cancelled, in the meantime.";

/// Lists the scheduled messages in a Wolverine service's databases, soonest first in each and without their
/// bodies. Their ids are what cancel_scheduled_message and reschedule_scheduled_message take.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct QueryScheduledMessages {
    #[serde(flatten)]
    address: Address,
    /// In place of databaseIdentifier: postgresql://host:port/name.
    database_uri: Option<String>,
    /// Only this .NET full name or alias.
    message_type: Option<String>,
    /// Only those due at or after this time.
    due_from: Option<Timestamp>,
    /// Only those due at or before this time.
    due_to: Option<Timestamp>,
    #[serde(flatten)]
    paging: Paging,
}

impl Read for QueryScheduledMessages {
    const NAME: &str = "query_scheduled_messages";
    const TOOLSETS: &[Toolset] = super::TOOLSETS;
    type Answer = Listing;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(Some(self.address.scope()))
    }

    async fn run(self, call: &Call<'_>) -> Result<Listing> {
        let Self { address, database_uri, message_type, due_from, due_to, paging } = self;
        let mut place = address.place();
        if database_uri.is_some() && std::mem::replace(&mut place.database_identifier, database_uri).is_some() {
            return Err(Failure::invalid_argument("Give databaseUri or databaseIdentifier, not both."));
        }
        let wanted = ScheduledFilter { message_type, due_from, due_to };
        address.service.find(call).await?.query_scheduled(&place, &wanted, &paging, call.bound()).await
    }
}

/// Deletes one scheduled Wolverine message, so that it never runs.
#[derive(Deserialize, JsonSchema)]
pub struct CancelScheduledMessage {
    #[serde(flatten)]
    address: Address,
    /// From query_scheduled_messages.
    id: String,
}

impl Change for CancelScheduledMessage {
    const NAME: &str = "cancel_scheduled_message";
    const TOOLSETS: &[Toolset] = super::TOOLSETS;
    const DESTRUCTIVE: bool = true;
    type State = Located;

    fn claim(&self, _: &Call) -> Result<Claim> {
        Ok(Claim::one(self.address.scope(), &self.id))
    }

    async fn plan(&self, call: &Call<'_>, _: &Claim) -> Result<Plan<Located>> {
        let located = self.address.service.find(call).await?.locate_scheduled(&self.address.place(), &self.id).await?;
        let returns = "It is an occurrence of a schedule, which publishes it again within about 5 minutes. \
            To stop that, use pause_recurring_schedule.";
        let returns = located.message.schedule.as_ref().map(|_| returns);
        Ok(plan("Deletes the scheduled message for good.".into(), located).warning(returns))
    }

    async fn apply(&self, call: &Call<'_>, permit: Permit, located: Located) -> Result<Report> {
        Ok(match permitted(call, &permit)?.reschedule(&permit, &located, None).await? {
            true => Report::changed(&()),
            false => Report::unchanged(GONE, &()),
        })
    }
}

/// Moves one scheduled Wolverine message to another time. A time in the past runs it within about 5 s.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RescheduleScheduledMessage {
    #[serde(flatten)]
    address: Address,
    /// From query_scheduled_messages.
    id: String,
    /// When it is to run.
    scheduled_time: Timestamp,
}

impl Change for RescheduleScheduledMessage {
    const NAME: &str = "reschedule_scheduled_message";
    const TOOLSETS: &[Toolset] = super::TOOLSETS;
    const DESTRUCTIVE: bool = false;
    type State = Located;

    fn claim(&self, _: &Call) -> Result<Claim> {
        Ok(Claim::one(self.address.scope(), &self.id))
    }

    async fn plan(&self, call: &Call<'_>, _: &Claim) -> Result<Plan<Located>> {
        let service = self.address.service.find(call).await?;
        let located = service.locate_scheduled(&self.address.place(), &self.id).await?;
        let unheard = located
            .is_in_a_queue()
            .then_some("It is in a queue's table, and runs only if a node listens to that queue.");
        let plan = plan(format!("Moves the scheduled message to {}.", self.scheduled_time), located);
        Ok(plan.warning(unheard).warning(service.liveness().await?.and_then(|liveness| liveness.caveat())))
    }

    async fn apply(&self, call: &Call<'_>, permit: Permit, located: Located) -> Result<Report> {
        let scheduled_time = Some(self.scheduled_time);
        if located.message.scheduled_time == scheduled_time {
            return Ok(Report::unchanged("It is scheduled for that time already.", &located.message));
        }
        Ok(match permitted(call, &permit)?.reschedule(&permit, &located, scheduled_time).await? {
            true => Report::changed(&ScheduledMessage {
                scheduled_time,
                overdue: self.scheduled_time < Timestamp::now(),
                ..located.message
            }),
            false => Report::unchanged(GONE, &()),
        })
    }
}

/// A node selects due rows without locking them.
fn plan(effect: String, located: Located) -> Plan<Located> {
    let message = &located.message;
    let is_nearly_due =
        message.overdue || message.scheduled_time.is_some_and(|time| time < Timestamp::now().plus(NEARLY_DUE));
    let race =
        is_nearly_due.then_some("It is due, or nearly. A node may have picked it up already, and would still run it.");
    Plan::new(effect, &Json::of(message), located).warning(race)
}
