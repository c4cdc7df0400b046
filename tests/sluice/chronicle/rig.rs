//! A server on a simulated Chronicle, for every test that needs one.

use serde::Serialize;
use serde_json::{Value, json};
use sluice::demo::chronicle::{Namespace, Release, Simulator, World, shop};

use crate::support::{Answer, Client, Deployment, grant, merged, mutation};

/// A server that also lists every triage tool, and the simulated Chronicle behind it. No read may leave a trace there.
pub struct Rig {
    pub client: Client,
    pub chronicle: Simulator,
    pub deployment: Deployment,
}

impl Rig {
    pub fn new(release: Release, world: World, settings: Value) -> Self {
        let chronicle = Simulator::start(release, world).unwrap();
        let deployment = deployment(&chronicle.connection_string());
        deployment.write(settings);
        Self { client: Client::launch(deployment.command().args(["--toolsets", "triage"])), chronicle, deployment }
    }

    /// Runs a test for each wire generation.
    pub fn on_both(world: fn() -> World, settings: Value, test: impl Fn(&mut Self) + Sync) {
        both(|release| test(&mut Self::new(release, world(), settings.clone())));
    }

    pub fn calm(release: Release) -> Self {
        Self::new(release, shop::calm(), json!({}))
    }

    pub fn reading(release: Release) -> Self {
        Self::new(release, shop::bad_day(), json!({}))
    }

    pub fn allowing(release: Release, operations: &[&str]) -> Self {
        Self::new(release, shop::bad_day(), allowing(operations, json!({})))
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Answer {
        self.client.call(tool, arguments)
    }

    pub fn edit(&self, change: impl FnOnce(&mut Namespace)) {
        change(self.chronicle.world().namespace(shop::STORE, shop::NAMESPACE));
    }

    /// The methods called since this was last asked.
    pub fn methods(&self) -> Vec<String> {
        self.chronicle.take_calls().iter().map(|call| call.method().to_owned()).collect()
    }

    pub fn commands(&self) -> Vec<String> {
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

pub fn deployment(connection_string: &str) -> Deployment {
    Deployment::new(
        json!({ "ConnectionString": connection_string, "EventStore": shop::STORE, "Namespace": shop::NAMESPACE }),
    )
}

pub fn allowing(operations: &[&str], more: Value) -> Value {
    merged(mutation([grant(shop::STORE, shop::NAMESPACE, operations, &["*"])]), more)
}

/// Runs the test for each wire generation, at the same time.
pub fn both(test: impl Fn(Release) + Sync) {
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

/// One field of each item of a list.
pub fn column(items: impl Serialize, field: &str) -> Vec<Value> {
    json!(items).as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}
