//! The copy of its telemetry that the simulated fleet sends the hub.

use prost::Message;

use crate::fleet::Signal;
use crate::otel::otlp::{self, KeyValue};

/// How many there are, the severity's number and text, and the line with `#` for a number.
type Line = (usize, i32, &'static str, &'static str);

const LOGS: [(&str, &[Line]); 2] = [
    (
        "storefront",
        &[
            (120, 9, "INFO", "GET /healthcheck answered 200 in #ms"),
            (45, 5, "DEBUG", "price cache hit for basket #"),
            (30, 9, "INFO", "order # placed"),
            (5, 17, "ERROR", "payment for order # timed out, api_key=not-a-real-key"),
        ],
    ),
    ("catalog", &[(40, 9, "INFO", "served product # from the index"), (10, 13, "WARN", "image # is missing")]),
];
const METRIC_POINTS: usize = 80;

pub fn exports() -> [(Signal, otlp::Batch); 2] {
    let logs = LOGS.map(|(service, lines)| {
        let records = lines.iter().flat_map(|&(count, severity_number, severity, line)| {
            (1..=count).map(move |number| otlp::LogRecord {
                severity_number,
                severity_text: severity.into(),
                body: KeyValue::text("", &line.replace('#', &number.to_string())).value,
                attributes: Vec::new(),
            })
        });
        batch(service, records)
    });
    let point = |number| {
        let attributes =
            vec![KeyValue::text("http.route", "/orders"), KeyValue::text("customer.id", &format!("c-{number}"))];
        otlp::NumberPoint { attributes }.encode_to_vec()
    };
    let points = otlp::Points { points: (0..METRIC_POINTS).map(point).collect() };
    let metric = otlp::Metric { name: "orders.placed".into(), data: Some(otlp::metric::Data::Sum(points)) };
    let logs = otlp::Batch { resources: logs.into_iter().flat_map(|batch| batch.resources).collect() };
    [(Signal::Logs, logs), (Signal::Metrics, batch("storefront", [metric]))]
}

/// An export of one service's logs, metrics or spans.
pub fn batch(service: &str, records: impl IntoIterator<Item = impl Message>) -> otlp::Batch {
    let resource = Some(otlp::Attributes { entries: vec![KeyValue::text("service.name", service)] });
    let scopes = vec![otlp::ScopeRecords { records: records.into_iter().map(|it| it.encode_to_vec()).collect() }];
    otlp::Batch { resources: vec![otlp::ResourceRecords { resource, scopes }] }
}
