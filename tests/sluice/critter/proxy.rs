//! Stands between Sluice and the test cluster, and misbehaves on request.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use super::cluster::CLUSTER;

/// What happens when Sluice next sends something.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    None,
    Closes,
    Hangs,
    Garbage,
    /// One row of 200 MB.
    Floods,
    /// A COMMIT gets through, and its reply does not.
    LosesCommitReply,
}

pub struct Proxy {
    pub port: u16,
    fault: Arc<Mutex<Fault>>,
}

impl Proxy {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), fault: Arc::new(Mutex::new(Fault::None)) };
        let fault = proxy.fault.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let fault = fault.clone();
                thread::spawn(move || relay(client, &fault));
            }
        });
        proxy
    }

    pub fn set(&self, fault: Fault) {
        *self.fault.lock().unwrap() = fault;
    }
}

fn relay(mut client: TcpStream, fault: &Mutex<Fault>) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", CLUSTER.port))?;
    [&client, &server].iter().try_for_each(|socket| socket.set_nodelay(true))?;
    let (mut replies, mut back) = (server.try_clone()?, client.try_clone()?);
    thread::spawn(move || std::io::copy(&mut replies, &mut back));
    let mut buffer = [0; 16384];
    while let Ok(length @ 1..) = client.read(&mut buffer) {
        let (sent, fault) = (&buffer[..length], *fault.lock().unwrap());
        match fault {
            Fault::Closes => break,
            Fault::Hangs => {}
            Fault::Garbage => client.write_all(b"\x07\x00\x00\x00\x09jumbl\xff\xff\xff\xff\xff\xfe")?,
            Fault::Floods => {
                client.write_all(&[&b"D"[..], &200_000_004_u32.to_be_bytes()].concat())?;
                (0..2000).try_for_each(|_| client.write_all(&[0; 100_000])).ok();
            }
            Fault::LosesCommitReply if sent.ends_with(b"commit\0") => {
                client.shutdown(Shutdown::Both)?;
                return server.write_all(sent);
            }
            Fault::None | Fault::LosesCommitReply => server.write_all(sent)?,
        }
    }
    server.shutdown(Shutdown::Both)?;
    client.shutdown(Shutdown::Both)
}
