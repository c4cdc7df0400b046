//! A push must leave a collector every component that it uses.

use serde_json::json;
use sluice::otel::opamp::{AgentToServer, ConfigState};

use super::agent::{Agent, config, effective, full_state, status};
use super::operator::{ended, on_first, push, settle};
use super::rig::Rig;
use crate::support::{Answer, Client};

const ARCHIVE: &str = "exporters: {file/archive: {path: a}, debug: {verbosity: detailed}}";
const TO_ARCHIVE: &str = "service: {pipelines: {logs: {exporters: [debug, file/archive]}}}";

fn try_push(client: &mut Client, config: &str) -> Answer {
    client.call("fleet_push_config", on_first(json!({ "config": config, "dryRun": true })))
}

/// Applies a push as a supervisor does, over local files that hold [`config`].
fn merge_in(agent: &mut Agent, pushed: &str, state: ConfigState) {
    let applied = status(&agent.offer(), state, "");
    agent.tell(AgentToServer { effective_config: effective(&[("a", &config("1s")), ("b", pushed)]), ..applied });
}

#[test]
fn what_only_the_last_push_defined_cannot_be_dropped_while_it_is_used() {
    let mut rig = Rig::start();
    let (mut client, mut agent) = (rig.operator(), Agent::join(&rig, 1));
    let both = format!("{ARCHIVE}\n{TO_ARCHIVE}");
    let (_, ()) = push(&mut client, &[1], &both, || merge_in(&mut agent, &both, ConfigState::Applied));
    ended(&mut client, 1);
    try_push(&mut client, TO_ARCHIVE).ends("refused").says("it would lose exporters.file/archive, which");
    // The list goes with the push that set it, and the local files have their own `debug`.
    let unrelated = "processors: {batch: {timeout: 9s}}";
    assert_eq!(try_push(&mut client, unrelated).ends("dry_run").body().get("warnings"), None);
    try_push(&mut client, &format!("exporters: {{file/archive: {{}}}}\n{TO_ARCHIVE}")).ends("dry_run");

    // A record from 0.1.0 does not say what the local files define, so `debug` is in doubt.
    let mut restart = |rig: &mut Rig| {
        rig.restart();
        agent.reconnect(rig);
        agent.tell(AgentToServer {
            effective_config: effective(&[("a", &config("1s")), ("b", &both)]),
            ..full_state(1)
        });
        try_push(&mut rig.operator(), "service: {pipelines: {logs: {exporters: [debug]}}}")
    };
    restart(&mut rig).ends("dry_run");
    rig.kill();
    rig.database().execute("UPDATE collectors SET profile = json_remove(profile, '$.local')", []).unwrap();
    restart(&mut rig).ends("refused").says("exporters.debug");
}

#[test]
fn a_push_that_failed_is_replaced_too() {
    let rig = Rig::start();
    let (mut client, mut agent) = (rig.operator(), Agent::join(&rig, 1));
    push(&mut client, &[1], ARCHIVE, || merge_in(&mut agent, ARCHIVE, ConfigState::Failed));
    try_push(&mut client, TO_ARCHIVE).ends("refused").says("it would lose exporters.file/archive");
}

#[test]
fn the_only_pipelines_cannot_be_dropped() {
    let rig = Rig::start();
    let bare = AgentToServer { effective_config: effective(&[("", "extensions: {opamp: {}}")]), ..full_state(1) };
    let (mut client, mut agent) = (rig.operator(), Agent::join_as(&rig, &rig.production, 1, bare));
    settle(&mut client, &mut agent, &config("2s"));
    try_push(&mut client, "processors: {batch: {}}").ends("refused").says("it would lose service.pipelines");
}

#[test]
fn extensions_and_connectors_count_and_only_what_cannot_be_seen_is_a_warning() {
    let rig = Rig::start();
    let blind = AgentToServer { effective_config: None, ..full_state(2) };
    let _agents = [Agent::join(&rig, 1), Agent::join_as(&rig, &rig.production, 2, blind)];
    let mut client = rig.operator();
    try_push(&mut client, "service: {extensions: [pprof]}").ends("refused").says("extensions.pprof, which neither");
    let connected =
        "connectors: {count: {}}\nservice: {pipelines: {metrics: {receivers: [count], exporters: [debug]}}}";
    try_push(&mut client, connected).ends("dry_run").omits("local files");
    let unseen = on_first(json!({ "config": connected, "instanceIds": ["node-2"], "dryRun": true }));
    client
        .call("fleet_push_config", unseen)
        .ends("dry_run")
        .says("It leaves exporters.debug to the collector's local files");
}
