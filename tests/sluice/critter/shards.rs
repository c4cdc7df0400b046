//! What the tables say of projections and backlogs, as the triage tools then show it.

use serde_json::{Value, json};

use super::fixture::Fixture;
use super::served::Served;

fn shard(served: &mut Served, name: &str) -> String {
    let shards = served.call("list_shard_health", json!({}));
    shards
        .items()
        .iter()
        .map(Value::to_string)
        .find(|shard| shard.contains(name))
        .unwrap_or_else(|| panic!("{}", shards.text))
}

#[test]
fn bookkeeping_rows_are_no_projections_and_each_tenant_has_its_own_mark() {
    let fixture = Fixture::new();
    fixture.sql(
        "insert into events.mt_event_progression (name, last_seq_id) values
         ('HighWaterStuckGap', 7), ('HighWaterMark:baltic', 95), ('Manifest:All:baltic', 62), ('HighWaterLevel:All', null)",
    );
    let mut served = Served::new(&fixture);
    let mut gaps = served.all("get_projection_lag", json!({}), "gap");
    gaps.sort_by_key(Value::as_u64);
    assert_eq!(gaps, [0, 0, 33, 100]);
    served.call("get_projection_lag", json!({ "tenantId": "aegean" })).ends("ok").omits("baltic");
}

#[test]
fn a_halt_is_found_with_or_without_extended_tracking_and_shown_only_to_its_tenant() {
    let fixture = Fixture::new();
    fixture.sql(
        r"update events.mt_event_progression set last_seq_id = 40, last_updated = now() - interval '5 minutes' where name like '%:All';
          update events.mt_event_progression set agent_status = 'Paused', failure_category = 'ApplyEvent', failure_event_sequence = 41,
            failure_event_tenant_id = 'baltic',
            pause_reason = E'Outer.WrapperException: Wrapped\n ---> System.OverflowException: Too many seats\n   at Ferries.Manifest.Apply()'
          where name = 'Manifest:All';
          insert into bus.wolverine_node_records (node_number, event_name, description)
          values (1, 'AgentPaused', 'ApplyEvent on event #46 (crossing_booked) on stream 9 for tenant ''aegean'': No such fare')",
    );
    let mut served = Served::new(&fixture);
    served
        .call("diagnose_projection", json!({ "projectionName": "Manifest" }))
        .says("Halted")
        .says("Too many seats")
        .omits("Wrapped");
    served.call("diagnose_projection", json!({ "projectionName": "Takings" })).says("Halted").says("No such fare");
    served.call("list_degraded_surfaces", json!({ "tenantId": "aegean" })).says("No such fare").omits("Too many seats");
}

#[test]
fn skips_are_found_in_any_casing_and_a_shard_without_a_row_or_a_worker_is_still_seen() {
    let fixture = Fixture::new();
    fixture.sql(
        r#"insert into events.mt_doc_deadletterevent values (fixture.id(1),
             '{"projectionName": "Takings", "shardName": "All", "eventSequence": 6, "exceptionType": "KeyException", "exceptionMessage": "Skipped six"}');
           update events.mt_event_progression set name = 'Takings:All', last_seq_id = 9, last_updated = now() - interval '1 day' where name = 'Manifest:All';"#,
    );
    let mut served = Served::new(&fixture);
    assert!(shard(&mut served, "Takings:All").contains("Retired"));
    assert!(shard(&mut served, "manifest:all").contains(r#""gap":null"#));
    served
        .call("diagnose_projection", json!({ "projectionName": "Takings", "tenantId": "aegean" }))
        .says("Skipped six");
    served
        .call("diagnose_projection", json!({ "projectionName": "Takings", "tenantId": "baltic" }))
        .ends("ok")
        .omits("Skipped six");
}

#[test]
fn an_empty_node_table_means_a_stopped_service_only_if_its_nodes_had_a_leader_and_signed_off() {
    let fixture = Fixture::new();
    let record = |event| {
        fixture.sql(&format!(
            "insert into bus.wolverine_node_records values (default, 1, '{event}', now() - interval '1 hour')"
        ))
    };
    fixture.sql("delete from bus.wolverine_nodes; delete from bus.wolverine_node_records");
    let mut served = Served::new(&fixture);
    served.call("get_service_health", json!({})).ends("ok").omits("no live node");
    record("LeadershipAssumed");
    record("NodeStopped");
    served.call("get_service_health", json!({})).says("no live node");
    record("NodeStarted");
    served.call("get_service_health", json!({})).omits("no live node");
}

#[test]
fn backlog_leaves_out_what_is_handled_and_keeps_what_no_node_owns() {
    let fixture = Fixture::new();
    fixture.sql(
        "select fixture.scheduled(n, 'baltic') from generate_series(1, 5) n;
         update bus.wolverine_incoming_envelopes set status = 'Handled', received_at = 'local://done/' where id = fixture.id(1);
         update bus.wolverine_incoming_envelopes set status = 'Incoming', owner_id = 1 where id = fixture.id(2);
         update bus.wolverine_incoming_envelopes set status = 'Incoming', owner_id = 77 where id in (fixture.id(3), fixture.id(4));
         insert into bus.wolverine_outgoing_envelopes values (fixture.id(1), 0, 'tcp://tower:1/', null, fixture.message('Ferries.Hail', 'aegean'), 0, 'Ferries.Hail');",
    );
    let mut served = Served::new(&fixture);
    served
        .call("get_backlog_state", json!({}))
        .says(r#""count":3"#)
        .says(r#""orphaned":2"#)
        .says("tcp://tower:1/")
        .omits("local://done/");
    fixture.sql("update bus.wolverine_incoming_envelopes set owner_id = 0, execution_time = now() - interval '2 hours' where status = 'Incoming'");
    served.call("list_degraded_surfaces", json!({})).says("local://gates/");
    served.call("get_backlog_state", json!({ "tenantId": "baltic" })).says("local://gates/").omits("tcp://tower:1/");
}
