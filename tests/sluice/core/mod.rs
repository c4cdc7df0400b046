//! Settings, the policy, the gate, the transports and the command line.

mod answers;
mod approval;
mod audit;
mod catalogue;
mod commands;
mod confinement;
mod fuzzed;
mod http;
mod limits;
mod policy;
mod policy_edits;
mod policy_model;
mod reads;
mod reloading;
mod repository;
mod secrets;
mod settings;
mod stdio;

use std::time::Duration;

use serde_json::{Value, json};
use sluice::demo::chronicle::{Release, Simulator, shop};
use sluice::settings::StateSettings;
use sluice::state::State;

use crate::support::{Answer, Client, Deployment, PRINCIPAL, grant, merged, mutation};

/// A simulated Chronicle with a stuck job, and a deployment that points at it.
fn incident() -> (Simulator, Deployment) {
    let chronicle = Simulator::start(Release::V19, shop::bad_day()).unwrap();
    let address = json!({ "ConnectionString": chronicle.connection_string(), "EventStore": shop::STORE, "Namespace": shop::NAMESPACE });
    (chronicle, Deployment::new(address))
}

fn job() -> String {
    shop::STUCK_JOB.to_string()
}

fn job_grant() -> Value {
    grant(shop::STORE, shop::NAMESPACE, &["stop_job", "resume_job"], &[&job()])
}

fn allowing() -> Value {
    mutation([job_grant()])
}

/// [`allowing`], with these keys of `Authorization` changed.
fn amended(authorization: Value) -> Value {
    merged(allowing(), json!({ "Authorization": authorization }))
}

/// [`allowing`], with these keys of its grant changed.
fn with_grant(changes: Value) -> Value {
    mutation([merged(job_grant(), changes)])
}

fn revoked() -> Value {
    amended(json!({ "RevokedPrincipals": [PRINCIPAL] }))
}

fn stop(server: &mut Client) -> Answer {
    server.call("stop_job", json!({ "jobId": job() }))
}

/// How the policy judges a stop, without sending one: `dry_run`, or the denial.
fn verdict(server: &mut Client) -> String {
    server.call("stop_job", json!({ "jobId": job(), "dryRun": true })).ending().to_owned()
}

/// The whole audit trail, oldest first.
fn trail(deployment: &Deployment) -> Vec<Value> {
    let export = deployment.run(&["audit", "export"]);
    export.exits(0).stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["record"].take()).collect()
}

fn state(deployment: &Deployment, audit_retention: Duration) -> State {
    State::new(StateSettings { directory: Some(deployment.home().join("state")), audit_retention })
}

fn database(deployment: &Deployment) -> rusqlite::Connection {
    rusqlite::Connection::open(deployment.home().join("state/sluice.db")).unwrap()
}

/// These settings as environment variables.
fn variables(settings: &Value) -> Vec<(String, String)> {
    fn flatten(name: String, value: &Value) -> Vec<(String, String)> {
        match value {
            Value::Object(fields) => {
                fields.iter().flat_map(|(key, value)| flatten(format!("{name}__{key}"), value)).collect()
            }
            Value::Array(items) => {
                items.iter().enumerate().flat_map(|(index, value)| flatten(format!("{name}__{index}"), value)).collect()
            }
            value => vec![(name, value.as_str().map_or_else(|| value.to_string(), str::to_owned))],
        }
    }
    flatten("Cratis__Chronicle__Mcp".into(), settings)
}

fn summary(record: &Value) -> String {
    ["tool", "decision", "outcome"].map(|field| record[field].as_str().unwrap()).join(" ")
}
