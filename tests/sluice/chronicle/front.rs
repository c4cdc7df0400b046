//! What can stand before a simulator: a proxy with other TLS settings, and a name server.

use std::net::UdpSocket;
use std::sync::Arc;

use rustls::ServerConfig;
use sluice::base::grpc::{Address, Stream};
use sluice::base::tls::{Checks, Trust, client_config};
use sluice::demo::chronicle::Simulator;
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};
use tokio_rustls::TlsAcceptor;

/// Takes connections with this TLS configuration, or without TLS, and passes them on.
pub struct Proxy {
    pub address: String,
    _runtime: Runtime,
}

impl Proxy {
    pub fn before(chronicle: &Simulator, tls: Option<ServerConfig>) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let trusting = client_config(Trust { checks: Checks::Nothing, ..Trust::default() }, None).unwrap();
        let behind = Address { host: "127.0.0.1".into(), port: chronicle.port(), tls: Some(trusting.into()) };
        let acceptor = tls.map(|config| TlsAcceptor::from(Arc::new(config)));
        runtime.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let (acceptor, behind) = (acceptor.clone(), behind.clone());
                tokio::spawn(async move {
                    let mut near: Box<dyn Stream> = match acceptor {
                        Some(acceptor) => Box::new(acceptor.accept(socket).await?),
                        None => Box::new(socket),
                    };
                    tokio::io::copy_bidirectional(&mut near, &mut behind.connect("h2").await?).await
                });
            }
        });
        Self { address, _runtime: runtime }
    }
}

/// Answers queries for `_chronicle._tcp.shop.test` with these `[priority, weight, port]` on 127.0.0.1, and gives its address.
pub fn name_server(records: Vec<[u16; 3]>) -> String {
    const NAME: &[u8] = b"\x0a_chronicle\x04_tcp\x04shop\x04test\0";
    const TARGET: &[u8] = b"\x03127\x010\x010\x011\0";
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_read_timeout(Some(std::time::Duration::from_secs(30))).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        let mut query = [0; 1024];
        while let Ok((_, asker)) = socket.recv_from(&mut query) {
            let name_length = query[12..].iter().position(|byte| *byte == 0).unwrap() + 1;
            let question = &query[12..12 + name_length + 4];
            let known = if question.starts_with(NAME) { &records[..] } else { &[] };
            let mut reply = [&query[..2], &[0x85, 0x80, 0, 1, 0, known.len() as u8, 0, 0, 0, 0], question].concat();
            for record in known {
                // The question's name, type SRV, class IN, no time to live, and the length of what follows.
                reply.extend([0xc0, 12, 0, 33, 0, 1, 0, 0, 0, 0, 0, 6 + TARGET.len() as u8]);
                reply.extend(record.iter().flat_map(|number| number.to_be_bytes()).chain(TARGET.iter().copied()));
            }
            socket.send_to(&reply, asker).unwrap();
        }
    });
    address
}
