//! Turns OTLP exports into counts and masked samples.

use std::cell::LazyCell;
use std::sync::Arc;

use parking_lot::Mutex;
use prost::{DecodeError, Message};
use serde_json::Value;

use super::samples::{Sample, Samples, Stream};
use crate::fleet::Signal;
use crate::fleet::ottl::Record;
use crate::hub::secrets;
use crate::otel::otlp::metric::Data;
use crate::otel::{self, otlp};

const MAX_TEXT_BYTES: usize = 2048;
const MAX_ENTRIES: usize = 128;
/// What a JSON value, or a map's entry, costs beyond its text.
const VALUE_OVERHEAD: usize = 96;

/// One record, still encoded. A metric's data point comes with the metric's name and type.
struct Encoded {
    bytes: Vec<u8>,
    metric: Option<(Arc<str>, MetricType)>,
}

/// Numbered as OTTL's constants are.
#[derive(Clone, Copy)]
enum MetricType {
    Gauge = 1,
    Sum,
    Histogram,
    ExponentialHistogram,
    Summary,
}

pub fn take(
    samples: &Mutex<Samples>,
    hour: i64,
    environment: &Arc<str>,
    signal: Signal,
    batch: otlp::Batch,
) -> Result<(), DecodeError> {
    for otlp::ResourceRecords { resource, scopes } in batch.resources {
        let encoded: Vec<_> = scopes.into_iter().flat_map(|scope| scope.records).collect();
        let bytes = encoded.iter().map(Vec::len).sum();
        let records = match signal {
            Signal::Metrics => points(&encoded)?,
            Signal::Logs | Signal::Traces => encoded.into_iter().map(|bytes| Encoded { bytes, metric: None }).collect(),
        };
        if records.is_empty() {
            continue;
        }
        let mut resource = otel::object(resource.unwrap_or_default().entries);
        let service = secrets::label(otel::service_name(&resource)).into();
        let resource = LazyCell::new(move || {
            let (footprint, _) = tidy(&mut resource);
            (Arc::new(resource), footprint)
        });
        let sample = |index: usize| {
            let encoded: &Encoded = records.get(index)?;
            let mut record = Record { resource: resource.0.clone(), ..encoded.decode(signal).ok()? };
            record.severity_text = secrets::label(&record.severity_text);
            let (subject, attributes) = (tidy(&mut record.subject), tidy(&mut record.attributes));
            // In a thin sample no two records share a resource, so each is charged for the whole of it.
            let footprint = size_of::<Sample>() + resource.1 + subject.0 + attributes.0;
            Some(Sample { record, size: encoded.bytes.len(), footprint, altered: subject.1 || attributes.1 })
        };
        let stream = Stream { environment: environment.clone(), service, signal };
        samples.lock().add(hour, stream, (records.len(), bytes), &sample);
    }
    Ok(())
}

fn points(metrics: &[Vec<u8>]) -> Result<Vec<Encoded>, DecodeError> {
    let mut all = Vec::new();
    for metric in metrics {
        let metric = otlp::Metric::decode(metric.as_slice())?;
        let (kind, points) = match metric.data {
            Some(Data::Gauge(points)) => (MetricType::Gauge, points),
            Some(Data::Sum(points)) => (MetricType::Sum, points),
            Some(Data::Histogram(points)) => (MetricType::Histogram, points),
            Some(Data::ExponentialHistogram(points)) => (MetricType::ExponentialHistogram, points),
            Some(Data::Summary(points)) => (MetricType::Summary, points),
            None => continue,
        };
        let name: Arc<str> = metric.name.into();
        all.extend(points.points.into_iter().map(|bytes| Encoded { bytes, metric: Some((name.clone(), kind)) }));
    }
    Ok(all)
}

impl Encoded {
    fn decode(&self, signal: Signal) -> Result<Record, DecodeError> {
        let bytes = self.bytes.as_slice();
        let record =
            |subject, attributes| Record { subject, attributes: otel::object(attributes), ..Record::default() };
        Ok(match (&self.metric, signal) {
            (Some((name, kind)), _) => {
                let attributes = match kind {
                    MetricType::Histogram => otlp::HistogramPoint::decode(bytes)?.attributes,
                    MetricType::ExponentialHistogram => otlp::ExponentialHistogramPoint::decode(bytes)?.attributes,
                    _ => otlp::NumberPoint::decode(bytes)?.attributes,
                };
                Record { kind: *kind as i32, ..record((**name).into(), attributes) }
            }
            (None, Signal::Traces) => {
                let span = otlp::Span::decode(bytes)?;
                let status_code = span.status.unwrap_or_default().code;
                Record { kind: span.kind, status_code, ..record(span.name.into(), span.attributes) }
            }
            (None, _) => {
                let otlp::LogRecord { severity_number, severity_text, body, attributes } = Message::decode(bytes)?;
                Record { severity_number, severity_text, ..record(otel::json(body), attributes) }
            }
        })
    }
}

/// Masks a value, then shortens it. Gives its footprint, and whether it changed.
fn tidy(value: &mut Value) -> (usize, bool) {
    let mut altered = secrets::mask_tree(value);
    (shorten(value, &mut altered), altered)
}

fn shorten(value: &mut Value, altered: &mut bool) -> usize {
    let inside = match value {
        Value::String(text) => {
            *altered |= text.len() > MAX_TEXT_BYTES;
            text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
            text.shrink_to_fit();
            text.len()
        }
        Value::Array(items) => {
            *altered |= items.len() > MAX_ENTRIES;
            items.truncate(MAX_ENTRIES);
            items.shrink_to_fit();
            items.iter_mut().map(|item| shorten(item, altered)).sum()
        }
        Value::Object(entries) => {
            if entries.len() > MAX_ENTRIES {
                *altered = true;
                *entries = std::mem::take(entries).into_iter().take(MAX_ENTRIES).collect();
            }
            entries.iter_mut().map(|(key, item)| VALUE_OVERHEAD + key.len() + shorten(item, altered)).sum()
        }
        _ => 0,
    };
    VALUE_OVERHEAD + inside
}
