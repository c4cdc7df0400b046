//! Pausing and restarting Wolverine's workers: listeners here, and projections by the same steps.

use std::pin::pin;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::{Instant, sleep, timeout};

use super::address::{WholeService, permitted};
use crate::base::{Failure, Result};
use crate::critter::wolverine::cluster::Liveness;
use crate::critter::wolverine::restrictions::{WorkerState, Workers};
use crate::gate::Permit;
use crate::policy::Claim;
use crate::tools::{Call, Change, Plan, Report, Toolset, observe};

const LONGEST_RESTART: Duration = Duration::from_secs(45);
const POLL: Duration = Duration::from_millis(200);
const AT_NEXT_START: &str =
    "It is recorded, but this listener runs on every node, and a node reads that only as it starts.";

pub fn plan_pause(workers: Workers) -> Plan<Workers> {
    plan("Pauses these workers until they are restarted.", workers)
}

pub fn plan_restart(workers: Workers) -> Result<Plan<Workers>> {
    if is_any_paused(&workers) {
        return Ok(plan("Lifts the pause on these workers. Any that still runs is stopped and started.", workers));
    }
    if workers.waits_for_node_start {
        return Err(Failure::refused(
            "This listener is not paused, and runs on every node. Only restarting a node restarts it.",
        ));
    }
    if workers.liveness() == Liveness::NoLiveNode && !workers.has_passing_pause() {
        return Err(Failure::refused(
            "The service has no live node, so there is nothing to restart. Start the service.",
        ));
    }
    Ok(plan("Pauses these workers until they have stopped, and resumes them.", workers))
}

fn plan(effect: &str, workers: Workers) -> Plan<Workers> {
    let deaf =
        workers.may_be_deaf().then_some("In Solo mode, a release of Wolverine as old as this one ignores pauses.");
    let (before, caveat) = (workers.before(), workers.liveness().caveat());
    Plan::new(effect, &before, workers).warning(caveat).warning(deaf)
}

fn is_any_paused(workers: &Workers) -> bool {
    workers.before().iter().any(|worker| worker.paused)
}

fn all_run(states: &[WorkerState], is_running: bool) -> bool {
    states.iter().all(|worker| worker.running == Some(is_running))
}

/// Why nothing will follow a change for now, if so.
fn delay(workers: &Workers) -> Option<&'static str> {
    match workers.liveness() {
        _ if workers.waits_for_node_start => Some(AT_NEXT_START),
        Liveness::NoLiveNode => Some("It is recorded, and there is no live node to act on it."),
        Liveness::Solo | Liveness::Live => None,
    }
}

pub async fn pause(call: &Call<'_>, permit: Permit, workers: Workers) -> Result<Report> {
    if permitted(call, &permit)?.pause_workers(&permit, &workers).await? == 0 {
        return Ok(Report::unchanged("It is paused already.", &workers.before()));
    }
    let after = observe(|| workers.now(), |states| delay(&workers).is_some() || all_run(states, false)).await;
    Ok(match (delay(&workers), after) {
        (Some(delay), after) => Report::accepted(delay, &after),
        (None, Some(after)) if all_run(&after, false) => Report::changed(&after),
        (None, after) => {
            Report::accepted("The pause is recorded. Workers stop within 10 s, or 30 s in Solo mode.", &after)
        }
    })
}

pub async fn restart(call: &Call<'_>, permit: Permit, workers: Workers) -> Result<Report> {
    let (service, started) = (permitted(call, &permit)?, Instant::now());
    let was_paused = is_any_paused(&workers) || workers.has_passing_pause();
    if was_paused {
        service.resume_workers(&permit, &workers).await?;
    }
    if let Some(running) = workers.running()
        && !reporting(call, started, "Waiting for it to stop", service.stop_and_resume_workers(&permit, &running))
            .await?
    {
        let reason = "It was not restarted, as no node stopped it in time. No pause is left on it. The leading node \
            may be stuck: check the nodes with get_service_health, or restart the service.";
        let after = workers.now().await.ok();
        return Ok(if was_paused { Report::accepted(reason, &after) } else { Report::unchanged(reason, &after) });
    }
    if let Some(delay) = delay(&workers) {
        return Ok(Report::accepted(delay, &workers.now().await.ok()));
    }
    let mut after = None;
    let wait_for_start = async {
        while !after.as_deref().is_some_and(|states| all_run(states, true)) {
            sleep(POLL).await;
            after = workers.now().await.ok().or(after.take());
        }
    };
    let left = LONGEST_RESTART.saturating_sub(started.elapsed());
    Ok(match reporting(call, started, "Waiting for it to start", timeout(left, wait_for_start)).await {
        Ok(()) => Report::changed(&after),
        Err(_) => Report::accepted("Nothing holds it back any more, but no node has started it yet.", &after),
    })
}

/// Reports progress each second while it waits.
async fn reporting<T>(call: &Call<'_>, started: Instant, step: &str, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    loop {
        // A caller that does not read its notifications must not hold up the work.
        let tick = async {
            call.progress(started.elapsed().as_secs_f64(), Some(LONGEST_RESTART.as_secs_f64()), step).await;
            sleep(Duration::from_secs(1)).await;
        };
        tokio::select! {
            biased;
            () = tick => {}
            done = &mut work => return done,
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct NamedListener {
    #[serde(flatten)]
    service: WholeService,
    /// The queue's name, or its URI such as postgresql://invoices/.
    listener: String,
}

impl NamedListener {
    fn claim(&self) -> Claim {
        Claim::one(self.service.scope(), &self.listener)
    }

    async fn workers(&self, call: &Call<'_>) -> Result<Workers> {
        self.service.find(call).await?.listener_workers(&self.listener).await
    }
}

/// Pauses a Wolverine listener until restart_listener. An exclusive listener stops within 10 s; any other only on
/// nodes that start afterwards.
#[derive(Deserialize, JsonSchema)]
pub struct PauseListener {
    #[serde(flatten)]
    listener: NamedListener,
}

impl Change for PauseListener {
    const NAME: &str = "pause_listener";
    const TOOLSETS: &[Toolset] = super::TOOLSETS;
    const DESTRUCTIVE: bool = false;
    type State = Workers;

    fn claim(&self, _: &Call) -> Result<Claim> {
        Ok(self.listener.claim())
    }

    async fn plan(&self, call: &Call<'_>, _: &Claim) -> Result<Plan<Workers>> {
        self.listener.workers(call).await.map(plan_pause)
    }

    async fn apply(&self, call: &Call<'_>, permit: Permit, workers: Workers) -> Result<Report> {
        pause(call, permit, workers).await
    }
}

/// Resumes a paused Wolverine listener, or stops and starts an exclusive one that is not paused. Waits up to 45 s.
#[derive(Deserialize, JsonSchema)]
pub struct RestartListener {
    #[serde(flatten)]
    listener: NamedListener,
}

impl Change for RestartListener {
    const NAME: &str = "restart_listener";
    const TOOLSETS: &[Toolset] = super::TOOLSETS;
    const DESTRUCTIVE: bool = false;
    type State = Workers;

    fn claim(&self, _: &Call) -> Result<Claim> {
        Ok(self.listener.claim())
    }

    async fn plan(&self, call: &Call<'_>, _: &Claim) -> Result<Plan<Workers>> {
        plan_restart(self.listener.workers(call).await?)
    }

    async fn apply(&self, call: &Call<'_>, permit: Permit, workers: Workers) -> Result<Report> {
        restart(call, permit, workers).await
    }
}
