//! Rollouts over links that break, and after earlier rollouts that went wrong.

use serde_json::json;
use sluice::otel::opamp::AgentToServer;

use super::agent::{Agent, config, full_state, health, id};
use super::operator::{ended, on_first, push, settle};
use super::rig::Rig;
use crate::support::{Client, eventually};

fn usual_rollback(client: &mut Client) -> String {
    client.call("fleet_rollback_config", on_first(json!({ "dryRun": true }))).text
}

#[test]
fn a_restore_that_is_lost_with_its_socket_is_sent_again() {
    let rig = Rig::start();
    let (mut client, mut agent) = (rig.operator(), Agent::join(&rig, 1));
    settle(&mut client, &mut agent, &config("2s"));
    let good = settle(&mut client, &mut agent, &config("3s"));
    push(&mut client, &[1], &config("4s"), || (agent.apply(), agent.tell(health(Some("crashed")))));
    agent.offer();
    assert!(usual_rollback(&mut client).contains("Sends revision 2"));
    agent.reconnect(&rig);
    agent.tell(AgentToServer::default());
    assert_eq!(agent.offer(), good);
}

#[test]
fn a_first_collector_that_freezes_does_not_pass() {
    let rig = Rig::with(&["--watch", "1s", "--silence", "3s", "--apply-timeout", "2s"]);
    let (mut client, mut first, _second) = (rig.operator(), Agent::join(&rig, 1), Agent::join(&rig, 2));
    push(&mut client, &[1, 2], &config("2s"), || (first.apply(), first.pulse.take().is_some()));
    let rollout = ended(&mut client, 1);
    assert_eq!([&rollout["steps"][0]["state"], &rollout["steps"][1]["state"]], ["failed", "skipped"]);
}

#[test]
fn the_first_collector_vouches_even_if_it_is_up_to_date_and_until_the_rest_have_asked() {
    let rig = Rig::start();
    let (mut client, mut first) = (rig.operator(), Agent::join(&rig, 1));
    let poll = || rig.poll(&full_state(2));
    poll();
    settle(&mut client, &mut first, &config("2s"));
    push(&mut client, &[1, 2], &config("2s"), || first.apply());
    eventually("the first to pass", || {
        client.call("config_history_get", json!({ "revision": 2 })).text.contains(r#""due""#)
    });
    first.tell(health(Some("crashed")));
    assert_eq!(poll().remote_config, None);
    assert_eq!(ended(&mut client, 2)["failure"], "node-1 passed, then became unhealthy: crashed");
}

#[test]
fn a_failure_stays_in_sight_until_its_own_collector_is_mended() {
    let rig = Rig::start();
    let (mut client, [mut broken, mut other]) = (rig.operator(), [1, 2].map(|number| Agent::join(&rig, number)));
    push(&mut client, &[1], &config("2s"), || (broken.apply(), broken.tell(health(Some("crashed")))));
    settle(&mut client, &mut other, &config("3s"));
    assert_eq!(client.call("fleet_health_summary", json!({})).body()["rollouts"][0]["revision"], 1);
    assert_eq!(client.call("fleet_get_agent", json!({ "instanceId": id(1) })).body()["configState"], "failed");
}

#[test]
fn a_second_rollback_does_not_bring_back_what_the_first_backed_out() {
    let rig = Rig::start();
    let (mut client, mut agent) = (rig.operator(), Agent::join(&rig, 1));
    settle(&mut client, &mut agent, &config("2s"));
    settle(&mut client, &mut agent, &config("3s"));
    let call = client.begin_call("fleet_rollback_config", on_first(json!({})));
    agent.apply();
    client.response(call);
    ended(&mut client, 3);
    assert!(usual_rollback(&mut client).contains("no earlier good revision"));
}
