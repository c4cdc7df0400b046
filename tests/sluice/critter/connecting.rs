//! TLS, credentials and rights, and what `sluice doctor` says of them.

use serde_json::json;

use super::cluster::{CERTIFICATE_ROLE, CLUSTER, PASSWORD_ROLE, TLS_ROLE, unused_port};
use super::fixture::{Fixture, id};
use super::served::{Served, deployment, granted};

fn served_at(fixture: &Fixture, more: &str) -> Served {
    Served::with(fixture, json!({ "ConnectionString": format!("{};{more}", fixture.connection_string()) }))
}

#[test]
fn each_ssl_mode_checks_what_it_promises() {
    let fixture = Fixture::new();
    fixture.sql(&format!("create role {TLS_ROLE} login superuser; create role {CERTIFICATE_ROLE} login superuser"));
    let file = |name: &str| CLUSTER.folder.join(name).display().to_string();
    let (root, stranger) = (file("root.crt"), file("client.crt"));
    let identity = format!("Username={CERTIFICATE_ROLE};SSL Mode=Require");
    for (more, ending) in [
        ("SSL Mode=Disable".to_owned(), "backend_denied"),
        ("SSL Mode=Prefer".to_owned(), "ok"),
        ("SSL Mode=Require".to_owned(), "ok"),
        (format!("SSL Mode=Require;Root Certificate={stranger}"), "unavailable"),
        (format!("SSL Mode=VerifyCA;Root Certificate={root}"), "ok"),
        ("SSL Mode=VerifyCA".to_owned(), "unavailable"),
        (format!("SSL Mode=VerifyFull;Root Certificate={root}"), "unavailable"),
        (format!("SSL Mode=VerifyFull;Root Certificate={root};Host=localhost"), "ok"),
        (identity.clone(), "backend_denied"),
        (format!("{identity};SSL Certificate={};SSL Key={}", file("client.crt"), file("client.key")), "ok"),
    ] {
        let answer = served_at(&fixture, &format!("Username={TLS_ROLE};{more}")).call("list_document_types", json!({}));
        assert_eq!(answer.ending(), ending, "{more}: {}", answer.text);
    }
    let untrusted = served_at(&fixture, &format!("SSL Mode=VerifyFull;Root Certificate={root}"));
    untrusted.deployment.run(&["doctor"]).says("TLS").says("Root Certificate");
}

#[test]
fn the_next_host_is_tried_when_one_is_down() {
    let hosts = format!("Host=127.0.0.1:{},127.0.0.1", unused_port());
    served_at(&Fixture::new(), &hosts).call("list_document_types", json!({})).ends("ok");
}

#[test]
#[cfg(unix)]
fn a_folder_as_the_host_means_a_unix_socket() {
    let socket = format!("Host={};SSL Mode=Require", CLUSTER.folder.display());
    let mut served = served_at(&Fixture::new(), &socket);
    served.call("query_events", json!({})).says(r#""totalCount":100"#);
    served.deployment.run(&["doctor"]).says("not encrypted, on this machine");
}

#[test]
fn doctors_grants_are_all_that_a_role_needs() {
    let fixture = Fixture::new();
    fixture.sql(&format!(
        "create role {PASSWORD_ROLE} login password 'Right-one'; select fixture.dead_letter(1), fixture.scheduled(2);
         update bus.wolverine_nodes set health_check = now() - interval '1 hour'"
    ));
    let mut wrong = served_at(&fixture, &format!("Username={PASSWORD_ROLE};Password=Wrong-one"));
    wrong.call("query_events", json!({})).ends("backend_denied");
    wrong.deployment.run(&["doctor"]).says("password authentication failed").omits("Wrong-one");

    let mut served = served_at(&fixture, &format!("Username={PASSWORD_ROLE};Password=Right-one"));
    served.call("query_events", json!({})).ends("backend_denied");
    let report = served.deployment.run(&["doctor", "--json"]).omits("Right-one").stdout.replace("\\\"", "\"");
    let grants: Vec<_> =
        report.split("GRANT ").skip(1).map(|rest| format!("GRANT {};", rest.split(';').next().unwrap())).collect();
    fixture.sql(&grants.concat());
    served.deployment.run(&["doctor"]).says("it can read every table").says("it can make every change");
    served.call("get_service_health", json!({})).says(r#""partial":false"#);
    served.call("replay_dead_letters", json!({ "ids": [id(1)] })).ends("accepted");
    served.call("cancel_scheduled_message", json!({ "id": id(2) })).ends("changed");
    served.call("pause_projection", json!({ "projectionName": "Manifest" })).ends("accepted");
    served.call("pause_recurring_schedule", json!({ "scheduleName": "cash-up" })).ends("accepted");

    fixture.sql("alter table events.mt_events enable row level security");
    served.call("query_events", json!({})).ends("backend_denied");
    served.deployment.run(&["doctor"]).says("BYPASSRLS");
}

#[test]
fn a_faulty_setting_is_named_without_its_value() {
    let service = json!({ "ConnectionString": "Host=a;Username=b;Password=Half;Secret=x", "TenantConnectionTemplate": "Host=a;Username=b;Password=Half" });
    let deployment = deployment(service);
    deployment.write(granted("*"));
    deployment
        .run(&[])
        .says("Services:ferries:ConnectionString")
        .says("part 4")
        .says("{database}")
        .omits("Half")
        .omits("Secret");
}
