//! How a rollout moves on, given what its collectors report. No I/O.
//!
//! The first collector is tried alone, and the others together once it has passed. A collector passes when it has
//! applied the configuration and stayed healthy. After a failure nothing more is sent.

use std::time::{Duration, Instant};

use uuid::Uuid;

use crate::fleet::{Phase, RolloutState};

/// How long the hub waits for things.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// For a collector to fetch a configuration and come up with it.
    pub apply: Duration,
    /// While it must then stay healthy.
    pub watch: Duration,
    /// Before a silent collector counts as disconnected.
    pub silence: Duration,
}

/// One configuration, as collectors know it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Revision {
    pub number: u64,
    /// Random, so that it tells nothing of the secrets inside, and each attempt has its own.
    pub hash: Uuid,
}

#[derive(Clone, Debug)]
pub struct Rollout {
    pub revision: Revision,
    pub steps: Vec<Step>,
}

/// One collector's part in a rollout.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub collector: Uuid,
    pub name: String,
    /// The last good revision, which is wanted again if this step fails.
    pub previous: Option<u64>,
    pub was_healthy: bool,
    pub phase: Phase,
    pub failure: Option<String>,
    pub clocks: Clocks,
}

/// Never stored: after a restart the hub waits, and watches, for the whole time again.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Clocks {
    began: Option<Instant>,
    /// Since when one run of the collector, known by its start time, has been seen healthy.
    healthy: Option<(Instant, u64)>,
}

/// What a connected collector says now.
#[derive(Clone, Copy, Debug)]
pub struct Observation<'a> {
    pub progress: Progress<'a>,
    pub vitals: Vitals<'a>,
    pub started: u64,
    /// The last moment at which it was known to be there.
    pub heard: Instant,
}

/// With the rollout's own configuration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress<'a> {
    /// It reports another one, or none.
    Elsewhere,
    Applying,
    Applied,
    Failed(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vitals<'a> {
    /// Healthy, or of a kind that never reports its health.
    Fine,
    Starting,
    Ailing(&'a str),
}

impl Rollout {
    pub fn state(&self) -> RolloutState {
        if !self.steps.iter().all(|step| step.phase.is_over()) {
            RolloutState::Running
        } else if self.steps.iter().all(|step| step.phase == Phase::Succeeded) {
            RolloutState::Succeeded
        } else {
            RolloutState::Failed
        }
    }

    pub fn advance<'a>(&mut self, observe: &dyn Fn(Uuid) -> Option<Observation<'a>>, now: Instant, timing: Timing) {
        for step in self.steps.iter_mut().filter(|step| step.phase != Phase::Waiting && !step.phase.is_over()) {
            step.advance(observe(step.collector), now, timing);
        }
        let failed = self.steps.iter().any(|step| step.phase == Phase::Failed);
        let first_passed = self.steps.first().is_some_and(|step| step.phase == Phase::Succeeded);
        let first = self.steps.first().filter(|_| first_passed);
        let relapse = first.and_then(|first| match observe(first.collector)?.vitals {
            Vitals::Ailing(error) => Some(format!("{} passed, then became unhealthy: {error}", first.name)),
            _ => None,
        });
        for (index, step) in self.steps.iter_mut().enumerate() {
            match step.phase {
                Phase::Waiting | Phase::Due if relapse.is_some() => {
                    (step.phase, step.failure) = (Phase::Skipped, relapse.clone());
                }
                Phase::Waiting | Phase::Due if failed => step.phase = Phase::Skipped,
                Phase::Waiting if index == 0 || first_passed => step.phase = Phase::Due,
                _ => {}
            }
        }
    }
}

impl Step {
    /// Whether the watch is over, and only proof that the collector has not frozen is missing.
    pub fn awaits_sign_of_life(&self, now: Instant, timing: Timing) -> bool {
        self.phase == Phase::Watching && self.clocks.healthy.is_some_and(|(since, _)| now >= since + timing.watch)
    }

    fn advance(&mut self, observation: Option<Observation>, now: Instant, timing: Timing) {
        let began = *self.clocks.began.get_or_insert(now);
        match observation {
            Some(observation) if self.phase != Phase::Due => self.observe(observation, now, timing),
            _ => self.clocks.healthy = None,
        }
        // A collector that polls proves that it lasted the watch only with its next message.
        let watching = if self.phase == Phase::Watching { timing.watch + timing.silence } else { Duration::ZERO };
        if !self.phase.is_over() && now >= began + timing.apply + watching {
            self.fail(&self.why_late(observation));
        }
    }

    fn observe(&mut self, Observation { progress, vitals, started, heard }: Observation, now: Instant, timing: Timing) {
        let watching = self.phase == Phase::Watching;
        match (progress, vitals) {
            (Progress::Failed(error), _) => self.fail(&format!("it rejected the configuration: {error}")),
            (Progress::Elsewhere, _) if self.phase == Phase::Sent => {}
            (Progress::Elsewhere, _) => self.fail("it went back to another configuration by itself"),
            (Progress::Applied, Vitals::Fine) => {
                self.phase = Phase::Watching;
                match self.clocks.healthy {
                    Some((since, run)) if run == started && heard >= since + timing.watch => {
                        self.phase = Phase::Succeeded;
                    }
                    Some((_, run)) if run == started => {}
                    _ => self.clocks.healthy = Some((now, started)),
                }
            }
            // A collector that was ailing before may still be reporting that, so it gets time to recover.
            (Progress::Applied, Vitals::Ailing(error)) if watching || self.was_healthy => {
                self.fail(&format!("it applied the configuration, then became unhealthy: {error}"));
            }
            (Progress::Applied | Progress::Applying, _) => {
                self.phase = Phase::Applying;
                self.clocks.healthy = None;
            }
        }
    }

    fn why_late(&self, observation: Option<Observation>) -> String {
        let Some(Observation { progress, vitals, .. }) = observation else { return "it is not connected".into() };
        match (self.phase, progress, vitals) {
            (Phase::Due, ..) => "it did not ask for the configuration in time".into(),
            (Phase::Watching, ..) => "it fell silent, or kept restarting or disconnecting".into(),
            (_, Progress::Applied, Vitals::Ailing(error)) => {
                format!("it applied the configuration, but stayed unhealthy: {error}")
            }
            (_, Progress::Applied, _) => "it applied the configuration, but did not finish starting".into(),
            _ => "it did not report the configuration as applied in time".into(),
        }
    }

    fn fail(&mut self, why: &str) {
        let remedy = match (self.phase, self.previous) {
            (Phase::Due, _) => "Nothing was sent to it".into(),
            (_, Some(previous)) => format!("The hub is restoring revision {previous}"),
            (_, None) => "It has no earlier revision to go back to, so push a corrected one".to_owned(),
        };
        self.failure = Some(format!("{}: {}. {remedy}.", self.name, why.trim_end_matches('.')));
        self.phase = Phase::Failed;
    }
}
