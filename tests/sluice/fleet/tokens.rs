//! The hub's tokens, its TLS, and its command line.

use serde_json::json;
use sluice::otel::opamp::AgentToServer;
use tokio_tungstenite::tungstenite::Message as Frame;

use super::agent::{Agent, config, described, full_state, open};
use super::operator::settle;
use super::rig::Rig;
use crate::support::Deployment;

#[test]
fn a_token_is_stored_hashed_and_its_revocation_ends_its_connections_until_it_is_replaced() {
    let rig = Rig::start();
    let token = |arguments: &[&str]| rig.deployment.run(&[&["hub", "token"], arguments].concat());
    let secret = token(&["new", "lab", "--collector", "lab"]).exits(0).stdout.trim().to_owned();
    token(&["new", "lab", "--read"]).exits(1).says("exists");
    token(&["new", "all", "--collector", "*"]).exits(1).says("letters, digits");
    token(&["new", "roleless"]).exits(2);
    token(&["list"]).says("collector in lab").omits(&secret);
    for file in std::fs::read_dir(rig.deployment.home().join("state/hub")).unwrap() {
        let bytes = std::fs::read(file.unwrap().path()).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&bytes).contains(&secret));
    }
    rig.client(json!({ "Fleet": { "Token": secret } })).call("fleet_list_agents", json!({})).ends("backend_denied");

    let mut agent = Agent::join_as(&rig, &secret, 1, full_state(1));
    token(&["revoke", "lap"]).exits(1).says("'lab'");
    token(&["revoke", "lab"]).exits(0);
    agent.send(AgentToServer::default());
    assert!(matches!(agent.socket.read(), Ok(Frame::Close(_))));
    assert!(open(&rig, &secret).is_err());

    let mut client = rig.reader();
    client.call("fleet_list_agents", json!({})).ends("ok");
    token(&["revoke", "agent"]).exits(0);
    client.call("fleet_list_agents", json!({})).ends("backend_denied");

    let [secret, own] = [["lab", "--collector=lab"], ["agent", "--read"]]
        .map(|[name, role]| token(&["new", name, role]).exits(0).stdout.trim().to_owned());
    let _agent = Agent::join_as(&rig, &secret, 1, full_state(1));
    client.call("fleet_list_agents", json!({})).ends("backend_denied");
    let listed = rig.client(json!({ "Fleet": { "Token": own } })).call("fleet_list_agents", json!({}));
    assert_eq!(listed.items()[0]["status"], "healthy");
}

#[test]
fn the_token_fixes_the_environment_whatever_a_collector_reports() {
    let mut rig = Rig::start();
    let description = described(&[("deployment.environment.name", "production")]);
    let _boaster = Agent::join_as(&rig, &rig.staging, 2, AgentToServer { description, ..full_state(2) });
    assert_eq!(rig.reader().call("fleet_list_agents", json!({})).items()[0]["environment"], "staging");

    settle(&mut rig.operator(), &mut Agent::join(&rig, 1), &config("2s"));
    rig.restart();
    let mut impostor = Agent::silent(&rig, &rig.staging, 1);
    assert!(impostor.tell(full_state(1)).error.unwrap().message.contains("another environment"));
    impostor.is_left_alone();
}

#[test]
fn off_loopback_the_hub_and_its_client_both_insist_on_tls() {
    let deployment = Deployment::new(json!({}));
    deployment.run(&["hub", "--listen", "0.0.0.0:0"]).exits(1).says("needs TLS");
    deployment.write(json!({ "Fleet": { "Address": "http://hub.invalid:4320", "Token": "MARKED" } }));
    deployment.run(&[]).exits(4).says("must be https").omits("MARKED");
}

#[test]
fn over_tls_the_certificate_is_checked() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str| {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let path = folder.path().join(name);
        std::fs::write(&path, made.cert.pem() + &made.signing_key.serialize_pem()).unwrap();
        path.to_str().unwrap().to_owned()
    };
    let (own, other) = (write("own.pem"), write("other.pem"));
    let rig = Rig::with(&["--certificate", &own]);
    assert!(rig.address.starts_with("https://"));
    let summary = |authority| {
        rig.client(json!({ "Fleet": { "CertificateAuthority": authority } })).call("fleet_health_summary", json!({}))
    };
    assert_eq!(summary(&own).body()["status"], "unknown");
    summary(&other).ends("unavailable").says("certificate");
}

#[test]
fn a_second_hub_on_the_same_folder_is_refused() {
    Rig::start().deployment.run(&["hub", "--listen", "127.0.0.1:0"]).exits(1).says("Another hub");
}
