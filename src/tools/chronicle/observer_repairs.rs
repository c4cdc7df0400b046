//! Repairs of one observer: replaying one of its partitions, and lifting its quarantine.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::place::filled;
use super::replay::{self, ObserverState};
use super::{Place, TOOLSETS};
use crate::base::{Failure, Result};
use crate::chronicle::{EventFilter, JobStatus, Namespace, Observer, RunningState};
use crate::gate::Permit;
use crate::policy::Claim;
use crate::tools::{Call, Change, Plan, Report, Toolset, observe};

const UNREAD: &str = "Chronicle took the command, but could not be read afterwards. Call diagnose_observer.";

/// Has one observer handle all events of one event source again, from the first. This is destructive: a reactor
/// repeats its side effects (mails, payments), and a read model instance is rebuilt. To retry only the event that
/// failed, call replay_dead_letters instead.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReplayPartition {
    /// An id from list_observers. It is the target that a grant names.
    observer_id: String,
    /// The event source id.
    partition: String,
    #[serde(flatten)]
    place: Place,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Started {
    job_id: Uuid,
    status: JobStatus,
}

impl Change for ReplayPartition {
    const NAME: &str = "replay_partition";
    const TOOLSETS: &[Toolset] = TOOLSETS;
    const DESTRUCTIVE: bool = true;
    type State = Observer;

    fn claim(&self, call: &Call) -> Result<Claim> {
        filled("partition", &self.partition)?;
        self.place.claim(call, filled("observerId", &self.observer_id)?)
    }

    async fn plan(&self, call: &Call<'_>, _: &Claim) -> Result<Plan<Observer>> {
        let Self { observer_id, partition, .. } = self;
        let place = self.place.open(call).await?;
        let observer = replay::replayable(&place, observer_id).await?;
        let its_events = EventFilter {
            sequence: observer.event_sequence_id.clone(),
            event_types: observer.event_types.iter().map(|event_type| event_type.id.clone()).collect(),
            event_source_id: Some(partition.clone()),
        };
        if place.tail(&its_events).await?.is_none() {
            let advice = "The partition is an event source id; get_events shows them.";
            return Err(Failure::not_found(format!(
                "This partition has no event that {observer_id} handles. {advice}"
            )));
        }
        let warning = if observer.kind.builds_a_read_model() {
            "The read model of this partition is rebuilt, and is incomplete meanwhile."
        } else {
            "Every side effect of these events is repeated."
        };
        let effect = format!("Has {observer_id} handle every event of {partition} again.");
        Ok(Plan::new(effect, &ObserverState::from(&observer), observer.clone()).warning([warning]))
    }

    async fn apply(&self, call: &Call<'_>, permit: Permit, observer: Observer) -> Result<Report> {
        let chronicle = call.chronicle()?;
        let place = chronicle.open(permit.scope()).await?;
        let earlier: HashSet<_> = partition_replays(&place).await?.iter().map(|job| job.job_id).collect();
        chronicle.replay_partition(permit.target()?, &observer, &self.partition).await?;
        let new_job =
            async || Ok(partition_replays(&place).await?.into_iter().find(|job| !earlier.contains(&job.job_id)));
        Ok(match observe(new_job, Option::is_some).await {
            Some(Some(job)) => replay::report(job.status, &job),
            Some(None) => Report::accepted(
                "No job shows, which is usual: a short replay ends and removes its job at once. Check what the observer produces.",
                &(),
            ),
            None => Report::accepted(UNREAD, &()),
        })
    }
}

/// Such a job does not say which observer or partition it works on.
async fn partition_replays(place: &Namespace<'_>) -> Result<Vec<Started>> {
    let jobs = place.jobs_but_past_retries().await?.into_iter().filter(|job| job.is_partition_replay());
    Ok(jobs.map(|job| Started { job_id: job.id, status: job.status }).collect())
}

/// Lifts an observer's quarantine, so that it handles new events again. Its failed partitions are not retried: call
/// replay_dead_letters for those afterwards. Mend the cause first, or Chronicle quarantines it again.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClearObserverQuarantine {
    /// An id from list_observers. It is the target that a grant names.
    observer_id: String,
    #[serde(flatten)]
    place: Place,
}

impl Change for ClearObserverQuarantine {
    const NAME: &str = "clear_observer_quarantine";
    const TOOLSETS: &[Toolset] = TOOLSETS;
    const DESTRUCTIVE: bool = false;
    type State = Observer;

    fn claim(&self, call: &Call) -> Result<Claim> {
        self.place.claim(call, filled("observerId", &self.observer_id)?)
    }

    async fn plan(&self, call: &Call<'_>, _: &Claim) -> Result<Plan<Observer>> {
        let place = self.place.open(call).await?;
        let observer = place.observer(&self.observer_id).await?;
        let Observer { id, state, .. } = &observer;
        if *state != RunningState::Quarantined {
            let here = place.name();
            return Err(Failure::refused(format!(
                "{id} is {state} in {here}, not quarantined, so Chronicle would ignore this."
            )));
        }
        let plan =
            Plan::new(format!("Lifts the quarantine of {id}."), &ObserverState::from(&observer), observer.clone());
        Ok(plan.warning(["Its failed partitions stay failed until replay_dead_letters retries them."]))
    }

    async fn apply(&self, call: &Call<'_>, permit: Permit, observer: Observer) -> Result<Report> {
        let chronicle = call.chronicle()?;
        let place = chronicle.open(permit.scope()).await?;
        chronicle.clear_observer_quarantine(permit.target()?, &observer).await?;
        let has_left = |now: &Observer| !matches!(now.state, RunningState::Quarantined | RunningState::Unknown);
        let Some(now) = observe(|| place.observer(&observer.id), has_left).await else {
            return Ok(Report::accepted(UNREAD, &()));
        };
        let after = ObserverState::from(&now);
        Ok(match now.state {
            RunningState::Quarantined => {
                Report::unchanged("It is still, or again, quarantined. Call diagnose_observer.", &after)
            }
            RunningState::Unknown => {
                Report::accepted("It is between two states. Call get_observer in a moment.", &after)
            }
            _ => Report::changed(&after),
        })
    }
}
