//! What the simulated server holds. Everything is public, so that a test can set up any state.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use uuid::Uuid;

use super::{CLIENT_ID, CLIENT_SECRET, Sequence};
use crate::base::clock::Timestamp;
use crate::chronicle::wire::{
    Attempt, EventType, FailedPartition, FailureKind, Job, NO_POSITION, Observer, ObserverKind, ObserverOwner,
    Projection, ReadModel, Recommendation, RunningState, Step, Time, v19,
};

pub const EVENT_LOG: &str = "event-log";

pub(super) type Effect = Box<dyn FnOnce(&mut Namespace) + Send>;

pub struct World {
    pub stores: BTreeMap<String, Store>,
    /// Replaces the release's own version number.
    pub version: Option<String>,
    /// The id and secret that get a token.
    pub client: (String, String),
    pub token_seconds: u32,
    pub side_effects: Vec<String>,
}

#[derive(Default)]
pub struct Store {
    pub event_types: Vec<Registration>,
    pub projections: Vec<Projection>,
    pub read_models: Vec<ReadModel>,
    /// Listed like this in each namespace where they never ran.
    pub observers: Vec<Observer>,
    pub namespaces: BTreeMap<String, Namespace>,
}

/// One generation of an event type.
#[derive(Clone)]
pub struct Registration {
    pub id: String,
    pub generation: u32,
    pub schema: String,
}

#[derive(Default)]
pub struct Namespace {
    pub sequences: BTreeMap<String, Sequence>,
    /// The observers that have run here, by id.
    pub observers: BTreeMap<String, Observer>,
    pub failures: Vec<FailedPartition>,
    /// Partitions whose fault remains, so that a retry fails again. A retry of any other heals it.
    pub still_failing: HashSet<String>,
    pub jobs: Vec<Job>,
    pub steps: HashMap<Uuid, Vec<Step>>,
    /// Each with the observer that performing it replays, which the server does not tell.
    pub recommendations: Vec<(Recommendation, String)>,
    /// Open incidents of generation 19, beside the one that each failed partition raises.
    pub incidents: Vec<v19::Incident>,
    /// Whether a stuck job finishes when it is resumed. Otherwise it is Running and stuck again.
    pub resuming_helps: bool,
    pending: Vec<(Instant, Effect)>,
}

impl Default for World {
    fn default() -> Self {
        Self {
            stores: BTreeMap::new(),
            version: None,
            client: (CLIENT_ID.to_owned(), CLIENT_SECRET.to_owned()),
            token_seconds: 3599,
            side_effects: Vec::new(),
        }
    }
}

impl World {
    /// The store of this name, created if need be.
    pub fn store(&mut self, name: &str) -> &mut Store {
        self.stores.entry(name.to_owned()).or_default()
    }

    /// The namespace of this name, created if need be.
    pub fn namespace(&mut self, store: &str, name: &str) -> &mut Namespace {
        self.store(store).namespaces.entry(name.to_owned()).or_default()
    }

    /// Lets whatever was due to happen by now happen.
    pub(super) fn as_of_now(&mut self) -> &mut Self {
        let now = Instant::now();
        for namespace in self.stores.values_mut().flat_map(|store| store.namespaces.values_mut()) {
            while let Some(due) = namespace.pending.iter().position(|(time, _)| *time <= now) {
                namespace.pending.remove(due).1(namespace);
            }
        }
        self
    }
}

impl Namespace {
    /// The sequence of this id, created if need be.
    pub fn sequence(&mut self, id: &str) -> &mut Sequence {
        self.sequences.entry(id.to_owned()).or_default()
    }

    /// Makes this observer Active here, and level with its sequence.
    pub fn run(&mut self, observer: Observer) -> &mut Observer {
        let level = self.having_handled(observer, NO_POSITION);
        self.observers.entry(level.id.clone()).insert_entry(level).into_mut()
    }

    /// Makes an observer that ran here Active, and level with its sequence.
    pub fn catch_up(&mut self, id: &str) {
        if let Some(observer) = self.observers.remove(id) {
            self.run(observer);
        }
    }

    /// Puts an observer that ran here into this state, having seen only the events before `position`.
    pub fn hold_back(&mut self, id: &str, state: RunningState, position: u64) {
        if let Some(observer) = self.observers.remove(id) {
            let held = Observer { running_state: state.into(), ..self.having_handled(observer, position) };
            self.observers.insert(id.to_owned(), held);
        }
    }

    /// An observer's own tail follows its progress, and not the sequence.
    fn having_handled(&self, observer: Observer, before: u64) -> Observer {
        let types: Vec<_> = observer.event_types.iter().map(|event_type| event_type.id.as_str()).collect();
        let sequence = self.sequences.get(&observer.event_sequence_id);
        let last = sequence.and_then(|sequence| sequence.last_before(before, &types, None));
        Observer {
            running_state: RunningState::Active.into(),
            next_sequence_number: last.map_or(0, |last| last + 1),
            last_handled_sequence_number: last.unwrap_or(NO_POSITION),
            tail_sequence_number: last.unwrap_or(NO_POSITION),
            handled_event_count: sequence.map_or(0, |sequence| sequence.count_before(before, &types)),
            ..observer
        }
    }

    /// Records that an observer failed on this partition, with one attempt for each cause, ten seconds apart.
    pub fn fail(&mut self, id: Uuid, observer: &str, partition: &str, position: u64, causes: &[&str]) {
        let attempts = causes.iter().rev().zip(2..causes.len() as u32 + 2).rev();
        self.failures.push(FailedPartition {
            id: Some(id.into()),
            observer_id: observer.to_owned(),
            partition: partition.to_owned(),
            attempts: attempts.map(|(cause, age)| attempt(position, cause, ago(age * 10))).collect(),
            ..Default::default()
        });
    }

    /// The real server acknowledges a command before it acts.
    pub(super) fn after(&mut self, delay: Duration, effect: impl FnOnce(&mut Self) + Send + 'static) {
        self.pending.push((Instant::now() + delay, Box::new(effect)));
    }
}

/// An observer of the event log that has never run.
pub fn observer(id: &str, kind: ObserverKind, event_types: &[&str]) -> Observer {
    let in_server = kind == ObserverKind::Projection || id.starts_with("$system.");
    Observer {
        id: id.to_owned(),
        event_sequence_id: EVENT_LOG.to_owned(),
        kind: kind.into(),
        owner: if in_server { ObserverOwner::Kernel } else { ObserverOwner::Client }.into(),
        event_types: event_types.iter().map(|id| event_type(id, 1)).collect(),
        last_handled_sequence_number: NO_POSITION,
        tail_sequence_number: NO_POSITION,
        ..Default::default()
    }
}

pub(super) fn event_type(id: &str, generation: u32) -> EventType {
    EventType { id: id.to_owned(), generation, tombstone: false }
}

/// A failed attempt as .NET reports it: the first message and the stack are those of a wrapper.
pub fn attempt(position: u64, cause: &str, occurred: Time) -> Attempt {
    Attempt {
        occurred: Some(occurred),
        sequence_number: position,
        messages: vec!["Exception has been thrown by the target of an invocation.".to_owned(), cause.to_owned()],
        stack_trace: "   at System.Reflection.MethodBase.Invoke(Object obj, Object[] parameters)".to_owned(),
        kind: FailureKind::Handling.into(),
    }
}

/// This many seconds before now.
pub fn ago(seconds: u32) -> Time {
    dotnet_time(Timestamp::now().minus(Duration::from_secs(seconds.into())))
}

/// As .NET writes it, with seven digits of a second and an offset.
pub(super) fn dotnet_time(time: Timestamp) -> Time {
    Time { value: time.format("%Y-%m-%dT%H:%M:%S%.6f0+00:00") }
}
