//! The stdio transport: both protocol styles, bad input, cancellation, floods and shutdown.

use std::io::Write;

use serde_json::{Value, json};
use sluice::demo::chronicle::{EVENT_LOG, Event, Fault, shop};

use super::{allowing, incident, job, trail};
use crate::support::{Answer, Client, Deployment, PATIENCE, eventually, memory_mib, within};

#[test]
fn a_client_of_2026_needs_no_handshake() {
    let (_chronicle, deployment) = incident();
    deployment.write(allowing());
    let mut server = Client::spawn(&mut deployment.command());
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": { "name": "modern", "version": "2" },
    });
    assert!(server.request("server/discover", json!({ "_meta": meta }))["result"].to_string().contains("2026-07-28"));
    assert!(server.request("tools/list", json!({ "_meta": meta }))["result"]["tools"].is_array());
    let mut call = |name, arguments| {
        Answer::of(&server.request("tools/call", json!({ "name": name, "arguments": arguments, "_meta": meta })))
    };
    call("list_jobs", json!({})).says(&job());
    call("delete_job", json!({ "jobId": job() })).ends("not_authorized");
    server.close();
    assert_eq!(trail(&deployment)[0]["client"], "modern 2");
}

#[test]
fn tools_are_listed_without_asking_a_backend() {
    let (chronicle, deployment) = incident();
    assert!(!deployment.launch(allowing()).tools().is_empty());
    assert_eq!((chronicle.take_calls().len(), chronicle.tokens_issued()), (0, 0));
}

#[test]
fn structured_content_keeps_stored_numbers_exact() {
    let (chronicle, deployment) = incident();
    let exact = r#"{"Total":0.10000000000000000001}"#;
    chronicle.world().namespace(shop::STORE, shop::NAMESPACE).sequence(EVENT_LOG).append(Event::new(
        shop::CHARGED,
        "exact",
        exact,
    ));
    let mut server = deployment.launch(json!({}));
    server.begin_call("get_events", json!({ "eventSourceId": "exact" }));
    assert!(server.read_line().unwrap().split_once("structuredContent").unwrap().1.contains(exact));
}

#[test]
fn bad_input_gets_an_error_and_the_server_goes_on() {
    let mut server = Deployment::new(json!({})).launch(json!({}));
    let call = |arguments: &str| {
        format!(r#"{{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{{"name":"list_jobs","arguments":{{"status":{arguments}}}}}}}"#).into_bytes()
    };
    for (line, code, id) in [
        (b"not json".to_vec(), -32700, Value::Null),
        (b"\xff\xfe".to_vec(), -32700, Value::Null),
        (b"[1]".to_vec(), -32600, Value::Null),
        (call(r#""\ud800""#), -32700, "a".into()),
        (call(&format!("{}{}", "[".repeat(5_000), "]".repeat(5_000))), -32700, "a".into()),
        (call(&format!(r#""{}""#, "x".repeat(9 << 20))), -32600, "a".into()),
    ] {
        server.write(&[b"\r\n", &line[..], b"\r\n"].concat());
        let reply = server.receive();
        assert_eq!((&reply["error"]["code"], &reply["id"]), (&code.into(), &id));
        assert_eq!(server.request("ping", json!({}))["result"], json!({}));
    }
}

#[test]
fn requests_that_were_piped_in_are_answered_before_the_exit() {
    let deployment = Deployment::new(json!({}));
    let mut server = deployment.launch(json!({}));
    server.write(br#"{"jsonrpc":"2.0","id":9,"method":"tools/call","params":{"name":"describe_permissions"}}"#);
    assert!(server.close().success());
    Answer::of(&server.response(9)).says("ReadOnly");
    deployment.run(&[]).exits(0);
}

#[test]
fn cancelling_a_read_stops_its_backend_call() {
    let (chronicle, deployment) = incident();
    let mut server = deployment.launch(json!({}));
    chronicle.inject_once("AllJobs", Fault::Hang);
    let id = server.begin_call("list_jobs", json!({}));
    eventually("the call to arrive", || chronicle.hanging() == 1);
    server.cancel(id);
    eventually("the call to stop", || chronicle.hanging() == 0);
    server.call("audit_query", json!({})).says(r#""outcome":"cancelled""#);
}

#[test]
fn cancelling_a_change_that_was_sent_does_not_lose_its_outcome() {
    let (chronicle, deployment) = incident();
    let mut server = deployment.launch(allowing());
    chronicle.inject_once("StopJob", Fault::Delay(std::time::Duration::from_millis(200)));
    let id = server.begin_call("stop_job", json!({ "jobId": job() }));
    eventually("the record", || !trail(&deployment).is_empty());
    server.cancel(id);
    eventually("the outcome", || trail(&deployment).last().unwrap()["outcome"] == "changed");
}

#[cfg(unix)]
#[test]
fn it_exits_cleanly_while_a_backend_hangs() {
    let (chronicle, deployment) = incident();
    chronicle.inject("AllJobs", Fault::Hang);
    let close = |server: &mut Client| drop(server.take_input());
    let terminate = |server: &mut Client| {
        assert!(std::process::Command::new("kill").arg(server.process.id().to_string()).status().unwrap().success())
    };
    for end in [close, terminate] {
        let mut server = deployment.launch(json!({}));
        server.begin_call("list_jobs", json!({}));
        eventually("the call to arrive", || chronicle.hanging() == 1);
        end(&mut server);
        assert!(within(PATIENCE, server.process.id(), || server.process.wait()).unwrap().success());
        assert_eq!(
            trail(&deployment).pop().unwrap()["outcome"],
            "cancelled",
            "it did not wait for the call's deadline"
        );
        eventually("the call to stop", || chronicle.hanging() == 0);
    }
}

#[test]
fn stdout_is_protocol_alone_even_at_trace_level_with_nobody_reading_stderr() {
    let (_chronicle, deployment) = incident();
    deployment.write(allowing());
    let mut server = Client::spawn_with_unread_log(deployment.command().args(["--log", "trace"]));
    server.initialize();
    for _ in 0..2_500 {
        server.call("delete_job", json!({ "jobId": job() })).ends("not_authorized");
    }
    server.call("list_jobs", json!({})).ends("ok");
    assert!(server.close().success());
    assert_eq!(server.read_line(), None);
}

#[cfg(target_os = "linux")]
#[test]
fn a_flood_of_pipelined_calls_is_all_answered_and_audited_in_flat_memory() {
    const CALLS: u32 = 10_000;
    let deployment = Deployment::new(json!({}));
    let mut server = deployment.launch(json!({}));
    let mut input = std::io::BufWriter::new(server.take_input());
    let writer = std::thread::spawn(move || {
        for id in 100..100 + CALLS {
            writeln!(
                input,
                r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"describe_permissions"}}}}"#
            )
            .unwrap();
        }
        input.into_inner().unwrap()
    });
    let peaks = [CALLS / 4, CALLS / 4 * 3].map(|count| {
        (0..count).for_each(|_| assert!(server.read_line().unwrap().contains("ReadOnly")));
        memory_mib(server.process.id(), "VmHWM")
    });
    drop(writer.join());
    server.close();
    assert!(peaks[1] - peaks[0] < 6.0, "{peaks:?}");
    assert_eq!(deployment.run(&["audit", "verify", "--json"]).json()["records"], CALLS);
}

#[test]
fn files_serve_as_stdin_and_stdout_too() {
    let deployment = Deployment::new(json!({}));
    let [requests, replies] = ["requests", "replies"].map(|name| deployment.home().join(name));
    let params =
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "a", "version": "1" } });
    std::fs::write(
        &requests,
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params }).to_string(),
    )
    .unwrap();
    let (input, output) = (std::fs::File::open(requests).unwrap(), std::fs::File::create(&replies).unwrap());
    assert!(deployment.command().stdin(input).stdout(output).status().unwrap().success());
    assert!(std::fs::read_to_string(replies).unwrap().contains(r#""name":"sluice""#));
}

#[test]
fn a_list_in_place_of_a_request_or_its_params_calls_no_tool() {
    let deployment = Deployment::new(json!({}));
    let mut server = deployment.launch(json!({}));
    for line in [
        r#"["2.0",7,"tools/call",{"name":"describe_permissions"}]"#,
        r#"{"jsonrpc":"2.0","id":8,"method":"tools/call","params":[null,"describe_permissions",{}]}"#,
    ] {
        server.write(format!("{line}\n").as_bytes());
        assert!(server.receive()["error"].is_object(), "{line}");
    }
}
