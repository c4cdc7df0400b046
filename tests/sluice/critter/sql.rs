//! `query_sql`, on a superuser's connection.

use serde_json::json;

use super::fixture::{Fixture, id};
use super::served::{SERVICE, Served, granted};
use crate::support::{PRINCIPAL, merged};

fn enabled(fixture: &Fixture) -> Served {
    Served::with(fixture, json!({ "EnableSqlQuery": true }))
}

#[test]
fn answers_with_typed_cells() {
    let fixture = Fixture::new();
    let mut served = enabled(&fixture);
    let sql = "select e.seq_id, e.version, 1.10::numeric as fare, true as paid, e.data, null as note, e.type, e.type, 'a;b@c' \
        from mt_events e where stream_id = @stream and seq_id>@after and type = any(@types) and data @> @part and e.timestamp < @now";
    let parameters = json!({ "stream": id(2), "after": 9, "types": ["gate_passed", "a\"b"], "part": { "Deck": "upper" }, "now": "2999-01-01T00:00:00Z" });
    served
        .call("query_sql", json!({ "sql": sql, "parameters": parameters }))
        .says(r#""columns":["seq_id","version","fare","paid","data","note","type","type","?column?"]"#)
        .says(r#""rows":[[10,5,1.10,true,{"Deck":"upper","Seat":10},null,"gate_passed","gate_passed","a;b@c"]]"#);
    served
        .call("query_sql", json!({ "sql": "select data->'Tonnage' from docs.mt_doc_vessel where id = 1" }))
        .says("[[9007199254740993]]");
    served
        .call("query_sql", json!({ "sql": "select @x", "parameters": { "x": "'; drop table t; --" } }))
        .says("'; drop table t; --");
    served
        .call("query_sql", json!({ "sql": "select 'Password=Hidden-1 there', 2" }))
        .says(r#"there",2]]"#)
        .omits("Hidden-1");
    served.call("query_sql", json!({ "sql": "select 1 / 0" })).ends("invalid_argument").says("division by zero");
    served.call("query_sql", json!({ "sql": "select @x" })).ends("invalid_argument").says("@x");

    for sql in [
        "with recursive n(i) as (select 1 union all select i + 1 from n where i < 3) select sum(i) from n",
        "select type, count(*) filter (where version > 1), rank() over (order by count(*) desc) from mt_events group by type",
        "select key, value from mt_events e cross join lateral jsonb_each_text(e.data) as pair(key, value) limit 1",
        "select date_trunc('hour', timestamp), extract(year from timestamp), now() - interval '1 day' from mt_events limit 1",
        "select (data->>'Seat')::numeric(8, 2), cast(id as varchar(8)), data ? 'Seat', data #>> '{Deck}' from mt_events offset 1 fetch first 1 row only",
        "select percentile_cont(0.5) within group (order by seq_id), string_agg(distinct type, ',') from events.mt_events",
        "select distinct on (s.id) s.id, coalesce(p.data->>'Home', '') from mt_streams s left join mt_doc_passenger p using (tenant_id)",
        "select substring(type from 1 for 2), trim(both 'c' from type), array[1, 2], case when version between 1 and 2 then -1 end from mt_events where type ilike 'C%' and version>-1",
    ] {
        assert!(served.call("query_sql", json!({ "sql": sql })).body()["rowCount"].as_u64() > Some(0), "{sql}");
    }

    let capped =
        served.call("query_sql", json!({ "sql": "select seq_id from mt_events order by 1 desc", "maxRows": 2 }));
    assert_eq!((&capped.body()["rows"], &capped.json["truncated"]), (&json!([[100], [99]]), &json!(true)));
    let wide = served.call("query_sql", json!({ "sql": "select * from mt_events a, mt_events b", "maxRows": 1000 }));
    assert!(wide.says("did not fit").text.len() <= 40_000);
}

#[test]
fn refuses_all_but_a_select_of_the_stores_own_tables() {
    let fixture = Fixture::new();
    fixture.sql(
        "create table public.wages as select 'Private-figure' as note; create sequence events.tickets;
         create view events.mt_wages as table public.wages;
         create table events.mt_database_pool (database_id text, connection_string text);
         create function public.peek(bigint) returns text language sql as 'select note from public.wages';
         create function public.lower(bigint) returns text language sql as 'select note from public.wages';",
    );
    let mut served = enabled(&fixture);
    served
        .call("query_sql", json!({ "sql": "select * from wages" }))
        .ends("refused")
        .says("allowedTables")
        .says("docs.mt_doc_vessel");
    for sql in [
        "update mt_events set version = 0",
        "select 1; select 2",
        "explain analyze select 1",
        "with gone as (delete from mt_events returning 1) select * from gone",
        "select * into kept from mt_events",
        "select * from (select 1 from mt_events for share) locked",
        "select * from public.wages",
        "select * from mt_wages",
        "select * from mt_database_pool",
        "select * from bus.wolverine_dead_letters",
        "select 1 from mt_events order by (select note from public.wages)",
        "select * from (table public.wages) copied",
        "with \"only\" as (select 1) select * from only pg_roles",
        "select * from (with pg_roles as (select 1) select 1) one, pg_roles",
        "select * from information_schema.tables",
        "select pg_read_file('PG_VERSION')",
        "select ('PG_VERSION'::text).pg_read_file",
        "select name.current_setting from unnest(array['data_directory']) name",
        "select ('events.tickets'::text).nextval",
        "select * from lateral current_setting('data_directory')",
        "select pg_terminate_backend(0)",
        "select \"set_config\"('role', 'postgres', false)",
        "select query_to_xml('select * from public.wages', true, true, '')",
        "select public.peek(1)",
        "select (null::public.wages).*",
        "select 10::regrole",
        "select 1 operator(public.+) 1",
    ] {
        let answer = served.call("query_sql", json!({ "sql": sql }));
        assert!(
            ["refused", "invalid_argument"].contains(&answer.ending()) && !answer.text.contains("PostgreSQL refused"),
            "{sql}: {}",
            answer.text
        );
    }
    // These pass the judge, and find nothing on a search path of `pg_catalog` alone.
    for sql in [
        "select lower(1::bigint)",
        "select (1::bigint).peek",
        "select * from (with wages as (select 1) select 1) one, wages",
    ] {
        served.call("query_sql", json!({ "sql": sql })).ends("invalid_argument").omits("Private-figure");
    }
    assert_eq!(
        fixture.sql("select count(*), min(version), (select is_called from events.tickets) from events.mt_events"),
        "100|1|f"
    );
}

#[test]
fn is_closed_unless_enabled_and_granted_for_every_tenant() {
    let (fixture, select) = (Fixture::new(), json!({ "sql": "select 1 as planted_statement" }));
    Served::new(&fixture).call("query_sql", select.clone()).ends("refused").says("EnableSqlQuery");

    let mut served = enabled(&fixture);
    let reading = |namespace| {
        let read = json!({ "Principal": PRINCIPAL, "EventStore": SERVICE, "Namespace": namespace, "Capabilities": ["mcp.sql.query"] });
        merged(granted("*"), json!({ "Authorization": { "Reads": [read] } }))
    };
    served.deployment.write(reading("baltic"));
    served.call("query_sql", merged(select.clone(), json!({ "tenantId": "baltic" }))).ends("not_authorized");
    served.deployment.write(reading("*"));
    served.call("query_sql", select.clone()).ends("ok");
    served.call("query_sql", merged(select.clone(), json!({ "tenantId": "baltic" }))).ends("invalid_argument");
    served.client.call("audit_query", json!({})).says("planted_statement");
    served.deployment.write(merged(granted("*"), json!({ "Redact": ["Home"] })));
    served.call("query_sql", select).ends("refused").says("Redact");
}

#[test]
fn a_caller_cannot_outlast_the_operators_timeout_or_leave_a_transaction_open() {
    let fixture = Fixture::new();
    let mut served = Served::with(&fixture, json!({ "EnableSqlQuery": true, "MaxSqlSeconds": 1 }));
    let endless = "with recursive n as (select 1 union all select 1 from n) select count(*) from n";
    served.call("query_sql", json!({ "sql": endless, "timeoutSeconds": 120 })).ends("timeout").says("in 1 s");
    let open = "select count(xact_start) from pg_stat_activity where datname = current_database() and application_name = 'sluice'";
    crate::support::eventually("the rollback", || fixture.sql(open) == "0");
    served.call("query_sql", json!({ "sql": "select 1" })).says("[[1]]");
}
