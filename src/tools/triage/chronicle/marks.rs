//! How far each observer should be. Chronicle does not say: it is the tail of the observer's own event types.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use futures_util::future::{OptionFuture, join_all};
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};

use crate::base::Result;
use crate::base::clock::Timestamp;
use crate::chronicle::{EventFilter, EventRange, ListedObserver, Namespace, RunningState};
use crate::health::Shard;

const TAILS_AT_ONCE: usize = 8;
/// How far past an observer's position to look for the first event that waits for it.
const SEARCHED_POSITIONS: u64 = 512;
const MOST_FIRST_EVENTS: usize = 16;
const MOST_LAST_EVENTS: usize = 64;

/// A sequence, and event types of which none means all.
type Question<'a> = (&'a str, Vec<&'a str>);

pub struct Measured<'a> {
    pub observer: ListedObserver<'a>,
    /// None if they could not be read.
    pub tails: Option<Tails>,
}

/// The last event of an observer's sequence, and the last that is meant for it.
#[derive(Clone, Copy)]
pub struct Tails {
    pub of_sequence: Option<u64>,
    pub of_own_types: Option<u64>,
}

impl<'a> Measured<'a> {
    pub fn all(observers: Vec<ListedObserver<'a>>, tails: Option<Vec<Tails>>) -> impl Iterator<Item = Self> {
        let mut tails = tails.into_iter().flatten();
        observers.into_iter().map(move |observer| Self { observer, tails: tails.next() })
    }

    pub fn mark(&self) -> Option<Option<u64>> {
        self.tails.map(|tails| tails.of_own_types)
    }

    pub fn is_caught_up(&self) -> bool {
        self.observer.state == RunningState::Active
            && self.mark().is_some_and(|mark| mark <= self.observer.last_handled)
    }
}

/// The tails of each observer, in their order. It asks nothing more about one that is at the end of its sequence.
pub async fn read(namespace: &Namespace<'_>, observers: &[ListedObserver<'_>]) -> Result<Vec<Tails>> {
    // A diagnosis should not wait twice to save one call.
    if let [only] = observers {
        let (whole, own) = (EventFilter::all(only.event_sequence_id), filter(&own_types(only)?));
        let (of_sequence, of_own_types) = tokio::try_join!(namespace.tail(&whole), namespace.tail(&own))?;
        return Ok(vec![Tails { of_sequence, of_own_types }]);
    }
    let sequences =
        observers.chunk_by(|one, other| one.event_sequence_id == other.event_sequence_id).flat_map(<[_]>::first);
    let sequences = sequences.map(|observer| (observer.event_sequence_id, Vec::new())).collect();
    let ends: BTreeMap<_, _> =
        ask(namespace, sequences).await?.into_iter().map(|((sequence, _), end)| (sequence, end)).collect();

    let mut tails = Vec::with_capacity(observers.len());
    let mut alike = HashMap::<_, Vec<usize>>::new();
    for observer in observers {
        let end = ends.get(observer.event_sequence_id).copied().flatten();
        if end > observer.last_handled {
            alike.entry((observer.event_sequence_id, observer.subscription())).or_default().push(tails.len());
        }
        tails.push(Tails { of_sequence: end, of_own_types: end });
    }
    let questions = alike
        .values()
        .filter_map(|indexes| observers.get(*indexes.first()?))
        .map(own_types)
        .collect::<Result<Vec<_>>>()?;
    for (mark, indexes) in of_sets(namespace, &questions).await?.into_iter().zip(alike.values()) {
        for index in indexes {
            tails.get_mut(*index).into_iter().for_each(|tails| tails.of_own_types = mark);
        }
    }
    Ok(tails)
}

/// The tail of each set of types. It asks once for each type or once for each set, whichever are fewer.
async fn of_sets(namespace: &Namespace<'_>, sets: &[Question<'_>]) -> Result<Vec<Option<u64>>> {
    let whole: HashSet<Question> = sets.iter().cloned().collect();
    let singly: HashSet<Question> = sets.iter().flat_map(each_type).collect();
    let tails = ask(namespace, if singly.len() < whole.len() { singly } else { whole }).await?;
    let of_its_types = |set| each_type(set).filter_map(|one| *tails.get(&one)?).max();
    Ok(sets.iter().map(|set| tails.get(set).copied().unwrap_or_else(|| of_its_types(set))).collect())
}

async fn ask<'a>(
    namespace: &Namespace<'_>,
    questions: HashSet<Question<'a>>,
) -> Result<HashMap<Question<'a>, Option<u64>>> {
    let ask = |question: Question<'a>| {
        async move { namespace.tail(&filter(&question)).await.map(|tail| (question, tail)) }.boxed()
    };
    stream::iter(questions.into_iter().map(ask).collect::<Vec<_>>()).buffer_unordered(TAILS_AT_ONCE).try_collect().await
}

fn filter((sequence, types): &Question) -> EventFilter {
    EventFilter { event_types: types.iter().map(|id| (*id).to_owned()).collect(), ..EventFilter::all(sequence) }
}

/// The set of all types cannot be taken apart.
fn each_type<'a>((sequence, types): &Question<'a>) -> impl Iterator<Item = Question<'a>> {
    let all = types.is_empty().then(Vec::new);
    types.iter().map(|id| vec![*id]).chain(all).map(|types| (*sequence, types))
}

fn own_types<'a>(observer: &ListedObserver<'a>) -> Result<Question<'a>> {
    let mut types = observer.event_types().map(|it| Ok(it?.0)).collect::<Result<Vec<_>>>()?;
    types.sort_unstable();
    types.dedup();
    Ok((observer.event_sequence_id, types))
}

/// Fills in how long events have waited for those shards that are behind. There is one shard for each observer.
///
/// Those furthest behind get the age of their first event. For the rest, which on a busy store are most observers, the
/// event at their mark will do, and many share it.
pub async fn add_ages(namespace: &Namespace<'_>, measured: &[Measured<'_>], shards: &mut [Shard]) {
    let observers = measured.iter().map(|measured| measured.observer);
    let mut behind: Vec<_> = observers.zip(shards).filter(|(_, shard)| shard.is_behind()).collect();
    behind.sort_by_key(|(_, shard)| Reverse(shard.gap));
    let mut firsts = Vec::new();
    for (observer, _) in behind.iter().take(MOST_FIRST_EVENTS) {
        let next = observer.last_handled.map_or(0, |position| position.saturating_add(1));
        let own = own_types(observer).ok();
        let end = next.saturating_add(SEARCHED_POSITIONS);
        firsts.push(OptionFuture::from(own.map(|own| age_of_first(namespace, filter(&own), next, end))));
    }
    for (age, (_, shard)) in join_all(firsts).await.into_iter().zip(&mut behind) {
        shard.waiting_for = age.flatten();
    }
    let mut by_mark = BTreeMap::<(u64, &str), Vec<&mut Shard>>::new();
    for (observer, shard) in behind.into_iter().filter(|(_, shard)| shard.waiting_for.is_none()) {
        by_mark.entry((shard.mark.unwrap_or(0), observer.event_sequence_id)).or_default().push(shard);
    }
    let mut lasts = Vec::new();
    for (mark, sequence) in by_mark.keys().take(MOST_LAST_EVENTS) {
        lasts.push(age_of_first(namespace, EventFilter::all(sequence), *mark, *mark));
    }
    for (age, sharing) in join_all(lasts).await.into_iter().zip(by_mark.into_values()) {
        sharing.into_iter().for_each(|shard| shard.waiting_for = age);
    }
}

/// An age only sharpens a verdict, so one that cannot be read is left unknown.
async fn age_of_first(namespace: &Namespace<'_>, filter: EventFilter, from: u64, to: u64) -> Option<Duration> {
    let page = namespace.events(&filter, EventRange { from, to: Some(to), ..EventRange::oldest(1) }).await.ok()?;
    Some(Timestamp::now().since(page.events.first()?.occurred?))
}
