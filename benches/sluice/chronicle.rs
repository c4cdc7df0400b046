//! Every Chronicle and triage tool, on a small store and on a large one, beside its backend calls made directly.

use std::time::Duration;

use serde_json::{Value, json};
use sluice::demo::chronicle::shop::{self, NAMESPACE, STORE};
use sluice::demo::chronicle::{Call, Direct, Fault, Release, Simulator, World};

use crate::compare::{Servers, Timing, compare, dry, tool_table};
use crate::measure::{Prepared, peak_mib};
use crate::support::{Deployment, grant, merged, mutation};

/// While every reply is this late, calls that arrive closer together cannot have waited for each other.
const DELAY: Duration = Duration::from_millis(20);

pub fn run() {
    for release in Release::BOTH {
        let mut stores = [shop::incident(), shop::large()].map(|world| Store::new(release, world));
        println!("\n### Chronicle {release:?}");
        tool_table();
        calls().into_iter().for_each(|(label, arguments)| compare(label, arguments, &mut stores, Store::time));
        for (label, arguments) in calls_of_a_bad_day(&mut stores) {
            compare(label, arguments, &mut stores, Store::time);
        }
        println!("\nPeak memory on the large store: {:.0} MiB", peak_mib(stores[1].servers.stdio.process.id()));
    }
}

pub fn deployment(chronicle: &Simulator) -> Deployment {
    Deployment::new(
        json!({ "ConnectionString": chronicle.connection_string(), "EventStore": STORE, "Namespace": NAMESPACE }),
    )
}

pub fn granted(operations: &[&str]) -> Value {
    mutation([grant(STORE, NAMESPACE, operations, &["*"])])
}

fn calls() -> Vec<(&'static str, Value)> {
    let tenant = || json!({ "serviceName": STORE, "tenantId": NAMESPACE });
    let in_tenant = |name: &str, value: Value| merged(tenant(), json!({ name: value }));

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
fn calls_of_a_bad_day(stores: &mut [Store; 2]) -> Vec<(&'static str, Value)> {
    let [alert, _] = stores.each_mut().map(|store| {
        shop::worsen(&mut store.chronicle.world());
        let client = &mut store.servers.stdio;
        client.call("stop_job", json!({ "jobId": shop::STUCK_JOB })).ends("changed");
        client.call("list_active_alerts", json!({})).items()[0]["id"].clone()
    });
    let dry = |name: &str, value: Value| dry(json!({ name: value }));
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

struct Store {
    chronicle: Simulator,
    direct: Direct,
    servers: Servers,
    _deployment: Deployment,
}

impl Store {
    fn new(release: Release, world: World) -> Self {
        let chronicle = Simulator::start(release, world).unwrap();
        let deployment = deployment(&chronicle);
        let servers = Servers::start(&deployment, granted(&sluice::tools::operations()));
        Self { direct: Direct::to(&chronicle).unwrap(), chronicle, servers, _deployment: deployment }
    }

    fn time(&mut self, request: &Prepared) -> Timing {
        request.ask(&mut self.servers.stdio);
        let waves = self.waves(request);
        self.servers.time(request, &mut || waves.iter().for_each(|wave| self.direct.repeat(wave).unwrap()))
    }

    /// The backend calls of one tool call, grouped so that those which were in flight together stay together.
    fn waves(&mut self, request: &Prepared) -> Vec<Vec<Call>> {
        self.chronicle.take_calls();
        self.chronicle.inject("", Fault::Delay(DELAY));
        request.ask(&mut self.servers.stdio);
        self.chronicle.mend();
        self.chronicle
            .take_calls()
            .chunk_by(|earlier, later| later.received - earlier.received < DELAY)
            .map(<[_]>::to_vec)
            .collect()
    }
}
