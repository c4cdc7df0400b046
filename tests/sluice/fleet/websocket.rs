//! OpAMP over WebSocket: fragments, faulty frames, and what bounds the memory of all sockets together.

use std::io::Write;
use std::time::Duration;

use prost::Message;
use sluice::otel::opamp::{AgentToServer, ErrorKind};
use tokio_tungstenite::tungstenite::Message as Frame;

use super::agent::{Agent, body, config, full_state};
use super::operator::push;
use super::rig::Rig;
use crate::support::memory_mib;

const MAX_BYTES: u64 = 4 * 1024 * 1024;

/// With a mask of zeros, so that a payload follows as it is.
fn header(first: u8, length: u64) -> Vec<u8> {
    [&[first, 0xff], &length.to_be_bytes()[..], &[0; 4]].concat()
}

fn frame(first: u8, payload: &[u8]) -> Vec<u8> {
    [&header(first, payload.len() as u64), payload].concat()
}

fn write(agent: &mut Agent, bytes: &[u8]) {
    agent.socket.get_mut().write_all(bytes).unwrap();
}

/// A valid message, padded with a field that the hub does not know.
fn long_report(number: u128, padding: usize) -> Vec<u8> {
    let mut message = full_state(number).encode_to_vec();
    prost::encoding::bytes::encode(99, &vec![0; padding], &mut message);
    message
}

#[test]
fn a_socket_survives_a_truncated_message_and_takes_one_without_its_header_byte() {
    let rig = Rig::start();
    let mut agent = Agent::silent(&rig, &rig.production, 1);
    let message = full_state(1).encode_to_vec();
    agent.socket.send([&[0], &message[..30]].concat().into()).unwrap();
    assert_eq!(agent.receive().unwrap().error.unwrap().kind(), ErrorKind::BadRequest);
    agent.socket.send(message.into()).unwrap();
    assert_eq!(agent.receive().unwrap().error, None);
}

#[test]
fn a_message_may_come_in_fragments_with_pings_between_and_a_long_offer_arrives_whole() {
    let rig = Rig::start();
    let mut agent = Agent::silent(&rig, &rig.production, 1);
    for (index, fragment) in long_report(1, 40_000).chunks(4096).enumerate() {
        write(&mut agent, &[frame(if index == 0 { 0x02 } else { 0x00 }, fragment), frame(0x89, b"there?")].concat());
        assert_eq!(agent.socket.read().unwrap(), Frame::Pong("there?".into()));
    }
    write(&mut agent, &frame(0x80, &[]));
    assert_eq!(agent.receive().unwrap().instance_uid, full_state(1).instance_uid);
    let long = format!("{}#{}", config("2s"), "-".repeat(70_000));
    assert_eq!(body(&push(&mut rig.operator(), &[1], &long, || agent.apply()).1), long);
}

#[test]
fn messages_that_arrive_together_or_byte_by_byte_are_all_answered() {
    let rig = Rig::start();
    let mut agent = Agent::silent(&rig, &rig.production, 1);
    let paddings = [20_000, 0, 1000, 0, 70_000, 0];
    let together: Vec<_> =
        (1..).zip(paddings).flat_map(|(number, padding)| frame(0x82, &long_report(number, padding))).collect();
    write(&mut agent, &together);
    frame(0x82, &long_report(7, 0)).chunks(1).for_each(|byte| write(&mut agent, byte));
    for number in 1..=7 {
        assert_eq!(agent.receive().unwrap().instance_uid, full_state(number).instance_uid);
    }
}

#[test]
fn a_faulty_frame_closes_its_socket_with_the_code_for_it() {
    let rig = Rig::start();
    for (bytes, code) in [
        (header(0x82, MAX_BYTES + 1), 1009),
        ([frame(0x02, &[0]), header(0x80, MAX_BYTES)].concat(), 1009),
        ([frame(0x02, &[0]), header(0x80, u64::MAX)].concat(), 1009),
        (frame(0x81, b"text"), 1003),
        (frame(0x80, b"continues nothing"), 1002),
    ] {
        let mut agent = Agent::silent(&rig, &rig.production, 1);
        write(&mut agent, &bytes);
        let Ok(Frame::Close(Some(close))) = agent.socket.read() else { panic!("no close after {bytes:?}") };
        assert_eq!(u16::from(close.code), code, "after {bytes:?}");
    }
    Agent::join(&rig, 2).is_left_alone();
}

#[test]
fn only_so_many_long_messages_are_read_at_once_and_short_ones_never_wait() {
    let rig = Rig::start();
    let stall = |_| {
        let mut agent = Agent::silent(&rig, &rig.production, 0);
        write(&mut agent, &[frame(0x02, &[0; 20_000]), frame(0x89, &[])].concat());
        assert_eq!(agent.receive(), None);
        agent
    };
    let mut stalled: Vec<_> = (0..16).map(stall).collect();
    let mut waiting = Agent::silent(&rig, &rig.production, 1);
    write(&mut waiting, &frame(0x82, &long_report(1, 20_000)));
    assert_eq!(Agent::join(&rig, 2).tell(AgentToServer::default()).error, None);
    let patience = |agent: &Agent, span| agent.socket.get_ref().set_read_timeout(Some(span)).unwrap();
    patience(&waiting, Duration::from_millis(300));
    assert!(waiting.socket.read().is_err());
    stalled.pop();
    patience(&waiting, Duration::from_secs(20));
    assert_eq!(waiting.receive().unwrap().error, None);
}

#[test]
fn an_idle_socket_keeps_nothing_of_a_long_message() {
    let rig = Rig::start();
    let before = memory_mib(rig.process.id(), "VmRSS");
    let speak = |number| {
        let mut agent = Agent::silent(&rig, &rig.production, number);
        write(&mut agent, &frame(0x82, &long_report(number, 1 << 20)));
        assert_eq!(agent.receive().unwrap().error, None);
        agent
    };
    let _idle: Vec<_> = (1..=48).map(speak).collect();
    let grown = memory_mib(rig.process.id(), "VmRSS") - before;
    assert!(grown < 30.0 || cfg!(not(target_os = "linux")), "it grew by {grown} MiB");
}
