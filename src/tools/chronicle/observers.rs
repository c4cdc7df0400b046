//! Reading observers.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::jobs::counts;
use super::place::given;
use super::{Hinted, Place, TOOLSETS};
use crate::base::clock::Timestamp;
use crate::base::page::{Page, Paging};
use crate::base::{Result, Scope, names};
use crate::chronicle::{Client, ListedObserver, Observer, ObserverKind, ObserverOwner, RunningState};
use crate::tools::{Call, Read, Toolset};

/// Lists the observers (projections, reducers, reactors) with their state and position in one namespace. Unknown means
/// that one has not run there. Active does not mean healthy, and a low position does not mean lag: for verdicts, call
/// diagnose_observer or get_projection_lag. Chronicle's own, named $system.*, come last.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListObservers {
    #[serde(flatten)]
    place: Place,
    /// all (the default), reactor, reducer, projection or external.
    #[serde(rename = "type")]
    kind: Option<String>,
    /// Only these, comma-separated: Active, Suspended, Replaying, Disconnected, Quarantined, Unknown.
    running_state: Option<String>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Clone, Copy, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
enum KindFilter {
    All,
    Reactor,
    Reducer,
    Projection,
    External,
}

impl KindFilter {
    fn admits(self, kind: ObserverKind) -> bool {
        match self {
            Self::All => true,
            Self::Reactor => kind == ObserverKind::Reactor,
            Self::Reducer => kind == ObserverKind::Reducer,
            Self::Projection => kind == ObserverKind::Projection,
            Self::External => kind == ObserverKind::External,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Observers {
    counts_by_state: BTreeMap<RunningState, usize>,
    #[serde(flatten)]
    page: Page,
}

impl Read for ListObservers {
    const NAME: &str = "list_observers";
    const TOOLSETS: &[Toolset] = TOOLSETS;
    type Answer = Hinted<Observers>;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        self.place.scope(call).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<Self::Answer> {
        let kind: KindFilter = names::choice("type", given(&self.kind).unwrap_or("all"))?;
        let states: Vec<RunningState> =
            names::choices("runningState", self.running_state.as_deref().unwrap_or_default())?;
        let place = self.place.open(call).await?;
        let list = place.observers().await?;
        let mut observers = list.all()?;
        observers.retain(|observer| kind.admits(observer.kind));
        let counts_by_state = counts(observers.iter().map(|observer| observer.state));
        observers.retain(|observer| states.is_empty() || states.contains(&observer.state));
        let is_unused = observers.iter().all(|observer| observer.is_system() || observer.last_handled.is_none());
        let page = Page::of(observers, order, Row::from, &self.paging, call.bound())?;
        Ok(self.place.hinted(&place, is_unused, Observers { counts_by_state, page }))
    }
}

fn order<'a>(observer: &ListedObserver<'a>) -> (bool, Cow<'a, str>, Cow<'a, str>) {
    (observer.is_system(), observer.id.into(), observer.event_sequence_id.into())
}

/// Shows one observer: its state, its position, the event types that it handles (as Id+generation), whether it is
/// subscribed, and the client processes that run it. Projections run inside Chronicle, and have no client.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GetObserver {
    /// An id from list_observers.
    observer_id: String,
    #[serde(flatten)]
    place: Place,
    /// Default: the observer's own.
    event_sequence_id: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Details {
    #[serde(flatten)]
    row: Row,
    owner: ObserverOwner,
    #[serde(skip_serializing_if = "Option::is_none")]
    is_subscribed: Option<bool>,
    is_replayable: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    running_state_changed_at: Option<Timestamp>,
    handled_event_count: u64,
    event_types: Vec<String>,
    clients: Vec<Client>,
}

impl Read for GetObserver {
    const NAME: &str = "get_observer";
    const TOOLSETS: &[Toolset] = TOOLSETS;
    type Answer = Hinted<Details>;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        self.place.scope(call).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<Self::Answer> {
        let place = self.place.open(call).await?;
        let listed = place.observers().await?.one(&self.observer_id, given(&self.event_sequence_id))?.whole()?;
        let (observer, clients) =
            tokio::try_join!(place.observer_details(listed.clone()), place.observer_clients(&listed))?;
        let details = Details {
            row: Row::from(&observer),
            owner: observer.owner,
            is_subscribed: observer.is_subscribed,
            is_replayable: observer.is_replayable,
            running_state_changed_at: observer.state_changed_at,
            handled_event_count: observer.handled_event_count,
            event_types: observer.event_types.iter().map(ToString::to_string).collect(),
            clients,
        };
        Ok(self.place.hinted(&place, observer.last_handled.is_none(), details))
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    id: String,
    #[serde(rename = "type")]
    kind: ObserverKind,
    event_sequence_id: String,
    running_state: RunningState,
    is_quarantined: bool,
    next_event_sequence_number: Option<u64>,
    last_handled_event_sequence_number: Option<u64>,
}

impl From<ListedObserver<'_>> for Row {
    fn from(observer: ListedObserver) -> Self {
        Self {
            id: observer.id.to_owned(),
            kind: observer.kind,
            event_sequence_id: observer.event_sequence_id.to_owned(),
            running_state: observer.state,
            is_quarantined: observer.state == RunningState::Quarantined,
            next_event_sequence_number: observer.next,
            last_handled_event_sequence_number: observer.last_handled,
        }
    }
}

impl From<&Observer> for Row {
    fn from(observer: &Observer) -> Self {
        Self {
            id: observer.id.clone(),
            kind: observer.kind,
            event_sequence_id: observer.event_sequence_id.clone(),
            running_state: observer.state,
            is_quarantined: observer.state == RunningState::Quarantined,
            next_event_sequence_number: observer.next,
            last_handled_event_sequence_number: observer.last_handled,
        }
    }
}
