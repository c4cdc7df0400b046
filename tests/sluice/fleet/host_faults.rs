//! A disk that is full, and a log that nobody reads.
#![cfg(target_os = "linux")]

use std::io::{self, Write};
use std::process::Command;

use serde_json::json;

use super::agent::{Agent, config};
use super::operator::{push, settle};
use super::rig::{Rig, unattended};
use crate::support::{Client, WITH_FILLABLE_DISK, eventually, fill_disk, free_disk};

/// While the disk of that process is full, a push fails with these words and reads go on. Then it works.
fn sends_nothing_while_full(rig: &Rig, mut client: Client, pid: u32, words: &[&str]) {
    let mut agent = Agent::join(rig, 1);
    client.call("fleet_list_agents", json!({})).ends("ok");
    fill_disk(pid);
    let (failure, ()) = push(&mut client, &[1], &config("2s"), || ());
    for expected in words {
        failure.ends("unavailable").says(expected);
    }
    assert_eq!(client.call("fleet_list_agents", json!({})).items().len(), 1);
    free_disk(pid);
    agent.is_left_alone();
    assert!(client.call("config_history_list", json!({})).items().is_empty());
    settle(&mut client, &mut agent, &config("3s"));
}

#[test]
fn a_hub_whose_disk_is_full_says_so_and_sends_nothing() {
    let mut rig = Rig::start();
    rig.restart_as(rig.deployment.command_through(&WITH_FILLABLE_DISK), "off");
    sends_nothing_while_full(&rig, rig.operator(), rig.process.id(), &["the hub's disk", "Nothing was sent"]);
}

#[test]
fn a_server_whose_disk_is_full_sends_no_push() {
    let rig = Rig::start();
    rig.deployment.write(rig.settings(unattended()));
    let client = Client::launch(&mut rig.deployment.command_through(&WITH_FILLABLE_DISK));
    let pid = client.process.id();
    sends_nothing_while_full(&rig, client, pid, &["Nothing was sent"]);
}

#[test]
fn a_hub_whose_log_nobody_reads_rolls_out_and_stops() {
    let (_unread, mut log) = io::pipe().unwrap();
    let mut rig = Rig::start();
    let mut command = rig.deployment.command();
    command.stderr(log.try_clone().unwrap());
    // More than a pipe holds, so the hub's first line already finds it full.
    std::thread::spawn(move || log.write_all(&vec![0; 2 << 20]));
    rig.restart_as(command, "trace");
    settle(&mut rig.operator(), &mut Agent::join(&rig, 1), &config("2s"));
    assert!(Command::new("kill").arg(rig.process.id().to_string()).status().unwrap().success());
    eventually("the hub to stop", || rig.process.try_wait().unwrap().is_some());
    assert!(rig.process.wait().unwrap().success());
}
