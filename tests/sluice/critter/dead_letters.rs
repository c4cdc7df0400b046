//! Reading, replaying and discarding dead letters.

use serde_json::json;

use super::fixture::{Fixture, id};
use super::served::{SERVICE, Served, StandIn, granted};
use crate::support::{grant, merged, mutation};

const FLAGGED: &str = "select coalesce(string_agg(right(id::text, 1), '' order by id), '') from bus.wolverine_dead_letters where replayable";
const LEFT: &str = "select count(*) from bus.wolverine_dead_letters";
const STALE: &str = "update bus.wolverine_nodes set health_check = now() - interval '1 hour';";

#[test]
fn a_letter_shows_its_body_tenant_and_stack_but_no_credential() {
    let fixture = Fixture::new();
    fixture.sql(
        r#"select fixture.dead_letter(1, 'baltic', headers => '{"Authorization": "Bearer Hidden-1", "deck": "2"}');
           select fixture.dead_letter(2, headers => '{"content-type": "application/x-protobuf"}');
           update bus.wolverine_dead_letters set exception_message = 'No route to Host=db;Password=Hidden-2;Port=1';"#,
    );
    let mut served = Served::new(&fixture);
    let letters = served.call("query_dead_letters", json!({}));
    letters.says(r#""body":{"fare":12.50}"#).says("Ferries.FareHandler.Handle").says(r#""deck":"2""#).omits("Hidden-");
    assert_eq!((&letters.items()[0]["tenantId"], &letters.items()[1]["tenantId"]), (&json!("baltic"), &json!(null)));
    assert!(letters.items()[1]["bodyNotShown"].as_str().unwrap().contains("application/x-protobuf"));
    served.call("summarize_dead_letters", json!({})).says("No route to").omits("Hidden-");
    assert_eq!(served.all("query_dead_letters", json!({ "tenantId": "*DEFAULT*" }), "id"), [id(2)]);
}

#[test]
fn a_list_leaves_out_the_frames_that_lead_up_to_the_handler() {
    let fixture = Fixture::new();
    let own = "at Wolverine.Bus.Invoke()\r\n at Ferries.FareHandler.Handle()";
    let whole = format!("{own}\r\n at Internal.Generated.Fare.Handle()\r\n at Wolverine.Executor.Run()");
    fixture.sql(&format!("select fixture.dead_letter(1, headers => '{}')", json!({ "exception-stack": whole })));
    let mut served = Served::new(&fixture);
    assert_eq!(served.all("query_dead_letters", json!({}), "stackTrace"), [own]);
    assert_eq!(served.all("query_dead_letters", json!({ "id": id(1) }), "stackTrace"), [whole]);
}

#[test]
fn a_replay_says_when_no_node_runs_the_worker_that_would_take_it() {
    let fixture = Fixture::new();
    let worker = "wolverinedb://postgresql/db.internal/known_as/bus";
    fixture.sql(&format!(
        "select fixture.dead_letter(1); insert into bus.wolverine_node_records (node_number, event_name, description)
         values (1, 'AgentStarted', '{worker}')"
    ));
    let (mut served, letter) = (Served::new(&fixture), json!({ "ids": [id(1)] }));
    let dry = merged(letter.clone(), json!({ "dryRun": true }));
    served.call("replay_dead_letters", dry.clone()).says("No live node runs the worker").says(worker);
    fixture.sql(&format!("insert into bus.wolverine_node_assignments values ('{worker}', fixture.id(1))"));
    served.call("replay_dead_letters", dry).ends("dry_run").omits(worker);
    fixture.sql(&format!("insert into bus.wolverine_agent_restrictions values (fixture.id(1), '{worker}', 'Paused')"));
    served.call("replay_dead_letters", letter.clone()).ends("accepted").says("is paused").omits("within about 5 s");
    served.call("replay_dead_letters", letter).ends("unchanged").says(r#""waiting":1"#);
    served.call("get_service_health", json!({})).says("ReplaysBlocked").says("is paused");
}

#[test]
fn a_bad_letter_costs_only_itself() {
    let fixture = Fixture::new();
    fixture.sql(&format!(
        r#"select fixture.dead_letter(n) from generate_series(1, 5) n; {STALE}
           select fixture.dead_letter(6, headers => '{{"deliver-by": "2020-01-01T00:00:00.0000000"}}');
           update bus.wolverine_dead_letters set received_at = null where id = fixture.id(2);
           update bus.wolverine_dead_letters set body = substring(body for 40) where id = fixture.id(3);
           update bus.wolverine_dead_letters set archived_at = now() where id = fixture.id(4);
           select fixture.scheduled(5); update bus.wolverine_incoming_envelopes set status = 'Handled';"#
    ));
    let mut served = Served::new(&fixture);
    assert_eq!(served.all("query_dead_letters", json!({ "limit": 2 }), "id"), [1, 2, 3, 5, 6].map(id));
    for (n, ending, why) in [
        (2, "refused", "no listener"),
        (3, "refused", "damaged"),
        (4, "not_found", "archived"),
        (5, "refused", "in the inbox"),
    ] {
        served.call("replay_dead_letters", json!({ "ids": [id(n)] })).ends(ending).says(why);
    }
    let all = json!({ "ids": ([1, 2, 3, 4, 5, 6].map(id)) });
    served.call("replay_dead_letters", merged(all.clone(), json!({ "dryRun": true }))).ends("dry_run");
    assert_eq!(fixture.sql(FLAGGED), "");
    served
        .call("replay_dead_letters", all)
        .ends("accepted")
        .says("no live node")
        .says("4 are left")
        .says("1 are past their deliver-by");
    assert_eq!(fixture.sql(FLAGGED), "16");
    served.call("replay_dead_letters", json!({ "ids": [id(1)] })).ends("unchanged");
    served.call("discard_dead_letters", json!({ "ids": [id(2), id(3)] })).ends("changed").omits("live node");
    assert_eq!(fixture.sql(LEFT), "4");
}

#[test]
fn a_replay_names_what_blocks_its_store_and_a_short_type_name_is_not_an_empty_list() {
    let fixture = Fixture::new();
    fixture.sql(
        "select fixture.dead_letter(1), fixture.scheduled(7);
         update bus.wolverine_incoming_envelopes set status = 'Incoming', received_at = null",
    );
    let mut served = Served::new(&fixture);
    served
        .call("replay_dead_letters", json!({ "ids": [id(1)] }))
        .ends("accepted")
        .says(&id(7))
        .omits("within about 5 s");
    served.call("get_service_health", json!({})).says("ReplaysBlocked").says(&id(7));
    served
        .call("summarize_dead_letters", json!({ "messageType": "CollectFare" }))
        .ends("not_found")
        .says("Ferries.CollectFare");
    served.call("query_dead_letters", json!({ "exceptionType": "System.FormatException" })).says(r#""totalCount":0"#);
}

#[test]
fn a_replay_reports_what_a_node_did_with_it() {
    let fixture = Fixture::new();
    fixture.sql("select fixture.dead_letter(n) from generate_series(1, 2) n");
    let mut served = Served::new(&fixture);
    let recovery = StandIn::recovery(&fixture);
    served.call("replay_dead_letters", json!({ "ids": [id(1)] })).ends("changed").says("not yet handled");
    drop(recovery);
    let _fails_again =
        StandIn::start(&fixture, 0.01, "update bus.wolverine_dead_letters set replayable = false where replayable");
    served.call("replay_dead_letters", json!({ "ids": [id(2)] })).ends("unchanged").says("failed again");
}

#[test]
fn one_tenants_grant_reaches_no_other_tenants_letter_whatever_its_body_holds() {
    let fixture = Fixture::new();
    fixture.sql(&format!(
        r"select fixture.dead_letter(1, 'baltic'), fixture.dead_letter(2, 'aegean'), fixture.dead_letter(3), fixture.dead_letter(4, 'baltic');
          select fixture.dead_letter(5, 'aegean', 'Ferries.Disguised', headers => jsonb_build_object('a', E'\ttenant-id\006baltic'));
          update bus.wolverine_dead_letters set body = substring(body for length(body) - 1) where id = fixture.id(4); {STALE}"
    ));
    let mut served = Served::new(&fixture);
    served.deployment.write(granted("baltic"));
    assert_eq!(served.all("query_dead_letters", json!({ "tenantId": "baltic", "limit": 1 }), "id"), [id(1)]);
    served.call("summarize_dead_letters", json!({ "tenantId": "baltic" })).says(r#""count":1,"#).omits("Disguised");
    for tool in ["replay_dead_letters", "discard_dead_letters"] {
        served.call(tool, json!({ "ids": [id(1)] })).ends("not_authorized");
        served.call(tool, json!({ "tenantId": "baltic", "ids": ([2, 3, 4, 5].map(id)) })).ends("not_found");
    }
    let group = json!({ "tenantId": "baltic", "messageType": "Ferries.CollectFare", "expectedCount": 1 });
    served.call("discard_dead_letters", group).ends("changed");
    assert_eq!((fixture.sql(LEFT), fixture.sql(FLAGGED)), ("4".into(), "".into()));
}

#[test]
fn thousands_go_as_one_group_if_the_count_is_as_expected_and_the_grant_allows_it() {
    let fixture = Fixture::new();
    fixture.sql(&format!(
        "select fixture.dead_letter(1), fixture.dead_letter(2, exception => 'System.FormatException'); {STALE}
         insert into bus.wolverine_dead_letters (id, body, message_type, received_at, exception_type)
         select fixture.id(n), body, message_type, received_at, exception_type
         from bus.wolverine_dead_letters, generate_series(3, 3001) n where id = fixture.id(1)"
    ));
    let mut served = Served::new(&fixture);
    let group = |count| json!({ "messageType": "Ferries.CollectFare", "exceptionType": "System.TimeoutException", "expectedCount": count });
    served.call("replay_dead_letters", group(2999)).ends("refused").says(r#""actualCount":3000"#);
    served.call("replay_dead_letters", json!({ "messageType": "Ferries.CollectFare" })).ends("bad_request");
    served.call("discard_dead_letters", merged(group(3000), json!({ "ids": [id(1)] }))).ends("bad_request");
    for (target, ending) in [("*", "too_many_targets"), (&id(1), "not_authorized")] {
        served.deployment.write(mutation([grant(SERVICE, "*", &["replay_dead_letters"], &[target])]));
        served.call("replay_dead_letters", group(3000)).ends(ending);
    }
    served.deployment.write(granted("*"));
    served.call("replay_dead_letters", group(3000)).ends("accepted");
    assert_eq!(fixture.sql(&format!("{LEFT} where replayable")), "3000");
    served.call("discard_dead_letters", group(3000)).ends("changed");
    assert_eq!(fixture.sql(LEFT), "1");
}

#[test]
fn an_id_that_failed_at_two_listeners_is_listed_twice_and_judged_twice() {
    let fixture = Fixture::new();
    fixture.sql(&format!(
        "alter table bus.wolverine_dead_letters drop constraint wolverine_dead_letters_pkey; {STALE}
         select fixture.dead_letter(1, 'aegean'); update bus.wolverine_dead_letters set received_at = 'local://other/';
         select fixture.dead_letter(1, 'baltic'); alter table bus.wolverine_dead_letters add primary key (id, received_at);"
    ));
    let mut served = Served::new(&fixture);
    assert_eq!(served.all("query_dead_letters", json!({ "limit": 1 }), "tenantId"), ["baltic", "aegean"]);
    served.call("discard_dead_letters", json!({ "tenantId": "baltic", "ids": [id(1)] })).ends("changed");
    assert_eq!(fixture.sql("select received_at from bus.wolverine_dead_letters"), "local://other/");
}
