//! Wolverine's recurring schedules. A schedule serves every tenant, so changing one needs the namespace `*`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::address::{WholeService, permitted};
use crate::base::page::Paging;
use crate::base::{Result, Scope};
use crate::critter::Listing;
use crate::critter::wolverine::cluster::Liveness;
use crate::critter::wolverine::recurring::Schedule;
use crate::critter::wolverine::schedule_control::{Control, Located};
use crate::gate::Permit;
use crate::health::Coverage;
use crate::policy::Claim;
use crate::tools::{Call, Change, Plan, Read, Report, Toolset, observe};

/// Lists a Wolverine service's recurring schedules, timers included: cron, next occurrence, and whether paused.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListRecurringSchedules {
    #[serde(flatten)]
    service: WholeService,
    #[serde(flatten)]
    paging: Paging,
}

impl Read for ListRecurringSchedules {
    const NAME: &str = "list_recurring_schedules";
    const TOOLSETS: &[Toolset] = super::TOOLSETS;
    type Answer = Listing;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(Some(self.service.scope()))
    }

    async fn run(self, call: &Call<'_>) -> Result<Listing> {
        let schedules = self.service.find(call).await?.recurring_schedules().await?;
        let key = |schedule: &Schedule| (schedule.name.clone(), schedule.store_uri.clone());
        let note = "The database holds no schedule's time zone or message type, nor a timer's cron or next occurrence.";
        Ok(Listing::whole((schedules, Coverage::one()), key, &self.paging, call.bound())?.noting(note))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct NamedSchedule {
    #[serde(flatten)]
    service: WholeService,
    /// From list_recurring_schedules.
    schedule_name: String,
    /// Needed only if two stores have a schedule of that name.
    store_uri: Option<String>,
}

impl NamedSchedule {
    async fn plan(&self, call: &Call<'_>, control: Control) -> Result<Plan<Located>> {
        let service = self.service.find(call).await?;
        let located = service.locate_schedule(self.store_uri.as_deref(), &self.schedule_name, control).await?;
        let effect = match control {
            Control::Pause => "Pauses the schedule. An occurrence that is due within 30 s may still run.",
            Control::Resume => "Resumes the schedule. Occurrences that it missed are not made up.",
            Control::Trigger => "Asks the service to run the schedule once, now.",
        };
        let (before, caveat) = (located.schedule.clone(), located.liveness().caveat());
        Ok(Plan::new(effect, &before, located).warning(caveat))
    }
}

async fn apply(call: &Call<'_>, permit: Permit, located: Located, control: Control) -> Result<Report> {
    let before = &located.schedule;
    let (is_so_already, already) = match control {
        Control::Pause => (before.paused, "It is paused already."),
        Control::Resume => (!before.paused, "It is not paused."),
        Control::Trigger => {
            (before.trigger_requested_at.is_some(), "A run has been asked for already, and two requests make one run.")
        }
    };
    if is_so_already {
        return Ok(Report::unchanged(already, before));
    }
    let is_written = permitted(call, &permit)?.control_schedule(&permit, &located, control).await?;
    // A timer's row shows nothing of a pause or a resume taking effect.
    let is_confirmed = |now: &Schedule| match control {
        Control::Pause => before.has_pending_occurrence && !now.has_pending_occurrence,
        Control::Resume => before.next_occurrence.is_none() && now.next_occurrence.is_some(),
        Control::Trigger => now.trigger_requested_at.is_none(),
    };
    let is_futile = !is_written
        || located.liveness() == Liveness::NoLiveNode
        || (before.timer.is_some() && control != Control::Trigger);
    Ok(match observe(|| located.reread(), |now| is_futile || is_confirmed(now)).await {
        after if !is_written => Report::unchanged("Somebody else changed the schedule first.", &after),
        Some(after) if is_confirmed(&after) => Report::changed(&after),
        after => Report::accepted(
            "It is recorded. A running node reads it within 30 s: see list_recurring_schedules.",
            &after,
        ),
    })
}

macro_rules! schedule_tool {
    ($(#[$description:meta])* $tool:ident, $name:literal, $control:expr) => {
        $(#[$description])*
        #[derive(Deserialize, JsonSchema)]
        pub struct $tool {
            #[serde(flatten)]
            schedule: NamedSchedule,
        }

        impl Change for $tool {
            const NAME: &str = $name;
            const TOOLSETS: &[Toolset] = super::TOOLSETS;
            const DESTRUCTIVE: bool = false;
            type State = Located;

            fn claim(&self, _: &Call) -> Result<Claim> {
                Ok(Claim::one(self.schedule.service.scope(), &self.schedule.schedule_name))
            }

            async fn plan(&self, call: &Call<'_>, _: &Claim) -> Result<Plan<Located>> {
                self.schedule.plan(call, $control).await
            }

            async fn apply(&self, call: &Call<'_>, permit: Permit, located: Located) -> Result<Report> {
                apply(call, permit, located, $control).await
            }
        }
    };
}

schedule_tool! {
    /// Pauses a Wolverine recurring schedule, for every tenant, until resume_recurring_schedule.
    PauseRecurringSchedule, "pause_recurring_schedule", Control::Pause
}

schedule_tool! {
    /// Resumes a paused Wolverine recurring schedule. Missed occurrences are not made up.
    ResumeRecurringSchedule, "resume_recurring_schedule", Control::Resume
}

schedule_tool! {
    /// Runs a Wolverine recurring schedule once, within 30 s, besides its usual times. It must not be paused.
    TriggerRecurringSchedule, "trigger_recurring_schedule", Control::Trigger
}
