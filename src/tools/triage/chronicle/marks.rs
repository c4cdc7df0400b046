//! How far each observer should be. Chronicle does not say: it is the tail of the observer's own event types.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};

use crate::base::Result;
use crate::base::clock::Timestamp;
use crate::chronicle::{EventFilter, EventRange, Namespace, Observer};
use crate::health::Shard;

const TAILS_AT_ONCE: usize = 8;
/// How far past an observer's position to look for the first event that waits for it.
const SEARCHED_POSITIONS: u64 = 512;
const MOST_FIRST_EVENTS: usize = 16;
const MOST_LAST_EVENTS: usize = 64;

/// A sequence, and event types of which none means all.
type Question<'a> = (&'a str, Vec<&'a str>);

#[derive(Default)]
pub struct Tails<'a>(HashMap<Question<'a>, Option<u64>>);

impl<'a> Tails<'a> {
    /// Asks for few tails: none for an observer at the end of its sequence, and for the rest one for each event type
    /// or one for each set of types, whichever are fewer.
    pub async fn read(namespace: &Namespace<'_>, observers: &'a [Observer]) -> Result<Self> {
        let mut tails = Self::default();
        let mut questions: BTreeSet<Question> = observers.iter().map(whole_sequence).collect();
        // A diagnosis should not wait twice to save one call.
        if let [only] = observers {
            questions.insert(own_types(only));
        }
        tails.ask(namespace, questions).await?;
        let sets: BTreeSet<Question> = observers.iter().filter(|it| tails.mark(it).is_none()).map(own_types).collect();
        let singly = sets.iter().flat_map(|(sequence, types)| types.iter().map(|id| (*sequence, vec![*id])));
        let singly: BTreeSet<Question> = singly.collect();
        tails.ask(namespace, if singly.len() < sets.len() { singly } else { sets }).await?;
        Ok(tails)
    }

    pub fn of_sequence(&self, observer: &Observer) -> Option<u64> {
        self.0.get(&whole_sequence(observer)).copied().flatten()
    }

    /// The last event that is meant for the observer, which may be none. None if that was not read.
    pub fn mark(&self, observer: &Observer) -> Option<Option<u64>> {
        let end = *self.0.get(&whole_sequence(observer))?;
        if end <= observer.last_handled {
            return Some(end);
        }
        let question = own_types(observer);
        let of_one = |id: &&str| self.0.get(&(question.0, vec![*id])).copied();
        let latest_of_each = || question.1.iter().map(of_one).try_fold(None, |latest, tail| Some(tail?.max(latest)));
        self.0.get(&question).copied().or_else(latest_of_each)
    }

    async fn ask(&mut self, namespace: &Namespace<'_>, questions: BTreeSet<Question<'a>>) -> Result<()> {
        let ask = |question: Question<'a>| {
            let event_types = question.1.iter().map(|id| (*id).to_owned()).collect();
            let filter = EventFilter { event_types, ..EventFilter::all(question.0) };
            async move { namespace.tail(&filter).await.map(|tail| (question, tail)) }.boxed()
        };
        let asked: Vec<_> = questions.into_iter().map(ask).collect();
        let answers: Vec<_> = stream::iter(asked).buffer_unordered(TAILS_AT_ONCE).try_collect().await?;
        self.0.extend(answers);
        Ok(())
    }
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
pub async fn add_ages(namespace: &Namespace<'_>, observers: &[Observer], shards: &mut [Shard]) {
    let mut behind: Vec<_> = observers.iter().zip(shards).filter(|(_, shard)| shard.is_behind()).collect();
    behind.sort_by_key(|(_, shard)| Reverse(shard.gap));
    let mut firsts = Vec::new();
    for (observer, _) in behind.iter().take(MOST_FIRST_EVENTS) {
        let filter =
            EventFilter { event_types: observer.event_type_ids(), ..EventFilter::all(&observer.event_sequence_id) };
        let next = observer.last_handled.map_or(0, |position| position.saturating_add(1));
        firsts.push(age_of_first(namespace, filter, next, next.saturating_add(SEARCHED_POSITIONS)));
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
