//! A hub or a Jaeger that is down, dies, hangs, babbles or floods: a true answer in time, and then recovery.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use axum::body::{Body, Bytes};
use futures_util::stream;
use serde_json::{Value, json};

use super::agent::{Agent, id};
use super::jaeger::{FakeJaeger, serve, span};
use super::rig::{Rig, unattended};
use crate::support::{Client, Deployment, eventually, memory_mib, merged};

#[derive(Clone, Copy)]
enum Behaviour {
    Forward(SocketAddr),
    /// Forwards, but hangs up instead of passing on the reply to a request that holds this text.
    LoseReply(SocketAddr, &'static str),
    Die,
    Hang,
    Babble,
}

/// Stands between a client and its backend.
struct Switch {
    url: String,
    state: Arc<Mutex<(Behaviour, Vec<TcpStream>)>>,
}

impl Switch {
    fn start(behaviour: Behaviour) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new((behaviour, Vec::new())));
        let shared = state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (behaviour, open) = &mut *shared.lock().unwrap();
                // A connection that hangs stays that way, as one through a dead router does.
                open.extend(client.try_clone().ok().filter(|_| !matches!(behaviour, Behaviour::Hang)));
                let (behaviour, shared) = (*behaviour, shared.clone());
                thread::spawn(move || behave(behaviour, client, || shared.lock().unwrap().0));
            }
        });
        Self { url, state }
    }

    /// Leaves the connections open, so that the next request on one meets the fault.
    fn spring(&self, fault: Behaviour) {
        self.state.lock().unwrap().0 = fault;
    }

    fn connections(&self) -> usize {
        self.state.lock().unwrap().1.len()
    }

    fn set(&self, behaviour: Behaviour) {
        let (current, open) = &mut *self.state.lock().unwrap();
        *current = behaviour;
        open.drain(..).for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
        // Lets the client notice, so that its next call meets the new behaviour.
        thread::sleep(std::time::Duration::from_millis(100));
    }
}

fn behave(behaviour: Behaviour, mut client: TcpStream, current: impl Fn() -> Behaviour) -> io::Result<()> {
    let mut chunk = [0; 8192];
    let (backend, fatal) = match behaviour {
        Behaviour::Forward(backend) => (backend, None),
        Behaviour::LoseReply(backend, fatal) => (backend, Some(fatal)),
        Behaviour::Die => return client.read(&mut chunk).and_then(|_| client.shutdown(Shutdown::Both)),
        Behaviour::Hang => return io::copy(&mut client, &mut io::sink()).map(drop),
        Behaviour::Babble => return client.write_all(&b"this is not HTTP/2 ".repeat(100)),
    };
    let mut backend = TcpStream::connect(backend)?;
    let (mut replies, mut back) = (backend.try_clone()?, client.try_clone()?);
    thread::spawn(move || io::copy(&mut replies, &mut back));
    while let length @ 1.. = client.read(&mut chunk)? {
        if let fault @ (Behaviour::Die | Behaviour::Hang) = current() {
            // Other frames, such as a late acknowledgement, are no call.
            if has_headers_frame(&chunk[..length]) {
                return if matches!(fault, Behaviour::Die) {
                    client.shutdown(Shutdown::Both)
                } else {
                    behave(fault, client, current)
                };
            }
        }
        if fatal.is_some_and(|fatal| String::from_utf8_lossy(&chunk[..length]).contains(fatal)) {
            client.shutdown(Shutdown::Both)?;
        }
        backend.write_all(&chunk[..length])?;
    }
    Ok(())
}

fn has_headers_frame(frames: &[u8]) -> bool {
    let [0, high, low, kind, ..] = *frames else { return false };
    kind == 1 || frames.get(9 + usize::from(u16::from_be_bytes([high, low]))..).is_some_and(has_headers_frame)
}

/// A gRPC server whose every reply is one message of these chunks.
fn replying(chunk: &[u8], count: usize) -> (tokio::runtime::Runtime, SocketAddr) {
    let header = Bytes::from([&[0], &u32::try_from(chunk.len() * count).unwrap().to_be_bytes()[..]].concat());
    let chunks = std::iter::once(header).chain(std::iter::repeat_n(Bytes::copy_from_slice(chunk), count));
    serve(axum::Router::new().fallback(async move || {
        ([("content-type", "application/grpc")], Body::from_stream(stream::iter(chunks.map(Ok::<_, io::Error>))))
    }))
}

fn holds_up(backend: SocketAddr, tool: &str, arguments: Value, launch: impl Fn(Value) -> Client) {
    let (flood, nonsense) = (replying(&[0; 1_000_000], 200), replying(&[0xff; 64], 1));
    let switch = Switch::start(Behaviour::Die);
    let mut client = launch(json!({ "Address": switch.url, "TimeoutSeconds": 2 }));
    let faults = [
        (Behaviour::Die, "unavailable"),
        (Behaviour::Hang, "timeout"),
        (Behaviour::Babble, "unavailable"),
        (Behaviour::Forward(nonsense.1), "unavailable"),
        (Behaviour::Forward(flood.1), "refused"),
    ];
    for (fault, code) in faults {
        switch.set(fault);
        client.call(tool, arguments.clone()).ends(code);
        switch.set(Behaviour::Forward(backend));
        client.call(tool, arguments.clone()).ends("ok");
    }
    stayed_small(&client);
}

fn stayed_small(client: &Client) {
    let peak = memory_mib(client.process.id(), "VmHWM");
    assert!(peak < 150.0 || cfg!(not(target_os = "linux")), "it took {peak} MiB");
}

#[test]
fn the_hubs_client_holds_up() {
    let rig = Rig::start();
    holds_up(rig.authority().parse().unwrap(), "fleet_health_summary", json!({}), |fleet| {
        rig.client(json!({ "Fleet": fleet }))
    });
}

#[test]
fn a_hub_that_dies_or_hangs_on_an_open_connection_is_used_again_on_a_new_one() {
    let rig = Rig::start();
    let working = Behaviour::Forward(rig.authority().parse().unwrap());
    let switch = Switch::start(working);
    let mut client = rig.client(json!({ "Fleet": { "Address": switch.url, "TimeoutSeconds": 2 } }));
    client.call("fleet_list_agents", json!({})).ends("ok");
    for (opened, (fault, code)) in (1..).zip([(Behaviour::Die, "unavailable"), (Behaviour::Hang, "timeout")]) {
        switch.spring(fault);
        client.call("fleet_list_agents", json!({})).ends(code);
        assert_eq!(switch.connections(), opened);
        switch.spring(working);
        client.call("fleet_list_agents", json!({})).ends("ok");
        assert_eq!(switch.connections(), opened + 1);
    }
}

#[test]
fn jaegers_client_holds_up() {
    let (jaeger, deployment) =
        (FakeJaeger::start("till", vec![vec![span(1, 1, 0, "sell", (0, 1))]], 1), Deployment::new(json!({})));
    holds_up(jaeger.address, "get_trace", json!({ "traceId": "1" }), |traces| {
        deployment.launch(json!({ "Traces": traces }))
    });
}

#[test]
fn a_trace_of_200_megabytes_is_read_in_part_and_says_so() {
    let jaeger = FakeJaeger::start("till", vec![vec![span(1, 1, 0, &"x".repeat(1_000_000), (0, 1))]], 200);
    let deployment = Deployment::new(json!({ "Traces": { "Address": jaeger.url(), "TimeoutSeconds": 60 } }));
    let mut client = deployment.launch(json!({}));
    assert_eq!(client.call("get_trace", json!({ "traceId": "1", "maxSpans": 1 })).body()["partial"], true);
    client.call("query_recent_traces", json!({ "serviceName": "till" })).ends("refused");
    stayed_small(&client);
}

#[test]
fn millions_of_empty_entries_from_jaeger_are_refused_undecoded() {
    let (_runtime, address) = replying(&[0x0a, 0x00].repeat(500_000), 15);
    let deployment = Deployment::new(json!({ "Traces": { "Address": format!("http://{address}") } }));
    let mut client = deployment.launch(json!({}));
    client.call("get_trace", json!({ "traceId": "1" })).ends("refused").says("list entries");
    stayed_small(&client);
}

#[test]
fn a_hub_that_is_down_at_start_is_used_once_it_is_up() {
    let mut rig = Rig::start();
    rig.kill();
    let mut client = rig.reader();
    client.call("fleet_list_agents", json!({})).ends("unavailable");
    rig.restart();
    client.call("fleet_list_agents", json!({})).ends("ok");
}

#[test]
fn a_change_whose_reply_is_lost_is_unknown_and_is_not_sent_again() {
    let rig = Rig::start();
    let mut agent = Agent::join(&rig, 1);
    // Only the call that applies a change names its author.
    let switch = Switch::start(Behaviour::LoseReply(rig.authority().parse().unwrap(), crate::support::PRINCIPAL));
    let mut client = rig.client(merged(unattended(), json!({ "Fleet": { "Address": switch.url } })));
    client
        .call("fleet_restart_agent", json!({ "environment": "production", "instanceIds": [id(1)] }))
        .ends("outcome_unknown");
    eventually("the hub to answer", || client.call("fleet_list_agents", json!({})).code.is_none());
    assert!(agent.order().command.is_some());
    agent.is_left_alone();
}
