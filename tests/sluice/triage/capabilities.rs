//! Without a capability, triage gives its verdict and none of what that capability guards.

use serde_json::{Value, json};
use sluice::chronicle::wire::RunningState;
use sluice::demo::chronicle::{EVENT_LOG, Event, Release, ago, shop};

use super::{FERRIES, Rig, follow, in_europe, in_ferries, service_settings};
use crate::critter::fixture::{Fixture, id};
use crate::support::{PRINCIPAL, grant, merged, mutation};

const MARKED: &str = "Marked-7f3a";
const CHANGES: [&str; 5] =
    ["replay_dead_letters", "rebuild_projection", "acknowledge_alert", "snooze_alert", "clear_alert"];

fn settings(database: &Fixture, reads: Value) -> Value {
    let granted = merged(mutation([grant("*", "*", &CHANGES, &["*"])]), json!({ "Authorization": { "Reads": reads } }));
    merged(service_settings(FERRIES, database), granted)
}

fn read_grant(store: &str, namespace: &str, capabilities: &[&str]) -> Value {
    json!([{ "Principal": PRINCIPAL, "EventStore": store, "Namespace": namespace, "Capabilities": capabilities }])
}

/// Both backends, with the mark in every payload and exception.
fn marked(release: Release) -> (Rig, Fixture) {
    let database = Fixture::new();
    database.sql(&format!(
        "select fixture.dead_letter(1, 'baltic', 'Ferries.CollectFare', '{MARKED}'), fixture.skipped('Takings', 41, 'baltic');
         update bus.wolverine_dead_letters set exception_message = '{MARKED}', body = fixture.message(message_type, 'baltic',
           jsonb_build_object('exception-stack', '{MARKED}', 'note', '{MARKED}'), to_jsonb('{MARKED}'::text)::text);
         update events.mt_doc_deadletterevent
           set data = data || jsonb_build_object('ExceptionType', '{MARKED}', 'ExceptionMessage', '{MARKED}');
         update events.mt_events set data = jsonb_build_object('Seat', '{MARKED}'), headers = jsonb_build_object('h', '{MARKED}');
         update events.mt_event_progression set last_seq_id = 40, agent_status = 'Paused', pause_reason = '{MARKED}',
           failure_category = 'ApplyEvent', failure_event_tenant_id = 'baltic' where name = 'Manifest:All'"
    ));
    let rig = Rig::new(release, shop::calm(), settings(&database, json!([])));
    rig.edit(|europe| {
        let event = Event::new(shop::DISPATCHED, "purchase-1", &json!({ "Carrier": MARKED }).to_string());
        europe.sequence(EVENT_LOG).append(Event { occurred: ago(600), ..event });
        europe.fail(shop::FAILURE, shop::FAILING, shop::PARTITION, 187, &[&format!("First {MARKED}"), MARKED]);
        europe.still_failing.insert(shop::PARTITION.into());
        europe.fail(shop::QUARANTINED_FAILURE, shop::QUARANTINED, "purchase-1030", 154, &[MARKED]);
        europe.hold_back(shop::QUARANTINED, RunningState::Quarantined, 155);
        europe
            .failures
            .iter_mut()
            .flat_map(|failure| &mut failure.attempts)
            .for_each(|it| it.stack_trace = MARKED.into());
        europe.stick_replay(shop::STUCK_JOB, shop::REPLAYING, ago(600), 1, 9);
        let job = europe.job(shop::STUCK_JOB).unwrap();
        job.status_changes.iter_mut().for_each(|change| change.exception_messages = vec![MARKED.into()]);
    });
    (rig, database)
}

/// Those that quote a cause when they may.
fn quoting_calls() -> Vec<(&'static str, Value)> {
    let everywhere =
        ["summarize_cluster_health", "list_degraded_surfaces", "list_active_alerts"].map(|tool| (tool, json!({})));
    let named = [
        ("get_service_health", in_europe(json!({}))),
        ("get_service_health", in_ferries(json!({}))),
        ("diagnose_observer", json!({ "observerId": shop::FAILING })),
        ("diagnose_observer", json!({ "observerId": shop::QUARANTINED })),
        ("diagnose_projection", in_europe(json!({ "projectionName": shop::FAILING }))),
        ("diagnose_projection", in_ferries(json!({ "projectionName": "Manifest" }))),
        ("diagnose_projection", in_ferries(json!({ "projectionName": "Takings" }))),
        ("replay_dead_letters", in_europe(json!({ "ids": [shop::FAILURE] }))),
    ];
    everywhere.into_iter().chain(named).collect()
}

#[test]
fn no_triage_or_alert_answer_has_what_a_capability_guards() {
    for release in Release::BOTH {
        let (mut rig, database) = marked(release);
        let mut calls = quoting_calls();
        calls.extend(
            ["get_projection_lag", "list_shard_health", "list_backlog_hotspots", "summarize_active_alerts"]
                .map(|tool| (tool, json!({}))),
        );
        calls.extend([
            ("get_backlog_state", in_europe(json!({}))),
            ("get_backlog_state", in_ferries(json!({}))),
            ("list_tenants", in_ferries(json!({}))),
            ("diagnose_observer", json!({ "observerId": shop::REPLAYING })),
            ("replay_dead_letters", in_ferries(json!({ "ids": [id(1)], "dryRun": true }))),
            ("rebuild_projection", in_europe(json!({ "projectionName": shop::FAILING, "dryRun": true }))),
        ]);
        for alert in rig.client.all_items("list_active_alerts", json!({})) {
            calls.extend(["get_alert", "acknowledge_alert"].map(|tool| (tool, json!({ "alertId": alert["id"] }))));
        }
        for (tool, arguments) in calls {
            rig.call(tool, arguments).omits(MARKED).body();
        }
        let summary = rig.call("summarize_cluster_health", json!({}));
        assert_eq!(
            (&summary.body()["status"], &summary.json["findings"][0]["causeWithheld"]),
            (&json!("unhealthy"), &json!("mcp.dlq.read"))
        );
        let guarded = ["summarize_dead_letters", "query_dead_letters", "query_events"];
        let guarded =
            || guarded.into_iter().flat_map(|tool| [(tool, in_europe(json!({}))), (tool, in_ferries(json!({})))]);
        for (tool, arguments) in guarded() {
            rig.call(tool, arguments).ends("not_authorized");
        }
        // The same calls show the mark under the capabilities, so its absence above was the guard's doing.
        rig.deployment.write(settings(&database, read_grant("*", "*", &["mcp.dlq.read", "mcp.events.query"])));
        for (tool, mut arguments) in quoting_calls().into_iter().chain(guarded()) {
            if tool == "query_events" {
                arguments["newestFirst"] = true.into();
            }
            rig.call(tool, arguments).says(MARKED);
        }
    }
}

#[test]
fn a_capability_for_one_tenant_shows_nothing_of_another() {
    let (mut rig, database) = marked(Release::V19);
    for (store, tenant) in [(shop::STORE, shop::HEALTHY_NAMESPACE), (FERRIES, "aegean")] {
        rig.deployment.write(settings(&database, read_grant(store, tenant, &["mcp.dlq.read"])));
        let own = json!({ "serviceName": store, "tenantId": tenant });
        for tool in ["get_service_health", "list_active_alerts", "summarize_dead_letters", "query_dead_letters"] {
            rig.call(tool, own.clone()).omits(MARKED).body();
        }
        rig.call("summarize_dead_letters", json!({ "serviceName": store })).ends("not_authorized");
        for (tool, arguments) in quoting_calls() {
            rig.call(tool, arguments).omits(MARKED).body();
        }
    }
}

#[test]
fn a_tenant_is_shown_its_own_failure_in_a_shared_shard_and_can_make_the_next_call() {
    let (mut rig, database) = marked(Release::V19);
    rig.deployment.write(settings(&database, read_grant(FERRIES, "baltic", &["mcp.dlq.read", "mcp.events.query"])));
    let diagnosis =
        rig.call("diagnose_projection", in_ferries(json!({ "tenantId": "baltic", "projectionName": "Takings" })));
    follow(&mut rig.client, &diagnosis.says(MARKED).json["findings"][0]["next"]).says(MARKED);
}
