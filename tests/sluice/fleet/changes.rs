//! What the three changes ask of the gate, and what they refuse.

use serde_json::{Value, json};
use sluice::otel::opamp::{self, AgentToServer, ServerToAgent};
use ssh_key::private::Ed25519Keypair;
use ssh_key::{HashAlg, LineEnding, PrivateKey};

use super::agent::{Agent, SUPERVISOR, body, config, described, full_state, health, id};
use super::operator::{ended, on_first, push, settle};
use super::rig::{CHANGES, Rig, unattended};
use crate::support::{Answer, eventually, grant, merged, mutation};

#[test]
fn only_the_setting_and_the_grant_together_waive_approval() {
    let rig = Rig::start();
    let mut agent = Agent::join(&rig, 1);
    for timeout in ["2s", "3s"] {
        settle(&mut rig.operator(), &mut agent, &config(timeout));
    }
    for (auto_approve, approval) in [(false, json!("None")), (true, Value::Null), (true, json!("Required"))] {
        let grant = merged(grant("fleet", "production", &CHANGES, &["*"]), json!({ "Approval": approval }));
        let mut client = rig.client(merged(mutation([grant]), json!({ "Fleet": { "AutoApprove": auto_approve } })));
        let push = client.call("fleet_push_config", on_first(json!({ "config": config("9s") })));
        push.ends("pending_approval").says(r"-    timeout: 3s\n+    timeout: 9s");
        client.call("fleet_rollback_config", on_first(json!({}))).ends("pending_approval").says("+    timeout: 2s");
        client.call("fleet_restart_agent", on_first(json!({}))).ends("pending_approval");
    }
    agent.is_left_alone();
}

#[test]
fn a_first_push_says_that_it_has_nothing_to_roll_back_to() {
    let rig = Rig::start();
    let _agent = Agent::join(&rig, 1);
    let mut client = rig.client(mutation([grant("fleet", "production", &CHANGES, &["*"])]));
    let proposal = client.call("fleet_push_config", on_first(json!({ "config": config("2s") })));
    proposal
        .ends("pending_approval")
        .says("nothing to roll back to")
        .omits("last good revision")
        .says("+    timeout: 2s");
    client.call("fleet_rollback_config", on_first(json!({}))).ends("refused").says("no earlier good revision");
}

#[test]
fn a_harmful_push_is_refused() {
    let rig = Rig::start();
    let (mut client, mut agent) = (rig.operator(), Agent::join(&rig, 1));
    let with = |more: &str| format!("{}{more}", config("2s"));
    let aliases: String = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect();
    let cases = [
        (String::new(), "empty"),
        ("# nothing\n".into(), "empty"),
        ("{}".into(), "empty"),
        ("receivers:\nservice: {}\n".into(), "empty"),
        (with("extensions: {basicauth: {password: '[masked]'}}"), "masked secret"),
        (with("extensions: {basicauth: {password: [masked]}}"), "masked secret"),
        (with("extensions: {basicauth: {password: '[REDACTED]'}}"), "masked secret"),
        (with("extensions: {basicauth: {password: [REDACTED]}}"), "masked secret"),
        (with("extensions: {db: {url: 'postgres://me:[masked]@db'}}"), "masked secret"),
        (with("extensions: {opamp: {server: {}}}"), "opamp extension"),
        (with("extensions: {opamp/other: {}}"), "opamp extension"),
        (with("extensions: {'opamp::server': {}}"), "opamp extension"),
        (with("  extensions: [opamp]"), "opamp extension"),
        (with("extensions::opamp: {}"), "is not a section"),
        (with("extensions:"), "must be a map"),
        (with("receivers: {}"), "not valid YAML"),
        ("a: [".into(), "not valid YAML"),
        (format!("a0: &a0 [x]\n{aliases}"), "not valid YAML"),
        (format!("a: &a {}\nb: [{}]", "x".repeat(200_000), "*a,".repeat(50)), "not valid YAML"),
        ("#".repeat(300_000), "larger than"),
        (config("2s").replace("[debug]", "[missing]"), "exporters.missing"),
        (config("2s").replace("  batch:", "  filter: {logs: {log_record: ['body = 1']}}\n  batch:"), "not valid OTTL"),
    ];
    for (config, why) in cases {
        push(&mut client, &[1], &config, || ()).0.ends("refused").says(why);
        assert_eq!(
            client.call("fleet_preview_config", on_first(json!({ "config": config }))).body()["wouldBeRefused"],
            true
        );
    }
    agent.is_left_alone();
}

#[test]
fn a_preview_by_id_needs_no_environment_and_a_push_does() {
    let rig = Rig::start();
    let _agents = [Agent::join(&rig, 1), Agent::join_as(&rig, &rig.staging, 2, full_state(2))];
    let mut client = rig.operator();
    let by_id = json!({ "config": config("2s"), "instanceIds": [id(1)] });
    let preview = client.call("fleet_preview_config", by_id.clone());
    assert_eq!(
        preview.says("+    timeout: 2s").body(),
        client.call("fleet_preview_config", on_first(by_id.clone())).body()
    );
    client.call("fleet_push_config", by_id).ends("bad_request");
    let mut preview = |targets| client.call("fleet_preview_config", merged(json!({ "config": config("2s") }), targets));
    preview(json!({ "instanceIds": [id(1), id(2)] })).ends("invalid_argument").says("production, staging");
    preview(json!({ "instanceIds": [id(2)], "environment": "production" })).ends("not_found");
    preview(json!({ "selector": { "tier": "edge" } })).ends("invalid_argument");
}

#[test]
fn a_preview_names_what_it_could_not_check_and_what_the_build_lacks() {
    let rig = Rig::start();
    let mut agent = Agent::join(&rig, 1);
    let listing =
        |kinds| AgentToServer { components: Some(opamp::Components { kinds, hash: vec![7] }), ..Default::default() };
    assert_eq!([(); 2].map(|()| agent.tell(listing(Default::default())).flags), [2, 0]);
    let otlp = opamp::Component { members: [("otlp".into(), Default::default())].into() };
    agent.tell(listing([("receivers".into(), otlp)].into()));
    let transform = "  transform: {log_statements: [{context: log, statements: ['flatten(body)']}]}\n  batch:";
    let preview = rig
        .reader()
        .call("fleet_preview_config", on_first(json!({ "config": config("2s").replace("  batch:", transform) })));
    preview.says("processors.transform.log_statements[0].statements[0]: the editor flatten is outside");
    preview.says("does not list exporters/debug, processors/batch, processors/transform: node-1");
    assert_eq!(preview.body()["wouldBeRefused"], false);
}

#[test]
fn it_says_why_a_collector_cannot_be_changed() {
    let rig = Rig::start();
    let mut client = rig.operator();
    let lacking = |number, bits: u64| {
        Agent::join_as(
            &rig,
            &rig.production,
            number,
            AgentToServer { capabilities: SUPERVISOR & !bits, ..full_state(number) },
        )
    };
    let _agents = [lacking(1, 0x2 | 0x400), lacking(2, 0x1000), lacking(3, 0x800), lacking(4, 0x800)];
    let mut busy = Agent::join(&rig, 5);
    drop(Agent::join(&rig, 6));
    eventually("it to be gone", || {
        client.call("fleet_get_agent", json!({ "instanceId": id(6) })).body()["status"] == "disconnected"
    });
    push(&mut client, &[5], &config("2s"), || busy.offer());
    let cases: [(&[u128], _); 5] = [
        (&[1], "takes no remote configuration"),
        (&[2], "would not say whether"),
        (&[3, 4], "one at a time"),
        (&[5], "revision 1 has not finished"),
        (&[6], "not connected"),
    ];
    for (numbers, why) in cases {
        push(&mut client, numbers, &config("3s"), || ()).0.ends("refused").says(why);
    }
    client.call("fleet_restart_agent", on_first(json!({}))).ends("refused").says("accepts_restart_command");
    client.call("fleet_get_agent", json!({ "instanceId": "node-1" })).says("takes no remote configuration");
}

#[test]
fn a_selector_is_judged_by_the_collectors_that_it_matches() {
    let rig = Rig::start();
    let mut agents: Vec<_> = (1..=11).map(|number| Agent::join(&rig, number)).collect();
    agents.push(Agent::join_as(&rig, &rig.staging, 12, full_state(12)));
    let restart = |environment, selector| json!({ "environment": environment, "selector": selector, "dryRun": true });
    let mut client = rig.operator();
    client.call("fleet_restart_agent", restart("production", json!({ "tier": "edge" }))).ends("too_many_targets");
    client.call("fleet_restart_agent", restart("staging", json!({ "tier": "edge" }))).ends("not_authorized");
    client.call("fleet_restart_agent", restart("production", json!({}))).ends("bad_request");
    client.call("fleet_restart_agent", restart("production", json!({ "teir": "edge" }))).ends("not_found").says("tier");
    client.call("fleet_restart_agent", on_first(json!({ "instanceIds": [id(12)] }))).ends("not_found");

    let mut narrow = rig.client(mutation([grant("fleet", "production", &CHANGES, &[&id(2)])]));
    narrow
        .call("fleet_restart_agent", restart("production", json!({ "host.name": "node-2" })))
        .ends("dry_run")
        .says(&id(2));
    narrow.call("fleet_restart_agent", restart("production", json!({ "host.name": "node-3" }))).ends("not_authorized");
    agents.iter_mut().for_each(Agent::is_left_alone);
}

#[test]
fn a_name_is_judged_by_the_one_collector_that_has_it() {
    let rig = Rig::start();
    let named = |token, number, name: &str| {
        Agent::join_as(
            &rig,
            token,
            number,
            AgentToServer { description: described(&[("host.name", name)]), ..full_state(number) },
        )
    };
    let mut agents = [
        Agent::join(&rig, 1),
        Agent::join(&rig, 2),
        named(&rig.staging, 3, "node-1"),
        named(&rig.production, 4, &id(9)),
    ];
    let mut client = rig.client(mutation([grant("fleet", "production", &CHANGES, &[&id(1), &id(9), "node-2"])]));
    let mut restart = |ids: &[&str]| client.call("fleet_restart_agent", on_first(json!({ "instanceIds": ids })));
    assert_eq!(restart(&["node-1", &id(1)]).ends("pending_approval").body()["targets"], json!([id(1)]));
    restart(&["node-2"]).ends("not_authorized");
    restart(&["node-1", &id(2)]).ends("not_authorized");
    restart(&[&id(9)]).ends("not_found");
    restart(&["nod-1"]).ends("not_found").says("node-1");
    restart(&[]).ends("bad_request");

    agents[1].tell(AgentToServer { description: described(&[("host.name", "node-1")]), ..Default::default() });
    restart(&["node-1"]).ends("invalid_argument").says(&id(1)).says(&id(2));
    agents[0].tell(AgentToServer { description: described(&[("host.name", "renamed")]), ..Default::default() });
    restart(&["node-1"]).ends("not_authorized");
    let preview = client.call("fleet_preview_config", json!({ "config": config("2s"), "instanceIds": ["renamed"] }));
    assert_eq!(preview.body()["targets"][0]["id"], id(1));
    agents.iter_mut().for_each(Agent::is_left_alone);
}

#[test]
fn a_restart_goes_alone_and_once_and_shows_in_a_new_start_time() {
    let rig = Rig::start();
    let (mut client, mut agent) = (rig.operator(), Agent::join(&rig, 1));
    let call = client.begin_call("fleet_restart_agent", on_first(json!({})));
    let alone = ServerToAgent {
        instance_uid: full_state(1).instance_uid,
        command: Some(opamp::Restart {}),
        ..Default::default()
    };
    assert_eq!(agent.order(), alone);
    let mut restarted = health(None);
    restarted.health.as_mut().unwrap().start_unix_nanos += 1_000_000_000;
    agent.tell(restarted);
    Answer::of(&client.response(call)).ends("changed");
    client.call("fleet_restart_agent", on_first(json!({}))).ends("accepted").says("startedAt");
    assert_eq!(agent.order(), alone);
    agent.is_left_alone();
}

#[test]
fn a_token_for_reading_changes_nothing() {
    let rig = Rig::start();
    let mut agent = Agent::join(&rig, 1);
    let token = rig.deployment.run(&["hub", "token", "new", "viewer", "--read"]).stdout;
    let mut client = rig.client(merged(unattended(), json!({ "Fleet": { "Token": token.trim() } })));
    assert_eq!(client.call("fleet_list_agents", json!({})).items().len(), 1);
    push(&mut client, &[1], &config("2s"), || ()).0.ends("backend_denied");
    client.call("fleet_restart_agent", on_first(json!({}))).ends("backend_denied");
    agent.is_left_alone();
}

#[test]
fn an_approved_push_runs_unless_the_collector_has_moved_on() {
    let rig = Rig::start();
    let mut agent = Agent::join(&rig, 1);
    let key = PrivateKey::from(Ed25519Keypair::from_seed(&[1; 32]));
    let approvers = json!([{ "Name": "second", "PublicKey": key.public_key().to_openssh().unwrap() }]);
    let settings = mutation([grant("fleet", "production", &CHANGES, &["*"])]);
    let mut client = rig.client(merged(settings, json!({ "Authorization": { "Approvers": approvers } })));
    let [first, second] = [config("2s"), config("3s")].map(|config| {
        let proposal = client.call("fleet_push_config", on_first(json!({ "config": config })));
        let id = proposal.body()["actionId"].as_str().unwrap();
        let document = rig.deployment.run(&["approvals", "export", id, "-o", "-"]).stdout;
        let signature = key.sign("sluice-approval", HashAlg::Sha512, document.as_bytes()).unwrap();
        std::fs::write(rig.deployment.home().join("work/signature"), signature.to_pem(LineEnding::LF).unwrap())
            .unwrap();
        rig.deployment.run(&["approvals", "import", id, "signature"]).exits(0);
        json!({ "actionId": id })
    });

    let call = client.begin_call("actions_run", first);
    assert_eq!(body(&agent.apply()), config("2s"));
    Answer::of(&client.response(call)).ends("accepted");
    assert_eq!(ended(&mut client, 1)["state"], "succeeded");
    client.call("actions_run", second).ends("refused").says("changed since the preview");
    agent.is_left_alone();
}
