//! Reads the facts of a Chronicle store. It never asks for one observer's details, since that can start the observer.

use std::collections::{BTreeSet, HashMap};

use futures_util::FutureExt;
use futures_util::future::OptionFuture;

use super::marks::{self, Measured};
use super::{ask_each, namespaces, translate};
use crate::base::{Failure, Result};
use crate::chronicle::{FailedPartition, Job, Namespace, Observer, ObserverList, RunningState, Store};
use crate::health::{Coverage, Facts, Place, Shard};
use crate::tools::triage::survey::{Focus, silence, watch};

/// One observer, and all that was read about it. What could not be read is None.
pub struct Inspection {
    pub observer: Observer,
    pub facts: Facts,
    pub sequence_tail: Option<Option<u64>>,
    pub failures: Option<Vec<FailedPartition>>,
    pub jobs: Option<Vec<Job>>,
}

pub async fn facts(store: &Store<'_>, focus: &Focus) -> Result<Facts> {
    let namespaces = namespaces(store, &focus.place).await?;
    let mut facts = Facts::default();
    let coverage =
        ask_each(&namespaces, |namespace| of_namespace(namespace, focus).boxed(), |_, found| facts.absorb(found));
    let Coverage { announced, silent } = coverage.await?;
    facts.coverage.announced = announced;
    facts.coverage.silent.extend(silent);
    watch_movement(&namespaces, &mut facts.shards).await;
    Ok(facts)
}

async fn of_namespace(namespace: &Namespace<'_>, focus: &Focus) -> Result<Facts> {
    let place = Place::tenant(namespace.name());
    let jobs = namespace.jobs_but_past_retries().map(|jobs| jobs.map(|jobs| unfinished(&place, &jobs)));
    let incidents = OptionFuture::from(focus.with_incidents.then(|| namespace.open_incidents()));
    let (list, failures, jobs, incidents) =
        tokio::join!(namespace.observers(), namespace.failed_partitions(None), jobs, incidents);

    let mut unread = Unread::default();
    let (list, failures) = (list?, unread.note(failures).unwrap_or_default());
    let failing: BTreeSet<&str> = failures.iter().map(|failure| failure.observer_id.as_str()).collect();
    let observers = match &focus.projection {
        Some(name) => vec![list.one(name, None)?],
        None => {
            let mut all = list.all()?;
            all.retain(|it| !it.is_system() || it.state == RunningState::Quarantined || failing.contains(it.id));
            all
        }
    };
    let (count, tails) = (observers.len(), unread.note(marks::read(namespace, &observers).await));
    let is_wanted = |it: &Measured| focus.with_every_shard || !it.is_caught_up() || failing.contains(it.observer.id);
    let measured: Vec<Measured> = Measured::all(observers, tails).filter(is_wanted).collect();
    let caught_up_shards = count - measured.len();
    let mut shards = shards(namespace, &measured, &failures).await;
    // Observers are listed for the whole store, also where they have nothing to do.
    shards.retain(|shard| !shard.is_idle() || focus.projection.is_some());
    let jobs = unread.note(jobs).unwrap_or_default();
    let incidents = incidents.and_then(|incidents| unread.note(incidents)?);
    let incidents = incidents.map(|incidents| translate::incidents(&place, incidents, &failures)).unwrap_or_default();
    Ok(Facts { coverage: unread.coverage(namespace), shards, caught_up_shards, jobs, incidents, ..Facts::default() })
}

pub async fn inspect_observer(namespace: &Namespace<'_>, id: &str, sequence: Option<&str>) -> Result<Inspection> {
    let measured = async {
        let (list, failures) = tokio::join!(namespace.observers(), namespace.failed_partitions(Some(id)));
        let (list, mut unread) = (list?, Unread::default());
        let (observer, failures) = (list.one(id, sequence)?, unread.note(failures));
        let tails = unread.note(marks::read(namespace, &[observer]).await).and_then(|mut tails| tails.pop());
        let (measured, sequence_tail) = ([Measured { observer, tails }], tails.map(|tails| tails.of_sequence));
        let mut shards = shards(namespace, &measured, failures.as_deref().unwrap_or_default()).await;
        watch_movement(std::slice::from_ref(namespace), &mut shards).await;
        let (observer, facts) = (observer.whole()?, Facts { shards, ..Facts::default() });
        Ok::<_, Failure>((Inspection { observer, facts, sequence_tail, failures, jobs: None }, unread))
    };
    let ((mut inspection, mut unread), jobs) = tokio::try_join!(measured, namespace.jobs_but_past_retries().map(Ok))?;
    inspection.jobs = unread.note(jobs).map(|jobs| jobs.into_iter().filter(|job| job.works_on(id)).collect());
    inspection.facts.jobs =
        unfinished(&Place::tenant(namespace.name()), inspection.jobs.as_deref().unwrap_or_default());
    inspection.facts.coverage = unread.coverage(namespace);
    Ok(inspection)
}

/// The first read of a namespace that failed. What the others showed is still reported, as partial.
#[derive(Default)]
struct Unread(Option<Failure>);

impl Unread {
    fn note<T>(&mut self, read: Result<T>) -> Option<T> {
        read.map_err(|failure| self.0.get_or_insert(failure)).ok()
    }

    fn coverage(self, namespace: &Namespace<'_>) -> Coverage {
        self.0.map_or_else(Coverage::one, |failure| silence(namespace.name(), &failure))
    }
}

fn unfinished(place: &Place, jobs: &[Job]) -> Vec<crate::health::Job> {
    jobs.iter().filter_map(|job| translate::job(place, job)).collect()
}

/// One for each observer, in their order.
async fn shards(namespace: &Namespace<'_>, measured: &[Measured<'_>], failures: &[FailedPartition]) -> Vec<Shard> {
    let mut failures_of = HashMap::<&str, Vec<&FailedPartition>>::new();
    for failure in failures {
        failures_of.entry(&failure.observer_id).or_default().push(failure);
    }
    let place = Place::tenant(namespace.name());
    let translate = |measured: &Measured| {
        let failures = failures_of.get(measured.observer.id).map_or(&[][..], Vec::as_slice);
        translate::shard(&place, &measured.observer, measured.mark(), failures)
    };
    let mut shards: Vec<Shard> = measured.iter().map(translate).collect();
    marks::add_ages(namespace, measured, &mut shards).await;
    shards
}

/// Chronicle does not record when an observer moved, so one that looks stalled is listed again a moment later.
async fn watch_movement(namespaces: &[Namespace<'_>], shards: &mut [Shard]) {
    let Some(store) = namespaces.first().map(|namespace| namespace.store().name()) else { return };
    let Some(pause) = watch(store, shards) else { return };
    let mut suspects = HashMap::<String, HashMap<String, &mut Shard>>::new();
    for shard in shards.iter_mut().filter(|shard| shard.looks_stalled()) {
        let namespace = shard.place.tenant_id.clone().unwrap_or_default();
        suspects.entry(namespace).or_default().insert(shard.name.clone(), shard);
    }
    let namespaces: Vec<_> = namespaces.iter().filter(|it| suspects.contains_key(it.name())).cloned().collect();
    tokio::time::sleep(pause).await;
    let mut seen_again = Vec::new();
    let update = |namespace: &Namespace<'_>, list: ObserverList| {
        let mut suspects = suspects.remove(namespace.name()).unwrap_or_default();
        for observer in list.all().unwrap_or_default() {
            let Some(shard) = suspects.remove(observer.id) else { continue };
            let Shard { state, position, gap, .. } = translate::shard(&shard.place, &observer, Some(shard.mark), &[]);
            (shard.state, shard.position, shard.gap) = (state, position, gap);
            seen_again.push(shard);
        }
    };
    // Without a second look the first stands, and says how short it was.
    if ask_each(&namespaces, |namespace| namespace.observers().boxed(), update).await.is_ok() {
        for shard in seen_again {
            watch(store, std::slice::from_mut(shard));
        }
    }
}
