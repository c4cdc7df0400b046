//! Pausing, resuming and restarting workers, through the restrictions that the leading node obeys.

use std::time::Duration;

use serde::Serialize;
use uuid::Uuid;

use super::cluster::{ASSIGNMENTS, Cluster, Liveness, PASSING_PAUSE, RECORDS, RESTRICTIONS};
use crate::base::{Code, Failure, Result};
use crate::critter::Service;
use crate::critter::database::Database;
use crate::critter::postgres::{Filter, Session, array_of, quote_text};
use crate::gate::Permit;

/// A leader acts within 10 s, and a Solo node within 30 s.
const LONGEST_STOP: Duration = Duration::from_secs(33);
const NEVER_STOPPED: &str = "the workers did not stop";

/// The workers that one change concerns.
pub struct Workers {
    pub(super) cluster: Cluster,
    pub(super) uris: Vec<String>,
    /// The only tenant that they serve.
    pub(super) tenant: Option<String>,
    /// A node reads these restrictions only as it starts.
    pub waits_for_node_start: bool,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkerState {
    pub uri: String,
    pub paused: bool,
    /// Null for a listener that runs on every node, of which nothing is recorded.
    pub running: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<i64>,
}

impl Workers {
    pub fn liveness(&self) -> Liveness {
        self.cluster.liveness
    }

    /// Solo mode began to obey restrictions after Wolverine 6.29, which lacks this table.
    pub fn may_be_deaf(&self) -> bool {
        self.liveness() == Liveness::Solo && self.cluster.store.table("wolverine_dead_letter_history").is_none()
    }

    /// A restart is under way, or PostgreSQL stopped during one.
    pub fn has_passing_pause(&self) -> bool {
        self.uris.iter().filter_map(|uri| self.cluster.workers.get(uri)).any(|worker| worker.has_passing_pause)
    }

    /// Whether these are all the running projections of some database.
    pub fn are_last_projections(&self) -> bool {
        let running = self.cluster.workers.iter().filter(|(_, worker)| self.cluster.runs(worker) && !worker.is_paused);
        let databases =
            running.filter_map(|(uri, worker)| Some((self.uris.contains(uri), &worker.projection.as_ref()?.database)));
        let (own, others): (Vec<_>, Vec<_>) = databases.partition(|(is_own, _)| *is_own);
        own.iter().any(|(_, database)| !others.iter().any(|(_, other)| other == database))
    }

    /// Those that a node still runs, as it does for some seconds after a pause.
    pub fn running(&self) -> Option<Self> {
        let running = self.before().into_iter().filter(|worker| worker.running == Some(true));
        let uris: Vec<_> = running.map(|worker| worker.uri).collect();
        (!uris.is_empty()).then(|| Self { cluster: self.cluster.clone(), uris, tenant: self.tenant.clone(), ..*self })
    }

    pub fn before(&self) -> Vec<WorkerState> {
        self.states_in(&self.cluster)
    }

    pub async fn now(&self) -> Result<Vec<WorkerState>> {
        Ok(self.states_in(&self.cluster.reread().await?))
    }

    fn states_in(&self, cluster: &Cluster) -> Vec<WorkerState> {
        let state = |uri: &String| {
            let worker = cluster.workers.get(uri).cloned().unwrap_or_default();
            let running = (!self.waits_for_node_start).then(|| cluster.runs(&worker));
            WorkerState { uri: uri.clone(), paused: worker.is_paused, running, node: worker.node }
        };
        self.uris.iter().map(state).collect()
    }

    fn database(&self) -> &Database {
        &self.cluster.site.entry.database
    }

    /// `ids` is a pattern for LIKE.
    async fn lift(&self, permit: &Permit, ids: &str) -> Result<u64> {
        let mut filter = Filter::default();
        filter.one_of("uri", &self.uris);
        filter.compare("id::text like", Some(ids));
        let table = self.cluster.store.require(RESTRICTIONS)?;
        self.database()
            .change(permit, &format!("delete from {table} where type = 'Paused' and {filter}"), &filter)
            .await
    }

    /// One block that pauses, waits and resumes, committing between its steps. It runs on the server, which goes on
    /// after its client dies; so a crash here cannot leave the pause behind. A cancellation only ends the wait.
    fn restart_block(&self, id_prefix: &str) -> Result<String> {
        let store = &self.cluster.store;
        let (restrictions, records) = (store.require(RESTRICTIONS)?, store.require(RECORDS)?);
        let has_stopped = match self.liveness() {
            Liveness::Solo => format!(
                "uris <@ array(select description::text from {records} where event_name = 'AgentStopped' and id > last_record)"
            ),
            _ => format!("not exists (select from {} where id = any(uris))", store.require(ASSIGNMENTS)?),
        };
        let body = format!(
            "declare
               uris text[] := {uris};
               deadline timestamptz := clock_timestamp() + interval '{seconds} s';
               last_record bigint := (select coalesce(max(id), 0) from {records});
               stopped boolean := false;
             begin
               insert into {restrictions} (id, uri, type, node)
               select ('{id_prefix}' || lpad(to_hex(n), 12, '0'))::uuid, uri, 'Paused', 0
               from unnest(uris) with ordinality u(uri, n);
               while not stopped and clock_timestamp() < deadline loop
                 commit;
                 begin
                   perform set_config(name, '0', true) from pg_catalog.pg_settings where name = 'client_connection_check_interval';
                   perform set_config('lock_timeout', '1s', true), pg_catalog.pg_sleep(0.1);
                   stopped := {has_stopped};
                 exception when query_canceled or others then
                   deadline := '-infinity';
                 end;
               end loop;
               perform set_config('lock_timeout', '0', true);
               delete from {restrictions} where id::text like '{id_prefix}%';
               commit;
               if not stopped then raise exception '{NEVER_STOPPED}'; end if;
             end",
            uris = quote_text(&array_of(&self.uris)),
            seconds = LONGEST_STOP.as_secs(),
        );
        Ok(format!("do {}", quote_text(&body)))
    }
}

impl Service {
    /// Gives the number of workers that were not paused before.
    pub async fn pause_workers(&self, permit: &Permit, workers: &Workers) -> Result<u64> {
        self.check_reach(permit, workers.tenant.as_deref())?;
        let (table, mut filter) = (workers.cluster.store.require(RESTRICTIONS)?, Filter::default());
        let (ids, uris) =
            (filter.bind(array_of(workers.uris.iter().map(|_| Uuid::new_v4()))), filter.bind(array_of(&workers.uris)));
        let statement = format!(
            "insert into {table} (id, uri, type, node) select id, uri, 'Paused', 0 from unnest({ids}::uuid[], {uris}::text[]) w(id, uri) \
             where not exists (select from {table} r where r.uri = w.uri and r.type = 'Paused' and not r.id::text ^@ '{PASSING_PAUSE}')"
        );
        workers.database().change(permit, &statement, &filter).await
    }

    pub async fn resume_workers(&self, permit: &Permit, workers: &Workers) -> Result<u64> {
        self.check_reach(permit, workers.tenant.as_deref())?;
        workers.lift(permit, "%").await
    }

    /// Pauses the workers until they stop, and resumes them. False if they did not stop in time.
    pub async fn stop_and_resume_workers(&self, permit: &Permit, workers: &Workers) -> Result<bool> {
        self.check_reach(permit, workers.tenant.as_deref())?;
        let (random, ..) = Uuid::new_v4().as_fields();
        let id_prefix = format!("{PASSING_PAUSE}-{:04x}-{:04x}-", random >> 16, random & 0xffff);
        let (block, endpoint) = (workers.restart_block(&id_prefix)?, &workers.database().endpoint);
        let failure = match Session::run_block(endpoint, LONGEST_STOP + Duration::from_secs(2), &block, permit).await {
            Ok(()) => return Ok(true),
            Err(failure) if failure.message().contains(NEVER_STOPPED) => return Ok(false),
            Err(failure) if !matches!(failure.code(), Code::Unavailable | Code::Timeout) => return Err(failure),
            Err(failure) => failure,
        };
        let advice = match workers.lift(permit, &format!("{id_prefix}%")).await {
            Ok(_) => "Its pause has been lifted.",
            Err(_) => "If PostgreSQL itself stopped, its pause may remain: call this again, which lifts it.",
        };
        Err(Failure::outcome_unknown(format!("The restart was interrupted. {advice} {failure}")))
    }
}
