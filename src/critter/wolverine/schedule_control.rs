//! Pausing, resuming and triggering a recurring schedule. Nodes read its row every 30 s.
//!
//! The pending occurrence is left for the service to delete: done from here, a quick resume would lose it.

use super::cluster::{Cluster, Liveness, RESTRICTIONS};
use super::recurring::{self, Schedule, TABLE};
use crate::base::{Failure, Result, names};
use crate::critter::Service;
use crate::critter::postgres::Filter;
use crate::critter::sites::ambiguous;
use crate::gate::Permit;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    Pause,
    Resume,
    Trigger,
}

pub struct Located {
    pub schedule: Schedule,
    cluster: Cluster,
}

impl Located {
    pub fn liveness(&self) -> Liveness {
        self.cluster.liveness
    }

    pub async fn reread(&self) -> Result<Schedule> {
        let all = recurring::of_cluster(&self.cluster.reread().await?).await?;
        all.into_iter()
            .find(|schedule| schedule.name == self.schedule.name)
            .ok_or_else(|| Failure::not_found("It is gone."))
    }
}

impl Service {
    pub async fn locate_schedule(&self, store_uri: Option<&str>, name: &str, control: Control) -> Result<Located> {
        let mut all = Vec::new();
        for cluster in self
            .require_clusters()
            .await?
            .iter()
            .filter(|cluster| store_uri.is_none_or(|uri| cluster.store.is_named(uri)))
        {
            let schedules = recurring::of_cluster(cluster).await?;
            all.extend(schedules.into_iter().map(|schedule| Located { schedule, cluster: cluster.clone() }));
        }
        let (mut named, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|each| each.schedule.name == name);
        if named.len() > 1 {
            return Err(ambiguous("store's schedule", "storeUri", named.iter().map(|each| &each.schedule.store_uri)));
        }
        let located = named
            .pop()
            .ok_or_else(|| names::not_found("schedule", name, others.iter().map(|each| &each.schedule.name)))?;
        let table = located.cluster.store.require(TABLE)?;
        match control {
            Control::Trigger if !table.has("trigger_requested_at") => Err(Failure::unsupported(
                "This release of Wolverine takes no request to run a schedule from its database.",
            )),
            Control::Trigger if located.schedule.paused => {
                Err(Failure::refused("A paused schedule ignores the request. Resume it first."))
            }
            _ => Ok(located),
        }
    }

    /// False if the row was no longer in a state to take it.
    pub async fn control_schedule(&self, permit: &Permit, located: &Located, control: Control) -> Result<bool> {
        self.check_reach(permit, None)?;
        let (store, mut filter) = (&located.cluster.store, Filter::default());
        let (table, name) = (store.require(TABLE)?, filter.bind(permit.target()?.id()));
        // A timer has no row until now.
        let upsert = |time: &str, is_paused: bool| {
            format!(
                "insert into {table} as s (schedule_name, cron_expression, envelope_ids, paused, {time}, last_updated) \
                 values ({name}, '', '', {is_paused}, now(), now()) on conflict (schedule_name) do update \
                 set paused = {is_paused}, {time} = coalesce(s.{time}, now()), last_updated = now() where not s.paused"
            )
        };
        let statement = match control {
            Control::Pause => upsert("paused_at", true),
            Control::Trigger => upsert("trigger_requested_at", false),
            Control::Resume => {
                format!(
                    "update {table} set paused = false, paused_at = null, last_updated = now() where schedule_name = {name} and paused"
                )
            }
        };
        let session = located.cluster.site.entry.database.write(permit).await?;
        let mut changed = session.execute(&statement, &filter).await?;
        // Wolverine's own pause of a timer also restricts its worker, and either keeps it stopped.
        if let (Control::Resume, Some(timer), Some(restrictions)) =
            (control, &located.schedule.timer, store.table(RESTRICTIONS))
        {
            let mut filter = Filter::default();
            filter.compare("uri =", Some(timer));
            changed += session
                .execute(&format!("delete from {restrictions} where type = 'Paused' and {filter}"), &filter)
                .await?;
        }
        session.commit().await.map(|()| changed > 0)
    }
}
