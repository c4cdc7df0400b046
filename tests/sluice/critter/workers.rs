//! Pausing, restarting and ejecting projections, and pausing listeners.

use serde_json::json;

use super::fixture::Fixture;
use super::served::{Served, StandIn, granted, of_service};
use crate::support::{Answer, eventually};

const PAUSED: &str = "select uri from bus.wolverine_agent_restrictions where type = 'Paused' order by 1";
const STOPS: &str = "select count(*) from bus.wolverine_node_records where event_name = 'AgentStopped'";
const WITHOUT_NODES: &str = "delete from bus.wolverine_nodes;";

#[test]
fn a_projection_is_paused_resumed_and_restarted_as_the_leader_confirms() {
    let fixture = Fixture::new();
    let (mut served, takings) = (Served::new(&fixture), json!({ "projectionName": "Takings" }));
    let _leader = StandIn::leader(&fixture);
    served.call("pause_projection", takings.clone()).ends("changed").omits("high-water");
    assert_eq!(
        fixture.sql(PAUSED),
        format!("event-subscriptions://marten/main/db!internal.{}/takings/all/v2", fixture.name)
    );
    served.call("pause_projection", takings.clone()).ends("unchanged");
    served
        .call("pause_projection", json!({ "projectionName": "Manifest:All", "dryRun": true }))
        .says("high-water mark");
    served.call("restart_projection", takings.clone()).ends("changed");
    assert_eq!((fixture.sql(PAUSED), fixture.sql(STOPS)), ("".into(), "1".into()));
    served.call("restart_projection", takings).ends("changed");
    assert_eq!((fixture.sql(PAUSED), fixture.sql(STOPS)), ("".into(), "2".into()));
    assert!(served.client.notifications.iter().any(|sent| sent["method"] == "notifications/progress"));

    served.call("pause_projection", json!({ "projectionName": "Taking" })).ends("not_found").says("Takings");
    served.deployment.write(granted("baltic"));
    served
        .call("pause_projection", json!({ "projectionName": "Takings", "tenantId": "baltic" }))
        .ends("refused")
        .says("every tenant");
    assert_eq!(fixture.sql(PAUSED), "");
}

#[test]
fn a_restart_right_after_a_pause_still_stops_the_worker_and_a_named_store_must_have_it() {
    let fixture = Fixture::new();
    fixture.sql(
        "create schema audit; create table audit.mt_events (like events.mt_events); insert into bus.wolverine_agent_restrictions
         select fixture.id(1), id, 'Paused' from bus.wolverine_node_assignments where id like '%manifest%'",
    );
    let mut served = Served::new(&fixture);
    let in_store = |store| json!({ "projectionName": "Manifest", "storeUri": store });
    served.call("restart_projection", in_store("marten://audit")).ends("not_found");
    let call = served.client.begin_call("restart_projection", of_service(in_store("marten://events")));
    eventually("its own pause", || {
        fixture.sql("select id <> fixture.id(1) from bus.wolverine_agent_restrictions") == "t"
    });
    let _leader = StandIn::leader(&fixture);
    Answer::of(&served.client.response(call)).ends("changed");
    assert_eq!(fixture.sql(STOPS), "1");
}

#[test]
fn a_restart_lifts_its_pause_even_if_sluice_is_killed() {
    let fixture = Fixture::new();
    fixture.sql(&format!(r"select format('alter database {} set %s = 10', name) from pg_settings where name = 'client_connection_check_interval' \gexec", fixture.name));
    let mut served = Served::new(&fixture);
    served.client.begin_call("restart_projection", of_service(json!({ "projectionName": "Manifest" })));
    eventually("the pause", || !fixture.sql(PAUSED).is_empty());
    drop(served);
    let oldest = "select max(now() - xact_start) < '1 s' from pg_stat_activity where application_name = 'sluice' and datname = current_database()";
    assert_eq!(fixture.sql(&format!("select pg_sleep(1.2); {oldest}")), "t", "its transactions are short");
    let _leader = StandIn::leader(&fixture);
    eventually("the pause to be lifted", || fixture.sql(STOPS) == "1" && fixture.sql(PAUSED).is_empty());
}

#[test]
fn a_restart_that_is_cut_off_lifts_its_own_pause_and_no_other() {
    let fixture = Fixture::new();
    let (mut served, manifest) = (Served::new(&fixture), of_service(json!({ "projectionName": "Manifest" })));
    let its_own = "from pg_stat_activity where datname = current_database() and query like 'do %'";
    for (ending, interruption) in [("unchanged", "pg_cancel_backend"), ("outcome_unknown", "pg_terminate_backend")] {
        let call = served.client.begin_call("restart_projection", manifest.clone());
        eventually("the pause", || !fixture.sql(PAUSED).is_empty());
        if ending == "outcome_unknown" {
            served.client.call("pause_projection", manifest.clone()).ends("accepted");
        }
        fixture.sql(&format!("select {interruption}(pid) {its_own}"));
        let answer = Answer::of(&served.client.response(call));
        assert!([ending, "outcome_unknown"].contains(&answer.says("pause").ending()), "{}", answer.text);
        assert_eq!(fixture.sql(PAUSED).lines().count(), usize::from(ending == "outcome_unknown"));
    }
}

#[test]
fn a_deployment_that_would_ignore_or_delay_a_pause_says_so() {
    let fixture = Fixture::new();
    fixture.sql(
        "update bus.wolverine_nodes set health_check = now() - interval '1 hour';
         create table wolverine_queues.wolverine_queue_post (like wolverine_queues.wolverine_queue_boarding)",
    );
    let (mut served, manifest) = (Served::new(&fixture), json!({ "projectionName": "Manifest" }));
    served.call("restart_projection", manifest.clone()).ends("refused").says("no live node");
    served.call("pause_projection", manifest.clone()).ends("accepted").says("no live node");
    served.call("restart_projection", manifest.clone()).ends("accepted").says("no live node");
    served.call("restart_listener", json!({ "listener": "post" })).ends("refused");
    served.call("pause_listener", json!({ "listener": "post" })).ends("accepted").says("only as it starts");
    assert_eq!(fixture.sql(PAUSED), "postgresql://post/");

    fixture.sql(WITHOUT_NODES);
    served.call("pause_listener", json!({ "listener": "boarding" })).ends("refused").says("Solo");
    served.call("pause_projection", json!({ "projectionName": "Manifest", "dryRun": true })).says("ignores pauses");
    fixture.sql("delete from bus.wolverine_node_records where event_name = 'AgentStarted'");
    served.call("pause_projection", manifest).ends("unsupported").says("Marten's own daemon");
}

#[test]
fn a_worker_that_is_named_as_in_wolverine_4_is_found_and_keeps_its_shard() {
    let fixture = Fixture::new();
    let worker = format!("event-subscriptions://{}/takings:v2:all", fixture.name);
    fixture.sql(&format!(
        "delete from bus.wolverine_node_assignments; update bus.wolverine_nodes set capabilities = '{{{worker}}}';
         update events.mt_event_progression set last_updated = now() - interval '1 day'"
    ));
    let (mut served, _leader) = (Served::new(&fixture), StandIn::leader(&fixture));
    served
        .call("eject_projection", json!({ "projectionName": "Takings:V2:All" }))
        .ends("refused")
        .says("runs or offers");
    served.call("pause_projection", json!({ "projectionName": "Takings" })).ends("changed");
    assert_eq!(fixture.sql(PAUSED), worker);
}

#[test]
fn a_solo_node_confirms_a_restart_by_its_records() {
    let fixture = Fixture::new();
    fixture.sql(WITHOUT_NODES);
    let _node = StandIn::start(
        &fixture,
        0.02,
        "insert into bus.wolverine_node_records (node_number, event_name, description)
         select 1, wanted, description from (
           select distinct on (description) description, event_name,
                  case when description in (select uri from bus.wolverine_agent_restrictions) then 'AgentStopped' else 'AgentStarted' end as wanted
           from bus.wolverine_node_records where description is not null order by description, id desc) latest
         where wanted <> event_name",
    );
    Served::new(&fixture).call("restart_projection", json!({ "projectionName": "Manifest" })).ends("changed");
    assert_eq!(fixture.sql(STOPS), "1");
}

#[test]
fn an_exclusive_listener_is_paused_by_its_workers_uri() {
    let fixture = Fixture::new();
    let (mut served, _leader) = (Served::new(&fixture), StandIn::leader(&fixture));
    served.call("pause_listener", json!({ "listener": "postgresql://boarding/" })).ends("changed");
    assert_eq!(fixture.sql(PAUSED), "wolverine-listener://postgresql/boarding");
    served.call("restart_listener", json!({ "listener": "boarding" })).ends("changed");
    served
        .call("pause_listener", json!({ "listener": "local://fares/" }))
        .ends("not_found")
        .says("postgresql://boarding");
}

#[test]
fn only_a_shard_that_no_live_node_runs_or_offers_is_ejected() {
    let fixture = Fixture::new();
    fixture.sql(
        "insert into events.mt_event_progression (name, last_seq_id) values ('Takings:All', 40), ('Member:All', 100);
         update events.mt_event_progression set last_updated = now() - interval '1 day';
         insert into events.mt_event_progression (name, last_seq_id) values ('Moving:All', 70);
         delete from bus.wolverine_node_assignments where id like '%manifest%';",
    );
    let mut served = Served::new(&fixture);
    let mut eject = |name| served.call("eject_projection", json!({ "projectionName": name }));
    eject("Takings:V2:All").ends("refused").says("runs or offers");
    eject("Manifest").ends("refused").says("runs or offers");
    eject("Moving:All").ends("refused").says("advanced");
    eject("Member:All").ends("refused").says("composite");
    eject("HighWaterMark").ends("not_found");
    eject("Takings").ends("invalid_argument").says("Takings:All");
    fixture.sql("update bus.wolverine_nodes set health_check = now() - interval '1 hour'");
    eject("Takings:All").ends("refused").says("no live node");
    fixture.sql("update bus.wolverine_nodes set health_check = now()");
    eject("Takings:All").ends("changed");
    assert_eq!(
        fixture
            .sql("select string_agg(name, ' ' order by name) from events.mt_event_progression where name like '%:%'"),
        "Manifest:All Member:All Moving:All Takings:V2:All"
    );
}
