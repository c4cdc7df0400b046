//! Secrets stay out of answers, and out of pushes.

use serde_json::json;
use sluice::otel::opamp::AgentToServer;

use super::agent::{Agent, body, config, described, effective, full_state, health, id};
use super::operator::{ended, on_first, push, settle};
use super::rig::{CHANGES, Rig};
use crate::support::{Answer, PRINCIPAL, grant, mutation};

#[test]
fn secrets_are_masked_in_files_of_any_name_and_references_are_kept() {
    let rig = Rig::start();
    let yaml = "# MARKED\nexporters:\n  datadog: {api: {key: MARKED, site: example.org}}\n  otlp/token:\n    endpoint: https://me:MARKED@backend\n    \
        headers: {x-team: MARKED, authorization: 'Bearer ${env:OTLP_TOKEN}'}\n    tls: {key_pem: MARKED}\n  \
        sql: {datasource: 'me:MARKED@tcp(db)/x', password: '${env:DB:-MARKED}', url: 'pg://me:${env:DB}@db'}\n\
        extensions: {basicauth: {htpasswd: {file: users.txt, inline: 'me:MARKED'}}}\n\
        processors: {attributes: {actions: [{key: api_token, value: MARKED}, {key: region, value: north}]}}\n";
    let files = [("collector.yaml", yaml), ("raw", r#"{"secret": "MARKED"}"#), ("../notes.ini", "phrase MARKED")];
    let first = AgentToServer {
        effective_config: effective(&files),
        description: described(&[("host.name", "node-1"), ("access_token", "MARKED")]),
        health: health(Some("cannot reach amqp://me:MARKED@broker")).health,
        ..full_state(1)
    };
    let _agent = Agent::join_as(&rig, &rig.production, 1, first);
    let mut client = rig.reader();
    let answer = client.call("fleet_get_agent", json!({ "instanceId": id(1) }));
    for kept in [
        "collector.yaml",
        "../notes.ini",
        "example.org",
        "@backend",
        "${env:OTLP_TOKEN}",
        "me:${env:DB}@db",
        "north",
        "users.txt",
        "@broker",
    ] {
        answer.says(kept).omits("MARKED");
    }
    client.call("fleet_health_summary", json!({})).says("@broker").omits("MARKED");
    client
        .call("fleet_preview_config", json!({ "config": "password: MARKED\n  : [" }))
        .says("not valid YAML")
        .omits("MARKED");
}

#[test]
fn every_header_is_masked_and_no_mask_hides_the_logic_of_ottl() {
    let rig = Rig::start();
    let yaml = r#"
exporters: {a: {headers: {x-profile: MARKED, type: MARKED}, "headers::x-team": MARKED, headers_list: x-team=MARKED}}
processors:
  filter: {logs: {log_record: ['IsMatch(body, "cookie: \"MARKED") or true']}}
  transform: {log_statements: ['set(log.attributes["password"], "MARKED") where log.body == "kept"']}
"#;
    let first = AgentToServer { effective_config: effective(&[("", yaml)]), ..full_state(1) };
    let _agent = Agent::join_as(&rig, &rig.production, 1, first);
    rig.reader().call("fleet_get_agent", json!({ "instanceId": id(1) })).says("true").says("kept").omits("MARKED");
}

#[test]
fn a_refusal_names_each_masked_key() {
    let rig = Rig::start();
    let _agent = Agent::join(&rig, 1);
    let masks = "extensions: {auth: {password: [masked], token: '[REDACTED]', users: [{url: 'pg://me:[masked]@db'}]}}";
    let (refusal, _) = push(&mut rig.operator(), &[1], &format!("{}{masks}", config("2s")), || ());
    for key in ["password", "token", "users[0].url"] {
        refusal.ends("refused").says(&format!("at extensions.auth.{key}"));
    }
    refusal.says("${env:NAME}").omits("[masked]");
}

#[test]
fn a_rollback_restores_secrets_that_no_answer_shows() {
    let rig = Rig::start();
    let (mut client, mut agent, mut other) = (rig.operator(), Agent::join(&rig, 1), Agent::join(&rig, 2));
    let secretive = config("2s").replace("debug: {}", "debug: {headers: {x-team: MARKED}}");
    settle(&mut client, &mut agent, &config("2s"));
    settle(&mut client, &mut agent, &config("3s"));
    // As 0.1.0 stored a push.
    rig.database().execute("UPDATE revisions SET body = ? WHERE number = 1", [&secretive]).unwrap();
    let elsewhere = on_first(json!({ "instanceIds": [id(2)], "revision": 1 }));
    client.call("fleet_rollback_config", elsewhere).ends("refused").says("never succeeded on node-2");
    client.call("fleet_rollback_config", on_first(json!({ "dryRun": true }))).says("x-team").omits("MARKED");

    let call = client.begin_call("fleet_rollback_config", on_first(json!({ "reason": "latency rose" })));
    assert_eq!(body(&agent.apply()), secretive);
    Answer::of(&client.response(call)).omits("MARKED");
    let rollout = ended(&mut client, 3);
    assert_eq!(
        [&rollout["copyOf"], &rollout["author"], &rollout["reason"]],
        [&json!(1), &json!(PRINCIPAL), &json!("latency rose")]
    );
    assert!(!rollout.to_string().contains("MARKED"));
    let history = client.all_items("config_history_list", json!({ "instanceId": "node-1", "limit": 2 }));
    assert_eq!(history.iter().map(|item| item["revision"].as_u64().unwrap()).collect::<Vec<_>>(), [3, 2, 1]);
    assert!(client.call("config_history_list", json!({ "instanceId": id(2) })).items().is_empty());
    client.call("audit_query", json!({ "limit": 1000 })).says("fleet_rollback_config").omits("MARKED");
    other.is_left_alone();
}

#[test]
fn a_push_with_a_secret_is_refused_and_leaves_it_nowhere() {
    let rig = Rig::start();
    let _agent = Agent::join(&rig, 1);
    let mut client = rig.client(mutation([grant("fleet", "production", &CHANGES, &["*"])]));
    let statement = |text| format!("processors: {{transform: {{log_statements: ['{text}']}}}}");
    for (config, place) in [
        ("exporters: {a: {password: MARKED}}".into(), "exporters.a.password"),
        ("exporters: {a: {headers: {x-team: MARKED}}}".into(), "exporters.a.headers.x-team"),
        ("exporters: {a: {headers: {key: MARKED}}}".into(), "exporters.a.headers.key"),
        ("exporters: {a: {endpoint: 'https://me:MARKED@backend'}}".into(), "exporters.a.endpoint"),
        ("exporters: {a: {token: '${env:TOKEN:-MARKED}'}}".into(), "exporters.a.token"),
        ("extensions: {headers_setter: {headers: [{key: x-team, value: MARKED}]}}".into(), "headers[0].value"),
        ("exporters: {a: {routes: {'amqp://me:MARKED@broker': logs}}}".into(), "exporters.a.routes.amqp"),
        (statement(r#"set(log.attributes["password"], "MARKED")"#), "log_statements[0]"),
        (statement(r#"replace_pattern(log.body, "password=MARKED.*", "")"#), "log_statements[0]"),
    ] {
        let refusal = client.call("fleet_push_config", on_first(json!({ "config": config })));
        refusal.ends("refused").says("a secret as text").says(place).says("${env:NAME}").says("***").omits("MARKED");
    }
    for (config, line) in [
        ("# password: MARKED # the old one\nexporters: {a: {}}", 1),
        ("exporters: {a: {}} # was token=MARKED", 1),
        ("exporters:\n  a: {}\n# headers:\n#   x-team: MARKED", 4),
        ("# Authorization: comes from the local files\nexporters: {a: {}}", 1),
    ] {
        let refusal = client.call("fleet_push_config", on_first(json!({ "config": config })));
        refusal.ends("refused").says(&format!("the comment on line {line}")).says("reword").omits("MARKED");
    }
    assert!(client.call("actions_list_mine", json!({})).items().is_empty());
    client.call("audit_query", json!({ "limit": 100 })).says("refused").omits("MARKED");
    client.close();
    assert!(!client.log().contains("MARKED"));
    let files =
        ["state", "state/hub"].into_iter().flat_map(|folder| rig.deployment.home().join(folder).read_dir().unwrap());
    let stored: Vec<_> = files.filter_map(|file| std::fs::read(file.unwrap().path()).ok()).flatten().collect();
    let stored = String::from_utf8_lossy(&stored);
    assert!(stored.contains("fleet_push_config") && !stored.contains("MARKED"));
}

#[test]
fn references_plain_headers_and_rules_that_redact_are_pushed_and_shown_whole() {
    let rig = Rig::start();
    let _agent = Agent::join(&rig, 1);
    let config = r#"
# Set the token in the environment. See https://wiki.example.org:8443/collectors#tokens
receivers:
  otlp: {protocols: {http: {cors: {allowed_headers: [x-team]}}}}
  kafka: {header_extraction: {extract_headers: true, headers: [tenant]}}
service: {telemetry: {logs: {processors: [{batch: {exporter: {otlp: {headers: [{name: api-key, value: '${env:K}'}]}}}}]}}}
exporters:
  b: &usual
    routing_key: service
    headers:
      # Ask the platform team for this one.
      x-team: ${env:TEAM} # rotated every month
    # timeout: 5s
  c: {<<: *usual, routing_key: traceID}
  a:
    # password: ${env:OLD_PASSWORD}
    headers: {Authorization: 'Api-Token ${env:TOKEN}', X-Scope-OrgID: shop, x-team: '${file:/run/team}'}
extensions: {headers_setter: {headers: [{action: upsert, key: x-team, from_context: team}]}}
processors:
  attributes: {actions: [{action: update, key: db.password, value: '***'}]}
  redaction: {blocked_values: ['token=\w+']}
  transform:
    log_statements:
      - replace_pattern(log.body, "password=[^&\\s]+", "password=***")
      - replace_pattern(log.body, "(?i)(\"api_key\":\\s*)\"[^\"]*\"", "api_key=REDACTED")
      - replace_pattern(log.attributes["url"], "token=[^&]+", "token=xxx") where IsMatch(String(log.body), "token=[^ ]+")
      - replace_pattern(log.body, "://[^:]+:[^@]+@", "://***:***@")
      - 'replace_pattern(log.body, "Authorization: Bearer [A-Za-z0-9._-]{8,}", "Authorization: Bearer ***")'
      - set(log.attributes["token"], "<redacted>")
"#;
    let answer = rig.operator().call("fleet_push_config", on_first(json!({ "config": config, "dryRun": true })));
    answer.ends("dry_run").says("shop").says("password=***").omits("[masked]");
}
