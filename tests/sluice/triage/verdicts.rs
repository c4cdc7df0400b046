//! Verdicts on plain data.

use std::time::{Duration, Instant};

use sluice::health::{
    Backlog, BacklogKind, BlockedReplays, CollectorTrouble, Condition, Coverage, DeadLetterGroup, Facts, Failures, Job,
    JobKind, JobState, Mark, Movement, Node, Shard, ShardState, Status, TroubledCollectors, Watch, judge,
};

const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_secs(3_600);

fn level() -> Shard {
    let name = "Ledger".to_owned();
    let (position, mark, gap) = (Some(100), Some(100), Some(0));
    Shard { projection: name.clone(), name, state: ShardState::Running, position, mark, gap, ..Shard::default() }
}

fn behind(gap: u64, waited: Duration, movement: Movement) -> Shard {
    Shard { mark: Some(100 + gap), gap: Some(gap), waiting_for: Some(waited), movement, ..level() }
}

fn with(shard: Shard) -> Facts {
    Facts { shards: vec![shard], ..Facts::default() }
}

fn job(kind: JobKind, state: JobState) -> Job {
    Job { id: "job-1".into(), shard: Some("Ledger".into()), kind, state, age: Some(HOUR), ..Job::default() }
}

fn node(silent_for: Duration) -> Node {
    Node { number: 1, host: "host".into(), silent_for, has_left: false }
}

fn frozen_mark() -> Mark {
    let (waiting_for, daemon_silent_for) = (Some(HOUR), Some(SECOND));
    Mark { position: Some(100), highest_sequence: Some(900), waiting_for, daemon_silent_for, ..Mark::default() }
}

fn found(facts: &Facts) -> Vec<(Status, Condition)> {
    judge(facts).findings.iter().map(|finding| (finding.severity, finding.condition)).collect()
}

fn evidence(facts: &Facts) -> String {
    judge(facts).findings.into_iter().map(|finding| finding.evidence).collect()
}

#[test]
fn a_level_shard_is_healthy_however_long_it_has_stood() {
    assert_eq!(judge(&with(Shard { movement: Movement::LastMoved(HOUR), ..level() })).status, Status::Healthy);
}

#[test]
fn a_new_event_in_a_quiet_store_is_no_stall() {
    assert_eq!(found(&with(behind(33, SECOND, Movement::LastMoved(HOUR)))), []);
}

#[test]
fn a_shard_far_behind_but_moving_is_catching_up() {
    let facts = with(behind(50_000, HOUR, Movement::LastMoved(SECOND)));
    assert_eq!(found(&facts), [(Status::Degraded, Condition::CatchingUp)]);
}

#[test]
fn a_stall_is_unhealthy_only_once_it_has_lasted() {
    let stalled = |movement| found(&with(behind(3, HOUR, movement)));
    assert_eq!(stalled(Movement::NoneSeenFor(SECOND)), [(Status::Degraded, Condition::Stalled)]);
    assert_eq!(stalled(Movement::NoneSeenFor(HOUR)), [(Status::Unhealthy, Condition::Stalled)]);
    assert_eq!(stalled(Movement::LastMoved(HOUR)), [(Status::Unhealthy, Condition::Stalled)]);
}

#[test]
fn new_events_do_not_excuse_a_shard_that_was_seen_to_stand_still() {
    assert_eq!(found(&with(behind(3, SECOND, Movement::NoneSeenFor(HOUR)))), [(Status::Unhealthy, Condition::Stalled)]);
}

#[test]
fn a_gap_is_counted_in_sequence_numbers_and_says_so() {
    assert!(evidence(&with(behind(33, HOUR, Movement::LastMoved(HOUR)))).contains("33 sequence numbers behind"));
}

#[test]
fn a_gap_that_cannot_be_measured_is_unknown() {
    assert_eq!(found(&with(Shard { gap: None, ..level() })), [(Status::Unknown, Condition::Unmeasurable)]);
}

#[test]
fn no_lag_does_not_excuse_skipped_events_or_failed_partitions() {
    let two = Some(Box::new(Failures { count: 2, ..Failures::default() }));
    let facts = with(Shard { skipped: two.clone(), failed_partitions: two, ..level() });
    assert_eq!(
        found(&facts),
        [(Status::Unhealthy, Condition::FailedPartitions), (Status::Degraded, Condition::SkippedEvents)]
    );
}

#[test]
fn a_quarantine_comes_before_any_retry() {
    let failed_partitions = Some(Box::new(Failures { count: 5, ..Failures::default() }));
    let facts = with(Shard { state: ShardState::Quarantined, failed_partitions, ..level() });
    assert_eq!(found(&facts), [(Status::Unhealthy, Condition::Quarantined)]);
    assert!(evidence(&facts).contains("5 partitions"));
}

#[test]
fn a_shard_that_does_not_run_is_judged_by_whether_events_wait() {
    for (state, when_level, when_behind) in [
        (ShardState::Disconnected, Status::Degraded, Status::Unhealthy),
        (ShardState::Stopped, Status::Degraded, Status::Unhealthy),
        (ShardState::Paused, Status::Degraded, Status::Degraded),
        (ShardState::Halted, Status::Unhealthy, Status::Unhealthy),
        (ShardState::NeverRan, Status::Healthy, Status::Degraded),
        (ShardState::Retired, Status::Healthy, Status::Degraded),
    ] {
        assert_eq!(judge(&with(Shard { state, ..level() })).status, when_level, "{state:?}");
        assert_eq!(
            judge(&with(Shard { state, ..behind(3, HOUR, Movement::Unknown) })).status,
            when_behind,
            "{state:?}"
        );
    }
}

#[test]
fn a_job_that_holds_a_shard_back_is_named_once() {
    let stalled = behind(3, HOUR, Movement::NoneSeenFor(SECOND));
    let replaying = Shard { state: ShardState::Replaying, gap: None, ..level() };
    for (shard, kind, state, expected) in [
        (&stalled, JobKind::CatchUp, JobState::RunningThoughComplete, (Status::Unhealthy, Condition::HeldByJob)),
        (&replaying, JobKind::Replay, JobState::RunningThoughComplete, (Status::Unhealthy, Condition::HeldByJob)),
        (&replaying, JobKind::Replay, JobState::Stopped, (Status::Unhealthy, Condition::ReplayStopped)),
        (&replaying, JobKind::Replay, JobState::Failed, (Status::Unhealthy, Condition::Replaying)),
        (&replaying, JobKind::Replay, JobState::Running, (Status::Degraded, Condition::Replaying)),
        (&stalled, JobKind::CatchUp, JobState::Running, (Status::Degraded, Condition::CatchingUp)),
    ] {
        let facts = Facts { jobs: vec![job(kind, state)], ..with(shard.clone()) };
        assert_eq!(found(&facts), [expected]);
        assert!(evidence(&facts).contains("job-1"));
    }
}

#[test]
fn a_job_that_failed_is_history_once_its_shard_is_level() {
    assert_eq!(found(&Facts { jobs: vec![job(JobKind::Replay, JobState::Failed)], ..with(level()) }), []);
}

#[test]
fn a_stuck_mark_is_unhealthy_though_no_shard_lags() {
    let facts = Facts { marks: vec![frozen_mark()], ..with(level()) };
    assert_eq!(found(&facts), [(Status::Unhealthy, Condition::MarkStuck)]);
    assert!(evidence(&facts).contains("800 sequence numbers"));
    assert_eq!(found(&Facts { marks: vec![Mark { waiting_for: Some(SECOND), ..frozen_mark() }], ..with(level()) }), []);
}

#[test]
fn a_mark_that_pauses_froze_gives_that_reason() {
    let facts = Facts { marks: vec![frozen_mark()], ..with(Shard { state: ShardState::Paused, ..level() }) };
    assert!(evidence(&facts).contains("Every projection is paused"));
}

#[test]
fn flagged_dead_letters_wait_when_no_node_is_live() {
    let dead_letters = vec![DeadLetterGroup { count: 3, flagged: 1, ..DeadLetterGroup::default() }];
    let stale = Facts { dead_letters, nodes: vec![node(HOUR)], ..Facts::default() };
    assert!(found(&stale).contains(&(Status::Degraded, Condition::ReplayWaiting)));
    assert_eq!(found(&stale)[0], (Status::Unhealthy, Condition::NoLiveNode));
    let one_live = Facts { nodes: vec![node(HOUR), node(SECOND)], ..stale };
    assert_eq!(
        found(&one_live),
        [(Status::Degraded, Condition::DeadLetters), (Status::Degraded, Condition::StaleNode)]
    );
}

#[test]
fn blocked_replays_are_unhealthy_and_give_the_reason() {
    let blocked = BlockedReplays { reason: "Because of letter-7.".into(), ..BlockedReplays::default() };
    let facts = Facts { blocked_replays: vec![blocked], ..Facts::default() };
    assert_eq!(found(&facts), [(Status::Unhealthy, Condition::ReplaysBlocked)]);
    assert!(evidence(&facts).contains("letter-7"));
}

#[test]
fn a_silent_daemon_beside_a_live_node_may_be_waiting_at_a_gap() {
    let marks = vec![Mark { daemon_silent_for: Some(HOUR), ..frozen_mark() }];
    assert!(evidence(&Facts { marks, nodes: vec![node(SECOND)], ..with(level()) }).contains("long transaction"));
}

#[test]
fn without_nodes_only_a_daemon_shows_life() {
    let mark = |silence| Mark { highest_sequence: Some(100), daemon_silent_for: Some(silence), ..frozen_mark() };
    assert_eq!(judge(&Facts { marks: vec![mark(SECOND)], ..with(level()) }).status, Status::Healthy);
    assert_eq!(judge(&Facts { marks: vec![mark(HOUR)], ..with(level()) }).status, Status::Unknown);
}

#[test]
fn a_backlog_counts_when_large_old_or_orphaned() {
    let status = |backlog| judge(&Facts { backlog: vec![backlog], ..Facts::default() }).status;
    let few = Backlog { count: 3, oldest: Some(SECOND), ..Backlog::default() };
    assert_eq!(status(few.clone()), Status::Healthy);
    assert_eq!(status(Backlog { count: 9_000, kind: BacklogKind::Scheduled, ..few.clone() }), Status::Healthy);
    assert_eq!(status(Backlog { count: 9_000, ..few.clone() }), Status::Degraded);
    assert_eq!(status(Backlog { oldest: Some(HOUR), ..few.clone() }), Status::Degraded);
    assert_eq!(status(Backlog { orphaned: 1, ..few }), Status::Degraded);
}

#[test]
fn a_database_that_does_not_answer_is_never_healthy() {
    let mut facts = with(level());
    facts.absorb(Facts { coverage: Coverage::silent("west", "refused"), ..Facts::default() });
    assert_eq!(found(&facts), [(Status::Unknown, Condition::NoAnswer)]);
}

#[test]
fn an_unhealthy_collector_makes_the_fleet_unhealthy() {
    let troubled = TroubledCollectors {
        environment: "staging".into(),
        trouble: CollectorTrouble::Unhealthy,
        count: 1,
        instance_ids: vec!["c-1".into()],
        reported: Some("exporter failed".into()),
    };
    let facts = Facts { collectors: vec![troubled], ..Facts::default() };
    assert_eq!(found(&facts), [(Status::Unhealthy, Condition::CollectorsUnhealthy)]);
}

#[test]
fn looks_at_a_shard_add_up() {
    let (mut watch, start) = (Watch::default(), Instant::now());
    let mut look = |position, seconds| {
        let mut shards = [Shard { position: Some(position), ..behind(50, HOUR, Movement::Unknown) }];
        watch.observe("shop", &mut shards, start + SECOND * seconds);
        shards[0].movement
    };
    assert_eq!(look(1, 0), Movement::NoneSeenFor(Duration::ZERO));
    assert_eq!(look(1, 70), Movement::NoneSeenFor(SECOND * 70));
    assert_eq!(look(2, 75), Movement::LastMoved(SECOND * 5));
    assert_eq!(look(2, 200), Movement::NoneSeenFor(SECOND * 125));
    // It moved at some time in the last ten minutes, which says nothing of the last one.
    assert_eq!(look(3, 800), Movement::NoneSeenFor(Duration::ZERO));
}
