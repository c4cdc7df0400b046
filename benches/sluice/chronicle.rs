//! Every Chronicle and triage tool, on a small store and on a large one, beside its backend calls made directly.
//!
//! `TOOL=text` runs only the tools whose row holds that text.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use sluice::demo::chronicle::shop::{self, NAMESPACE, STORE};
use sluice::demo::chronicle::{Call, Direct, Fault, Release, Simulator, World};

use crate::measure::{Prepared, medians, peak_mib, ratio, row, show, table};
use crate::support::http::{Http, TOKEN};
use crate::support::{Client, Deployment, grant, merged, mutation};

/// While every reply is this late, calls that arrive closer together cannot have waited for each other.
const DELAY: Duration = Duration::from_millis(20);
const TIME_PER_ROW: Duration = Duration::from_millis(80);

pub fn run() {
    let wanted = std::env::var("TOOL").unwrap_or_default();
    for release in Release::BOTH {
        let [small, large] = [shop::incident(), shop::large()].map(|world| Store::new(release, world));
        println!("\n### Chronicle {release:?}");
        println!("\nAn MCP ping, which every call pays, takes {}.", show(small.ping()));
        table(&[
            "Tool",
            "Small",
            "Direct",
            "Added",
            "Added over HTTP",
            "Large",
            "Direct",
            "Ratio",
            "Backend calls",
            "Large / small",
            "Peak MiB",
        ]);
        let afterwards = std::iter::once_with(|| calls_of_a_bad_day([&small, &large])).flatten();
        for (label, arguments) in calls().into_iter().chain(afterwards).filter(|(label, _)| label.contains(&wanted)) {
            let tool = label.split(',').next().unwrap();
            let [small, large] = [&small, &large].map(|store| store.time(tool, &arguments));
            row(&[
                &label,
                &show(small.through_sluice),
                &show(small.direct),
                &show(small.through_sluice.saturating_sub(small.direct)),
                &small.over_http.map(|time| show(time.saturating_sub(small.direct))).unwrap_or_default(),
                &show(large.through_sluice),
                &show(large.direct),
                &ratio(large.through_sluice, large.direct),
                &large.backend_calls,
                &ratio(large.through_sluice, small.through_sluice),
                &format!("{:.0}", large.peak_mib),
            ]);
        }
    }
}

/// A tool's name, perhaps with a remark after a comma, and its arguments. Changes are timed as dry runs.
fn calls() -> Vec<(&'static str, Value)> {
    let tenant = || json!({ "serviceName": STORE, "tenantId": NAMESPACE });
    let in_tenant = |name: &str, value: Value| merged(tenant(), json!({ name: value }));
    let dry = |arguments| merged(arguments, json!({ "dryRun": true }));
    let job = || json!({ "jobId": shop::STUCK_JOB });
    let plain = [
        "get_server_version",
        "list_event_stores",
        "list_namespaces",
        "list_identities",
        "list_jobs",
        "list_observers",
        "list_failed_partitions",
        "list_recommendations",
        "list_event_types",
        "list_projections",
        "list_read_models",
        "get_tail_sequence_number",
        "describe_system",
        "generate_event_catalog",
        "audit_unconsumed_event_types",
        "suggest_next_event_types",
        "summarize_cluster_health",
        "list_degraded_surfaces",
        "list_backlog_hotspots",
        "list_active_alerts",
        "summarize_active_alerts",
    ];
    let of_tenant =
        ["get_projection_lag", "list_shard_health", "summarize_dead_letters", "query_dead_letters", "query_events"];
    let of_service = ["get_service_health", "list_tenants", "get_backlog_state"];
    let others = [
        ("get_events, first 10", json!({ "limit": 10 })),
        ("get_events, newest 10", json!({ "limit": 10, "newestFirst": true })),
        ("get_events, 30 of a type", json!({ "eventType": shop::CHARGED, "limit": 30 })),
        ("get_events, one source", json!({ "eventSourceId": "purchase-1020" })),
        ("get_job", job()),
        ("get_job_steps", job()),
        ("get_observer", json!({ "observerId": shop::FAILING })),
        ("get_read_model_instances", json!({ "readModel": shop::READ_MODEL })),
        ("step_projection", json!({ "readModel": shop::READ_MODEL, "readModelKey": "purchase-1020" })),
        ("diagnose_observer", json!({ "observerId": shop::FAILING })),
        ("diagnose_projection", in_tenant("projectionName", shop::PROJECTION.into())),
        ("explain_failed_partition", json!({ "failedPartitionId": shop::FAILURE })),
        ("describe_event_type", json!({ "eventType": shop::STARTED })),
        ("scaffold_read_model", json!({ "readModelName": "Parcel", "eventTypes": shop::STARTED })),
        ("explain_causal_trace", json!({ "eventSourceId": "purchase-1020" })),
        ("run_ad_hoc_projection, a fifth of all events", json!({ "eventTypes": shop::CHARGED })),
        ("stop_job, dry", dry(job())),
        ("delete_job, dry", dry(job())),
        ("replay_partition, dry", dry(json!({ "observerId": shop::PROJECTION, "partition": "purchase-1020" }))),
        ("replay_dead_letters, dry", dry(in_tenant("ids", json!([shop::FAILURE])))),
        ("rebuild_projection, dry", dry(in_tenant("projectionName", shop::PROJECTION.into()))),
    ];
    let plain = plain.into_iter().map(|tool| (tool, json!({})));
    let of_service = of_service.map(|tool| (tool, json!({ "serviceName": STORE })));
    plain.chain(of_tenant.map(|tool| (tool, tenant()))).chain(of_service).chain(others).collect()
}

/// The calls that need more to be wrong, which this first brings about.
fn calls_of_a_bad_day(stores: [&Store; 2]) -> Vec<(&'static str, Value)> {
    let [alert, _] = stores.map(|store| {
        shop::worsen(&mut store.chronicle.world());
        let mut client = store.deployment.launch(granted());
        client.call("stop_job", json!({ "jobId": shop::STUCK_JOB })).ends("changed");
        client.call("list_active_alerts", json!({})).items()[0]["id"].clone()
    });
    let dry = |name: &str, value: Value| json!({ name: value, "dryRun": true });
    vec![
        ("resume_job, dry", dry("jobId", json!(shop::STUCK_JOB))),
        ("clear_observer_quarantine, dry", dry("observerId", shop::QUARANTINED.into())),
        ("perform_recommendation, dry", dry("recommendationId", json!(shop::RECOMMENDATION))),
        ("ignore_recommendation, dry", dry("recommendationId", json!(shop::RECOMMENDATION))),
        ("get_alert", json!({ "alertId": alert })),
        ("acknowledge_alert, dry", dry("alertId", alert.clone())),
        ("snooze_alert, dry", dry("alertId", alert.clone())),
        ("clear_alert, dry", dry("alertId", alert)),
    ]
}

fn granted() -> Value {
    mutation([grant(STORE, NAMESPACE, &sluice::tools::operations(), &["*"])])
}

struct Store {
    chronicle: Simulator,
    direct: Direct,
    deployment: Deployment,
}

struct Timing {
    through_sluice: Duration,
    /// `None` for a tool outside the default list.
    over_http: Option<Duration>,
    direct: Duration,
    backend_calls: usize,
    peak_mib: f64,
}

impl Store {
    fn new(release: Release, world: World) -> Self {
        let chronicle = Simulator::start(release, world).unwrap();
        let deployment = Deployment::new(
            json!({ "ConnectionString": chronicle.connection_string(), "EventStore": STORE, "Namespace": NAMESPACE }),
        );
        Self { direct: Direct::to(&chronicle).unwrap(), chronicle, deployment }
    }

    fn ping(&self) -> Duration {
        let (mut client, ping) = (self.deployment.launch(json!({})), Prepared::request("ping", json!({})));
        medians(2000, [&mut || drop(ping.ask(&mut client))])[0]
    }

    /// In a server of its own, so that the peak of memory is this tool's.
    fn time(&self, tool: &str, arguments: &Value) -> Timing {
        let mut http = Http::serve(&self.deployment, granted());
        let mut client = Client::launch(self.deployment.command().args(["--toolsets", "triage"]));
        client.call(tool, arguments.clone()).body();
        let request = Prepared::call(tool, arguments.clone());
        let started = Instant::now();
        request.ask(&mut client);
        let rounds = TIME_PER_ROW.div_duration_f64(started.elapsed()).clamp(3.0, 500.0) as usize;
        let waves = self.waves(|| drop(request.ask(&mut client)));
        let is_default = http.call(TOKEN, tool, arguments.clone()).code.is_none();
        let mut directly = || waves.iter().for_each(|wave| self.direct.repeat(wave).unwrap());
        let [through_sluice, over_http, direct] = medians(
            rounds,
            [
                &mut || drop(request.ask(&mut client)),
                &mut || drop(is_default.then(|| request.post(&mut http))),
                &mut directly,
            ],
        );
        Timing {
            through_sluice,
            over_http: is_default.then_some(over_http),
            direct,
            backend_calls: waves.iter().map(Vec::len).sum(),
            peak_mib: peak_mib(client.process.id()),
        }
    }

    /// The backend calls of one tool call, grouped so that those which were in flight together stay together.
    fn waves(&self, call_the_tool: impl FnOnce()) -> Vec<Vec<Call>> {
        self.chronicle.take_calls();
        self.chronicle.inject("", Fault::Delay(DELAY));
        call_the_tool();
        self.chronicle.mend();
        self.chronicle
            .take_calls()
            .chunk_by(|earlier, later| later.received - earlier.received < DELAY)
            .map(<[_]>::to_vec)
            .collect()
    }
}
