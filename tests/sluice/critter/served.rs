//! The real binary in front of a fixture, and stand-ins for what a running service does to its database.

use std::thread::JoinHandle;

use serde_json::{Value, json};

use super::cluster::CLUSTER;
use super::fixture::{Fixture, PASSWORD};
use crate::support::{Answer, Client, Deployment, grant, merged, mutation};

pub const SERVICE: &str = "ferries";

pub struct Served {
    pub client: Client,
    pub deployment: Deployment,
}

/// Settings under which the principal may make every change in this namespace, on any number of targets.
pub fn granted(namespace: &str) -> Value {
    mutation([merged(grant(SERVICE, namespace, &sluice::tools::operations(), &["*"]), json!({ "MaxTargets": 5000 }))])
}

/// `service` holds the service's settings.
pub fn deployment(service: Value) -> Deployment {
    Deployment::new(json!({ "Services": { SERVICE: service } }))
}

pub fn of_service(arguments: Value) -> Value {
    merged(json!({ "serviceName": SERVICE }), arguments)
}

impl Served {
    pub fn new(fixture: &Fixture) -> Self {
        Self::with(fixture, json!({}))
    }

    pub fn with(fixture: &Fixture, service: Value) -> Self {
        let deployment = deployment(merged(json!({ "ConnectionString": fixture.connection_string() }), service));
        Self { client: deployment.launch(granted("*")), deployment }
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Answer {
        let answer = self.client.call(tool, of_service(arguments));
        answer.omits(PASSWORD);
        answer
    }

    /// One field of every item, over all pages.
    pub fn all(&mut self, tool: &str, arguments: Value, field: &str) -> Vec<Value> {
        self.client.all_items(tool, of_service(arguments)).iter().map(|item| item[field].clone()).collect()
    }
}

/// Runs statements over and over, each time in a transaction of their own, until it is dropped.
pub struct StandIn<'a> {
    fixture: &'a Fixture,
    thread: Option<JoinHandle<String>>,
}

impl<'a> StandIn<'a> {
    pub fn start(fixture: &'a Fixture, pause_seconds: f64, statements: &str) -> Self {
        fixture.sql("create table if not exists fixture.stop (); delete from fixture.stop");
        let name = fixture.name.clone();
        let block = format!(
            "do $$ begin while not exists (select from fixture.stop) loop
               {statements}; commit; perform pg_sleep({pause_seconds});
             end loop; end $$"
        );
        Self { fixture, thread: Some(std::thread::spawn(move || CLUSTER.sql(&name, &block))) }
    }

    /// A leading node: it unassigns paused workers, assigns the others, and records both.
    pub fn leader(fixture: &'a Fixture) -> Self {
        let statements = "
            with stopped as (
              delete from bus.wolverine_node_assignments
              where id in (select uri from bus.wolverine_agent_restrictions where type = 'Paused') returning id),
            started as (
              insert into bus.wolverine_node_assignments (id, node_id)
              select offered, id from bus.wolverine_nodes, unnest(capabilities) offered
              where offered not in (select uri from bus.wolverine_agent_restrictions where type = 'Paused')
              on conflict do nothing returning id)
            insert into bus.wolverine_node_records (node_number, event_name, description)
            select 1, 'AgentStopped', id from stopped union all select 1, 'AgentStarted', id from started";
        Self::start(fixture, 0.02, statements)
    }

    /// The recovery pass of Wolverine 6.29: it copies the flagged letters, then deletes all that are flagged by then.
    pub fn recovery(fixture: &'a Fixture) -> Self {
        let statements = "
            insert into bus.wolverine_incoming_envelopes (id, status, owner_id, attempts, body, message_type, received_at)
            select id, 'Incoming', 0, 0, body, message_type, received_at from bus.wolverine_dead_letters where replayable;
            perform pg_sleep(0.001);
            delete from bus.wolverine_dead_letters where replayable";
        Self::start(fixture, 0.001, statements)
    }
}

impl Drop for StandIn<'_> {
    fn drop(&mut self) {
        self.fixture.sql("insert into fixture.stop default values");
        let ended = self.thread.take().unwrap().join();
        assert!(ended.is_ok() || std::thread::panicking(), "the stand-in failed");
    }
}
