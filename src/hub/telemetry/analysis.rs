//! Questions about a window of sampled telemetry.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use super::patterns::Miner;
use super::samples::{Bucket, Sample, Stream};
use crate::base::json::plain_text;
use crate::base::{mask, text};
use crate::fleet::ottl::{Condition, LEVELS, Record};
use crate::fleet::{Signal, api};
use crate::hub::secrets;
use crate::otel;

const PROBES: [&str; 7] = ["healthcheck", "health check", "/health", "/ready", "/live", "heartbeat", "kube-probe"];
/// A routine line with this share of its service's logs is worth a look.
const LOUD_PERCENT: f64 = 20.0;
/// Fewer values than this say nothing about whether an attribute is bounded.
const MANY_VALUES: usize = 50;
const MAX_PATTERN_BYTES: usize = 400;

/// The buckets that a question is about. It shares their samples, so answering holds no lock.
pub struct Window {
    pub since: String,
    pub buckets: Vec<(Stream, Bucket)>,
    pub limit: usize,
}

impl Window {
    pub fn volume(&self) -> api::Volume {
        let mut streams = BTreeMap::<&Stream, (u64, u64)>::new();
        for (stream, bucket) in &self.buckets {
            let (records, bytes) = streams.entry(stream).or_default();
            *records += bucket.records;
            *bytes += bucket.bytes;
        }
        let all_bytes: u64 = streams.values().map(|(_, bytes)| bytes).sum();
        let item = |(stream, (records, bytes)): (&Stream, (u64, u64))| api::StreamVolume {
            environment: stream.environment.to_string(),
            service: stream.service.to_string(),
            signal: stream.signal.to_string(),
            records,
            bytes,
            percent_of_bytes: percent(bytes as f64, all_bytes as f64).unwrap_or_default(),
        };
        let mut items: Vec<_> = streams.into_iter().map(item).collect();
        items.sort_by_key(|item| Reverse(item.bytes));
        api::Volume { coverage: self.coverage(), total_count: self.cut(&mut items), items }
    }

    pub fn cardinality(&self) -> api::Cardinality {
        let mut attributes = BTreeMap::<_, (HashSet<&serde_json::Value>, u32)>::new();
        for (stream, _, Sample { record, .. }) in self.samples() {
            let metric = record.subject.as_str().filter(|_| stream.signal == Signal::Metrics);
            for (name, value) in record.attributes.as_object().into_iter().flatten() {
                let (values, sampled) = attributes.entry((&stream.service, stream.signal, metric, name)).or_default();
                values.insert(value);
                *sampled += 1;
            }
        }
        let mut items: Vec<_> = attributes
            .into_iter()
            .map(|((service, signal, metric, name), (values, sampled))| api::AttributeCardinality {
                service: service.to_string(),
                signal: signal.to_string(),
                metric: metric.map(secrets::label),
                attribute: secrets::label(name),
                distinct_values: values.len() as u32,
                sampled,
                looks_unbounded: values.len() >= MANY_VALUES && values.len() * 2 >= sampled as usize,
            })
            .collect();
        items.sort_by_key(|item| Reverse(item.distinct_values));
        api::Cardinality { coverage: self.coverage(), total_count: self.cut(&mut items), items }
    }

    pub fn patterns(&self) -> api::Patterns {
        let mut miners = BTreeMap::<(&str, Option<usize>), Miner>::new();
        let mut totals = BTreeMap::<&str, f64>::new();
        for (stream, weight, Sample { record, .. }) in self.samples() {
            miners.entry((&stream.service, level(record))).or_default().add(&plain_text(&record.subject), weight);
            *totals.entry(&stream.service).or_default() += weight;
        }
        let all: f64 = totals.values().sum();
        let mut items = Vec::new();
        for ((service, level), miner) in miners {
            let of_service = totals.get(service).copied().unwrap_or(all);
            items.extend(miner.patterns().map(|found| {
                let pattern = text::clip(&found.text(), MAX_PATTERN_BYTES).into_owned();
                api::Pattern {
                    service: service.into(),
                    severity: level.and_then(|level| LEVELS.get(level)).map_or("UNSPECIFIED", |name| name).into(),
                    sampled: found.lines,
                    estimated_records: found.weight.round() as u64,
                    estimated_percent: percent(found.weight, all).unwrap_or_default(),
                    redacted: pattern.contains(mask::MASK),
                    noise: noise(&pattern, level, 100.0 * found.weight / of_service).map(Into::into),
                    pattern,
                }
            }));
        }
        items.sort_by(|a, b| b.estimated_records.cmp(&a.estimated_records).then_with(|| a.pattern.cmp(&b.pattern)));
        api::Patterns { coverage: self.coverage(), total_count: self.cut(&mut items), items }
    }

    pub fn drop_effect(&self, condition: &Condition) -> api::DropEffect {
        let mut effect = api::DropEffect { coverage: self.coverage(), ..Default::default() };
        let (mut sampled, mut all, mut records, mut bytes) = (0.0, 0.0, 0.0, 0.0);
        for (_, weight, Sample { record, size, altered, .. }) in self.samples() {
            sampled += 1.0;
            all += weight;
            effect.masked_or_shortened += u64::from(*altered);
            match condition.matches(record) {
                Some(true) => {
                    effect.matched += 1;
                    effect.matched_warnings_or_errors +=
                        u64::from(is_serious(level(record)) || record.status_code == otel::STATUS_ERROR);
                    records += weight;
                    bytes += weight * *size as f64;
                }
                Some(false) => {}
                None => effect.evaluation_errors += 1,
            }
        }
        api::DropEffect {
            percent_of_sample: percent(effect.matched as f64, sampled),
            estimated_percent: percent(records, all),
            estimated_records: records.round() as u64,
            estimated_bytes: bytes.round() as u64,
            ..effect
        }
    }

    fn samples(&self) -> impl Iterator<Item = (&Stream, f64, &Sample)> {
        self.buckets
            .iter()
            .flat_map(|(stream, bucket)| bucket.samples().map(move |sample| (stream, bucket.weight(), sample)))
    }

    fn coverage(&self) -> Option<api::Coverage> {
        Some(api::Coverage {
            since: self.since.clone(),
            received: self.buckets.iter().map(|(_, bucket)| bucket.records).sum(),
            sampled: self.buckets.iter().map(|(_, bucket)| bucket.samples().len() as u64).sum(),
        })
    }

    /// Keeps the first items, and tells how many there were.
    fn cut<T>(&self, items: &mut Vec<T>) -> u32 {
        let total = items.len();
        items.truncate(self.limit);
        total as u32
    }
}

/// A position in [`LEVELS`], from the severity's number or else its text.
fn level(record: &Record) -> Option<usize> {
    match usize::try_from(record.severity_number) {
        Ok(number @ 1..=24) => Some((number - 1) / 4),
        _ => {
            let text = record.severity_text.to_ascii_uppercase();
            LEVELS.iter().position(|level| text.starts_with(level))
        }
    }
}

fn is_serious(level: Option<usize>) -> bool {
    matches!(level.and_then(|level| LEVELS.get(level)), Some(&("WARN" | "ERROR" | "FATAL")))
}

fn noise(pattern: &str, level: Option<usize>, percent_of_service: f64) -> Option<&'static str> {
    let lowercase = pattern.to_ascii_lowercase();
    match *LEVELS.get(level.filter(|_| !is_serious(level))?)? {
        _ if PROBES.iter().any(|probe| lowercase.contains(probe)) => Some("a routine probe"),
        "TRACE" | "DEBUG" => Some("debug output"),
        _ => (percent_of_service >= LOUD_PERCENT).then_some("routine, and a large share of the service's logs"),
    }
}

/// To two decimals.
fn percent(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| (10_000.0 * part / whole).round() / 100.0)
}
