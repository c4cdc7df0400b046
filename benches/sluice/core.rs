//! Start-up and memory beside Google's MCP Toolbox for Databases, and what a call costs above its floor.

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;
use sluice::demo::chronicle::{Direct, Release, Simulator, shop};

use crate::chronicle::{deployment, granted};
use crate::cluster::CLUSTER;
use crate::compare::Servers;
use crate::measure::{Prepared, median, medians, ratio, resident_mib, row, show, table, toolbox_on};
use crate::support::{Client, Deployment, merged};

const STARTS: usize = 21;
const CALLS: usize = 20_000;

pub fn run() {
    let chronicle = Simulator::start(Release::V19, shop::incident()).unwrap();
    let deployment = deployment(&chronicle);
    start_up(&deployment);
    calls(&deployment, &chronicle);
}

/// The time from spawn to the list of tools, and the memory then.
fn start(command: &mut Command) -> (Duration, u64) {
    let started = Instant::now();
    let mut server = Client::launch(command);
    assert!(Prepared::request("tools/list", json!({})).ask(&mut server).contains("inputSchema"));
    (started.elapsed(), (resident_mib(server.process.id()) * 1024.0) as u64)
}

fn start_up(deployment: &Deployment) {
    let everything = json!({
        "Services": { "shop": { "ConnectionString": format!("Host=127.0.0.1;Port={};Username=postgres", CLUSTER.port) } },
        "Fleet": { "Address": "http://127.0.0.1:1", "Token": "unused" },
        "Traces": { "Address": "http://127.0.0.1:1" },
    });
    let mut peer = toolbox_on(deployment.home(), "postgres");
    let contenders = [
        ("Sluice, ReadOnly, Chronicle", json!({})),
        ("Sluice, Mutation, every backend", merged(granted(&["resume_job"]), everything)),
    ];
    let mut runs = [const { Vec::new() }; 3];
    for _ in 0..STARTS {
        runs[0].push(start(&mut peer));
        for ((_, settings), runs) in contenders.iter().zip(&mut runs[1..]) {
            deployment.write(settings.clone());
            runs.push(start(&mut deployment.command()));
        }
    }
    let figures = runs.map(|runs| {
        (median(runs.iter().map(|run| run.0).collect()), median(runs.iter().map(|run| run.1).collect()) as f64 / 1024.0)
    });
    table(&["Server", "Spawn to tools/list", "Faster than Toolbox", "Resident", "Share of Toolbox"]);
    let (peer_time, peer_memory) = figures[0];
    for (name, (time, memory)) in ["Toolbox"].into_iter().chain(contenders.map(|(name, _)| name)).zip(figures) {
        row(&[
            &name,
            &show(time),
            &ratio(peer_time, time),
            &format!("{memory:.1} MiB"),
            &format!("{:.0}%", 100.0 * memory / peer_memory),
        ]);
    }
}

fn calls(deployment: &Deployment, chronicle: &Simulator) {
    let Servers { stdio: mut server, mut http } = Servers::start(deployment, granted(&["resume_job"]));
    let ping = Prepared::request("ping", json!({}));
    let read = Prepared::call("list_jobs", json!({}));
    let denied = Prepared::call("stop_job", json!({ "jobId": shop::STUCK_JOB }));
    assert!(read.ask(&mut server).contains("Running") && denied.ask(&mut server).contains("not_authorized"));
    chronicle.take_calls();
    read.ask(&mut server);
    let (backend_calls, direct) = (chronicle.take_calls(), Direct::to(chronicle).unwrap());

    table(&["Transport", "ping", "gRPC directly", "Allowed read", "÷ (ping + gRPC)", "Denial", "÷ ping"]);
    type Transport<'a> = &'a mut dyn FnMut(&Prepared) -> String;
    let transports: [(_, Transport); 2] =
        [("stdio", &mut |request| request.ask(&mut server)), ("HTTP", &mut |request| request.post(&mut http))];
    for (name, send) in transports {
        let send = std::cell::RefCell::new(send);
        let ask = |request| drop(send.borrow_mut()(request));
        let [ping, denied] = medians(CALLS, [&mut || ask(&ping), &mut || ask(&denied)]);
        let [grpc, read] = medians(CALLS, [&mut || direct.repeat(&backend_calls).unwrap(), &mut || ask(&read)]);
        row(&[
            &name,
            &show(ping),
            &show(grpc),
            &show(read),
            &ratio(read, ping + grpc),
            &show(denied),
            &ratio(denied, ping),
        ]);
        chronicle.take_calls();
    }
}
