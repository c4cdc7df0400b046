//! A server on its HTTP endpoint, and a plain keep-alive client for it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};
use sluice::base::token::sha256_hex;

use super::{Answer, Client, Deployment, PATIENCE, PRINCIPAL, eventually, in_seconds, merged};

pub const TOKEN: &str = "sluice_marked-bearer-token";

/// An entry of `Authorization:Tokens`.
pub fn token(principal: &str, secret: &str) -> Value {
    json!({ "Principal": principal, "Sha256": sha256_hex(secret), "ExpiresAt": in_seconds(3600) })
}

pub struct Http {
    pub server: Client,
    /// Host and port.
    pub address: String,
    connection: Option<BufReader<TcpStream>>,
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    /// Lower-case.
    pub headers: String,
    pub body: String,
}

impl Http {
    /// Writes these settings, with [`TOKEN`] for [`PRINCIPAL`] unless they list tokens, and serves them on loopback.
    pub fn serve(deployment: &Deployment, settings: Value) -> Self {
        Self::serve_with(deployment, settings, &[])
    }

    pub fn serve_with(deployment: &Deployment, settings: Value, flags: &[&str]) -> Self {
        deployment.write(merged(json!({ "Authorization": { "Tokens": [token(PRINCIPAL, TOKEN)] } }), settings));
        let server = Client::spawn(deployment.command().args(["serve", "--http", "127.0.0.1:0"]).args(flags));
        let address = || Some(server.log().split_once("/api/mcp")?.0.rsplit_once("://")?.1.to_owned());
        eventually("the endpoint's address in the log", || address().is_some());
        Self { address: address().unwrap(), server, connection: None }
    }

    /// The server closes a connection that has been idle.
    pub fn reconnect(&mut self) {
        self.connection = None;
    }

    pub fn call(&mut self, secret: &str, tool: &str, arguments: Value) -> Answer {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": tool, "arguments": arguments } });
        let response = self.post(&[("Authorization", &format!("Bearer {secret}"))], &request.to_string());
        assert_eq!(response.status, 200, "{response:?}");
        Answer::of(&serde_json::from_str(&response.body).unwrap())
    }

    pub fn post(&mut self, headers: &[(&str, &str)], body: &str) -> Response {
        let host = (!headers.iter().any(|(name, _)| *name == "Host")).then_some(("Host", self.address.as_str()));
        let headers: String = headers.iter().chain(&host).map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let fixed =
            "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\nUser-Agent: tests/1\r\n";
        let request = format!("POST /api/mcp HTTP/1.1\r\n{fixed}{headers}Content-Length: {}\r\n\r\n{body}", body.len());
        let mut connection = self.connection.take().unwrap_or_else(|| {
            let socket = TcpStream::connect(&self.address).unwrap();
            socket.set_nodelay(true).unwrap();
            socket.set_read_timeout(Some(PATIENCE)).unwrap();
            BufReader::with_capacity(1 << 16, socket)
        });
        // A refusal may come before the whole body has been taken.
        connection.get_mut().write_all(request.as_bytes()).ok();
        let response = read_response(&mut connection);
        self.connection = (response.status == 200).then_some(connection);
        response
    }
}

fn read_response(connection: &mut BufReader<TcpStream>) -> Response {
    let line = |connection: &mut BufReader<TcpStream>| connection.lines().next().unwrap().unwrap();
    let status = line(connection).split(' ').nth(1).unwrap().parse().unwrap();
    let headers: Vec<_> =
        std::iter::repeat_with(|| line(connection).to_lowercase()).take_while(|line| !line.is_empty()).collect();
    let mut body = Vec::new();
    if let Some(length) = headers.iter().find_map(|header| header.strip_prefix("content-length: ")) {
        connection.take(length.parse().unwrap()).read_to_end(&mut body).unwrap();
    } else {
        loop {
            let length = u64::from_str_radix(&line(connection), 16).unwrap();
            connection.take(length).read_to_end(&mut body).unwrap();
            line(connection);
            if length == 0 {
                break;
            }
        }
    }
    Response { status, headers: headers.join("\n"), body: String::from_utf8(body).unwrap() }
}
