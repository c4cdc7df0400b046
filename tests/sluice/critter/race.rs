//! Replays against a stand-in for the recovery pass of Wolverine 6.29, which loses a letter flagged at the wrong moment.

use serde_json::json;

use super::fixture::{Fixture, id};
use super::served::{Served, StandIn, of_service};
use crate::support::{Answer, eventually};

const AT_ONCE: u128 = 4;

/// How many of `count` letters never reach the inbox when `flag_each` flags them one by one.
fn lost(count: u128, flag_each: impl FnOnce(&Fixture)) -> u128 {
    let fixture = Fixture::new();
    // With no live node a replay does not wait to see its effect, which keeps the flags coming.
    fixture.sql(&format!(
        "select count(fixture.dead_letter(n)) from generate_series(1, {count}) n; analyze;
         update bus.wolverine_nodes set health_check = now() - interval '1 hour'"
    ));
    let _recovery = StandIn::recovery(&fixture);
    flag_each(&fixture);
    eventually("the last pass", || fixture.sql("select count(*) from bus.wolverine_dead_letters") == "0");
    count - fixture.sql("select count(*) from bus.wolverine_incoming_envelopes").parse::<u128>().unwrap()
}

fn race(count: u128) {
    let lost_by_sluice = lost(count, |fixture| {
        let mut client = Served::new(fixture);
        let client = &mut client.client;
        for first in (1..=count).step_by(AT_ONCE as usize) {
            let replay = |n| client.begin_call("replay_dead_letters", of_service(json!({ "ids": [id(n)] })));
            for call in (first..first + AT_ONCE).map(replay).collect::<Vec<_>>() {
                Answer::of(&client.response(call)).ends("accepted");
            }
        }
    });
    let lost_without_the_lock = lost(count, |fixture| {
        fixture.sql(&format!(
            "do $$ begin for n in 1..{count} loop
               update bus.wolverine_dead_letters set replayable = true where id = fixture.id(n);
               commit; perform pg_sleep(0.0005);
             end loop; end $$"
        ));
    });
    println!(
        "of {count} replays, Sluice lost {lost_by_sluice}, and the same update without the lock {lost_without_the_lock}"
    );
    assert_eq!(lost_by_sluice, 0);
    assert!(lost_without_the_lock > 0, "the stand-in no longer shows the hazard");
}

#[test]
fn two_hundred_racing_replays_lose_nothing() {
    race(200);
}

#[test]
#[ignore = "takes about a minute; .ci/run runs it"]
fn ten_thousand_racing_replays_lose_nothing() {
    race(10_000);
}
