//! `sluice demo` and `sluice --demo`.

use std::process::Command;

use serde_json::{Value, json};
use sluice::demo::chronicle::shop::{self, NAMESPACE, STORE};
use sluice::demo::chronicle::{Release, Simulator};

use crate::support::{Client, Deployment, Finished, eventually, grant, mutation};

/// A user whose own settings and environment name a system that no demo may reach.
struct User {
    production: Simulator,
    deployment: Deployment,
}

impl User {
    fn new(settings: Value) -> Self {
        let production = Simulator::start(Release::V16, shop::calm()).unwrap();
        let deployment =
            Deployment::new(json!({ "ConnectionString": production.connection_string(), "EventStore": "theirs" }));
        deployment.write(settings);
        Self { production, deployment }
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.deployment.command();
        command.args(arguments).env("Cratis__Chronicle__Mcp__ConnectionString", self.production.connection_string());
        command.envs(["TMPDIR", "TMP"].map(|name| (name, self.deployment.home().join("work"))));
        command
    }

    fn assert_untouched(&self) {
        assert_eq!((self.production.tokens_issued(), self.production.take_calls().len()), (0, 0));
        assert_eq!(self.entries("work"), 0, "temporary files are left");
    }

    fn entries(&self, folder: &str) -> usize {
        self.deployment.home().join(folder).read_dir().unwrap().count()
    }
}

#[test]
fn the_story_reads_in_80_columns_and_leaves_nothing_behind() {
    let user = User::new(json!({}));
    let settings = std::fs::read(user.deployment.file()).unwrap();
    let told = Finished::of(&mut user.command(&["demo"]));
    told.exits(0).says("simulated").says(shop::FAILING).says(shop::LATEST_CAUSE).omits("\u{1b}");
    assert!(told.stdout.lines().all(|line| line.chars().count() < 80), "{}", told.stdout);
    assert_eq!((told.stderr.as_str(), std::fs::read(user.deployment.file()).unwrap()), ("", settings));
    assert_eq!([user.entries(""), user.entries("settings")], [2, 1], "the home folder has new files");
    user.assert_untouched();
}

#[test]
fn the_story_is_the_same_on_chronicle_16() {
    let told = Finished::of(&mut User::new(json!({})).command(&["demo", "--chronicle", "16", "--json"]));
    let steps = told.exits(0).stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let endings = steps.filter_map(|step| {
        ["/answer/error/code", "/answer/outcome", "/answer/status"].iter().find_map(|at| step.pointer(at).cloned())
    });
    let expected = ["unhealthy", "changed", "not_authorized", "changed", "changed", "healthy", "principal_revoked"];
    assert_eq!(endings.collect::<Vec<_>>(), expected);
}

#[test]
fn one_call_names_the_fault_and_its_repair_which_heals_it_once_granted() {
    let user = User::new(mutation([grant(STORE, NAMESPACE, &["stop_job"], &["*"])]));
    let mut client = Client::launch(&mut user.command(&["--demo"]));
    client.call("get_server_version", json!({})).says("simulat");
    let health = client.call("summarize_cluster_health", json!({}));
    assert!(health.says(shop::FAILING).omits(shop::PASSWORD).text.len() < 4000, "{}", health.text);
    let finding = health.json["findings"].as_array().unwrap().iter().find(|it| it["subject"] == shop::FAILING).unwrap();
    assert!(finding["cause"].is_string());

    let (tool, arguments) = (finding["repair"]["tool"].as_str().unwrap(), &finding["repair"]["arguments"]);
    client.call(tool, arguments.clone()).ends("not_authorized");
    user.deployment.write(mutation([grant(STORE, NAMESPACE, &[tool], &["*"])]));
    client.call(tool, arguments.clone()).ends("changed");
    eventually("the observer to heal", || {
        !client.call("list_degraded_surfaces", json!({})).text.contains(shop::FAILING)
    });
    assert!(client.close().success());
    user.assert_untouched();
}
