//! A database that is down, dies, hangs, or answers nonsense or far too much.

use serde_json::json;

use super::cluster::LAPSING_ROLE;
use super::fixture::{Fixture, PASSWORD, id};
use super::proxy::{Fault, Proxy};
use super::served::{Served, StandIn, of_service};
use crate::support::{Answer, eventually, memory_mib};

fn behind(proxy: &Proxy, fixture: &Fixture) -> Served {
    let connection_string = fixture.connection_string_at(proxy.port);
    Served::with(fixture, json!({ "ConnectionString": connection_string, "MaxSqlSeconds": 1, "EnableSqlQuery": true }))
}

fn assert_memory_is_bounded(served: &Served) {
    assert!(!cfg!(target_os = "linux") || memory_mib(served.client.process.id(), "VmHWM") < 100.0);
}

/// A transaction that keeps the locks of this statement until it is dropped.
fn holding<'a>(fixture: &'a Fixture, statement: &str) -> StandIn<'a> {
    let waits = "while not exists (select from fixture.stop) loop perform pg_sleep(0.02); end loop";
    let holder = StandIn::start(fixture, 0.0, &format!("{statement}; {waits}"));
    let asleep = "select count(*) from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'";
    eventually("the lock", || fixture.sql(asleep) == "1");
    holder
}

#[test]
fn each_fault_gets_a_true_answer_and_the_next_call_works() {
    let (fixture, proxy) = (Fixture::new(), Proxy::start());
    proxy.set(Fault::Closes);
    let mut served = behind(&proxy, &fixture);
    served.call("query_events", json!({})).ends("unavailable");
    served.call("get_service_health", json!({})).omits(r#""status":"healthy""#);
    // The first call of each round meets the fault on an open connection, and the second while connecting.
    for (fault, endings) in [
        (Fault::Closes, &["unavailable", "unavailable"][..]),
        (Fault::Garbage, &["unavailable", "unavailable"]),
        (Fault::Floods, &["unavailable", "unavailable"]),
        (Fault::Hangs, &["timeout"]),
    ] {
        proxy.set(Fault::None);
        served.call("query_events", json!({})).says(r#""totalCount":100"#);
        proxy.set(fault);
        for ending in endings {
            let answer = served.call("query_events", json!({}));
            assert_eq!(answer.ending(), *ending, "{fault:?}: {}", answer.text);
        }
    }
    proxy.set(Fault::None);
    served.call("query_events", json!({})).ends("ok");
    assert_memory_is_bounded(&served);
}

#[test]
fn a_server_that_never_greets_is_a_timeout() {
    let proxy = Proxy::start();
    proxy.set(Fault::Hangs);
    behind(&proxy, &Fixture::empty()).call("query_dead_letters", json!({})).ends("timeout");
}

#[test]
fn a_statement_that_selects_200_megabytes_is_cut_off() {
    let fixture = Fixture::new();
    fixture.sql("update docs.mt_doc_vessel set data = jsonb_build_object('Blob', repeat('x', id * id * id * 2000000))");
    let mut served = Served::with(&fixture, json!({ "EnableSqlQuery": true }));
    let many = served.call(
        "query_sql",
        json!({ "sql": "select data from (select data from mt_doc_vessel where id = 1) one, generate_series(1, 100)" }),
    );
    assert!(many.says(r#""truncated":true"#).text.len() <= 40_000);
    served
        .call("query_sql", json!({ "sql": "select data from mt_doc_vessel where id = 2" }))
        .ends("unavailable")
        .says("8 MiB");
    served.call("query_sql", json!({ "sql": "select 1" })).ends("ok");
    assert_memory_is_bounded(&served);
}

#[test]
fn a_write_whose_reply_is_lost_is_unknown_and_one_that_meets_a_lock_changes_nothing() {
    let (fixture, proxy) = (Fixture::new(), Proxy::start());
    fixture.sql("select fixture.dead_letter(n) from generate_series(1, 2) n");
    let (mut served, left) = (behind(&proxy, &fixture), "select count(*) from bus.wolverine_dead_letters");
    proxy.set(Fault::LosesCommitReply);
    served.call("discard_dead_letters", json!({ "ids": [id(1)] })).ends("outcome_unknown");
    eventually("the commit", || fixture.sql(left) == "1");

    let _reader = holding(&fixture, "perform from bus.wolverine_dead_letters");
    Served::new(&fixture)
        .call("discard_dead_letters", json!({ "ids": [id(2)] }))
        .ends("unavailable")
        .says("Nothing was changed");
    assert_eq!(fixture.sql(left), "1");
}

#[test]
#[cfg(target_os = "linux")]
fn with_a_full_disk_and_nobody_reading_stderr_reads_answer_and_no_change_is_sent() {
    use crate::support::{Client, WITH_FILLABLE_DISK, fill_disk, free_disk};

    let fixture = Fixture::new();
    fixture.sql("select fixture.dead_letter(1)");
    let deployment = Served::new(&fixture).deployment;
    let mut command = deployment.command_through(&WITH_FILLABLE_DISK);
    let mut served = Served { client: Client::spawn_with_unread_log(command.args(["--log", "trace"])), deployment };
    served.client.initialize();
    // Each is logged, and together they fill the pipe.
    (0..1500).for_each(|_| _ = served.call("discard_dead_letters", json!({})).ends("bad_request"));
    let (pid, letter) = (served.client.process.id(), json!({ "ids": [id(1)] }));
    fill_disk(pid);
    served.call("discard_dead_letters", letter.clone()).ends("unavailable").says("Nothing was sent");
    assert_eq!(served.all("query_dead_letters", json!({}), "id"), [id(1)]);
    free_disk(pid);
    served.call("discard_dead_letters", letter).ends("changed");
}

#[test]
fn a_password_that_lapses_is_a_denial_until_it_is_renewed() {
    let fixture = Fixture::new();
    let role = LAPSING_ROLE;
    fixture.sql(&format!("create role {role} login superuser password '{PASSWORD}' valid until '2020-01-01'"));
    let address = format!("{};Username={role}", fixture.connection_string());
    let mut served = Served::with(&fixture, json!({ "ConnectionString": address }));
    served.call("query_events", json!({})).ends("backend_denied");
    fixture.sql(&format!("alter role {role} valid until 'infinity'"));
    served.call("query_events", json!({})).says(r#""totalCount":100"#);
}

#[test]
fn a_cancelled_call_ends_its_statement_on_the_server() {
    let fixture = Fixture::new();
    let _holder = holding(&fixture, "lock events.mt_events");
    let mut served = Served::with(&fixture, json!({ "MaxSqlSeconds": 120 }));
    let waiting =
        "select count(*) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
    for _ in 0..6 {
        let call = served.client.begin_call("query_events", of_service(json!({})));
        eventually("the statement to wait", || fixture.sql(waiting) == "1");
        served.client.cancel(call);
        eventually("the statement to end", || fixture.sql(waiting) == "0");
    }
}

#[test]
fn a_page_of_large_rows_is_short_and_still_counted() {
    let fixture = Fixture::new();
    fixture.sql("update events.mt_events set data = jsonb_build_object('Blob', repeat('x', 500000))");
    let page = Served::new(&fixture).call("query_events", json!({}));
    page.says(r#""totalCount":100,"#).says("nextCursor");
    assert_eq!(page.items().len(), 1);
}

#[test]
fn a_locked_message_table_does_not_hide_a_skipped_event() {
    let fixture = Fixture::new();
    fixture.sql("select fixture.skipped('Manifest', 7)");
    let _holder = holding(&fixture, "lock bus.wolverine_dead_letters");
    let health = Served::with(&fixture, json!({ "MaxSqlSeconds": 1 })).call("get_service_health", json!({}));
    health.says(r#""partial":true"#).says("Could not apply #7");
}

#[test]
fn many_calls_at_once_share_a_few_connections_which_may_be_closed_under_them() {
    let fixture = Fixture::new();
    let mut served = Served::new(&fixture);
    let own = "from pg_stat_activity where datname = current_database() and application_name = 'sluice'";
    for _ in 0..2 {
        let calls: Vec<_> =
            (0..40).map(|_| served.client.begin_call("query_events", of_service(json!({ "limit": 1 })))).collect();
        for call in calls {
            Answer::of(&served.client.response(call)).ends("ok");
        }
        let closed: usize = fixture.sql(&format!("select count(pg_terminate_backend(pid)) {own}")).parse().unwrap();
        assert!((1..=4).contains(&closed), "{closed}");
        eventually("them to close", || fixture.sql(&format!("select count(*) {own}")) == "0");
    }
}
