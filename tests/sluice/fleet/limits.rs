//! What bounds the memory that collectors' messages take.

use std::io::{Read, Write};

use prost::Message;
use sluice::otel::opamp::{AgentToServer, Description, ErrorKind, ServerToAgent};
use sluice::otel::otlp::{self, KeyValue};

use super::agent::{Agent, full_state};
use super::rig::Rig;
use crate::support::{eventually, memory_mib};
use sluice::demo::fleet::batch;

#[test]
fn an_export_of_too_many_entries_is_refused_undecoded_and_a_full_batch_is_not() {
    let rig = Rig::start();
    let peak = || memory_mib(rig.process.id(), "VmHWM");
    let before = peak();
    let empty_records = batch("till", std::iter::repeat_n((), 2_000_000)).encode_to_vec();
    let (status, why) = rig.post("/v1/logs", &rig.production, "", &empty_records);
    assert_eq!((status, &*String::from_utf8_lossy(&why)), (413, "the limit is 262144 list entries in one message"));
    assert!(!cfg!(target_os = "linux") || peak() - before < 40.0, "from {before} to {} MiB", peak());

    let span = otlp::Span { attributes: vec![KeyValue::text("a", "b"); 30], ..Default::default() };
    let full = batch("till", std::iter::repeat_n(span, 8192)).encode_to_vec();
    assert_eq!(rig.post("/v1/traces", &rig.production, "", &full).0, 200);
}

#[test]
fn a_report_of_too_many_entries_is_refused_on_either_transport() {
    let rig = Rig::start();
    let description = Some(Description { other: vec![KeyValue::default(); 70_000], ..Default::default() });
    let crowded = AgentToServer { description, ..full_state(1) }.encode_to_vec();
    let mut agent = Agent::silent(&rig, &rig.production, 1);
    agent.socket.send(crowded.clone().into()).unwrap();
    let polled = ServerToAgent::decode(&*rig.post("/v1/opamp", &rig.production, "", &crowded).1).unwrap();
    for error in [agent.receive().unwrap(), polled].map(|reply| reply.error.unwrap()) {
        assert_eq!(error.kind(), ErrorKind::BadRequest);
        assert!(error.message.contains("65536 list entries"), "{}", error.message);
    }
    assert_eq!(agent.tell(full_state(1)).error, None);
}

#[test]
fn only_so_many_long_bodies_are_read_at_once() {
    let rig = Rig::start();
    let stall = |path: &str| {
        let mut stream = rig.dial();
        let head = format!(
            "POST {path} HTTP/1.1\r\nHost: hub\r\nAuthorization: Bearer {}\r\nExpect: 100-continue\r\n\
             Content-Type: application/x-protobuf\r\nContent-Length: 100000\r\n\r\n",
            rig.production
        );
        stream.write_all(head.as_bytes()).unwrap();
        let mut status = [0; 12];
        stream.read_exact(&mut status).unwrap();
        (String::from_utf8_lossy(&status[9..]).into_owned(), stream)
    };
    let mut stalled = Vec::new();
    for path in ["/v1/logs", "/v1/opamp"] {
        for expected in ["100"; 16].into_iter().chain(["503"]) {
            let (status, stream) = stall(path);
            assert_eq!(status, expected, "{path}");
            stalled.push(stream);
        }
    }
    assert_eq!(rig.post("/v1/opamp", &rig.production, "", &full_state(1).encode_to_vec()).0, 200);
    drop(stalled);
    eventually("a turn to be free", || stall("/v1/logs").0 == "100");
}
