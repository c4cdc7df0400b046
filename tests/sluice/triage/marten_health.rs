//! Verdicts on Marten and Wolverine services, in real PostgreSQL, through the real binary.

use serde_json::{Value, json};

use super::{FERRIES, column, follow, in_ferries, service_settings, the};
use crate::critter::fixture::{Fixture, PASSWORD, id};
use crate::support::{Answer, Client, Deployment, eventually, grant, mutation};

struct Ferries {
    database: Fixture,
    client: Client,
    _deployment: Deployment,
}

impl Ferries {
    /// A healthy service, after these statements.
    fn after(statements: &str) -> Self {
        let database = Fixture::new();
        database.sql(statements);
        Self::on(database)
    }

    fn on(database: Fixture) -> Self {
        let deployment = Deployment::new(service_settings(FERRIES, &database));
        let operations = ["replay_dead_letters", "rebuild_projection", "restart_projection", "eject_projection"];
        let client = deployment.launch(mutation([grant(FERRIES, "*", &operations, &["*"])]));
        Self { database, client, _deployment: deployment }
    }

    fn call(&mut self, tool: &str, more: Value) -> Answer {
        self.client.call(tool, in_ferries(more))
    }

    /// Also checks that every call that a finding offers can be made.
    #[track_caller]
    fn findings(&mut self, status: &str, conditions: &[&str]) -> Answer {
        let health = self.call("get_service_health", json!({}));
        assert_eq!(column(&health.body()["findings"], "condition"), conditions, "{}", health.text);
        assert_eq!(health.json["status"], status);
        for finding in health.json["findings"].as_array().unwrap() {
            match finding["condition"].as_str().unwrap() {
                "NoAnswer" | "NoLiveNode" => assert!(finding["next"].is_null()),
                _ => _ = follow(&mut self.client, &finding["next"]).ends("ok"),
            }
            if let Some(mut repair) = finding.get("repair").cloned() {
                repair["arguments"]["dryRun"] = true.into();
                follow(&mut self.client, &repair).ends("dry_run");
            }
        }
        health
    }
}

#[test]
fn a_quiet_service_is_healthy_and_bookkeeping_rows_are_not_projections() {
    let mut ferries = Ferries::after(
        "update events.mt_event_progression set last_updated = now() - interval '1 day' where name like '%:All'",
    );
    ferries.findings("healthy", &[]);
    assert_eq!(
        column(&ferries.call("get_projection_lag", json!({})).body()["items"], "name"),
        ["Manifest:All", "Takings:V2:All"]
    );
    ferries.call("diagnose_projection", json!({ "projectionName": "Takins" })).ends("not_found").says("Takings");
    ferries
        .call("rebuild_projection", json!({ "projectionName": "Takings" }))
        .ends("unsupported")
        .says("rebuild -p Takings");
}

#[test]
fn a_stuck_mark_is_not_healthy_and_pauses_are_given_as_its_reason() {
    let mut ferries = Ferries::after("select fixture.events(101, 900)");
    ferries.findings("unhealthy", &["MarkStuck"]).says("800 sequence numbers");
    let lag = ferries.call("get_projection_lag", json!({}));
    assert_eq!(column(&lag.body()["items"], "status"), ["MarkStuck", "MarkStuck"]);
    assert_eq!((&lag.items()[0]["gap"], &lag.items()[0]["aboveMark"]), (&json!(0), &json!(800)));
    ferries.database.sql(
        "with gone as (delete from bus.wolverine_node_assignments where id like 'event-%' returning id)
         insert into bus.wolverine_agent_restrictions select md5(id)::uuid, id, 'Paused' from gone",
    );
    ferries.findings("degraded", &["MarkStuck", "Paused", "Paused"]).says("Every projection is paused");
}

#[test]
fn a_tenants_shards_are_held_by_the_stores_stuck_mark() {
    let mut ferries = Ferries::after(
        "select fixture.events(101, 900);
         update events.mt_event_progression set name = name || ':baltic' where name like '%:All'",
    );
    ferries.findings("unhealthy", &["MarkStuck"]).says("A daemon is running");
    assert_eq!(
        ferries.call("diagnose_projection", json!({ "projectionName": "Manifest" })).body()["health"],
        "unhealthy"
    );
}

#[test]
fn a_service_whose_last_node_has_left_is_not_healthy() {
    let mut ferries = Ferries::after(
        "drop schema events cascade; delete from bus.wolverine_nodes;
         insert into bus.wolverine_node_records (node_number, event_name) values (1, 'LeadershipAssumed'), (1, 'NodeStopped')",
    );
    ferries.findings("unhealthy", &["NoLiveNode"]);
}

#[test]
fn a_jump_of_33_with_one_new_event_is_33_sequence_numbers_and_no_fault() {
    let mut ferries = Ferries::after(
        "select fixture.events(133, 133, '1 second');
         update events.mt_event_progression set last_seq_id = 133 where name like 'HighWater%';
         update events.mt_event_progression set last_updated = now() - interval '1 day' where name like '%:All'",
    );
    ferries.findings("healthy", &[]);
    assert_eq!(
        ferries.call("get_projection_lag", json!({})).says("sequence numbers, not events").items()[0]["gap"],
        33
    );
}

#[test]
fn a_shard_far_behind_is_catching_up_while_it_moves_and_stalled_when_it_does_not() {
    let mut ferries = Ferries::after(
        "select fixture.events(101, 3000);
         update events.mt_event_progression set last_seq_id = 3000 where name <> 'Manifest:All'",
    );
    ferries.findings("degraded", &["CatchingUp"]);
    ferries.database.sql(
        "update events.mt_event_progression set last_updated = now() - interval '1 hour' where name = 'Manifest:All'",
    );
    ferries.findings("unhealthy", &["Stalled"]).omits("Takings");
    let hotspots = ferries.call("list_backlog_hotspots", json!({}));
    assert_eq!((&hotspots.items()[0]["name"], &hotspots.items()[0]["count"]), (&json!("Manifest:All"), &json!(2900)));
}

#[test]
fn a_shard_that_moves_without_recording_when_is_seen_to_move() {
    let Ferries { database, client, _deployment } = &mut Ferries::after(
        "select fixture.events(900000, 900000);
         update events.mt_event_progression set last_seq_id = 900000 where name <> 'Manifest:All';
         update events.mt_event_progression set last_updated = now() - interval '1 day' where name = 'Manifest:All'",
    );
    // As Marten before 9.17 advances a shard.
    let daemon = "do $$ begin for step in 1..3000 loop
           exit when to_regclass('fixture.stop') is not null;
           update events.mt_event_progression set last_seq_id = last_seq_id + 1 where name = 'Manifest:All';
           commit; perform pg_sleep(0.01);
         end loop; end $$";
    let health = std::thread::scope(|threads| {
        threads.spawn(|| database.sql(daemon));
        eventually("the daemon", || database.sql("select min(last_seq_id) from events.mt_event_progression") != "100");
        let health = client.call("get_service_health", in_ferries(json!({})));
        database.sql("create table fixture.stop ()");
        health
    });
    assert_eq!(column(&health.body()["findings"], "condition"), ["CatchingUp"]);
}

#[test]
fn a_shard_with_no_lag_but_skipped_events_is_not_healthy() {
    let mut ferries = Ferries::after("select fixture.skipped('Takings', 41)");
    ferries.findings("degraded", &["SkippedEvents"]).says("rebuild -p Takings`");
    let diagnosis = ferries.call("diagnose_projection", json!({ "projectionName": "Takings" }));
    assert_eq!(
        (&diagnosis.body()["shards"][0]["gap"], &diagnosis.json["shards"][0]["skippedEvents"]),
        (&json!(0), &json!(1))
    );
    assert_eq!(follow(&mut ferries.client, &diagnosis.json["findings"][0]["next"]).items()[0]["sequence"], 41);
}

#[test]
fn a_halted_shard_shows_its_error_and_a_retired_one_is_named() {
    let mut ferries = Ferries::after(
        "update events.mt_event_progression set last_seq_id = 40, agent_status = 'Paused', failure_category = 'ApplyEvent',
           failure_event_sequence = 41, pause_reason = E'ApplyEventException: #41\\n ---> System.FormatException: No such deck'
         where name = 'Manifest:All';
         insert into events.mt_event_progression values ('Takings:All', 7, now() - interval '9 days')",
    );
    ferries.findings("unhealthy", &["Halted", "Retired"]).says("System.FormatException: No such deck");
}

#[test]
fn without_a_mark_lag_is_unknown() {
    let mut ferries = Ferries::after("delete from events.mt_event_progression where name like 'HighWater%'");
    ferries.findings("unknown", &["Unmeasurable", "Unmeasurable"]);
    assert!(ferries.call("list_shard_health", json!({})).items().iter().all(|shard| shard["gap"].is_null()));
}

#[test]
fn flagged_dead_letters_wait_when_every_node_is_stale() {
    let mut ferries = Ferries::after(
        "select fixture.dead_letter(1), fixture.dead_letter(2);
         update bus.wolverine_dead_letters set replayable = true where id = fixture.id(1);
         update bus.wolverine_nodes set health_check = now() - interval '1 hour';
         update events.mt_event_progression set last_updated = now() - interval '1 hour'",
    );
    ferries.findings("unhealthy", &["NoLiveNode", "ReplayWaiting", "DeadLetters"]).says("waiting, with no live node");
    ferries.call("replay_dead_letters", json!({ "ids": [id(2)] })).says("no live node");
}

#[test]
fn a_message_whose_owner_is_no_node_keeps_its_row() {
    let mut ferries = Ferries::after(
        "select fixture.scheduled(1), fixture.scheduled(2), fixture.scheduled(3, null, '-1 hour');
         update bus.wolverine_incoming_envelopes set status = 'Incoming', owner_id = 99 where id = fixture.id(1)",
    );
    ferries.findings("degraded", &["Backlog", "Backlog"]).says("owned by a node that is gone");
    let backlog = ferries.call("get_backlog_state", json!({}));
    assert_eq!(backlog.says("buffered").body()["messagesByKind"], json!({ "inbox": 1, "scheduled": 1, "overdue": 1 }));
    assert_eq!(the(&backlog.json["items"], "kind", "inbox")["orphaned"], 1);
    assert_eq!(ferries.call("list_backlog_hotspots", json!({})).items().len(), 2);
}

#[test]
fn an_alert_is_found_by_its_id_whether_it_was_listed_for_a_tenant_or_for_all() {
    let mut ferries =
        Ferries::after("select fixture.dead_letter(1, 'baltic'), fixture.skipped('Takings', 41, 'baltic')");
    for tenant in [None, Some("baltic")] {
        let alerts = ferries.call("list_active_alerts", json!({ "tenantId": tenant }));
        assert_eq!(alerts.items().len(), 2);
        for alert in alerts.items() {
            ferries.client.call("get_alert", json!({ "alertId": alert["id"] })).ends("ok");
        }
    }
}

#[test]
fn a_damaged_dead_letter_costs_only_itself() {
    let mut ferries = Ferries::after(
        "select fixture.dead_letter(n) from generate_series(1, 3) n;
         update bus.wolverine_dead_letters set body = '\\x01' where id = fixture.id(1);
         update bus.wolverine_dead_letters set received_at = null where id = fixture.id(2)",
    );
    assert_eq!(ferries.findings("degraded", &["DeadLetters"]).json["deadLetters"], 3);
    assert_eq!(ferries.call("query_dead_letters", json!({})).items().len(), 3);
    assert_eq!(ferries.client.all_items("summarize_dead_letters", in_ferries(json!({ "limit": 1 }))).len(), 2);
}

#[test]
fn a_clean_main_database_and_one_that_is_down_never_make_none() {
    let main = Fixture::main_of_tenants();
    main.add_tenant("baltic").sql("select fixture.dead_letter(1, 'baltic')");
    main.list_tenant("aegean", &main.connection_string().replace(&main.name, "never_created"));
    let mut ferries = Ferries::on(main);
    let health = ferries.findings("degraded", &["DeadLetters", "NoAnswer"]);
    assert_eq!(health.omits(PASSWORD).json["findings"][0]["tenantId"], "baltic");
    let summary = ferries.call("summarize_dead_letters", json!({}));
    let honesty =
        ["deadLetterCount", "databasesAnnounced", "databasesAnswered", "partial"].map(|field| &summary.body()[field]);
    assert_eq!(json!(honesty), json!([1, 3, 2, true]));
    assert_eq!(column(&ferries.call("list_tenants", json!({})).body()["items"], "tenantId"), ["aegean", "baltic"]);
}
