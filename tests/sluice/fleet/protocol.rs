//! OpAMP itself: when the hub asks for state, and how it refuses.

use prost::Message;
use serde_json::json;
use sluice::otel::opamp::{AgentToServer, ConfigState, ErrorKind, ServerToAgent};

use super::agent::{Agent, config, full_state, id, open, status};
use super::operator::push;
use super::rig::{Rig, gzip};

const TOO_MANY_BYTES: usize = 4 * 1024 * 1024 + 1;

#[test]
fn a_collector_that_reconnects_without_state_is_asked_for_it_once() {
    let mut rig = Rig::start();
    let mut agent = Agent::join(&rig, 1);
    rig.restart();
    agent.reconnect(&rig);
    let flags = |agent: &mut Agent| [(); 3].map(|()| agent.tell(AgentToServer::default()).flags);
    assert_eq!(flags(&mut agent), [1, 0, 0]);
    agent.sequence += 5;
    assert_eq!(flags(&mut agent), [1, 0, 0]);
}

#[test]
fn the_effective_configuration_is_asked_for_after_applied() {
    let rig = Rig::start();
    let mut agent = Agent::join(&rig, 1);
    push(&mut rig.operator(), &[1], &config("2s"), || {
        let applied = AgentToServer { effective_config: None, ..status(&agent.offer(), ConfigState::Applied, "") };
        assert_eq!([(); 3].map(|()| agent.tell(applied.clone()).flags), [1, 0, 0]);
    });
}

#[test]
fn faulty_requests_get_the_protocols_refusals_and_the_hub_goes_on() {
    let rig = Rig::start();
    let message = full_state(1).encode_to_vec();
    let post = |headers, body: &[u8]| rig.post("/v1/opamp", &rig.production, headers, body);
    let gzipped = "Content-Encoding: gzip\r\n";
    for token in ["", "wrong", &rig.change_token] {
        assert_eq!(rig.post("/v1/opamp", token, "", &message).0, 401);
        assert_eq!(rig.post("/v1/logs", token, "", &[]).0, 401);
        assert!(open(&rig, token).unwrap_err().contains("401"));
    }
    assert_eq!(post("", &vec![0; TOO_MANY_BYTES]).0, 413);
    assert_eq!(post(gzipped, &gzip(&vec![0; TOO_MANY_BYTES])).0, 413);
    assert_eq!(post(gzipped, &gzip(&message)[..20]).0, 400);
    assert_eq!(post("Content-Type: application/json\r\n", b"{}").0, 415);
    let short_uid = AgentToServer { instance_uid: vec![1], ..full_state(1) }.encode_to_vec();
    for faulty in [&message[..message.len() - 3], &short_uid] {
        let reply = ServerToAgent::decode(&*post("", faulty).1).unwrap();
        assert_eq!(reply.error.as_ref().unwrap().kind(), ErrorKind::BadRequest);
        assert_eq!(reply, ServerToAgent { error: reply.error.clone(), ..Default::default() });
    }
    let reply = ServerToAgent::decode(&*post(gzipped, &gzip(&message)).1).unwrap();
    assert_eq!((reply.instance_uid, reply.error, reply.capabilities & 0x7), (full_state(1).instance_uid, None, 0x7));
}

#[test]
fn one_socket_carries_many_collectors_and_clones_are_told_apart() {
    let rig = Rig::start();
    let mut proxy = Agent::join(&rig, 1);
    (proxy.number, proxy.sequence) = (2, 0);
    proxy.tell(full_state(2));
    assert_eq!(rig.reader().call("fleet_list_agents", json!({ "status": "healthy" })).items().len(), 2);

    let mut clone = Agent::join(&rig, 2);
    assert_eq!(proxy.tell(AgentToServer::default()).identification.unwrap().new_instance_uid.len(), 16);
    assert_eq!(clone.tell(AgentToServer::default()).identification, None);
    assert!(clone.tell(AgentToServer { flags: 1, ..Default::default() }).identification.is_some());
}

#[test]
fn silence_is_a_disconnection_and_a_goodbye_is_not() {
    let rig = Rig::with(&["--silence", "1s"]);
    let (mut client, _deaf) = (rig.reader(), Agent::join(&rig, 1));
    rig.poll(&full_state(2));
    let leaving = AgentToServer { goodbye: Some(Default::default()), ..full_state(3) };
    rig.poll(&leaving);
    crate::support::eventually("both to count as gone", || {
        client.call("fleet_list_agents", json!({ "status": "disconnected" })).items().len() == 2
    });
    assert_eq!(client.call("fleet_get_agent", json!({ "instanceId": id(3) })).body()["status"], "stopped");
}
