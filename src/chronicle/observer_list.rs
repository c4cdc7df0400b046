//! A namespace's list of observers, read in place: a verdict on a large store looks at tens of thousands.

use bytes::Bytes;

use super::convert::event_type_in;
use super::observer::or_event_log;
use super::wire::fields::{Garbled, decoded, each, pick, stretch};
use super::wire::{self, LIST_ITEMS, position, rpc};
use super::{Namespace, Observer, ObserverKind, RunningState};
use crate::base::entries::EVERY_LEVEL;
use crate::base::names::not_found;
use crate::base::{Failure, Result};

/// Its number in [`wire::Observer`].
const EVENT_TYPES: u32 = 5;

#[derive(Default)]
pub struct ObserverList(Bytes);

#[derive(Clone, Copy)]
pub struct ListedObserver<'a> {
    pub id: &'a str,
    pub event_sequence_id: &'a str,
    pub kind: ObserverKind,
    pub state: RunningState,
    pub next: Option<u64>,
    pub last_handled: Option<u64>,
    encoded: &'a [u8],
}

impl Namespace<'_> {
    /// Every observer of the store, with its state in this namespace.
    pub async fn observers(&self) -> Result<ObserverList> {
        Ok(ObserverList(self.session().read_encoded(&rpc::OBSERVERS, self.request(), EVERY_LEVEL).await?))
    }

    /// The observer as the list shows it, or `not_found`.
    pub async fn observer(&self, id: &str) -> Result<Observer> {
        self.observers().await?.one(id, None)?.whole()
    }
}

impl ObserverList {
    pub fn all(&self) -> Result<Vec<ListedObserver<'_>>> {
        Ok(each(&self.0, LIST_ITEMS).map(|encoded| ListedObserver::read(encoded?)).collect::<Result<_, _>>()?)
    }

    /// The observer with this id, or `not_found`. The sequence tells observers of one id apart.
    pub fn one(&self, id: &str, sequence: Option<&str>) -> Result<ListedObserver<'_>> {
        let all = self.all()?;
        let named = || all.iter().filter(|observer| observer.id == id);
        let sequences = named().map(|observer| observer.event_sequence_id).collect::<Vec<_>>().join(", ");
        let mut matching = named().filter(|it| sequence.is_none_or(|sequence| it.event_sequence_id == sequence));
        match (matching.next(), matching.next()) {
            (Some(observer), None) => Ok(*observer),
            (Some(_), Some(_)) => Err(Failure::invalid_argument(format!(
                "Several observers have this id, on the event sequences {sequences}."
            ))),
            (None, _) if sequences.is_empty() => Err(not_found("observer", id, all.iter().map(|it| it.id))),
            (None, _) => {
                Err(Failure::not_found(format!("This observer is on {sequences}. Leave eventSequenceId out.")))
            }
        }
    }
}

impl<'a> ListedObserver<'a> {
    fn read(encoded: &'a [u8]) -> Result<Self, Garbled> {
        let [id, sequence, kind, next, last_handled, state] = pick(encoded, [1, 2, 3, 6, 7, 8])?;
        Ok(Self {
            id: id.text()?,
            event_sequence_id: or_event_log(sequence.text()?),
            kind: ObserverKind::from_repr(kind.variant()?).unwrap_or_default(),
            state: RunningState::from_repr(state.variant()?).unwrap_or_default(),
            next: position(next.number()?),
            last_handled: position(last_handled.number()?),
            encoded,
        })
    }

    /// Whether it is part of Chronicle's own plumbing.
    pub fn is_system(&self) -> bool {
        self.id.starts_with("$system.")
    }

    /// The id and the generation of each.
    pub fn event_types(self) -> impl Iterator<Item = Result<(&'a str, u32), Garbled>> {
        each(self.encoded, EVENT_TYPES).map(|encoded| event_type_in(encoded?))
    }

    /// A cheap key to group observers by: where it is equal, so are their event types.
    pub fn subscription(&self) -> &'a [u8] {
        stretch(self.encoded, EVENT_TYPES)
    }

    pub fn whole(&self) -> Result<Observer> {
        Ok(decoded::<wire::Observer>(self.encoded)?.into())
    }
}
