//! What a hub costs as its fleet grows, and what each fleet and trace tool adds to its gRPC call.
//!
//! The hub and this program each hold 5,000 sockets, so `ulimit -n` must allow that.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../../tests/sluice/fleet/agent.rs"]
mod agent;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../../tests/sluice/fleet/jaeger.rs"]
mod jaeger;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../../tests/sluice/fleet/rig.rs"]
mod rig;
mod tools;
mod traces;

use std::time::{Duration, Instant};

use agent::{Agent, config, described, effective, full_state, health};
use rig::Rig;
use serde_json::{Value, json};
use sluice::otel::opamp::AgentToServer;
use tokio::runtime::Runtime;

use crate::measure::{Http, Prepared, medians, peak_mib, ratio, resident_mib, row, show, table};
use crate::support::{Client, Deployment};

const SIZES: [u128; 4] = [500, 1_250, 2_500, 5_000];
const ROUNDS: usize = 200;

pub fn run() {
    // Collectors here answer pings only when it is their turn.
    let start = || Rig::with(&["--silence", "1h", "--watch", "1s"]);
    table(&[
        "Collectors",
        "Peak memory",
        "Memory each",
        "Joining, each",
        "Heartbeat, each",
        "fleet_health_summary",
        "per 1,000",
    ]);
    for size in SIZES {
        grow(&start(), size);
    }
    for size in [500, 5_000] {
        let rig = start();
        let mut agents: Vec<_> = (1..=size).map(|number| join(&rig, number)).collect();
        tools::compare_all(&rig, &mut agents);
        println!("\nPeak memory of the hub, with those samples: {:.0} MiB", peak_mib(rig.process.id()));
    }
    [100, 1_000].into_iter().for_each(traces::compare_all);
}

fn grow(rig: &Rig, size: u128) {
    let (hub, each) = (rig.process.id(), |time: Duration| show(time / size as u32));
    let (empty, started) = (resident_mib(hub), Instant::now());
    let mut agents: Vec<_> = (1..=size).map(|number| join(rig, number)).collect();
    let joining = started.elapsed();
    let [heartbeats] = medians(
        5,
        [&mut || {
            agents.iter_mut().for_each(|agent| agent.send(AgentToServer::default()));
            agents.iter_mut().for_each(|agent| drop(agent.receive()));
        }],
    );
    let (mut client, call) = (rig.reader(), Prepared::call("fleet_health_summary", json!({})));
    let counts = client.call("fleet_health_summary", json!({})).body()["environments"][0].clone();
    assert_eq!(counts["healthy"].as_u64().unwrap() + counts["unhealthy"].as_u64().unwrap(), size as u64);
    let [summary] = medians(ROUNDS, [&mut || drop(call.ask(&mut client))]);
    row(&[
        &size,
        &format!("{:.0} MiB", peak_mib(hub)),
        &format!("{:.1} KiB", (resident_mib(hub) - empty) * 1024.0 / size as f64),
        &each(joining),
        &each(heartbeats),
        &show(summary),
        &show(summary * 1000 / size as u32),
    ]);
}

/// Each has a 3 KB configuration that names its own id, as a supervisor's does. One in fifty is unhealthy.
fn join(rig: &Rig, number: u128) -> Agent {
    let scrapes: String = (0..24)
        .map(|job| format!("  prometheus/{job}: {{config: {{scrape_configs: [{{job_name: job-{job}, scrape_interval: 30s, metrics_path: /metrics}}]}}}}\n"))
        .collect();
    let own = config(&format!("{}s", 1 + number % 3)).replace("receivers:\n", &format!("receivers:\n{scrapes}"));
    let own = format!("{own}extensions: {{opamp: {{instance_uid: {}}}}}\n", agent::id(number));
    let host = format!("node-{number}");
    let labels = [
        ("service.name", "otelcol-contrib"),
        ("service.version", "0.141.0"),
        ("service.instance.id", &agent::id(number)),
        ("host.name", &host),
        ("host.arch", "amd64"),
        ("os.type", "linux"),
    ];
    let first = AgentToServer {
        description: described(&labels),
        effective_config: effective(&[("", &own)]),
        health: health(number.is_multiple_of(50).then_some("exit code 1")).health,
        ..full_state(number)
    };
    Agent::join_as(rig, &rig.production, number, first)
}

fn runtime() -> Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

fn comparison(heading: &str) {
    table(&[heading, "Direct gRPC", "stdio", "Added", "Ratio", "HTTP", "Added"]);
}

/// Two MCP servers with the same settings.
struct Servers {
    stdio: Client,
    http: Http,
}

impl Servers {
    fn start(deployment: &Deployment, settings: Value) -> Self {
        Self { stdio: deployment.launch(settings.clone()), http: Http::serve(deployment, settings) }
    }

    fn compare(&mut self, tool: &str, arguments: Value, direct: &mut dyn FnMut()) {
        self.stdio.call(tool, arguments.clone()).body();
        let call = Prepared::call(tool, arguments);
        assert!(!call.post(&mut self.http).contains(r#""isError":true"#));
        let [direct, stdio, http] =
            medians(ROUNDS, [direct, &mut || drop(call.ask(&mut self.stdio)), &mut || drop(call.post(&mut self.http))]);
        let added = |time: Duration| show(time.saturating_sub(direct));
        row(&[&tool, &show(direct), &show(stdio), &added(stdio), &ratio(stdio, direct), &show(http), &added(http)]);
    }
}
