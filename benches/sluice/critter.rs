//! Marten and Wolverine services: SQL beside Google's MCP Toolbox, and every tool beside its own statements.

mod direct;

#[path = "../../tests/sluice/critter/fixture.rs"]
mod fixture;

use direct::{Direct, Recorder};
use fixture::{Fixture, id};
use serde_json::{Value, json};

use crate::cluster;
use crate::compare::{Servers, Timing, compare, dry, tool_table};
use crate::measure::{Prepared, medians, peak_mib, ratio, resident_mib, row, show, table, toolbox_on};
use crate::support::{Client, Deployment, grant, merged, mutation};

const STARTS: usize = 15;

pub fn run() {
    let (small, large) = (filled(500, 50), filled(5_000_000, 200_000));
    beside_toolbox(&large);
    let mut databases = [small, large].map(Bench::new);
    tool_table();
    calls().into_iter().for_each(|(label, arguments)| compare(label, arguments, &mut databases, Bench::time));
    println!("\nPeak memory on the large database: {:.0} MiB", peak_mib(databases[1].servers.stdio.process.id()));

    let mut mains = [3, 30].map(with_tenants);
    let (listed, fresh) = (json!({ "tenantId": "tenant-0" }), Fixture::empty());
    tool_table();
    for (label, arguments) in [
        ("get_service_health", json!({})),
        ("summarize_dead_letters", json!({})),
        ("list_tenants", json!({})),
        ("add_tenant, dry", dry(json!({ "tenantId": "new", "databaseName": fresh.name }))),
        ("enable_tenant, dry", dry(listed.clone())),
        ("disable_tenant, dry", dry(listed.clone())),
        ("remove_tenant, dry", dry(listed)),
    ] {
        compare(label, of_service(arguments), &mut mains, Bench::time);
    }
}

fn with_tenants(count: usize) -> Bench {
    let main = Fixture::main_of_tenants();
    (0..count).for_each(|number| drop(main.add_tenant(&format!("tenant-{number}"))));
    main.sql("update bus.wolverine_nodes set health_check = now() + interval '1 day'; analyze");
    Bench::new(main)
}

/// A live service with this many events and dead letters, and a tenth as many scheduled messages and documents.
fn filled(events: u64, letters: u64) -> Fixture {
    let fixture = Fixture::new();
    fixture.sql(&format!(
        "select fixture.events(101, {events});
         select fixture.dead_letter(n, tenant, 'Ferries.Type' || n, headers => jsonb_build_object('exception-stack', repeat(md5(n::text), 30)))
         from generate_series(1, 4) n, lateral (select (array['baltic', 'aegean'])[n % 2 + 1] as tenant) t;
         insert into bus.wolverine_dead_letters
         select fixture.id(n), null, body, message_type, received_at, source, exception_type, exception_message, sent_at, false, failed_at
         from generate_series(5, {letters}) n join bus.wolverine_dead_letters on id = fixture.id(n % 4 + 1);
         insert into bus.wolverine_incoming_envelopes (id, status, owner_id, execution_time, body, message_type, received_at)
         select fixture.id(1000000 + n), 'Scheduled', 0, now() + n * interval '1 hour', fixture.message('Ferries.CloseGate', 'baltic'),
                'Ferries.CloseGate', 'local://gates/' from generate_series(1, {letters} / 10 + 50) n;
         insert into docs.mt_doc_passenger (tenant_id, id, data)
         select 'baltic', 'q' || n, jsonb_build_object('Trips', n) from generate_series(1, {events} / 10) n;
         update events.mt_event_progression set last_seq_id = {events}, last_updated = now() + interval '1 day';
         insert into events.mt_event_progression values ('Takings:All', 1, now() - interval '1 day');
         update bus.wolverine_nodes set health_check = now() + interval '1 day';
         vacuum analyze; checkpoint"
    ));
    fixture
}

fn deployment(fixture: &Fixture, port: u16) -> Deployment {
    let connection_string = fixture.connection_string_at(port);
    let template = connection_string.replace(&fixture.name, "{database}");
    let service =
        json!({ "ConnectionString": connection_string, "EnableSqlQuery": true, "TenantConnectionTemplate": template });
    Deployment::new(json!({ "Services": { "ferries": service } }))
}

fn of_service(arguments: Value) -> Value {
    merged(json!({ "serviceName": "ferries" }), arguments)
}

fn granted() -> Value {
    mutation([grant("ferries", "*", &sluice::tools::operations(), &["*"])])
}

fn beside_toolbox(fixture: &Fixture) {
    let deployment = deployment(fixture, cluster::CLUSTER.port);
    deployment.write(json!({ "Limits": { "MaxAnswerBytes": 1_000_000 } }));
    let mut commands = [deployment.command(), toolbox_on(deployment.home(), &fixture.name)];
    let requests = |sql: &str| {
        let ours = json!({ "serviceName": "ferries", "sql": sql, "maxRows": 1000 });
        [Prepared::call("query_sql", ours), Prepared::call("execute_sql", json!({ "sql": sql }))]
    };
    let one = requests("SELECT 1");
    let thousand = requests(
        "SELECT seq_id, id, stream_id, version, type, timestamp, data FROM events.mt_events ORDER BY seq_id LIMIT 1000",
    );
    table(&["", "Sluice", "Toolbox", "Toolbox ÷ Sluice"]);

    let first_answer = |command: &mut _, request: &Prepared| drop(request.ask(&mut Client::launch(command)));
    let [our_command, their_command] = &mut commands;
    let [ours, theirs] =
        medians(STARTS, [&mut || first_answer(our_command, &one[0]), &mut || first_answer(their_command, &one[1])]);
    row(&[&"Spawn, one SELECT, and exit", &show(ours), &show(theirs), &ratio(theirs, ours)]);

    let [mut sluice, mut toolbox] = commands.each_mut().map(Client::launch);
    assert!(thousand[0].ask(&mut sluice).contains(r#""rowCount":1000"#));
    assert_eq!(thousand[1].ask(&mut toolbox).matches("seq_id").count(), 1000);
    for (label, rounds, [ours, theirs]) in [("SELECT 1", 3000, &one), ("1,000 rows", 200, &thousand)] {
        let [ours, theirs] =
            medians(rounds, [&mut || drop(ours.ask(&mut sluice)), &mut || drop(theirs.ask(&mut toolbox))]);
        row(&[&label, &show(ours), &show(theirs), &ratio(theirs, ours)]);
    }
    let [ours, theirs] = [&sluice, &toolbox].map(|server| resident_mib(server.process.id()));
    row(&[
        &"Resident afterwards",
        &format!("{ours:.1} MiB"),
        &format!("{theirs:.1} MiB"),
        &format!("{:.2}x", theirs / ours),
    ]);
}

fn calls() -> Vec<(&'static str, Value)> {
    let (manifest, cash_up) = (json!({ "projectionName": "Manifest" }), json!({ "scheduleName": "cash-up" }));
    let calls = [
        ("query_events", json!({})),
        ("query_events, newest", json!({ "newestFirst": true })),
        ("query_events, one stream", json!({ "streamId": id(77) })),
        ("query_events, one tenant and type", json!({ "tenantId": "baltic", "eventTypeName": "gate_passed" })),
        ("query_events, one correlation id", json!({ "correlationId": "trip-77" })),
        ("query_dead_letters", json!({})),
        ("query_dead_letters, one tenant", json!({ "tenantId": "baltic" })),
        ("summarize_dead_letters", json!({})),
        ("get_service_health", json!({})),
        ("get_service_health, one tenant", json!({ "tenantId": "baltic" })),
        ("get_projection_lag", json!({})),
        ("diagnose_projection", manifest.clone()),
        ("get_backlog_state", json!({})),
        ("list_tenants", json!({})),
        ("list_document_types", json!({})),
        ("query_documents", json!({ "documentType": "passenger" })),
        ("get_document", json!({ "documentType": "passenger", "id": "q7" })),
        ("query_scheduled_messages", json!({})),
        ("list_recurring_schedules", json!({})),
        ("list_message_routing", json!({})),
        ("get_message_routing", json!({ "messageType": "Ferries.CloseGate" })),
        ("get_compaction_activity", json!({})),
        (
            "query_sql",
            json!({ "sql": "select type, version from mt_events where seq_id = @n", "parameters": { "n": 7 } }),
        ),
        ("replay_dead_letters, dry", dry(json!({ "ids": [id(7)] }))),
        ("discard_dead_letters, dry", dry(json!({ "ids": [id(7)] }))),
        ("cancel_scheduled_message, dry", dry(json!({ "id": id(1_000_007) }))),
        (
            "reschedule_scheduled_message, dry",
            dry(json!({ "id": id(1_000_007), "scheduledTime": "2040-01-01T00:00:00Z" })),
        ),
        ("pause_recurring_schedule, dry", dry(cash_up.clone())),
        ("resume_recurring_schedule, dry", dry(cash_up.clone())),
        ("trigger_recurring_schedule, dry", dry(cash_up)),
        ("pause_projection, dry", dry(manifest.clone())),
        ("restart_projection, dry", dry(manifest)),
        ("eject_projection, dry", dry(json!({ "projectionName": "Takings:All" }))),
        ("pause_listener, dry", dry(json!({ "listener": "boarding" }))),
        ("restart_listener, dry", dry(json!({ "listener": "boarding" }))),
    ];
    calls.map(|(label, arguments)| (label, of_service(arguments))).into()
}

/// Servers on one service: two to time, and one whose statements are recorded.
struct Bench {
    servers: Servers,
    recorded: Client,
    recorder: Recorder,
    _deployments: [Deployment; 2],
}

impl Bench {
    fn new(fixture: Fixture) -> Self {
        let recorder = Recorder::start();
        let timed = deployment(&fixture, cluster::CLUSTER.port);
        let watched = deployment(&fixture, recorder.port);
        let recorded = watched.launch(merged(granted(), tenants_through(&fixture, recorder.port)));
        Self { servers: Servers::start(&timed, granted()), recorded, recorder, _deployments: [timed, watched] }
    }

    /// Beside the shortest of a few recordings, which is one without a look at the catalog.
    fn time(&mut self, request: &Prepared) -> Timing {
        let recordings = (0..4).map(|_| {
            request.ask(&mut self.recorded);
            self.recorder.take()
        });
        let shortest = recordings.skip(1).min_by_key(|recording| recording.values().map(Vec::len).sum::<usize>());
        let mut direct = Direct::open(shortest.unwrap());
        self.servers.time(request, &mut || direct.repeat())
    }
}

/// Settings that outrank the tenant table, so that the tenants' databases are reached at this port too.
fn tenants_through(main: &Fixture, port: u16) -> Value {
    if main.sql("select to_regclass('bus.mt_tenant_databases')").is_empty() {
        return json!({});
    }
    let entries = main.sql(&format!(
        "select json_agg(json_build_object('Tenants', array[tenant_id], 'ConnectionString',
           regexp_replace(connection_string, 'Port=[0-9]+', 'Port={port}'))) from bus.mt_tenant_databases"
    ));
    json!({ "Services": { "ferries": { "Databases": entries.parse::<Value>().unwrap() } } })
}
