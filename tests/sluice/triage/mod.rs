//! Verdicts, the tools that span backends, and alerts.

mod across_backends;
mod alerts;
mod capabilities;
mod chronicle_health;
mod chronicle_repairs;
mod marten_health;
mod verdicts;

use serde_json::{Value, json};
use sluice::demo::chronicle::{Release, Simulator, World, shop};

use crate::critter::fixture::Fixture;
use crate::support::{Answer, Client, Deployment, merged};

const FERRIES: &str = "ferries";

/// A server that lists every triage tool, and the simulated Chronicle behind it.
struct Scene {
    chronicle: Simulator,
    deployment: Deployment,
    client: Client,
}

impl Scene {
    fn new(release: Release, world: World, settings: Value) -> Self {
        let chronicle = Simulator::start(release, world).unwrap();
        let address = chronicle.connection_string();
        let base = json!({ "ConnectionString": address, "EventStore": shop::STORE, "Namespace": shop::NAMESPACE });
        let deployment = Deployment::new(base);
        deployment.write(settings);
        let client = Client::launch(deployment.command().args(["--toolsets", "triage"]));
        Self { chronicle, deployment, client }
    }

    /// Runs a test on both wire generations, and fails it if a read changed Chronicle.
    fn on_both(world: fn() -> World, settings: Value, test: impl Fn(&mut Self)) {
        for release in Release::BOTH {
            let mut scene = Self::new(release, world(), settings.clone());
            test(&mut scene);
            assert_eq!(scene.chronicle.side_effects(), Vec::<String>::new(), "{release:?}");
        }
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Answer {
        self.client.call(tool, arguments)
    }

    fn edit(&self, change: impl FnOnce(&mut sluice::demo::chronicle::Namespace)) {
        change(self.chronicle.world().namespace(shop::STORE, shop::NAMESPACE));
    }
}

/// The arguments for the namespace in which things go wrong, and these.
fn in_europe(more: Value) -> Value {
    merged(json!({ "serviceName": shop::STORE, "tenantId": shop::NAMESPACE }), more)
}

fn in_ferries(more: Value) -> Value {
    merged(json!({ "serviceName": FERRIES }), more)
}

fn service_settings(name: &str, database: &Fixture) -> Value {
    json!({ "Services": { name: { "ConnectionString": database.connection_string() } } })
}

/// Makes the call that a finding offers.
fn follow(client: &mut Client, step: &Value) -> Answer {
    client.call(step["tool"].as_str().unwrap(), step["arguments"].clone())
}

/// The one item whose field has this value.
#[track_caller]
fn the<'a>(items: &'a Value, field: &str, value: &str) -> &'a Value {
    let found: Vec<_> = items.as_array().unwrap().iter().filter(|item| item[field] == value).collect();
    assert_eq!(found.len(), 1, "expected one item whose {field} is {value} in {items}");
    found[0]
}

fn column<'a>(items: &'a Value, field: &str) -> Vec<&'a str> {
    items.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap()).collect()
}
