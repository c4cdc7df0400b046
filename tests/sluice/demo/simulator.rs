//! The simulated Chronicle misbehaves as the real one does, and fails as it is told to.

use sluice::chronicle::wire::{self, JobStatus, RunningState, rpc, v16, v19};
use sluice::demo::chronicle::shop::{self, NAMESPACE, STORE};
use sluice::demo::chronicle::{Direct, EVENT_LOG, Fault, Release, Simulator, World};
use tonic::Code;
use uuid::Uuid;

use crate::support::eventually;

fn start(release: Release, world: World) -> (Simulator, Direct) {
    let simulator = Simulator::start(release, world).unwrap();
    let direct = Direct::to(&simulator).unwrap();
    (simulator, direct)
}

fn scope(store: &str, namespace: &str) -> wire::Scope {
    wire::Scope { event_store: store.into(), namespace: namespace.into() }
}

fn item(id: Uuid) -> wire::ItemRef {
    wire::ItemRef { event_store: STORE.into(), namespace: NAMESPACE.into(), id: Some(id.into()) }
}

fn observer(id: &str, partition: &str) -> wire::ObserverRef {
    let (event_store, namespace, event_sequence_id) = (STORE.into(), NAMESPACE.into(), EVENT_LOG.into());
    wire::ObserverRef { event_store, namespace, observer_id: id.into(), event_sequence_id, partition: partition.into() }
}

#[test]
fn a_stopped_replay_holds_its_observer_until_the_job_is_deleted() {
    let (simulator, direct) = start(Release::V16, shop::incident());
    let status = |id| simulator.world().namespace(STORE, NAMESPACE).job(id).map(|job| job.status());
    let state = || direct.ask(&rpc::OBSERVER, observer(shop::REPLAYING, "")).unwrap().running_state();

    direct.ask(&rpc::STOP_JOB, item(shop::STUCK_JOB)).unwrap();
    assert_eq!((status(shop::STUCK_JOB), state()), (Some(JobStatus::Stopped), RunningState::Replaying));
    for ignored in [shop::FINISHED_JOB, shop::id(99)] {
        assert_eq!(direct.ask(&rpc::DELETE_JOB, item(ignored)).unwrap(), wire::Verdict::default());
    }
    direct.ask(&rpc::DELETE_JOB, item(shop::STUCK_JOB)).unwrap();
    eventually("the job to go", || status(shop::STUCK_JOB).is_none());
    assert_eq!((status(shop::FINISHED_JOB), state()), (Some(JobStatus::CompletedWithFailures), RunningState::Active));
    assert_eq!(simulator.commands().len(), 4);
}

#[test]
fn a_retry_heals_a_partition_unless_its_fault_or_a_quarantine_remains() {
    let (simulator, direct) = start(Release::V16, shop::bad_day());
    for (id, partition) in [
        (shop::QUARANTINED, "purchase-1030"),
        (shop::FAILING, shop::STUBBORN_PARTITION),
        (shop::FAILING, shop::PARTITION),
    ] {
        assert_eq!(direct.ask(&rpc::RETRY_PARTITION, observer(id, partition)).unwrap(), wire::RetryReply::default());
    }
    let attempts = || {
        simulator.world().namespace(STORE, NAMESPACE).failures.iter().map(|it| it.attempts.len()).collect::<Vec<_>>()
    };
    eventually("the retries", || attempts() == [3, 1]);
}

#[test]
fn careless_reads_change_the_server() {
    let (simulator, direct) = start(Release::V16, shop::calm());
    let listed = |namespace| direct.ask(&rpc::OBSERVERS, scope(STORE, namespace)).unwrap().items;
    assert!(listed(shop::UNUSED_NAMESPACE).iter().all(|it| it.running_state() == RunningState::Unknown));
    assert!(listed(NAMESPACE).iter().all(|it| !it.is_subscribed));
    assert_eq!(simulator.side_effects(), [""; 0]);

    direct.ask(&rpc::JOBS, scope("bookshoq", NAMESPACE)).unwrap();
    direct
        .ask(
            &rpc::OBSERVER,
            wire::ObserverRef { namespace: shop::UNUSED_NAMESPACE.into(), ..observer(shop::FAILING, "") },
        )
        .unwrap();
    assert_eq!(simulator.side_effects().len(), 2);
    assert!(direct.ask(&rpc::EVENT_STORES, wire::Empty {}).unwrap().data.contains(&b"bookshoq".to_vec()));
    assert!(listed(shop::UNUSED_NAMESPACE).iter().any(|it| it.running_state() == RunningState::Disconnected));
}

#[test]
fn each_release_speaks_only_its_own_methods() {
    let speaks = |release| {
        let (_simulator, direct) = start(release, shop::calm());
        let page = v19::PageRequest { event_store: STORE.into(), count: 1, ..Default::default() };
        let tail = v16::TailRequest { event_store: STORE.into(), ..Default::default() };
        let from = v19::FromRequest { event_store: STORE.into(), ..Default::default() };
        [
            direct.ask(&rpc::TAIL_16, tail).is_ok(),
            direct.ask(&rpc::EVENTS_FROM_19, from).is_ok(),
            direct.ask(&rpc::PAGE_19, page).is_ok(),
        ]
    };
    assert_eq!(
        [Release::V16, Release::EarlyV19, Release::V19].map(speaks),
        [[true, false, false], [false, true, false], [false, true, true]]
    );
}

#[test]
fn filters_find_their_events_anywhere_in_a_million() {
    let mut world = shop::calm();
    *world.namespace(STORE, NAMESPACE).sequence(EVENT_LOG) = shop::log(1_000_000);
    let (_simulator, direct) = start(Release::V19, world);
    let page = |request: v19::PageRequest| {
        let request = v19::PageRequest {
            event_store: STORE.into(),
            namespace: NAMESPACE.into(),
            event_sequence_id: EVENT_LOG.into(),
            count: 2,
            ..request
        };
        let page = direct.ask(&rpc::PAGE_19, request).unwrap().data.remove(0);
        (page.events.into_iter().map(|event| event.context.unwrap().sequence_number).collect::<Vec<_>>(), page.next)
    };
    let cancelled = v19::PageRequest { backward: true, event_type_ids: shop::CANCELLED.into(), ..Default::default() };
    assert_eq!(page(cancelled), (vec![999_999, 999_949], Some(999_899)));
    assert_eq!(
        page(v19::PageRequest { event_source_id: "reader-101000".into(), ..Default::default() }),
        (vec![500_000], None)
    );
    assert_eq!(page(v19::PageRequest { backward: true, from: Some(2), ..Default::default() }), (vec![2, 1], Some(0)));
}

#[test]
fn faults_come_and_go() {
    let (mut simulator, direct) = start(Release::V16, shop::incident());
    let jobs =
        || direct.ask(&rpc::JOBS, scope(STORE, NAMESPACE)).map(|jobs| jobs.data.len()).map_err(|status| status.code());
    simulator.inject_once("AllJobs", Fault::Status(Code::Internal));
    assert_eq!([jobs(), jobs()], [Err(Code::Internal), Ok(2)]);
    simulator.inject("", Fault::Garbage);
    assert_eq!([jobs(), jobs()], [Err(Code::DataLoss); 2]);
    simulator.mend();

    simulator.inject_once("StopJob", Fault::DropReply);
    assert!(direct.ask(&rpc::STOP_JOB, item(shop::STUCK_JOB)).is_err());
    assert_eq!(
        simulator.world().namespace(STORE, NAMESPACE).job(shop::STUCK_JOB).unwrap().status(),
        JobStatus::Stopped
    );
    eventually("a new connection", || jobs().is_ok());

    simulator.stop();
    assert!(jobs().is_err());
    simulator.restart().unwrap();
    eventually("the restart", || jobs().is_ok());
    assert!(simulator.take_calls().last().unwrap().reply_bytes > 0);
}
