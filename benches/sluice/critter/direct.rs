//! The floor under a tool: the very bytes that it sends to PostgreSQL, sent again at once on a bare socket.

use std::io::{BufReader, Read, Write, copy, sink};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use crate::cluster::CLUSTER;

fn connect() -> TcpStream {
    let socket = TcpStream::connect(("127.0.0.1", CLUSTER.port)).unwrap();
    socket.set_nodelay(true).unwrap();
    socket
}

/// A proxy that keeps what its clients send.
pub struct Recorder {
    pub port: u16,
    sent: Arc<Mutex<Vec<u8>>>,
}

impl Recorder {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let recorder = Self { port: listener.local_addr().unwrap().port(), sent: Arc::default() };
        let sent = recorder.sent.clone();
        thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let (mut server, sent, mut buffer) = (connect(), sent.clone(), [0; 16384]);
                let (mut replies, mut back) = (server.try_clone().unwrap(), client.try_clone().unwrap());
                thread::spawn(move || copy(&mut replies, &mut back));
                thread::spawn(move || {
                    while let Ok(length @ 1..) = client.read(&mut buffer) {
                        sent.lock().unwrap().extend(&buffer[..length]);
                        server.write_all(&buffer[..length]).unwrap();
                    }
                });
            }
        });
        recorder
    }

    /// Waits a moment first, for the ROLLBACK that follows an answer.
    pub fn take(&self) -> Vec<u8> {
        thread::sleep(Duration::from_millis(20));
        std::mem::take(&mut self.sent.lock().unwrap())
    }
}

pub struct Direct {
    socket: BufReader<TcpStream>,
    messages: Vec<u8>,
    /// How many of them end in a ReadyForQuery.
    requests: usize,
}

impl Direct {
    pub fn open(database: &str, messages: Vec<u8>) -> Self {
        let (mut rest, mut requests) = (messages.as_slice(), 0);
        while !rest.is_empty() {
            requests += usize::from(matches!(skip_message(&mut rest), b'Q' | b'S'));
        }
        let mut direct = Self { socket: BufReader::with_capacity(1 << 16, connect()), messages, requests };
        let greeting = format!("\0\x03\0\0user\0postgres\0database\0{database}\0\0");
        direct
            .socket
            .get_ref()
            .write_all(&[&(greeting.len() as u32 + 4).to_be_bytes(), greeting.as_bytes()].concat())
            .unwrap();
        direct.await_ready();
        direct
    }

    pub fn repeat(&mut self) {
        self.socket.get_ref().write_all(&self.messages).unwrap();
        (0..self.requests).for_each(|_| self.await_ready());
    }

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
