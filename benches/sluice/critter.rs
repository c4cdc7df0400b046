//! Marten and Wolverine services: SQL beside Google's MCP Toolbox, and every tool beside its own statements.

mod direct;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/sluice/critter/fixture.rs"]
mod fixture;

use std::time::Instant;

use direct::{Direct, Recorder};
use fixture::{Fixture, id};
use serde_json::{Value, json};

use crate::cluster;
use crate::measure::{Http, Prepared, median, medians, peak_mib, ratio, resident_mib, row, show, table, toolbox_on};
use crate::support::{Client, Deployment, grant, merged, mutation};

const STARTS: usize = 15;

pub fn run() {
    let (small, large) = (filled(500, 50), filled(5_000_000, 200_000));
    beside_toolbox(&large);
    let [mut small, mut large] = [small, large].map(Bench::new);
    table(&["Tool", "Small: direct", "stdio", "HTTP", "Large: direct", "stdio", "HTTP", "Large ÷ small"]);
    for (label, arguments) in calls() {
        let tool = label.split(',').next().unwrap();
        let request = Prepared::call(tool, arguments);
        let (mut few, mut many) = (small.direct(&request, label), large.direct(&request, label));
        let times = medians(
            200,
            [
                &mut || few.repeat(),
                &mut || drop(request.ask(&mut small.stdio)),
                &mut || drop(request.post(&mut small.http)),
                &mut || many.repeat(),
                &mut || drop(request.ask(&mut large.stdio)),
                &mut || drop(request.post(&mut large.http)),
            ],
        );
        row(&[&label, &times.map(show).join(" | "), &ratio(times[4], times[1])]);
    }
    println!("\nPeak memory on the large database: {:.1} MiB", peak_mib(large.stdio.process.id()));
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

fn deployment(connection_string: String) -> Deployment {
    Deployment::new(
        json!({ "Services": { "ferries": { "ConnectionString": connection_string, "EnableSqlQuery": true } } }),
    )
}

fn granted() -> Value {
    mutation([grant("ferries", "*", &sluice::tools::operations(), &["*"])])
}

fn beside_toolbox(fixture: &Fixture) {
    let deployment = deployment(fixture.connection_string());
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

    let mut starts = [const { Vec::new() }; 2];
    for index in (0..STARTS).flat_map(|_| 0..2) {
        let started = Instant::now();
        let mut server = Client::launch(&mut commands[index]);
        Prepared::request("tools/list", json!({})).ask(&mut server);
        let listed = started.elapsed();
        one[index].ask(&mut server);
        starts[index].push([listed, started.elapsed()]);
    }
    for (step, label) in ["Spawn to tools/list", "Spawn to the first SELECT's answer"].iter().enumerate() {
        let [ours, theirs] = starts.each_ref().map(|runs| median(runs.iter().map(|run| run[step]).collect()));
        row(&[label, &show(ours), &show(theirs), &ratio(theirs, ours)]);
    }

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

/// Each is labelled with its tool's name, and after a comma, what sets it apart. Changes are dry runs.
fn calls() -> Vec<(&'static str, Value)> {
    let dry = |arguments| merged(arguments, json!({ "dryRun": true }));
    let (manifest, cash_up) = (json!({ "projectionName": "Manifest" }), json!({ "scheduleName": "cash-up" }));
    let calls = [
        ("query_events", json!({})),
        ("query_events, newest", json!({ "newestFirst": true })),
        ("query_events, one stream", json!({ "streamId": id(77) })),
        ("query_events, one tenant and type", json!({ "tenantId": "baltic", "eventTypeName": "gate_passed" })),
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
        ("replay_dead_letters", dry(json!({ "ids": [id(7)] }))),
        ("discard_dead_letters", dry(json!({ "ids": [id(7)] }))),
        ("cancel_scheduled_message", dry(json!({ "id": id(1_000_007) }))),
        ("pause_recurring_schedule", dry(cash_up)),
        ("pause_projection", dry(manifest)),
        ("eject_projection", dry(json!({ "projectionName": "Takings:All" }))),
        ("pause_listener", dry(json!({ "listener": "boarding" }))),
    ];
    calls.map(|(label, arguments)| (label, merged(json!({ "serviceName": "ferries" }), arguments))).into()
}

/// Servers on one database: two to time, and one whose statements are recorded.
struct Bench {
    stdio: Client,
    http: Http,
    recorded: Client,
    recorder: Recorder,
    fixture: Fixture,
    _deployments: [Deployment; 2],
}

impl Bench {
    fn new(fixture: Fixture) -> Self {
        let recorder = Recorder::start();
        let [timed, watched] =
            [cluster::CLUSTER.port, recorder.port].map(|port| deployment(fixture.connection_string_at(port)));
        let http = Http::serve(&timed, granted());
        let (stdio, recorded) = (Client::launch(&mut timed.command()), watched.launch(granted()));
        Self { stdio, http, recorded, recorder, fixture, _deployments: [timed, watched] }
    }

    /// Takes the shortest of a few recordings, which is one without a look at the catalog.
    fn direct(&mut self, request: &Prepared, label: &str) -> Direct {
        let recordings = (0..4).map(|_| {
            let answer = request.ask(&mut self.recorded);
            assert!(!answer.contains(r#""isError":true"#) && answer.contains("structuredContent"), "{label}: {answer}");
            self.recorder.take()
        });
        Direct::open(&self.fixture.name, recordings.skip(1).min_by_key(Vec::len).unwrap())
    }
}
