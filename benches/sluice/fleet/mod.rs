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
use serde_json::json;
use sluice::otel::opamp::AgentToServer;
use tokio::runtime::Runtime;

use crate::measure::{Prepared, medians, peak_mib, resident_mib, row, show, table};

const SIZES: [u128; 4] = [500, 1_250, 2_500, 5_000];
const ROUNDS: usize = 200;

pub fn run() {
    // Collectors here answer pings only when it is their turn.
    let start = || Rig::with(&["--silence", "1h", "--watch", "1s"]);
    table(&["Collectors", "Peak memory", "Memory each", "Joining, each", "Heartbeat, each", "fleet_health_summary"]);
    for size in SIZES {
        grow(&start(), size);
    }
    tools::compare_all([500, 5_000].map(|size| {
        let rig = start();
        let agents = (1..=size).map(|number| join(&rig, number)).collect();
        (rig, agents)
    }));
    traces::compare_all([100, 1_000]);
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
