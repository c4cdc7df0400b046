//! The floor under a tool: the very bytes that it sends to PostgreSQL, sent again at once on bare sockets.

use std::collections::BTreeMap;
use std::io::{BufReader, Read, Write, copy, sink};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use crate::cluster::CLUSTER;

/// The messages that were sent after each greeting, which names a database.
pub type Recording = BTreeMap<Vec<u8>, Vec<u8>>;

fn connect(greeting: &[u8]) -> TcpStream {
    let mut socket = TcpStream::connect(("127.0.0.1", CLUSTER.port)).unwrap();
    socket.set_nodelay(true).unwrap();
    socket.write_all(greeting).unwrap();
    socket
}

/// A proxy that keeps what its clients send.
pub struct Recorder {
    pub port: u16,
    sent: Arc<Mutex<Recording>>,
}

impl Recorder {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let recorder = Self { port: listener.local_addr().unwrap().port(), sent: Arc::default() };
        let sent = recorder.sent.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let sent = sent.clone();
                thread::spawn(move || relay(client, &sent));
            }
        });
        recorder
    }

    /// Waits a moment first, for the ROLLBACK that follows an answer.
    pub fn take(&self) -> Recording {
        thread::sleep(Duration::from_millis(20));
        std::mem::take(&mut self.sent.lock().unwrap())
    }
}

fn relay(mut client: TcpStream, sent: &Mutex<Recording>) {
    let mut buffer = [0; 65536];
    let length = client.read(&mut buffer).unwrap();
    let greeting = buffer[..length].to_vec();
    let mut server = connect(&greeting);
    client.set_nodelay(true).unwrap();
    let (mut replies, mut back) = (server.try_clone().unwrap(), client.try_clone().unwrap());
    thread::spawn(move || copy(&mut replies, &mut back));
    while let Ok(length @ 1..) = client.read(&mut buffer) {
        sent.lock().unwrap().entry(greeting.clone()).or_default().extend(&buffer[..length]);
        server.write_all(&buffer[..length]).unwrap();
    }
    server.shutdown(std::net::Shutdown::Both).ok();
}

/// An open connection to each database of a recording.
pub struct Direct(Vec<Replay>);

struct Replay {
    socket: BufReader<TcpStream>,
    messages: Vec<u8>,
    /// How many of them end in a ReadyForQuery.
    requests: usize,
}

impl Direct {
    pub fn open(recording: Recording) -> Self {
        let replays = recording.into_iter().map(|(greeting, messages)| {
            let (mut rest, mut requests) = (messages.as_slice(), 0);
            while !rest.is_empty() {
                requests += usize::from(matches!(skip_message(&mut rest), b'Q' | b'S'));
            }
            let mut replay =
                Replay { socket: BufReader::with_capacity(1 << 16, connect(&greeting)), messages, requests };
            replay.await_ready();
            replay
        });
        Self(replays.collect())
    }

    pub fn repeat(&mut self) {
        self.0.iter().for_each(|replay| replay.socket.get_ref().write_all(&replay.messages).unwrap());
        self.0.iter_mut().for_each(|replay| (0..replay.requests).for_each(|_| replay.await_ready()));
    }
}

impl Replay {
    fn await_ready(&mut self) {
        while let kind @ ..b'Z' | kind @ b'a'.. = skip_message(&mut self.socket) {
            assert_ne!(kind, b'E', "PostgreSQL refused a recorded statement");
        }
    }
}

/// Gives its kind.
fn skip_message(from: &mut impl Read) -> u8 {
    let mut header = [0; 5];
    from.read_exact(&mut header).unwrap();
    let [kind, length @ ..] = header;
    copy(&mut from.take(u64::from(u32::from_be_bytes(length)) - 4), &mut sink()).unwrap();
    kind
}
