//! Whether memory stays flat under a flood of calls, and over a long run of mixed ones.

use std::io::Write;
use std::time::Instant;

use serde_json::{Value, json};
use sluice::demo::chronicle::{Release, Simulator, shop};

use crate::chronicle::{deployment, granted};
use crate::measure::{peak_mib, resident_mib, row, table};
use crate::support::{Client, Deployment};

const PIPELINED: usize = 100_000;
/// An hour at the default budgets: 600 reads and 30 changes a minute.
const MINUTES: usize = 60;

pub fn run() {
    let chronicle = Simulator::start(Release::V19, shop::bad_day()).unwrap();
    let deployment = deployment(&chronicle);
    let settings = granted(&["stop_job", "resume_job"]);
    table(&["Load", "MiB after a quarter", "half", "three quarters", "all", "Peak", "Seconds"]);
    pipelined(deployment.launch(settings.clone()));
    mixed(deployment.launch(settings.clone()), &deployment, &settings, &chronicle);
    let records = deployment.run(&["audit", "verify", "--json"]).exits(0).json()["records"].take();
    assert_eq!(records, PIPELINED + MINUTES * (600 + 2 * 30), "every call is audited, and each change twice");
}

/// Runs `quarter` four times, and prints the memory after each.
fn report(load: &str, server: &mut Client, mut quarter: impl FnMut(&mut Client)) {
    let (started, pid) = (Instant::now(), server.process.id());
    let [first, second, third, fourth] = [(); 4].map(|()| {
        quarter(server);
        format!("{:.1}", resident_mib(pid))
    });
    row(&[&load, &first, &second, &third, &fourth, &format!("{:.1}", peak_mib(pid)), &started.elapsed().as_secs()]);
}

fn pipelined(mut server: Client) {
    let mut input = std::io::BufWriter::new(server.take_input());
    let writer = std::thread::spawn(move || {
        for id in 100..100 + PIPELINED {
            writeln!(input, r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"list_jobs"}}}}"#)
                .unwrap();
        }
        input.into_inner().unwrap()
    });
    report("100,000 pipelined reads", &mut server, |server| {
        (0..PIPELINED / 4).for_each(|_| assert!(server.read_line().unwrap().contains("Running")))
    });
    drop(writer.join());
    server.close();
}

fn mixed(mut server: Client, deployment: &Deployment, settings: &Value, chronicle: &Simulator) {
    let job = json!({ "jobId": shop::STUCK_JOB });
    let reads = [
        ("summarize_cluster_health", json!({}), "ok"),
        ("get_events", json!({ "newestFirst": true }), "ok"),
        ("explain_failed_partition", json!({ "failedPartitionId": shop::FAILURE }), "ok"),
        ("describe_system", json!({}), "ok"),
        ("list_jobs", json!({ "namespace": "misspelt" }), "not_found"),
        ("delete_job", job.clone(), "not_authorized"),
    ];
    report("An hour's budget of mixed calls", &mut server, |server| {
        for _ in 0..MINUTES / 4 {
            deployment.write(crate::support::merged(
                settings.clone(),
                json!({ "Authorization": { "ExpiresAt": crate::support::in_seconds(3600) } }),
            ));
            chronicle.forget_tokens();
            chronicle.take_calls();
            for (tool, arguments, ending) in reads.iter().cycle().take(600) {
                server.call(tool, arguments.clone()).ends(ending);
            }
            for tool in ["stop_job", "resume_job"].iter().cycle().take(30) {
                server.call(tool, job.clone()).ends("changed");
            }
        }
    });
    server.close();
}
