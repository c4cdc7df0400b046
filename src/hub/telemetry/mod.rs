//! A copy of the fleet's telemetry, taken over OTLP into bounded samples.

mod analysis;
mod intake;
mod patterns;
mod records;
mod samples;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use analysis::Window;
pub use intake::routes;
use parking_lot::Mutex;
use samples::{KEPT_HOURS, Samples};

use crate::base::clock::Timestamp;
use crate::base::{Failure, Result, names, page};
use crate::fleet::{Signal, api};
use crate::otel::otlp;

const HOUR_MILLIS: i64 = 3_600_000;

pub struct Telemetry {
    samples: Mutex<Samples>,
    started: Timestamp,
}

impl Telemetry {
    pub fn new() -> Self {
        Self { samples: Mutex::default(), started: Timestamp::now() }
    }

    fn take(&self, environment: &Arc<str>, signal: Signal, batch: otlp::Batch) -> Result<(), prost::DecodeError> {
        records::take(&self.samples, this_hour(), environment, signal, batch)
    }

    /// Reaches back to the start of the hour that began `request.hours` ago.
    pub fn window(&self, request: &api::SampleRequest) -> Result<Window> {
        let hours = i64::from(request.hours);
        if !(1..=KEPT_HOURS).contains(&hours) {
            return Err(Failure::invalid_argument(format!("hours is from 1 to {KEPT_HOURS}: the hub keeps no more.")));
        }
        let signal = request.signal.as_deref().map(|signal| names::choice::<Signal>("signal", signal)).transpose()?;
        let first_hour = this_hour() - hours;
        let samples = self.samples.lock();
        let mut buckets: Vec<_> = samples.since(first_hour).collect();
        buckets.retain(|(stream, _)| signal.is_none_or(|signal| stream.signal == signal));
        if buckets.is_empty() {
            let what = signal.map_or("telemetry".into(), |signal| signal.to_string());
            return Err(Failure::not_found(format!(
                "The hub has received no {what} in that time; it started at {}. Collectors send it a copy through \
                 an OTLP exporter aimed at the hub's address.",
                self.started
            )));
        }
        type Part = fn(&samples::Stream) -> &str;
        let filters: [(_, _, Part); 2] = [
            ("environment with such telemetry", &request.environment, |stream| &stream.environment),
            ("service with such telemetry", &request.service, |stream| &stream.service),
        ];
        for (kind, wanted, part) in filters {
            let Some(wanted) = wanted else { continue };
            let known: BTreeSet<_> = buckets.iter().map(|(stream, _)| part(stream)).collect();
            if !known.contains(wanted.as_str()) {
                return Err(names::not_found(kind, wanted, known));
            }
            buckets.retain(|(stream, _)| part(stream) == wanted);
        }
        let since = Timestamp::from_unix_millis(first_hour * HOUR_MILLIS).max(Some(self.started));
        Ok(Window {
            since: since.unwrap_or(self.started).to_string(),
            buckets: buckets.into_iter().map(|(stream, bucket)| (stream.clone(), bucket.clone())).collect(),
            limit: page::MAX_LIMIT.min(request.limit as usize),
        })
    }
}

fn this_hour() -> i64 {
    Timestamp::now().unix_millis() / HOUR_MILLIS
}
