//! How far each observer should be. Chronicle does not say: it is the tail of the observer's own event types.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};

use crate::base::Result;
use crate::base::clock::Timestamp;
use crate::chronicle::{EventFilter, EventRange, Namespace, Observer};

const TAILS_AT_ONCE: usize = 8;
/// How far past an observer's position to look for the first event that waits for it.
const SEARCHED_POSITIONS: u64 = 512;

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

/// The age of the first event that waits for the observer, or else of the last, which is at `mark`.
pub async fn waiting_for(namespace: &Namespace<'_>, observer: &Observer, mark: u64) -> Option<Duration> {
    let filter =
        EventFilter { event_types: observer.event_type_ids(), ..EventFilter::all(&observer.event_sequence_id) };
    let next = observer.last_handled.map_or(0, |position| position.saturating_add(1));
    for (from, to) in [(next, next.saturating_add(SEARCHED_POSITIONS)), (mark, mark)] {
        let page = namespace.events(&filter, EventRange { from, to: Some(to), ..EventRange::oldest(1) }).await;
        if let Some(event) = page.unwrap_or_default().events.first() {
            return event.occurred.map(|occurred| Timestamp::now().since(occurred));
        }
    }
    None
}
