//! Recurring schedules. One that runs on a timer has no row until somebody pauses or triggers it.

use serde::Serialize;

use super::cluster::Cluster;
use super::worker::{self, RECURRING};
use crate::base::Result;
use crate::base::clock::Timestamp;
use crate::critter::Service;
use crate::critter::postgres::{Filter, Row};

pub const TABLE: &str = "wolverine_recurring_messages";

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Schedule {
    pub name: String,
    /// A timer's is not stored.
    pub cron_expression: Option<String>,
    pub paused: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paused_at: Option<Timestamp>,
    pub next_occurrence: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trigger_requested_at: Option<Timestamp>,
    /// The URI of its timer, if its occurrences are too close together to be stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timer: Option<String>,
    /// Whether a live node runs the worker that publishes it.
    pub has_running_worker: bool,
    #[serde(skip)]
    pub has_pending_occurrence: bool,
    pub store_uri: String,
}

impl Service {
    pub async fn recurring_schedules(&self) -> Result<Vec<Schedule>> {
        let mut schedules = Vec::new();
        for cluster in self.require_clusters().await? {
            schedules.extend(of_cluster(&cluster).await?);
        }
        Ok(schedules)
    }
}

pub(super) async fn of_cluster(cluster: &Cluster) -> Result<Vec<Schedule>> {
    let mut schedules = Vec::new();
    if let Some(table) = cluster.store.table(TABLE) {
        let statement = format!(
            "select schedule_name, nullif(cron_expression, '') as cron_expression, paused, paused_at, next_occurrence, \
                    envelope_ids <> '' as pending, {} from {table}",
            table.optional("trigger_requested_at", "timestamptz")
        );
        let rows = cluster.site.read().await?.rows(&statement, Filter::NONE).await?;
        schedules = rows.iter().map(|row| stored(row, cluster)).collect::<Result<_>>()?;
    }
    for (uri, timer) in cluster.current_workers() {
        let Some(name) = worker::timer_name(uri) else { continue };
        if !schedules.iter().any(|schedule| schedule.name == name) {
            schedules.push(Schedule { name: name.clone(), store_uri: cluster.store.uri(), ..Schedule::default() });
        }
        for schedule in schedules.iter_mut().filter(|schedule| schedule.name == name) {
            schedule.paused |= timer.is_paused;
            schedule.has_running_worker = cluster.runs(timer);
            schedule.timer = Some(uri.clone());
        }
    }
    Ok(schedules)
}

fn stored(row: &Row, cluster: &Cluster) -> Result<Schedule> {
    Ok(Schedule {
        name: row.get("schedule_name")?,
        cron_expression: row.get("cron_expression")?,
        paused: row.get("paused")?,
        paused_at: row.time("paused_at")?,
        next_occurrence: row.time("next_occurrence")?,
        trigger_requested_at: row.time("trigger_requested_at")?,
        timer: None,
        has_running_worker: cluster.workers.get(RECURRING).is_some_and(|worker| cluster.runs(worker)),
        has_pending_occurrence: row.get("pending")?,
        store_uri: cluster.store.uri(),
    })
}
