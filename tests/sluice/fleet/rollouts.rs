//! Rollouts, including the cases that operators have reported.

use serde_json::{Value, json};
use sluice::otel::opamp::{AgentToServer, ConfigState};

use super::agent::{Agent, SUPERVISOR, body, config, full_state, health, status};
use super::operator::{ended, push, settle};
use super::rig::Rig;
use crate::support::eventually;

fn states(rollout: &Value) -> Vec<&str> {
    rollout["steps"].as_array().unwrap().iter().map(|step| step["state"].as_str().unwrap()).collect()
}

#[test]
fn the_others_get_a_push_only_after_the_first_has_stayed_healthy() {
    let rig = Rig::with(&["--watch", "3s"]);
    let (mut client, [mut first, mut second, mut third]) = (rig.operator(), [1, 2, 3].map(|n| Agent::join(&rig, n)));
    let (answer, offer) = push(&mut client, &[1, 2, 3], &config("2s"), || {
        let offer = first.offer();
        first.tell(status(&offer, ConfigState::Applying, ""));
        second.is_left_alone();
        first.tell(status(&offer, ConfigState::Applied, ""));
        second.is_left_alone();
        offer
    });
    answer.ends("accepted").says("config_history_get");
    assert_eq!(body(&offer), config("2s"));
    assert_eq!([second.apply(), third.apply()], [offer.clone(), offer]);
    assert_eq!(states(&ended(&mut client, 1)), ["succeeded"; 3]);
    push(&mut client, &[1, 2, 3], &config("2s"), || ()).0.ends("unchanged");
    first.is_left_alone();
}

#[test]
fn applied_but_then_unhealthy_fails_the_rollout_and_restores_the_last_good_configuration() {
    let rig = Rig::start();
    let (mut client, mut first, mut second) = (rig.operator(), Agent::join(&rig, 1), Agent::join(&rig, 2));
    let good = settle(&mut client, &mut first, &config("2s"));
    push(&mut client, &[1, 2], &config("3s"), || {
        first.apply();
        first.tell(health(Some("exporter crashed")))
    });
    assert_eq!(first.offer(), good);
    let rollout = ended(&mut client, 2);
    assert_eq!(states(&rollout), ["failed", "skipped"]);
    let why = "node-1: it applied the configuration, then became unhealthy: exporter crashed. The hub is restoring revision 1.";
    assert_eq!(rollout["failure"], why);
    second.is_left_alone();
    client.call("fleet_health_summary", json!({})).says(why);
}

#[test]
fn after_the_supervisors_own_rollback_the_bad_configuration_is_not_sent_again() {
    let mut rig = Rig::start();
    let (mut client, mut agent) = (rig.operator(), Agent::join(&rig, 1));
    let good = settle(&mut client, &mut agent, &config("2s"));
    let (answer, ()) = push(&mut client, &[1], &config("3s"), || {
        let bad = agent.offer();
        agent.tell(status(&bad, ConfigState::Failed, "cannot start"));
        agent.tell(status(&good, ConfigState::Applied, ""));
    });
    answer.ends("changed").says("it rejected the configuration: cannot start");
    assert_eq!(agent.offer(), good);
    agent.is_left_alone();

    rig.restart();
    agent.reconnect(&rig);
    agent.tell(AgentToServer { config_status: status(&good, ConfigState::Applied, "").config_status, ..full_state(1) });
    agent.is_left_alone();
}

#[test]
fn a_rollback_whose_failure_report_was_missed_fails_the_rollout_too() {
    let rig = Rig::start();
    let (mut client, mut agent) = (rig.operator(), Agent::join(&rig, 1));
    let good = settle(&mut client, &mut agent, &config("2s"));
    let (answer, _) = push(&mut client, &[1], &config("3s"), || {
        let bad = agent.offer();
        agent.tell(status(&bad, ConfigState::Applying, ""));
        agent.tell(status(&good, ConfigState::Applied, ""))
    });
    answer.says("went back to another configuration by itself");
    agent.is_left_alone();
}

#[test]
fn a_failed_first_push_is_followed_by_no_configuration_at_all() {
    let rig = Rig::start();
    let (mut client, mut agent) = (rig.operator(), Agent::join(&rig, 1));
    agent.is_left_alone();
    let (answer, _) = push(&mut client, &[1], &config("2s"), || {
        let offer = agent.offer();
        agent.tell(status(&offer, ConfigState::Failed, "bad port"))
    });
    answer.ends("changed").says("no earlier revision to go back to");
    agent.is_left_alone();
}

#[test]
fn a_push_can_mend_a_collector_that_was_unhealthy() {
    let rig = Rig::start();
    let (mut client, mut agent) = (rig.operator(), Agent::join(&rig, 1));
    agent.tell(health(Some("old trouble")));
    push(&mut client, &[1], &config("2s"), || {
        agent.apply();
        agent.tell(health(None))
    });
    assert_eq!(ended(&mut client, 1)["state"], "succeeded");
}

#[test]
fn a_collector_that_never_answers_or_vanishes_fails_in_time() {
    let rig = Rig::with(&["--apply-timeout", "1s", "--watch", "2s", "--silence", "3s"]);
    let (mut client, mut mute) = (rig.operator(), Agent::join(&rig, 1));
    push(&mut client, &[1], &config("2s"), || mute.offer());
    assert!(ended(&mut client, 1)["failure"].as_str().unwrap().contains("did not report the configuration as applied"));
    let mut vanishing = Agent::join(&rig, 2);
    push(&mut client, &[2], &config("2s"), move || vanishing.apply());
    assert!(ended(&mut client, 2)["failure"].as_str().unwrap().contains("not connected"));
}

#[test]
fn a_collector_that_lost_its_configuration_gets_it_again_unless_it_fails() {
    let rig = Rig::start();
    let (mut client, mut agent) = (rig.operator(), Agent::join(&rig, 1));
    let good = settle(&mut client, &mut agent, &config("2s"));
    let start_afresh = |agent: &mut Agent| {
        agent.reconnect(&rig);
        agent.sequence = 0;
        assert_eq!(agent.tell(full_state(1)).flags, 1);
        agent.tell(full_state(1));
    };
    start_afresh(&mut agent);
    assert_eq!(agent.offer(), good);
    agent.is_left_alone();
    agent.tell(status(&good, ConfigState::Failed, "disk is gone"));
    start_afresh(&mut agent);
    agent.is_left_alone();
}

#[test]
fn a_hub_killed_at_each_stage_finishes_the_rollout_and_repeats_no_step() {
    let mut rig = Rig::start();
    let (mut client, mut agents) = (rig.operator(), [1, 2].map(|number| Agent::join(&rig, number)));
    let mut statuses = [None, None];
    let (_, offer) = push(&mut client, &[1, 2], &config("2s"), || agents[0].offer());
    let mut kill = |agents: &mut [Agent; 2], statuses: &[_; 2]| {
        rig.restart();
        for (agent, status) in agents.iter_mut().zip(statuses.clone()) {
            agent.reconnect(&rig);
            assert_eq!(agent.tell(AgentToServer::default()).flags, 1);
            // A heartbeat that was already on its way says nothing about its configuration.
            agent.tell(AgentToServer { capabilities: SUPERVISOR, ..Default::default() });
            agent.tell(AgentToServer { config_status: status, ..full_state(agent.number) });
        }
    };
    for index in 0..2 {
        kill(&mut agents, &statuses);
        for state in [ConfigState::Applying, ConfigState::Applied] {
            agents[index].is_left_alone();
            agents[index].tell(status(&offer, state, ""));
            statuses[index] = status(&offer, state, "").config_status;
            kill(&mut agents, &statuses);
        }
        if index == 0 {
            assert_eq!(agents[1].offer(), offer);
        }
    }
    eventually("the hub to answer", || client.call("config_history_list", json!({})).code.is_none());
    assert_eq!(states(&ended(&mut client, 1)), ["succeeded"; 2]);
    agents.iter_mut().for_each(Agent::is_left_alone);
}

#[test]
fn a_step_that_cannot_be_stored_is_not_taken_until_it_can() {
    let rig = Rig::start();
    let (mut client, mut agent) = (rig.operator(), Agent::join(&rig, 1));
    let database = rig.database();
    let fail_writes = |phase: &str| {
        let trigger = format!(
            "CREATE TRIGGER full INSERT ON steps WHEN new.phase = '{phase}' BEGIN SELECT raise(ABORT, 'disk full'); END"
        );
        database.execute_batch(&format!("DROP TRIGGER IF EXISTS full; {trigger}")).unwrap();
    };
    fail_writes("waiting");
    push(&mut client, &[1], &config("2s"), || ()).0.ends("unavailable").says("disk full");
    assert!(client.call("config_history_list", json!({})).items().is_empty());
    fail_writes("sent");
    push(&mut client, &[1], &config("2s"), || ()).0.ends("accepted");
    assert!(agent.tell(AgentToServer::default()).error.unwrap().retry.is_some());
    assert_eq!(agent.inbox, []);
    fail_writes("none");
    agent.tell(AgentToServer::default());
    agent.apply();
    assert_eq!(ended(&mut client, 1)["state"], "succeeded");
}

#[test]
fn a_failure_among_the_rest_restores_only_that_collector() {
    let rig = Rig::start();
    let (mut client, [mut first, mut second]) = (rig.operator(), [1, 2].map(|number| Agent::join(&rig, number)));
    let (_, good) = push(&mut client, &[1, 2], &config("2s"), || [first.apply(), second.apply()]);
    ended(&mut client, 1);
    push(&mut client, &[1, 2], &config("3s"), || [first.apply(), second.apply()]);
    second.tell(health(Some("out of memory")));
    assert_eq!(second.offer(), good[1]);
    assert_eq!(states(&ended(&mut client, 2)), ["succeeded", "failed"]);
    first.is_left_alone();
}

#[test]
fn over_http_a_lost_offer_is_repeated_and_passing_takes_a_poll_after_the_watch() {
    let rig = Rig::start();
    let mut client = rig.operator();
    let poll = |sequence_num, message| {
        let message = AgentToServer { instance_uid: full_state(1).instance_uid, sequence_num, ..message };
        rig.poll(&message).remote_config
    };
    assert_eq!(poll(0, full_state(1)), None);
    push(&mut client, &[1], &config("2s"), || ()).0.ends("accepted");
    let offer = poll(1, AgentToServer::default()).unwrap();
    assert_eq!(poll(1, AgentToServer::default()).as_ref(), Some(&offer));
    assert_eq!(poll(2, AgentToServer::default()), None);
    poll(3, status(&offer, ConfigState::Applied, ""));
    std::thread::sleep(std::time::Duration::from_millis(1300));
    client.call("config_history_get", json!({ "revision": 1 })).says("watching");
    poll(4, AgentToServer::default());
    assert_eq!(ended(&mut client, 1)["state"], "succeeded");
}
