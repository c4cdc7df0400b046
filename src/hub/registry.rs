//! The fleet as the hub holds it: collectors, what each should run, and the rollouts under way.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use uuid::Uuid;

use super::collector::{Collector, Link, Moment, Profile};
use super::rollout::{Clocks, Revision, Rollout, Step, Timing};
use super::store::{Draft, Store};
use super::texts::Texts;
use crate::base::clock::Timestamp;
use crate::base::{Failure, Result};
use crate::fleet::{Phase, RolloutState, Status};

/// How long a collector that has gone stays listed. What it should run is kept for ever.
const LISTED_WHEN_GONE: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_COLLECTORS: usize = 50_000;
/// Lower, so that one environment's token cannot crowd out the others.
const MAX_IN_ENVIRONMENT: usize = 20_000;

pub struct Registry {
    pub store: Store,
    pub collectors: BTreeMap<Uuid, Collector>,
    /// The environment is part of the key, so that no token reaches another environment's secrets.
    good: HashMap<(Uuid, Arc<str>), Revision>,
    rollouts: BTreeMap<u64, Rollout>,
    /// The running rollout that a collector has a step in, and the position of that step.
    busy: HashMap<Uuid, (u64, usize)>,
    /// How many collectors each environment has.
    populations: HashMap<Arc<str>, usize>,
    pub texts: Texts,
    timing: Timing,
    started: Timestamp,
}

impl Registry {
    pub fn load(store: Store, timing: Timing) -> Result<Self> {
        let mut registry = Self {
            collectors: BTreeMap::new(),
            good: store.good_revisions()?,
            rollouts: BTreeMap::new(),
            busy: HashMap::new(),
            populations: HashMap::new(),
            texts: Texts::default(),
            timing,
            started: Timestamp::now(),
            store,
        };
        registry.store.collectors()?.into_iter().for_each(|collector| registry.enlist(collector));
        registry.store.running_rollouts()?.into_iter().for_each(|rollout| registry.adopt(rollout));
        Ok(registry)
    }

    /// Makes sure that the collector is known, as a member of this environment.
    pub fn admit(&mut self, id: Uuid, environment: &Arc<str>) -> Result<()> {
        match self.collectors.get(&id) {
            Some(known) if known.environment == *environment => Ok(()),
            Some(_) => {
                Err(Failure::invalid_argument("this instance_uid belongs to another environment; use a new one"))
            }
            None if self.collectors.len() >= MAX_COLLECTORS || self.population(environment) >= MAX_IN_ENVIRONMENT => {
                Err(Failure::unavailable("the hub is full"))
            }
            None => {
                self.enlist(Collector { unsaved: true, ..Collector::new(id, environment.clone(), Profile::blank()) });
                Ok(())
            }
        }
    }

    pub fn population(&self, environment: &str) -> usize {
        self.populations.get(environment).copied().unwrap_or(0)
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
        let (number, position) = self.busy.get(&id)?;
        let rollout = self.rollouts.get(number)?;
        Some((rollout.revision, rollout.steps.get(*position)?.phase))
    }

    /// The revision on trial, or else the last good one.
    pub fn wanted(&self, collector: &Collector) -> Option<Revision> {
        let trial = self.step(collector.id).filter(|(_, phase)| *phase != Phase::Waiting);
        trial.map(|(revision, _)| revision).or_else(|| self.good(collector))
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
        self.busy.get(&id).copied().map_or(Ok(()), |(number, _)| self.advance(number))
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
        self.texts.drop_unused();
        self.save_collectors(&forgotten)
    }

    pub fn save_collectors(&mut self, forgotten: &[Uuid]) -> Result<()> {
        let unsaved: Vec<_> = self.collectors.values().filter(|collector| collector.unsaved).collect();
        if !unsaved.is_empty() || !forgotten.is_empty() {
            self.store.save_collectors(&unsaved, forgotten)?;
            self.collectors.values_mut().for_each(|collector| collector.unsaved = false);
            for gone in forgotten.iter().filter_map(|id| self.collectors.remove(id)) {
                self.populations.entry(gone.environment).and_modify(|count| *count -= 1);
            }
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
        if rollout.state() == RolloutState::Running {
            self.rollouts.insert(rollout.revision.number, rollout);
        } else {
            self.rollouts.remove(&rollout.revision.number);
        }
        Ok(())
    }

    fn enlist(&mut self, collector: Collector) {
        *self.populations.entry(collector.environment.clone()).or_default() += 1;
        self.collectors.insert(collector.id, collector);
    }

    fn adopt(&mut self, rollout: Rollout) {
        let open = rollout.steps.iter().enumerate().filter(|(_, step)| !step.phase.is_over());
        self.busy.extend(open.map(|(position, step)| (step.collector, (rollout.revision.number, position))));
        self.rollouts.insert(rollout.revision.number, rollout);
    }
}
