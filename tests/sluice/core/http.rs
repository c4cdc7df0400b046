//! The HTTP endpoint: tokens, the same gate for each request, and its refusals.

use std::io::{Read, Write};
use std::sync::Arc;

use serde_json::{Value, json};
use sluice::base::tls::{Trust, client_config};
use sluice::demo::chronicle::shop;

use super::{amended, incident, job, trail};
use crate::support::http::{Http, TOKEN, token};
use crate::support::{Deployment, PRINCIPAL, in_seconds, merged};

const LIST: &str = r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#;

fn status(http: &mut Http, headers: &[(&str, &str)], body: &str) -> u16 {
    http.post(&[&[("Authorization", &*format!("Bearer {TOKEN}"))], headers].concat(), body).status
}

fn with_tokens(tokens: Value) -> Value {
    json!({ "Authorization": { "Tokens": tokens } })
}

#[test]
fn a_missing_unknown_expired_or_revoked_token_gets_401_even_to_list_tools() {
    let deployment = Deployment::new(json!({}));
    let mut http = Http::serve(&deployment, json!({}));
    let entry = token(PRINCIPAL, TOKEN);
    let digest = format!("Bearer {}", entry["Sha256"].as_str().unwrap());
    for headers in
        [&[][..], &[("Authorization", "Bearer other")], &[("Authorization", TOKEN)], &[("Authorization", &digest)]]
    {
        let response = http.post(headers, LIST);
        assert!(response.status == 401 && response.headers.contains("www-authenticate: bearer"), "{response:?}");
    }
    for text in [
        deployment.text(with_tokens(json!([merged(entry.clone(), json!({ "ExpiresAt": in_seconds(-1) }))]))),
        deployment.text(json!({ "Authorization": { "Tokens": [entry], "RevokedPrincipals": [PRINCIPAL] } })),
        deployment.text(with_tokens(json!([entry, token("other", TOKEN)]))),
        deployment.text(json!({ "Authorization": { "Principal": PRINCIPAL } })),
        "{".into(),
    ] {
        assert_eq!(status(&mut http, &[], LIST), 200);
        std::fs::write(deployment.file(), text).unwrap();
        assert_eq!(status(&mut http, &[], LIST), 401);
        deployment.write(with_tokens(json!([entry])));
    }
    assert!(!http.server.log().contains(TOKEN));
}

#[test]
fn each_token_has_its_own_grants_budget_and_records() {
    let (chronicle, deployment) = incident();
    let team = amended(json!({ "Tokens": [token(PRINCIPAL, TOKEN), token("visitor", "other")] }));
    let mut http = Http::serve(&deployment, merged(team, json!({ "Limits": { "ReadsPerMinute": 2 } })));
    http.call("other", "stop_job", json!({ "jobId": job() })).ends("not_authorized");
    http.call(TOKEN, "stop_job", json!({ "jobId": job() })).ends("changed");
    http.call("other", "audit_query", json!({})).says("visitor").omits(PRINCIPAL);
    http.call("other", "list_jobs", json!({})).ends("ok");
    http.call("other", "list_jobs", json!({})).ends("rate_limited");
    http.call(TOKEN, "list_jobs", json!({})).ends("ok");
    assert_eq!(chronicle.commands().len(), 1);
    let sending = &trail(&deployment)[1];
    assert_eq!([&sending["principal"], &sending["client"], &sending["outcome"]], [PRINCIPAL, "tests/1", "sending"]);
}

#[test]
fn a_proposal_belongs_to_the_token_that_made_it() {
    let (_chronicle, deployment) = incident();
    let tokens = json!([token(PRINCIPAL, TOKEN), token("visitor", "other")]);
    let mut http =
        Http::serve(&deployment, merged(super::with_grant(json!({ "Approval": "Required" })), with_tokens(tokens)));
    let action = json!({ "actionId": http.call(TOKEN, "stop_job", json!({ "jobId": job() })).ends("pending_approval").json["actionId"] });
    http.call(TOKEN, "actions_get_status", action.clone()).says("pending");
    http.call("other", "actions_get_status", action).ends("not_found");
}

#[test]
fn an_answer_that_follows_progress_has_structured_content_too() {
    let (chronicle, deployment) = incident();
    *chronicle.world().namespace(shop::STORE, shop::NAMESPACE).sequence(sluice::demo::chronicle::EVENT_LOG) =
        shop::log(6_000);
    let params = json!({ "name": "run_ad_hoc_projection", "arguments": { "eventTypes": shop::STARTED }, "_meta": { "progressToken": 1 } });
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }).to_string();
    let stream =
        Http::serve(&deployment, json!({})).post(&[("Authorization", &format!("Bearer {TOKEN}"))], &request).body;
    let events: Vec<Value> = stream
        .lines()
        .filter_map(|line| line.strip_prefix("data: "))
        .map(|data| serde_json::from_str(data).unwrap())
        .collect();
    assert_eq!(events[0]["method"], "notifications/progress");
    crate::support::Answer::of(events.last().unwrap()).ends("ok");
}

#[test]
fn foreign_hosts_and_origins_and_large_bodies_are_refused() {
    let deployment = Deployment::new(
        json!({ "Http": { "AllowedHosts": ["sluice.example"], "AllowedOrigins": ["https://console.example"] } }),
    );
    let mut http = Http::serve(&deployment, json!({}));
    for (header, expected) in [
        (("Host", "sluice.example"), 200),
        (("Host", "other.example"), 403),
        (("Origin", "https://console.example"), 200),
        (("Origin", "https://console.example:8443"), 403),
        (("Origin", "https://other.example"), 403),
        (("Origin", "http://localhost:6274"), 200),
        (("Origin", "null"), 403),
    ] {
        assert_eq!(status(&mut http, &[header], LIST), expected, "{header:?}");
    }
    assert_eq!(status(&mut http, &[], &format!("{LIST}{}", " ".repeat(4 << 20))), 413);
    assert_eq!(status(&mut http, &[], LIST), 200);
}

#[test]
fn it_does_not_start_without_a_token_or_off_loopback_without_tls() {
    let deployment = Deployment::new(json!({}));
    deployment.run(&["serve", "--http", "127.0.0.1:0"]).exits(4).says("Authorization:Tokens");
    deployment.write(with_tokens(json!([token(PRINCIPAL, TOKEN)])));
    deployment.run(&["serve", "--http", "0.0.0.0:0"]).exits(4).says("Http:Certificate").says("Http:AllowedHosts");
    deployment
        .write(merged(with_tokens(json!([token(PRINCIPAL, TOKEN)])), json!({ "Http": { "BehindTlsProxy": true } })));
    deployment.run(&["serve", "--http", "0.0.0.0:0"]).exits(4).omits("Http:Certificate");
}

#[test]
fn it_serves_tls_with_a_token_that_the_command_made() {
    let deployment = Deployment::new(json!({ "Http": { "Certificate": "server.pem" } }));
    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    std::fs::write(
        deployment.file().with_file_name("server.pem"),
        identity.cert.pem() + &identity.signing_key.serialize_pem(),
    )
    .unwrap();
    let http = Http::serve(&deployment, json!({}));
    let made = deployment.run(&["token", "new", "newcomer", "--for", "1h", "--json"]).exits(0).json();
    let secret = made["token"].as_str().unwrap();
    assert_eq!(made["saved"]["reached"][0]["pid"], http.server.process.id());
    assert!(!std::fs::read_to_string(deployment.file()).unwrap().contains(secret));

    let config =
        client_config(Trust { authorities: vec![identity.cert.der().clone()], ..Trust::default() }, None).unwrap();
    let session = rustls::ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap()).unwrap();
    let mut stream = rustls::StreamOwned::new(session, std::net::TcpStream::connect(&http.address).unwrap());
    write!(stream, "{}\r\n{LIST}", head(secret, LIST)).unwrap();
    let mut status_line = [0; 12];
    stream.read_exact(&mut status_line).unwrap();
    assert_eq!(&status_line, b"HTTP/1.1 200");
}

#[test]
fn a_token_that_is_withdrawn_while_its_request_arrives_reads_nothing() {
    let (_chronicle, deployment) = incident();
    let http = Http::serve(&deployment, json!({}));
    let body = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_events"}}"#;
    let mut socket = std::net::TcpStream::connect(&http.address).unwrap();
    write!(socket, "{}Expect: 100-continue\r\nConnection: close\r\n\r\n", head(TOKEN, body)).unwrap();
    socket.read_exact(&mut [0; "HTTP/1.1 100 Continue".len()]).unwrap();
    deployment.write(with_tokens(json!([token("other", "other")])));
    socket.write_all(body.as_bytes()).unwrap();
    assert!(std::io::read_to_string(socket).unwrap().contains("not_authenticated"));
}

/// A request's headers, without the empty line that ends them.
fn head(secret: &str, body: &str) -> String {
    let fixed = "Host: localhost\r\nContent-Type: application/json\r\nAccept: application/json, text/event-stream";
    format!("POST /api/mcp HTTP/1.1\r\n{fixed}\r\nAuthorization: Bearer {secret}\r\nContent-Length: {}\r\n", body.len())
}
