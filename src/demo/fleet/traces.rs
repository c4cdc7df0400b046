//! The shop's recent checkouts. Some wait for a payment that times out, and one for a slow query.

use std::time::Duration;

use super::jaeger::Part;
use crate::base::clock::Timestamp;
use crate::otel::STATUS_ERROR;
use crate::otel::otlp::{self, KeyValue};

const CHECKOUTS: u32 = 24;
const BETWEEN_CHECKOUTS: Duration = Duration::from_secs(20);

/// From the oldest.
pub fn checkouts() -> Vec<Vec<Part>> {
    let now = Timestamp::now();
    (1..=CHECKOUTS).map(|number| checkout(number, now.minus(BETWEEN_CHECKOUTS * (1 + CHECKOUTS - number)))).collect()
}

fn checkout(number: u32, began: Timestamp) -> Vec<Part> {
    let times_out = number.is_multiple_of(8);
    let priced = if number == 13 { 1900 } else { 20 + u64::from(number % 5) };
    let paid = priced + if times_out { 5000 } else { 140 + u64::from(number % 7) * 9 };
    let span = |(id, parent): (u64, u64), name: &str, (start_ms, end_ms), (key, value)| {
        let nanos = |millis: u64| (began.unix_millis().cast_unsigned() + millis) * 1_000_000;
        otlp::Span {
            trace_id: (0xb00c_5409_0000_0000_0000_0000_0000_0000 + u128::from(number)).to_be_bytes().into(),
            span_id: id.to_be_bytes().into(),
            parent_span_id: parent.to_be_bytes().into(),
            name: name.into(),
            start_unix_nanos: nanos(start_ms),
            end_unix_nanos: nanos(end_ms),
            attributes: vec![KeyValue::text(key, value)],
            ..Default::default()
        }
    };
    let failure = |message: &str| times_out.then(|| otlp::SpanStatus { code: STATUS_ERROR, message: message.into() });
    let order = span((1, 0), "POST /orders", (0, paid + 6), ("http.route", "/orders"));
    let prices = span((2, 1), "GET /prices", (2, priced), ("http.route", "/prices"));
    let query =
        span((3, 2), "SELECT prices", (4, priced - 2), ("db.query.text", "SELECT * FROM prices WHERE isbn = $1"));
    let charge = span((4, 1), "charge card", (priced + 1, paid), ("server.address", "cards.bank.example"));
    vec![
        Part::new("storefront", vec![otlp::Span { status: failure("the payment did not go through"), ..order }]),
        Part::new("catalog", vec![prices, query]),
        Part::new(
            "payments",
            vec![otlp::Span { status: failure("no answer in 5 s, api_key=not-a-real-key"), ..charge }],
        ),
    ]
}
