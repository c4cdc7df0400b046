//! A secret in any setting appears in no output.

use serde_json::{Value, json};
use sluice::demo::chronicle::shop;

use super::{allowing, incident, job, variables};
use crate::critter::cluster::unused_port;
use crate::support::{Client, Deployment, Finished, grant, merged, mutation};

const SECRET: &str = "Marked-secret";
const CONFIG: &str = "receivers: {otlp: {}}\nexporters: {debug: {}}\nservice: {pipelines: {logs: {receivers: [otlp], exporters: [debug]}}}";

#[test]
fn credentials_reach_no_answer_log_record_or_command() {
    let (chronicle, deployment) = incident();
    let nowhere = unused_port();
    let postgres = format!("Host=127.0.0.1;Port={nowhere};Username=a;Password={SECRET}");
    let endpoint = json!({ "Address": format!("http://127.0.0.1:{nowhere}"), "Token": SECRET });
    let others = json!({
        "Services": { "parcels": {
            "ConnectionString": postgres, "EnableSqlQuery": true, "TenantConnectionTemplate": format!("{postgres};Database={{database}}"),
            "Databases": [{ "ConnectionString": format!("postgresql://a:{SECRET}@127.0.0.1:{nowhere}/b") }],
        } },
        "Fleet": endpoint, "Traces": merged(endpoint.clone(), json!({ "Services": { "parcels": endpoint } })),
    });
    let address = format!("127.0.0.1:{}", chronicle.port());
    for credentials in [
        json!({ "ClientId": "a", "ClientSecret": SECRET }),
        json!({ "ApiKey": SECRET }),
        json!({ "ConnectionString": format!("chronicle://a:{SECRET}@{address}") }),
        json!({ "ConnectionString": format!("chronicle://{address}?apiKey={SECRET}&certificatePath=none&certificatePassword={SECRET}") }),
    ] {
        deployment.write(merged(merged(allowing(), others.clone()), credentials));
        let mut server = Client::launch(deployment.command().args(["--log", "trace", "--toolsets", "all"]));
        for tool in server.tools().iter().filter(|tool| tool["inputSchema"]["required"].is_null()) {
            server.call(tool["name"].as_str().unwrap(), json!({})).omits(SECRET);
        }
        server.call("stop_job", json!({ "jobId": job() })).omits(SECRET);
        server
            .call("query_sql", json!({ "serviceName": "parcels", "sql": format!("select 'password={SECRET}'") }))
            .omits(SECRET);
        server.close();
        assert!(!server.log().contains(SECRET), "{}", server.log());
        let grant = format!("policy grant stop_job --store {} --namespace a --target * --for 1m --json", shop::STORE);
        for command in
            ["doctor", "policy check", "policy explain get_events", "install cursor --print", "audit export", &grant]
        {
            deployment.run(&command.split(' ').chain(["--log", "trace"]).collect::<Vec<_>>()).omits(SECRET);
        }
    }
    assert_is_not_stored(&deployment);
}

#[test]
fn a_credential_in_a_reason_or_a_note_is_neither_stored_nor_shown() {
    let deployment = Deployment::new(json!({}));
    let grant = grant("*", "*", &["fleet_push_config", "acknowledge_alert"], &["*"]);
    deployment.write(mutation([merged(grant, json!({ "Approval": "Required" }))]));
    let mut server = Client::launch(deployment.command().arg("--demo"));
    let why = format!("Rotating password={SECRET} tonight");
    let alert = server.call("list_active_alerts", json!({})).items()[0]["id"].clone();
    let push = json!({ "environment": "production", "instanceIds": ["gateway-3"], "config": CONFIG, "reason": why });
    for (tool, arguments) in
        [("fleet_push_config", push), ("acknowledge_alert", json!({ "alertId": alert, "note": why }))]
    {
        let proposed = server.call(tool, arguments);
        let id = proposed.ends("pending_approval").omits(SECRET).json["actionId"].as_str().unwrap();
        deployment.run(&["reject", id, "--reason", &why]).exits(0);
        deployment.run(&["approvals", "show", id]).says(": Rotating password=[masked] tonight").omits(SECRET);
    }
    server.call("actions_list_mine", json!({})).says("Rotating").omits(SECRET);
    server.close();
    assert_is_not_stored(&deployment);
}

fn assert_is_not_stored(deployment: &Deployment) {
    for file in std::fs::read_dir(deployment.home().join("state")).unwrap() {
        assert!(!String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap_or_default()).contains(SECRET));
    }
}

#[test]
fn no_fault_or_warning_quotes_a_value_whatever_setting_it_is_put_in() {
    fn marked(schema: &Value) -> Value {
        match (schema["properties"].as_object(), &schema["additionalProperties"], &schema["items"]) {
            (Some(properties), ..) => properties.iter().map(|(key, child)| (key.clone(), marked(child))).collect(),
            (_, each @ Value::Object(_), _) | (_, _, each @ Value::Object(_)) => json!({ "0": marked(each) }),
            _ => SECRET.into(),
        }
    }
    let deployment = Deployment::new(json!({}));
    let schema = deployment.run(&["policy", "schema"]).json();
    let settings = marked(&schema["properties"]["Cratis"]["properties"]["Chronicle"]["properties"]["Mcp"]);
    for command in [&["serve"][..], &["policy", "check"]] {
        Finished::of(deployment.command().args(command).envs(variables(&settings)))
            .exits(4)
            .says("Fleet:Address")
            .omits(SECRET);
    }
}
