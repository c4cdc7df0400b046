//! The fleet as the hub holds it: collectors, what each should run, and the rollouts under way.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use uuid::Uuid;

use super::collector::{Collector, Link, Moment};
use super::rollout::{Clocks, Phase, Revision, Rollout, State, Step, Timing};
use super::store::{Draft, Store};
use crate::base::Result;
use crate::base::clock::Timestamp;
use crate::fleet::Status;

/// How long a collector that has gone stays listed. What it should run is kept for ever.
const LISTED_WHEN_GONE: Duration = Duration::from_secs(24 * 60 * 60);
/// Of all effective configurations and lists of components.
const MAX_SHARED_BYTES: usize = 256 * 1024 * 1024;

pub struct Registry {
    pub store: Store,
    pub collectors: BTreeMap<Uuid, Collector>,
    /// The environment is part of the key, so that no token reaches another environment's secrets.
    good: HashMap<(Uuid, Arc<str>), Revision>,
    rollouts: BTreeMap<u64, Rollout>,
    /// The running rollout that a collector has a step in.
    busy: HashMap<Uuid, u64>,
    /// Long texts that many collectors have in common.
    shared: HashSet<Arc<str>>,
    shared_bytes: usize,
    timing: Timing,
    pub started: Timestamp,
}

impl Registry {
    pub fn load(store: Store, timing: Timing) -> Result<Self> {
        let known = store.collectors()?.into_iter();
        let collectors =
            known.map(|(id, environment, profile)| (id, Collector::new(id, environment, profile))).collect();
        let (good, running) = (store.good_revisions()?, store.running_rollouts()?);
        let (rollouts, busy, shared) = Default::default();
        let mut registry = Self {
            store,
            collectors,
            good,
            rollouts,
            busy,
            shared,
            shared_bytes: 0,
            timing,
            started: Timestamp::now(),
        };
        running.into_iter().for_each(|rollout| registry.adopt(rollout));
        Ok(registry)
    }

    pub fn moment(&self) -> Moment {
        Moment { now: Instant::now(), timing: self.timing }
    }

    /// The last revision that passed a rollout on this collector.
    pub fn good(&self, collector: &Collector) -> Option<Revision> {
        self.good.get(&(collector.id, collector.environment.clone())).copied()
    }

    /// Its step in a running rollout, unless that is over.
    pub fn step(&self, id: Uuid) -> Option<(Revision, Phase)> {
        let rollout = self.rollouts.get(self.busy.get(&id)?)?;
        rollout.steps.iter().find(|step| step.collector == id).map(|step| (rollout.revision, step.phase))
    }

    /// The revision on trial, or else the last good one.
    pub fn wanted(&self, collector: &Collector) -> Option<Revision> {
        let trial = self.step(collector.id).filter(|(_, phase)| *phase != Phase::Waiting);
        trial.map(|(revision, _)| revision).or_else(|| self.good(collector))
    }

    pub fn has_room_for_texts(&self) -> bool {
        self.shared_bytes < MAX_SHARED_BYTES
    }

    pub fn share(&mut self, text: &mut Arc<str>) {
        match self.shared.get(text) {
            Some(known) => *text = known.clone(),
            None => {
                self.shared_bytes += text.len();
                self.shared.insert(text.clone());
            }
        }
    }

    pub fn begin_rollout(&mut self, draft: &Draft, targets: &[Uuid]) -> Result<u64> {
        // A rollout must not outlive the record of which environment its collectors belong to.
        self.save_collectors(&[])?;
        let moment = self.moment();
        let step = |collector: &Collector| Step {
            collector: collector.id,
            name: collector.name().into(),
            previous: self.good(collector).map(|good| good.number),
            was_healthy: collector.status(moment) == Status::Healthy,
            phase: Phase::Waiting,
            failure: None,
            clocks: Clocks::default(),
        };
        let steps = targets.iter().filter_map(|id| self.collectors.get(id)).map(step).collect();
        let rollout = self.store.begin_rollout(draft, steps)?;
        let number = rollout.revision.number;
        self.adopt(rollout);
        // It has begun even if this fails: the next tick tries again.
        self.advance(number).ok();
        Ok(number)
    }

    /// Never stored: a restart that has not gone out when the hub dies is dropped, not sent late.
    pub fn request_restart(&mut self, id: Uuid) {
        if let Some(collector) = self.collectors.get_mut(&id) {
            collector.session.restart = Some(Instant::now());
            collector.wake();
        }
    }

    /// Moves on the rollout that this collector has a step in.
    pub fn advance_for(&mut self, id: Uuid) -> Result<()> {
        self.busy.get(&id).copied().map_or(Ok(()), |number| self.advance(number))
    }

    /// Records that a step's configuration is going out. It never goes out a second time.
    pub fn mark_sent(&mut self, number: u64, id: Uuid) -> Result<()> {
        let Some(mut rollout) = self.rollouts.get(&number).cloned() else { return Ok(()) };
        rollout.steps.iter_mut().filter(|step| step.collector == id).for_each(|step| step.phase = Phase::Sent);
        self.commit(rollout)
    }

    /// Lets time pass for the rollouts.
    pub fn tick(&mut self) -> Result<()> {
        let (now, steps) = (Instant::now(), self.rollouts.values().flat_map(|rollout| &rollout.steps));
        let watched = steps.filter(|step| step.awaits_sign_of_life(now, self.timing));
        watched.filter_map(|step| self.collectors.get(&step.collector)).for_each(Collector::wake);
        self.rollouts.keys().copied().collect::<Vec<_>>().into_iter().try_for_each(|number| self.advance(number))
    }

    /// Stores what has changed about collectors, and forgets those that have long gone.
    pub fn tidy(&mut self) -> Result<()> {
        let (moment, now) = (self.moment(), Timestamp::now());
        let mut forgotten = Vec::new();
        for collector in self.collectors.values_mut() {
            match collector.link {
                Link::Polling { .. } if collector.heard(moment).is_none() => collector.disconnect(),
                Link::None
                    if now.since(collector.profile.last_seen.max(self.started)) > LISTED_WHEN_GONE
                        && !self.busy.contains_key(&collector.id) =>
                {
                    forgotten.push(collector.id);
                }
                _ => {}
            }
        }
        self.shared.retain(|text| Arc::strong_count(text) > 1);
        self.shared_bytes = self.shared.iter().map(|text| text.len()).sum();
        self.save_collectors(&forgotten)
    }

    pub fn save_collectors(&mut self, forgotten: &[Uuid]) -> Result<()> {
        let unsaved: Vec<_> = self.collectors.values().filter(|collector| collector.unsaved).collect();
        if !unsaved.is_empty() || !forgotten.is_empty() {
            self.store.save_collectors(&unsaved, forgotten)?;
            self.collectors.values_mut().for_each(|collector| collector.unsaved = false);
            forgotten.iter().for_each(|id| drop(self.collectors.remove(id)));
        }
        Ok(())
    }

    fn advance(&mut self, number: u64) -> Result<()> {
        let Some(mut rollout) = self.rollouts.get(&number).cloned() else { return Ok(()) };
        let (moment, revision) = (self.moment(), rollout.revision);
        rollout.advance(&|id| self.collectors.get(&id)?.observe(revision, moment), moment.now, self.timing);
        self.commit(rollout)
    }

    /// Stores a rollout's new state, and only then acts on it.
    fn commit(&mut self, rollout: Rollout) -> Result<()> {
        let Some(stored) = self.rollouts.get(&rollout.revision.number) else { return Ok(()) };
        self.store.save_rollout(&rollout, stored)?;
        let moved = rollout.steps.iter().zip(&stored.steps).filter(|(step, stored)| step.phase != stored.phase);
        for (step, _) in moved {
            let Some(collector) = self.collectors.get(&step.collector) else { continue };
            tracing::info!(revision = rollout.revision.number, collector = %step.collector, phase = %step.phase, "rollout");
            if step.phase == Phase::Succeeded {
                self.good.insert((collector.id, collector.environment.clone()), rollout.revision);
            }
            if step.phase.is_over() {
                self.busy.remove(&step.collector);
            }
            collector.wake();
        }
        if rollout.state() == State::Running {
            self.rollouts.insert(rollout.revision.number, rollout);
        } else {
            self.rollouts.remove(&rollout.revision.number);
        }
        Ok(())
    }

    fn adopt(&mut self, rollout: Rollout) {
        let open = rollout.steps.iter().filter(|step| !step.phase.is_over());
        self.busy.extend(open.map(|step| (step.collector, rollout.revision.number)));
        self.rollouts.insert(rollout.revision.number, rollout);
    }
}
