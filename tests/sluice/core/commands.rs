//! `sluice call`, `tools`, `doctor`, `install` and `completions`.

use std::fs;

use serde_json::{Value, json};

use super::{allowing, amended, incident, job, trail, variables};
use crate::support::{Client, Deployment, Finished, in_seconds};

#[test]
fn a_call_from_a_terminal_passes_the_same_gate() {
    let (chronicle, deployment) = incident();
    let target = format!("jobId={}", job());
    deployment.run(&["call", "stop_job", &target]).exits(1).says("ReadOnly");
    deployment.write(amended(json!({ "ExpiresAt": in_seconds(-1) })));
    deployment
        .run(&["call", "stop_job", &target])
        .exits(3)
        .says("policy_expired")
        .says("sluice policy explain")
        .omits("WARN");
    deployment.run(&["call", "stop_job", &target, "--log", "info"]).says("WARN");
    assert_eq!(deployment.run(&["--demo", "call", "list_jobs"]).exits(0).stderr, "");
    assert_eq!(
        deployment.run(&["call", "get_events", "limit=2", r#"{"from": 5}"#]).exits(0).json()["items"][1]["sequenceNumber"],
        6
    );
    deployment.write(allowing());
    deployment.run(&["call", "stop_job", &target, "dryRun=true", "dryRun=false"]).exits(2).says("twice").says("commas");
    deployment.run(&["call", "list_jobs", "status=Runing"]).exits(1).says("invalid_argument");
    assert!(chronicle.commands().is_empty());
    assert_eq!(deployment.run(&["call", "stop_job", &target, "--json"]).exits(0).json()["outcome"], "changed");
    assert_eq!(trail(&deployment).last().unwrap()["client"], "sluice call");
}

#[test]
fn tools_lists_what_a_client_would_see_and_describes_one() {
    let (_chronicle, deployment) = incident();
    let names = |tools: &[Value]| tools.iter().map(|tool| tool["name"].clone()).collect::<Vec<_>>();
    assert_eq!(
        names(deployment.run(&["tools", "--json"]).json().as_array().unwrap()),
        names(&deployment.launch(json!({})).tools())
    );
    deployment.run(&["tools"]).says("list_jobs").omits("stop_job").omits("\u{1b}");
    deployment.run(&["tools", "delete_job"]).says("destructive").says("dryRun");
    deployment.run(&["completions", "bash"]).exits(0).says("approvals");
    deployment.run(&["completions", "PowerShell"]).exits(0).says("approvals");
}

#[test]
fn doctor_says_where_settings_came_from_and_what_to_mend() {
    let (mut chronicle, deployment) = incident();
    deployment.write(allowing());
    let report = Finished::of(
        deployment
            .command()
            .args(["doctor", "--json", "--profile", "Mutation"])
            .envs(variables(&json!({ "Limits": { "MaxTargets": 5 } }))),
    );
    let origins = report.exits(0).says("can edit the policy").says("19.").json()["settings"].take();
    assert_eq!(
        ["ConnectionString", "Limits:MaxTargets", "Profile"].map(|path| origins[path].clone()),
        ["file", "environment", "flag"]
    );
    chronicle.stop();
    deployment.run(&["doctor"]).exits(1).says("fix:").omits("sluice doctor");
    fs::write(deployment.file(), "{").unwrap();
    deployment.run(&["doctor"]).exits(4).says("is not JSON");
    deployment.write(json!({}));
    deployment.run(&["doctor"]).says("None is needed yet").omits("can edit the policy");
    deployment.run(&["--config", "missing.json", "serve"]).exits(4).says("missing.json");
}

#[test]
fn install_keeps_the_rest_of_the_file_and_its_entries_work() {
    let (_chronicle, deployment) = incident();
    deployment.write(allowing());
    let file = deployment.home().join(".cursor/mcp.json");
    fs::create_dir(file.parent().unwrap()).unwrap();
    let existing = "// mine\n{ \"mcpServers\": { \"other\": { \"command\": \"x\" }, \"sluice\": { \"command\": \"old\", \"env\": { \"A\": \"Marked-value\" } } } }";
    fs::write(&file, existing).unwrap();
    deployment
        .run(&["install", "cursor", "--print"])
        .exits(0)
        .says("ReadOnly")
        .omits("Marked-value")
        .omits("sluice-repairs");
    assert_eq!(fs::read_to_string(&file).unwrap(), existing);

    Finished::of(
        deployment
            .command()
            .args(["install", "cursor", "--repairs"])
            .envs(variables(&json!({ "ApiKey": "Marked-secret" }))),
    )
    .exits(0);
    let text = fs::read_to_string(&file).unwrap();
    let servers = serde_json::from_str::<Value>(text.strip_prefix("// mine\n").unwrap()).unwrap()["mcpServers"].take();
    assert!(
        servers["other"]["command"] == "x"
            && servers["sluice"]["env"]["A"] == "Marked-value"
            && !text.contains("Marked-secret")
    );
    let command = |name: &str| {
        let mut command = std::process::Command::new(servers[name]["command"].as_str().unwrap());
        command.args(servers[name]["args"].as_array().unwrap().iter().map(|argument| argument.as_str().unwrap()));
        command
    };
    super::stop(&mut Client::launch(&mut command("sluice-repairs"))).ends("changed");
    deployment.write(amended(json!({ "ExpiresAt": in_seconds(-1) })));
    Finished::of(&mut command("sluice-repairs")).exits(4);
    Client::launch(&mut command("sluice")).call("list_jobs", json!({})).ends("ok");
}

#[cfg(target_os = "linux")]
#[test]
fn install_knows_each_clients_file() {
    let deployment = Deployment::new(json!({}));
    for (client, file, list) in [
        ("claude-desktop", ".config/Claude/claude_desktop_config.json", "mcpServers"),
        ("vscode", ".config/Code/User/mcp.json", "servers"),
        ("claude-code", ".claude.json", "mcpServers"),
    ] {
        deployment.run(&["install", client]).exits(0);
        let written: Value = serde_json::from_slice(&fs::read(deployment.home().join(file)).unwrap()).unwrap();
        assert_eq!(written[list]["sluice"]["args"], json!(["--profile", "ReadOnly", "--config", deployment.file()]));
    }
}

#[test]
fn an_expired_policy_is_told_as_that_with_its_cure() {
    let (_chronicle, deployment) = incident();
    deployment.write(amended(json!({ "ExpiresAt": in_seconds(-1) })));
    for command in ["serve", "doctor"] {
        deployment.run(&[command]).exits(4).says("has expired").says("--profile ReadOnly").omits("Mend it");
    }
    deployment.run(&["serve", "--profile", "ReadOnly"]).exits(0);
}

#[test]
fn install_moves_repairs_to_the_simulation_and_back_only_when_asked() {
    let deployment = Deployment::new(json!({}));
    let install = |more: &[&str]| deployment.run(&[&["install", "cursor", "--file", "mcp.json"], more].concat());
    let simulated = || {
        let file: Value = serde_json::from_slice(&fs::read(deployment.home().join("work/mcp.json")).unwrap()).unwrap();
        ["sluice", "sluice-repairs"].map(|name| file["mcpServers"][name]["args"].to_string().contains("--demo"))
    };
    install(&["--demo"]).exits(0).says("Added").omits("sluice-repairs");
    assert!(install(&["--repairs", "--print"]).says("only while there is a grant").json().is_object());
    install(&["--repairs"]).says("Added").says("only while there is a grant");
    deployment.write(allowing());
    install(&["--repairs"]).exits(0).says("Nothing changed").omits("only while");
    install(&["--demo"]).says("Updated sluice and sluice-repairs").says("the simulation");
    assert_eq!(simulated(), [true, true]);
    install(&[]).says("sluice-repairs keeps");
    assert_eq!(simulated(), [false, true]);
    install(&["--repairs"]).says("real backends");
    assert_eq!(simulated(), [false, false]);
}
