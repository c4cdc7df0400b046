//! Scheduled messages and recurring schedules.

use serde_json::json;

use super::fixture::{Fixture, id};
use super::served::{Served, StandIn, granted};

fn with_scheduled_messages() -> Fixture {
    let fixture = Fixture::new();
    fixture.sql(
        r#"select fixture.scheduled(1, 'baltic', '3 days'), fixture.scheduled(2, 'aegean', '-1 hour'), fixture.scheduled(3, null, '2 days');
           update bus.wolverine_incoming_envelopes set owner_id = 77 where id = fixture.id(2);
           update bus.wolverine_incoming_envelopes set message_type = 'scheduled-envelope',
             body = fixture.envelope('{"content-type": "binary/envelope"}', fixture.message('Ferries.Sail', 'aegean')) where id = fixture.id(3);
           insert into wolverine_queues.wolverine_queue_boarding_scheduled (id, body, message_type, execution_time)
           values (fixture.id(4), fixture.message('Ferries.Board', 'baltic', '{"recurring-schedule": "cash-up"}'), 'Ferries.Board', now() + interval '1 day');"#,
    );
    fixture
}

#[test]
fn scheduled_messages_are_listed_soonest_first_as_what_they_wrap() {
    let mut served = Served::new(&with_scheduled_messages());
    assert_eq!(served.all("query_scheduled_messages", json!({ "limit": 1 }), "id"), [2, 4, 3, 1].map(id));
    assert_eq!(
        served.all("query_scheduled_messages", json!({ "tenantId": "aegean" }), "messageType"),
        ["Ferries.CloseGate", "Ferries.Sail"]
    );
    assert_eq!(
        served.all("query_scheduled_messages", json!({ "messageType": "Ferries.Sail" }), "destination"),
        ["local://fares/"]
    );
    served.call("query_scheduled_messages", json!({})).says("buffered queue").says(r#""overdue":true"#).omits("fare\"");
}

#[test]
fn a_message_is_cancelled_or_moved_only_for_its_tenant_and_while_it_is_scheduled() {
    let fixture = with_scheduled_messages();
    let mut served = Served::new(&fixture);
    served.deployment.write(granted("baltic"));
    let later = |n| json!({ "tenantId": "baltic", "id": id(n), "scheduledTime": "2999-01-01T00:00:00Z" });
    served.call("cancel_scheduled_message", json!({ "tenantId": "baltic", "id": id(3) })).ends("not_found");
    served.call("reschedule_scheduled_message", later(3)).ends("not_found");
    served.call("reschedule_scheduled_message", later(4)).ends("changed").says("only if a node listens");
    served.call("reschedule_scheduled_message", later(4)).ends("unchanged");
    assert_eq!(fixture.sql("select extract(year from execution_time at time zone 'UTC') from wolverine_queues.wolverine_queue_boarding_scheduled"), "2999");

    served.deployment.write(granted("*"));
    served.call("cancel_scheduled_message", json!({ "id": id(4) })).ends("changed").says("pause_recurring_schedule");
    served.call("cancel_scheduled_message", json!({ "id": id(2) })).ends("changed").says("would still run it");
    fixture.sql("update bus.wolverine_incoming_envelopes set status = 'Incoming' where id = fixture.id(1)");
    served.call("cancel_scheduled_message", json!({ "id": id(1) })).ends("not_found");
    assert_eq!(fixture.sql("select count(*) from bus.wolverine_incoming_envelopes"), "2");
}

#[test]
fn a_schedule_is_changed_once_the_service_confirms_it() {
    let fixture = Fixture::new();
    let (mut served, named) = (Served::new(&fixture), json!({ "scheduleName": "cash-up" }));
    assert_eq!(
        served.all("list_recurring_schedules", json!({}), "cronExpression"),
        [json!("30 23 * * *"), json!(null)]
    );
    let _node = StandIn::start(
        &fixture,
        0.02,
        "update bus.wolverine_recurring_messages set trigger_requested_at = null,
           envelope_ids = case when paused then '' else 'next' end, next_occurrence = case when not paused then now() end",
    );
    served.call("resume_recurring_schedule", named.clone()).ends("unchanged");
    served.call("pause_recurring_schedule", named.clone()).ends("changed").says("pausedAt");
    served.call("pause_recurring_schedule", named.clone()).ends("unchanged");
    served.call("trigger_recurring_schedule", named.clone()).ends("refused");
    served.call("resume_recurring_schedule", named.clone()).ends("changed");
    served.call("trigger_recurring_schedule", named.clone()).ends("changed");
    served.call("pause_recurring_schedule", json!({ "scheduleName": "cashup" })).ends("not_found").says("cash-up");
    served.deployment.write(granted("baltic"));
    served.call("pause_recurring_schedule", named).ends("not_authorized");
}

#[test]
fn a_pause_leaves_the_occurrence_to_the_service_and_a_timers_resume_clears_both_kinds_of_pause() {
    let fixture = Fixture::new();
    fixture
        .sql("select fixture.scheduled(900); update bus.wolverine_nodes set health_check = now() - interval '1 hour'");
    let (mut served, timer) = (Served::new(&fixture), json!({ "scheduleName": "read tides" }));
    served.call("pause_recurring_schedule", json!({ "scheduleName": "cash-up" })).ends("accepted").says("no live node");
    served.call("pause_recurring_schedule", timer.clone()).ends("accepted");
    let rows =
        "select schedule_name, paused, length(envelope_ids), (select count(*) from bus.wolverine_incoming_envelopes),
        (select count(*) from bus.wolverine_agent_restrictions) from bus.wolverine_recurring_messages order by 1";
    assert_eq!(fixture.sql(rows), "cash-up|t|32|1|0\nread tides|t|0|1|0");
    fixture.sql("insert into bus.wolverine_agent_restrictions values (fixture.id(1), 'wolverine-recurring-timer:///read%20tides', 'Paused')");
    served.call("resume_recurring_schedule", timer).ends("accepted");
    assert_eq!(fixture.sql(rows), "cash-up|t|32|1|0\nread tides|f|0|1|0");
}
