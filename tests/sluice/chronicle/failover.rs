use serde_json::json;
use sluice::demo::chronicle::{Fault, Release, Simulator, shop};

use super::deployment;
use super::front::name_server;
use crate::support::Client;

/// Simulators that call themselves 16.40.0, 16.40.1 and so on.
fn cluster<const N: usize>() -> [Simulator; N] {
    std::array::from_fn(|index| {
        let mut world = shop::calm();
        world.version = Some(format!("16.40.{index}"));
        Simulator::start(Release::V16, world).unwrap()
    })
}

fn listing(hosts: &[Simulator]) -> String {
    format!(
        "chronicle://{}",
        hosts.iter().map(|host| format!("127.0.0.1:{}", host.port())).collect::<Vec<_>>().join(",")
    )
}

#[track_caller]
fn is_served_by(client: &mut Client, index: usize) {
    assert_eq!(client.call("get_server_version", json!({})).body()["version"], format!("16.40.{index}"));
}

#[test]
fn the_next_host_takes_over_without_a_failed_call() {
    let mut hosts = cluster::<3>();
    hosts[0].stop();
    let deployment = deployment(&listing(&hosts));
    let mut client = deployment.launch(json!({}));
    is_served_by(&mut client, 1);
    hosts[1].inject("AllJobs", Fault::Drop);
    client.call("list_jobs", json!({})).ends("ok");
    is_served_by(&mut client, 2);
    hosts[0].restart().unwrap();
    hosts[2].stop();
    is_served_by(&mut client, 0);
}

#[test]
fn a_host_that_only_closed_an_idle_connection_is_kept() {
    let mut hosts = cluster::<2>();
    let deployment = deployment(&listing(&hosts));
    let mut client = deployment.launch(json!({}));
    is_served_by(&mut client, 0);
    hosts[0].restart().unwrap();
    std::thread::sleep(std::time::Duration::from_millis(500));
    is_served_by(&mut client, 0);
}

#[test]
fn a_host_that_hangs_is_passed_over() {
    let hosts = cluster::<3>();
    hosts[0].inject("", Fault::Hang);
    let deployment = deployment(&listing(&hosts));
    deployment.write(json!({ "CallTimeoutSeconds": 3 }));
    let mut client = Client::launch(deployment.command().env("CHRONICLE_CONNECT_TIMEOUT_SECONDS", "2"));
    is_served_by(&mut client, 1);
    hosts[1].inject("", Fault::Hang);
    client.call("list_jobs", json!({})).ends("timeout");
    is_served_by(&mut client, 2);
}

#[test]
fn srv_hosts_go_by_priority_then_weight() {
    let mut hosts = cluster::<3>();
    let records = vec![[20, 90, hosts[2].port()], [10, 1, hosts[1].port()], [10, 50, hosts[0].port()]];
    let deployment = deployment(&format!("chronicle+srv://shop.test?srvNameServer={}", name_server(records)));
    let mut client = deployment.launch(json!({}));
    for (index, host) in hosts.iter_mut().enumerate() {
        is_served_by(&mut client, index);
        host.stop();
    }
    client.call("list_jobs", json!({})).ends("unavailable");
}

#[test]
fn an_srv_name_without_records_is_unavailable() {
    let deployment = deployment(&format!("chronicle+srv://other.test?srvNameServer={}", name_server(Vec::new())));
    deployment.launch(json!({})).call("list_jobs", json!({})).ends("unavailable").says("other.test");
}
