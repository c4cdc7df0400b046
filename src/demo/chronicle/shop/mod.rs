//! An invented bookshop, on a calm day and on worse ones, and the names of those who play a part in it.

mod design;
mod trade;

use uuid::Uuid;

pub use self::design::registered;
pub use self::trade::log;
use super::{EVENT_LOG, Event, Namespace, Store, World, ago, attempt, observer};
use crate::chronicle::wire::{ObserverKind, Recommendation, RunningState};

pub const STORE: &str = "bookshop";
/// Where things go wrong.
pub const NAMESPACE: &str = "europe";
pub const HEALTHY_NAMESPACE: &str = "americas";
/// No observer has ever run here, as is usual for a service with tenants.
pub const UNUSED_NAMESPACE: &str = "Default";
/// Has only the `Default` namespace.
pub const HEALTHY_STORE: &str = "newsletter";
pub const OTHER_SEQUENCE: &str = "supplier-feed";
/// The length of the event log in [`NAMESPACE`]. Positions 5n to 5n+4 are `reader-{1000+n}` and `purchase-{1000+n}`.
pub const EVENTS: u64 = 200;

/// Has a second generation, which Chronicle 16 does not report.
pub const REGISTERED: &str = "ReaderRegistered";
/// Has a property of most kinds.
pub const STARTED: &str = "PurchaseStarted";
pub const CHARGED: &str = "PurchaseCharged";
/// Nothing consumes it.
pub const WRAPPED: &str = "PurchaseWrapped";
pub const DISPATCHED: &str = "PurchaseDispatched";
/// Ends every tenth purchase, and removes it from the read model.
pub const CANCELLED: &str = "PurchaseCancelled";
/// Occurs once, at position 8.
pub const REFUNDED: &str = "PurchaseRefunded";
pub const RESTOCKED: &str = "TitleRestocked";

pub const PROJECTION: &str = "Bookshop.PurchaseProjection";
pub const READ_MODEL: &str = "Bookshop.Purchase";
pub const CONTAINER: &str = "Purchases";
pub const READERS: &str = "Bookshop.ReaderProjection";
pub const REDUCER: &str = "Bookshop.BalanceReducer";
/// Healthy at position 8, since no later event is of its type. Not replayable.
pub const RARE: &str = "Bookshop.RefundLetters";
pub const ON_OTHER_SEQUENCE: &str = "Bookshop.ShelfCounts";
pub const FAILING: &str = "Bookshop.Invoicing";
pub const REPLAYING: &str = "Bookshop.SearchIndex";
pub const QUARANTINED: &str = "Bookshop.ReviewInvites";
pub const DISCONNECTED: &str = "Bookshop.AccountsExport";

pub const STUCK_JOB: Uuid = id(1);
/// Left by a failed retry. It cannot be stopped, resumed or deleted.
pub const FINISHED_JOB: Uuid = id(2);
/// A failed partition of [`FAILING`] that a retry heals.
pub const FAILURE: Uuid = id(3);
pub const PARTITION: &str = "purchase-1037";
pub const FIRST_CAUSE: &str = "The tax service's certificate has expired";
pub const LATEST_CAUSE: &str = "The tax service is restarting (503)";
/// A failed partition of [`FAILING`] that fails again, with [`PASSWORD`] in its exception.
pub const STUBBORN_FAILURE: Uuid = id(4);
pub const STUBBORN_PARTITION: &str = "purchase-1038";
pub const STUBBORN_CAUSE: &str = "The invoice archive rejected the login";
pub const PASSWORD: &str = "not-a-real-password";
pub const QUARANTINED_FAILURE: Uuid = id(5);
/// Performing it replays [`REDUCER`].
pub const RECOMMENDATION: Uuid = id(6);

/// An id that looks random, and is the same on every run.
pub const fn id(number: u64) -> Uuid {
    let bits = (number as u128).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
    uuid::Builder::from_random_bytes(bits.to_be_bytes()).into_uuid()
}

/// Everything is healthy.
pub fn calm() -> World {
    with_log_of(EVENTS)
}

/// A replay is stuck, and one partition has failed.
pub fn incident() -> World {
    let mut world = calm();
    start_incident(world.namespace(STORE, NAMESPACE));
    world
}

/// The incident, and also a partition that fails again, a quarantine, a client that is gone and a recommendation.
pub fn bad_day() -> World {
    let mut world = incident();
    worsen(&mut world);
    world
}

/// Turns an incident into a bad day.
pub fn worsen(world: &mut World) {
    let europe = world.namespace(STORE, NAMESPACE);
    let cause = format!("{STUBBORN_CAUSE}: Server=archive;User Id=invoicing;Password={PASSWORD};Timeout=5");
    europe.fail(STUBBORN_FAILURE, FAILING, STUBBORN_PARTITION, 192, &[&cause, &cause]);
    europe.still_failing.insert(STUBBORN_PARTITION.to_owned());
    europe.fail(QUARANTINED_FAILURE, QUARANTINED, "purchase-1030", 154, &["The mail relay's daily quota is used up"]);
    europe.hold_back(QUARANTINED, RunningState::Quarantined, 155);
    europe.hold_back(DISCONNECTED, RunningState::Disconnected, 120);
    let recommendation = Recommendation {
        id: Some(RECOMMENDATION.into()),
        name: "ReplayCandidateRecommendation".to_owned(),
        description: "A reducer has a new definition.".to_owned(),
        kind: "Cratis.Chronicle.Observation.States.IReplayCandidateRecommendation".to_owned(),
        occurred: Some(ago(3600)),
    };
    europe.recommendations.push((recommendation, REDUCER.to_owned()));
}

/// The incident in a store with a million events, 5,000 jobs, and 500 observers that run in each of 50 namespaces.
pub fn large() -> World {
    let mut world = with_log_of(1_000_000);
    let store = world.store(STORE);
    let types = [REGISTERED, STARTED, CHARGED, DISPATCHED, CANCELLED, REFUNDED];
    for number in store.observers.len()..500 {
        let subset = types.iter().enumerate().filter(|(bit, _)| (number % 63 + 1) >> bit & 1 == 1);
        let subset: Vec<_> = subset.map(|(_, event_type)| *event_type).collect();
        store.observers.push(observer(&format!("Bookshop.Partner{number:03}"), ObserverKind::Reactor, &subset));
    }
    open(store, NAMESPACE, 1_000_000);
    open(store, HEALTHY_NAMESPACE, 1000);
    for number in store.namespaces.len()..50 {
        open(store, &format!("branch-{number:02}"), 1000);
    }
    let europe = world.namespace(STORE, NAMESPACE);
    start_incident(europe);
    let failed = attempt(2, LATEST_CAUSE, ago(86_400));
    for number in europe.jobs.len() as u64..5000 {
        europe.record_failed_retry(id(1000 + number), FAILING, &format!("purchase-{}", 2000 + number), &failed);
    }
    world
}

fn with_log_of(length: u64) -> World {
    let mut bookshop = design::store();
    open(&mut bookshop, NAMESPACE, length);
    open(&mut bookshop, HEALTHY_NAMESPACE, 60);

    let mut newsletter = design::bare_store();
    let mailer = observer("Newsletter.Mailer", ObserverKind::Reactor, &["EditionPublished"]);
    newsletter.event_types.push(registered("EditionPublished", 1, &[("Subject", "string")]));
    newsletter.observers.push(mailer.clone());
    let default = newsletter.namespaces.entry(UNUSED_NAMESPACE.to_owned()).or_default();
    default.sequence(EVENT_LOG).append(old("EditionPublished", "edition-1", r#"{"Subject":"New this winter"}"#));
    default.run(mailer);

    let stores = [("System", design::bare_store()), (STORE, bookshop), (HEALTHY_STORE, newsletter)];
    World { stores: stores.map(|(name, store)| (name.to_owned(), store)).into(), ..Default::default() }
}

/// Adds a namespace in which the shop's observers have handled every event.
fn open(store: &mut Store, name: &str, length: u64) {
    let mut namespace = Namespace::default();
    let mut log = log(length);
    let (event_type, content) = (REFUNDED.to_owned(), r#"{"Refunded":4.5}"#.to_owned());
    log.put(8, Event { event_type, content, ..log.get(8).unwrap_or_default() });
    *namespace.sequence(EVENT_LOG) = log;
    for title in 1..=3 {
        namespace.sequence(OTHER_SEQUENCE).append(old(RESTOCKED, &format!("title-{title}"), r#"{"Copies":25}"#));
    }
    for observer in store.observers.iter().filter(|observer| !observer.id.starts_with("$system.")) {
        namespace.run(observer.clone());
    }
    store.namespaces.insert(name.to_owned(), namespace);
}

fn old(event_type: &str, source: &str, content: &str) -> Event {
    Event { occurred: ago(7200), ..Event::new(event_type, source, content) }
}

fn start_incident(europe: &mut Namespace) {
    europe.fail(FAILURE, FAILING, PARTITION, 187, &[FIRST_CAUSE, LATEST_CAUSE]);
    europe.record_failed_retry(FINISHED_JOB, FAILING, PARTITION, &attempt(187, LATEST_CAUSE, ago(20)));
    let stuck_at = europe.sequence(EVENT_LOG).next_position().saturating_sub(90);
    europe.hold_back(REPLAYING, RunningState::Replaying, stuck_at);
    europe.stick_replay(STUCK_JOB, REPLAYING, ago(47 * 60), 3, 22);
}
