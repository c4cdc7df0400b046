//! Wherever a secret is planted, and however it is spelled, it is neither shown nor taken in a push.

use std::cell::RefCell;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;
use serde_json::json;
use sluice::otel::opamp::AgentToServer;

use super::agent::{Agent, effective, id};
use super::operator::on_first;
use super::rig::Rig;
use crate::support::seeded;

/// In what follows `§` is the secret, and `¤` a text that holds it.
const SECRETS: &[&str] = &["HUSH1", "[HUSH1]", "(HUSH1)+", "*HUSH1*", "$1HUSH", "a-zHUSH?", "xxxHUSH", "redactedHUSH"];
const TEXTS: &[&str] = &[
    "https://x.example/c?sig=§",
    "Server=db;Password=§;",
    "[password=§]",
    r#"[{"name":"a","token":"§"}]"#,
    r#"["amqp://u:§@mq/"]"#,
    "Basic HUSH+Q",
    r"token=\S+ password=§",
    r"password=§ token=\S+",
    "Authorization: Bearer §",
];
const PLACES_OF_TEXTS: &[&str] = &["note: ¤", "url_pattern: ¤", "blocked_values: [¤]", "# was ¤"];
const STATEMENTS: &[&str] = &[
    r#"set(attributes["c"], ¤)"#,
    r#"set(attributes["c"], ¤) where IsMatch(body, "a")"#,
    r#"replace_pattern(body, ¤, "")"#,
    r#"replace_pattern(body, "a", ¤)"#,
    r#"IsMatch(body, "a") or body == ¤"#,
    r#"set(body, "auth:\nBearer HUSH1")"#,
    r#"set(body, "password\t=HUSH1")"#,
];
const SETTINGS: &[&str] = &[
    "password: '§'",
    "password: 'Token §'",
    "password: '${env:P:-§}'",
    "datasource_key: '§'",
    "data_source_key: '§'",
    "resource_key: '§'",
    "api:\n  key: '§'",
    "api: {key: '§'}",
    "headers:\n  x-team: '§'",
    "headers:\n  key: '§'\n  action: '${env:A}'",
    "headers: {key: '${env:K}', value: '${env:V}', x-team: '§'}",
    "headers: {name: '§', value: '${env:V}'}",
    "headers:\n  - name: x-team\n    value: '§'",
    "headers: [{key: accept, value: json, x-team: '§'}]",
    "headers: [{key: x-team, from_context: team, default_value: '§'}]",
    "headers:\n  - '§'",
    "otlp/b::headers: {x-team: '§'}",
    "headers_setter::headers: {x-team: '§'}",
    "cors: {allowed_headers: {x-team: '§'}}",
    "header_extraction: {headers: ['x-team=§']}",
    "actions:\n  - key: db.password\n    value: '§'",
];
/// Masking never sees these, but a proposal would keep them.
const LEFT_OUT: &[&str] = &[
    "<<: {password: '§'}\npassword: ${env:P}",
    "<<: [{password: '${env:P}'}, {password: '§'}]",
    "api: {<<: {key: '§'}, key: '${env:K}'}",
    "headers: {<<: {x-team: '§'}, x-team: '${env:T}'}",
    "actions: [{key: token, <<: {value: '§'}, value: '${env:T}'}]",
    "headers:\n  accept: json\n# a note\n  # x-team: §",
    "headers:\n#   x-team: §",
    "headers: # x-team: §",
    "# password: |\n#   §",
    "actions:\n  - key: token\n    # value: §",
];

fn settings() -> impl Strategy<Value = String> {
    let planted = |places| (select(places), select(SECRETS)).prop_map(|(place, it): (&str, _)| place.replace('§', it));
    let quoted = move |places| {
        (select(places), planted(TEXTS))
            .prop_map(|(place, text): (&str, _)| place.replace('¤', &json!(text).to_string()))
    };
    let commented = (planted(SETTINGS), select(&["# ", "#", "## "][..]))
        .prop_map(|(setting, sign)| setting.lines().map(|line| format!("{sign}{line}\n")).collect());
    prop_oneof![
        planted(SETTINGS),
        planted(LEFT_OUT),
        commented,
        quoted(PLACES_OF_TEXTS),
        quoted(STATEMENTS).prop_map(|statement| format!("statements: ['{statement}']")),
    ]
}

#[test]
fn a_planted_secret_is_never_shown_nor_accepted() {
    let rig = Rig::start();
    let parties = RefCell::new((rig.operator(), Agent::join(&rig, 1)));
    let check = |setting: &str, secret: &str| {
        let (client, agent) = &mut *parties.borrow_mut();
        let config = format!("exporters:\n  a:\n    kept: visible\n    {}\n", setting.replace('\n', "\n    "));
        agent.tell(AgentToServer { effective_config: effective(&[("", &config)]), ..Default::default() });
        client.call("fleet_get_agent", json!({ "instanceId": id(1) })).says("visible").omits(secret);
        let refusal = client.call("fleet_push_config", on_first(json!({ "config": config, "dryRun": true })));
        refusal.ends("refused").says("stored with the proposal").omits(secret);
    };
    for scheme in ["splunk", "Api-Token", "Bearer"] {
        check(&format!("password: {scheme}"), scheme);
    }
    let outcome = TestRunner::new(seeded(300)).run(&settings(), |setting| {
        check(&setting, "HUSH");
        Ok(())
    });
    outcome.unwrap();
}
