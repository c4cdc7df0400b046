//! How far each observer should be. Chronicle does not say: it is the tail of the observer's own event types.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};

use crate::base::Result;
use crate::base::clock::Timestamp;
use crate::chronicle::{EventFilter, EventRange, Namespace, Observer, RunningState};
use crate::health::Shard;

const TAILS_AT_ONCE: usize = 8;
/// How far past an observer's position to look for the first event that waits for it.
const SEARCHED_POSITIONS: u64 = 512;
const MOST_FIRST_EVENTS: usize = 16;
const MOST_LAST_EVENTS: usize = 64;

/// A sequence, and event types of which none means all.
type Question<'a> = (&'a str, Vec<&'a str>);

/// The last event of an observer's sequence, and the last that is meant for it.
pub struct Tails {
    pub of_sequence: Option<u64>,
    of_own_types: Option<u64>,
}

pub struct Measured<'a> {
    pub observer: &'a Observer,
    /// The last event that is meant for it, which may be none. None if that could not be read.
    pub mark: Option<Option<u64>>,
}

impl<'a> Measured<'a> {
    pub fn all(observers: &'a [Observer], tails: Option<&[Tails]>) -> Vec<Self> {
        let mark = |index: usize| Some(tails?.get(index)?.of_own_types);
        observers.iter().enumerate().map(|(index, observer)| Self { observer, mark: mark(index) }).collect()
    }

    pub fn is_caught_up(&self) -> bool {
        self.observer.state == RunningState::Active && self.mark.is_some_and(|mark| mark <= self.observer.last_handled)
    }
}

/// The tails of each observer, in their order. It asks for few: none for an observer at the end of its sequence, and for
/// the rest one for each event type or one for each set of types, whichever are fewer.
pub async fn read(namespace: &Namespace<'_>, observers: &[Observer]) -> Result<Vec<Tails>> {
    // A diagnosis should not wait twice to save one call.
    if let [only] = observers {
        let (whole, own) = (filter(&whole_sequence(only)), filter(&own_types(only)));
        let (of_sequence, of_own_types) = tokio::try_join!(namespace.tail(&whole), namespace.tail(&own))?;
        return Ok(vec![Tails { of_sequence, of_own_types }]);
    }
    let ends = ask(namespace, observers.iter().map(whole_sequence).collect()).await?;
    let end = |observer: &Observer| ends.get(&whole_sequence(observer)).copied().flatten();
    let is_open = |observer: &Observer| end(observer) > observer.last_handled && !observer.event_types.is_empty();
    let questions: Vec<Option<Question>> = observers.iter().map(|it| is_open(it).then(|| own_types(it))).collect();
    let sets: HashSet<&Question> = questions.iter().flatten().collect();
    let singly: HashSet<Question> = sets.iter().flat_map(|set| each_type(set)).collect();
    let is_singly = singly.len() < sets.len();
    let mut tails = ask(namespace, if is_singly { singly } else { sets.iter().copied().cloned().collect() }).await?;
    for set in sets.into_iter().filter(|_| is_singly) {
        let latest = each_type(set).filter_map(|one| *tails.get(&one)?).max();
        tails.insert(set.clone(), latest);
    }
    let of = |(observer, question): (&Observer, &Option<Question>)| Tails {
        of_sequence: end(observer),
        of_own_types: question.as_ref().map_or_else(|| end(observer), |own| tails.get(own).copied().flatten()),
    };
    Ok(observers.iter().zip(&questions).map(of).collect())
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

fn each_type<'a>((sequence, types): &Question<'a>) -> impl Iterator<Item = Question<'a>> {
    types.iter().map(|id| (*sequence, vec![*id]))
}

fn whole_sequence(observer: &Observer) -> Question<'_> {
    (&observer.event_sequence_id, Vec::new())
}

fn own_types(observer: &Observer) -> Question<'_> {
    let mut types: Vec<&str> = observer.event_types.iter().map(|event_type| event_type.id.as_str()).collect();
    types.sort_unstable();
    types.dedup();
    (&observer.event_sequence_id, types)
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
        firsts.push(age_of_first(
            namespace,
            filter(&own_types(observer)),
            next,
            next.saturating_add(SEARCHED_POSITIONS),
        ));
    }
    for (age, (_, shard)) in join_all(firsts).await.into_iter().zip(&mut behind) {
        shard.waiting_for = age;
    }
    let mut by_mark = BTreeMap::<(u64, &str), Vec<&mut Shard>>::new();
    for (observer, shard) in behind.into_iter().filter(|(_, shard)| shard.waiting_for.is_none()) {
        by_mark.entry((shard.mark.unwrap_or(0), &observer.event_sequence_id)).or_default().push(shard);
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
