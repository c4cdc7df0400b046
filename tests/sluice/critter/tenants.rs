//! Services with a database for each tenant.

use serde_json::json;

use super::cluster::unused_port;
use super::fixture::{Fixture, id};
use super::served::{Served, granted};

#[test]
fn a_clean_main_database_a_tenant_with_dead_letters_and_one_that_is_down_is_never_none() {
    let main = Fixture::main_of_tenants();
    let (quiet, troubled) = (main.add_tenant("adriatic"), main.add_tenant("baltic"));
    troubled.sql("select fixture.dead_letter(1), fixture.dead_letter(2, 'baltic'), fixture.dead_letter(3, 'caspian')");
    main.list_tenant("caspian", &quiet.connection_string_at(unused_port()));
    main.list_tenant("dead", "Host=a;Password=one;two");
    let mut served = Served::with(&main, json!({ "EnableSqlQuery": true }));
    for tool in ["summarize_dead_letters", "query_dead_letters"] {
        let answer = served.call(tool, json!({}));
        answer
            .says(r#""databasesAnnounced":5,"databasesAnswered":3,"partial":true"#)
            .says("Ferries.CollectFare")
            .says("caspian");
    }
    served.call("get_service_health", json!({})).says(r#""partial":true"#).omits(r#""status":"healthy""#);
    served.call("query_events", json!({ "tenantId": "caspian" })).ends("unavailable");
    served.call("query_events", json!({ "tenantId": "baltik" })).ends("not_found").says("baltic");
    assert_eq!(served.all("query_events", json!({ "sequenceCeiling": 2, "limit": 1 }), "tenantId").len(), 4);
    served.call("get_document", json!({ "documentType": "vessel", "id": "9" })).ends("unavailable");
    served.call("discard_dead_letters", json!({ "ids": [id(9)] })).ends("unavailable");
    served.call("query_sql", json!({ "sql": "select 1" })).ends("invalid_argument").says("databaseIdentifier");
    served
        .call("query_sql", json!({ "sql": "select min(tenant_id) from mt_events", "tenantId": "baltic" }))
        .says(r#"[["baltic"]]"#);

    served.deployment.write(granted("baltic"));
    served.call("discard_dead_letters", json!({ "tenantId": "baltic", "ids": ([1, 2, 3].map(id)) })).ends("changed");
    assert_eq!(troubled.sql("select id from bus.wolverine_dead_letters"), id(3));
    served.call("pause_projection", json!({ "tenantId": "baltic", "projectionName": "Manifest" })).ends("accepted");
    assert_eq!(
        main.sql("select uri from bus.wolverine_agent_restrictions"),
        format!("event-subscriptions://marten/main/db!internal.{}/manifest/all", troubled.name)
    );

    let listed = json!({ "Databases": [{ "ConnectionString": Fixture::new().connection_string(), "Tenants": ["caspian", "dead"] }] });
    Served::with(&main, listed)
        .call("query_dead_letters", json!({}))
        .says(r#""databasesAnnounced":4,"databasesAnswered":4"#);
}

#[test]
fn tenants_are_added_by_the_operators_template_and_a_nodes_cache_is_owned_up_to() {
    let (main, fresh) = (Fixture::main_of_tenants(), Fixture::empty());
    let other = main.add_tenant("baltic");
    let template = fresh.connection_string().replace(&fresh.name, "{database}");
    let mut served = Served::with(&main, json!({ "TenantConnectionTemplate": template }));
    let add = |database: &str| json!({ "tenantId": "celtic", "databaseName": database });
    served.call("add_tenant", add("x;Host=elsewhere")).ends("invalid_argument");
    served.call("add_tenant", add("absent")).ends("refused").says("must exist");
    served.call("add_tenant", add(&other.name)).ends("refused");
    served.call("add_tenant", add(&main.name)).ends("refused");
    fresh.sql("create table mt_doc_berth as select 1 as id, '{}'::jsonb as data");
    served.call("add_tenant", add(&fresh.name)).ends("refused").says("holds data");
    fresh.sql("delete from mt_doc_berth");
    served.call("add_tenant", add(&fresh.name)).ends("changed");
    served.call("add_tenant", add(&fresh.name)).ends("refused");
    let row = "select connection_string, disabled from bus.mt_tenant_databases where tenant_id = 'celtic'";
    assert_eq!(main.sql(row), format!("{}|f", fresh.connection_string()));

    let celtic = json!({ "tenantId": "celtic" });
    served.call("enable_tenant", celtic.clone()).ends("unchanged");
    served.call("disable_tenant", celtic.clone()).ends("accepted").says("until that node restarts");
    assert_eq!(served.all("list_tenants", json!({}), "disabled"), [false, true]);
    served.call("enable_tenant", celtic.clone()).ends("changed");
    served.call("remove_tenant", json!({ "tenantId": "baltic" })).ends("accepted");
    served.call("add_tenant", json!({ "tenantId": "doric", "databaseName": other.name })).ends("refused");
    served.deployment.write(granted("baltic"));
    served.call("remove_tenant", celtic.clone()).ends("not_authorized");
    assert_eq!(main.sql("select tenant_id from bus.mt_tenant_databases"), "celtic");

    Served::new(&main)
        .call("add_tenant", json!({ "tenantId": "doric", "databaseName": "x" }))
        .ends("unsupported")
        .says("TenantConnectionTemplate");
    Served::new(&other).call("disable_tenant", celtic).ends("unsupported");
}

#[test]
fn wolverines_own_tenant_table_lists_databases_and_takes_the_changes_that_its_columns_allow() {
    let main = Fixture::main_of_tenants();
    main.add_tenant("baltic").sql("select fixture.dead_letter(1)");
    main.sql("alter table bus.mt_tenant_databases drop disabled; alter table bus.mt_tenant_databases rename to wolverine_tenants");
    let (mut served, baltic) = (Served::new(&main), json!({ "tenantId": "baltic" }));
    assert_eq!(served.all("query_dead_letters", json!({}), "tenantId"), ["baltic"]);
    served.call("disable_tenant", baltic.clone()).ends("unsupported");
    main.sql("alter table bus.wolverine_tenants add disabled boolean");
    served.call("disable_tenant", baltic.clone()).ends("accepted");
    assert_eq!(main.sql("select disabled from bus.wolverine_tenants"), "t");
    served.call("remove_tenant", baltic).ends("accepted");
    assert_eq!(main.sql("select count(*) from bus.wolverine_tenants"), "0");
}

#[test]
fn tenants_that_share_a_pooled_database_are_still_told_apart() {
    let (main, pooled) = (Fixture::main_of_tenants(), Fixture::new());
    pooled.sql("select fixture.dead_letter(1, 'baltic'), fixture.dead_letter(2, 'aegean')");
    main.sql(&format!(
        "create table bus.mt_database_pool as select 'first' as database_id, '{}' as connection_string;
         create table bus.mt_tenant_assignments as select 'baltic' as tenant_id, 'first' as database_id, false as disabled",
        pooled.connection_string()
    ));
    let (mut served, baltic) = (Served::new(&main), json!({ "tenantId": "baltic" }));
    assert_eq!(served.all("query_dead_letters", baltic.clone(), "id"), [id(1)]);
    served.call("query_events", baltic.clone()).says(r#""totalCount":50"#).omits("aegean");
    served.call("remove_tenant", baltic.clone()).ends("unsupported");
    served.call("disable_tenant", baltic.clone()).ends("accepted");
    served.call("replay_dead_letters", json!({ "ids": [id(1)] })).ends("accepted").says("tenant is disabled");
    assert_eq!(main.sql("select disabled from bus.mt_tenant_assignments"), "t");

    let alone = json!({ "Databases": [{ "ConnectionString": pooled.connection_string(), "Tenants": ["baltic"] }] });
    let mut served = Served::with(&Fixture::main_of_tenants(), alone);
    served.call("query_events", baltic.clone()).says(r#""totalCount":50"#).omits("aegean");
    served
        .call("query_documents", json!({ "tenantId": "baltic", "documentType": "passenger" }))
        .ends("ok")
        .omits("aegean");
    served.call("summarize_dead_letters", baltic).says(r#""deadLetterCount":1"#);
}

#[test]
fn a_tenant_table_that_the_role_may_not_read_makes_answers_partial() {
    let main = Fixture::main_of_tenants();
    main.sql(
        "create role no_tenants login; grant usage on schema bus to no_tenants; select fixture.dead_letter(1);
         grant select on bus.wolverine_dead_letters to no_tenants",
    );
    let narrow = json!({ "ConnectionString": format!("{};Username=no_tenants", main.connection_string()) });
    let letters = Served::with(&main, narrow).call("query_dead_letters", json!({}));
    letters.says(&id(1)).says(r#""partial":true"#).says("the tenant table");
}
