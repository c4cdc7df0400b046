//! The Chronicle client and its tools, through the real binary, against the simulated server.

mod capabilities;
mod connection_string;
mod credentials;
mod defaults;
mod doctor;
mod events;
mod failover;
mod failures;
mod faults;
mod front;
mod jobs;
mod observers;
mod read_models;
mod repairs;
mod tls;
mod versions;
mod wire;

use serde_json::{Value, json};
use sluice::demo::chronicle::{Namespace, Release, Simulator, World, shop};

use crate::support::{Answer, Client, Deployment, grant, merged, mutation};

/// A server, and the simulated Chronicle behind it. No read may leave a trace there.
struct Rig {
    client: Client,
    chronicle: Simulator,
    deployment: Deployment,
}

impl Rig {
    fn new(release: Release, world: World, settings: Value) -> Self {
        let chronicle = Simulator::start(release, world).unwrap();
        let deployment = deployment(&chronicle.connection_string());
        Self { client: deployment.launch(settings), chronicle, deployment }
    }

    fn reading(release: Release) -> Self {
        Self::new(release, shop::bad_day(), json!({}))
    }

    fn allowing(release: Release, operations: &[&str]) -> Self {
        Self::new(release, shop::bad_day(), allowing(operations, json!({})))
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Answer {
        self.client.call(tool, arguments)
    }

    fn edit(&self, change: impl FnOnce(&mut Namespace)) {
        change(self.chronicle.world().namespace(shop::STORE, shop::NAMESPACE));
    }

    /// The methods called since this was last asked.
    fn methods(&self) -> Vec<String> {
        self.chronicle.take_calls().iter().map(|call| call.method().to_owned()).collect()
    }

    fn commands(&self) -> Vec<String> {
        self.chronicle.commands().iter().map(|call| call.method().to_owned()).collect()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        assert!(
            std::thread::panicking() || self.chronicle.side_effects().is_empty(),
            "{:?}",
            self.chronicle.side_effects()
        );
    }
}

fn deployment(connection_string: &str) -> Deployment {
    Deployment::new(
        json!({ "ConnectionString": connection_string, "EventStore": shop::STORE, "Namespace": shop::NAMESPACE }),
    )
}

fn allowing(operations: &[&str], more: Value) -> Value {
    merged(mutation([grant(shop::STORE, shop::NAMESPACE, operations, &["*"])]), more)
}

/// Runs the test for each wire generation, at the same time.
fn both(test: impl Fn(Release) + Sync) {
    std::thread::scope(|threads| {
        for release in Release::BOTH {
            let test = &test;
            std::thread::Builder::new()
                .name(format!("{release:?}"))
                .spawn_scoped(threads, move || test(release))
                .unwrap();
        }
    });
}

fn column(items: &[Value], field: &str) -> Vec<Value> {
    items.iter().map(|item| item[field].clone()).collect()
}
