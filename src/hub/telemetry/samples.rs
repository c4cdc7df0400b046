//! A day of telemetry in bounded memory: exact counts, and a uniform sample of each stream and hour.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use crate::fleet::Signal;
use crate::fleet::ottl::Record;

pub const KEPT_HOURS: i64 = 24;
const MAX_BYTES: usize = 32 * 1024 * 1024;
const MAX_BUCKET_RECORDS: usize = 1000;
/// Past this many buckets, new services are counted together under [`OTHER_SERVICES`].
const MAX_BUCKETS: usize = 25_000;
const OTHER_SERVICES: &str = "(other services)";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stream {
    pub environment: Arc<str>,
    pub service: Arc<str>,
    pub signal: Signal,
}

#[derive(Debug)]
pub struct Sample {
    pub record: Record,
    /// Its share of the export, in bytes.
    pub size: usize,
    /// Roughly what keeping it costs, in bytes.
    pub footprint: usize,
    /// Whether it was masked or shortened.
    pub altered: bool,
}

/// One stream's hour.
#[derive(Clone, Debug)]
pub struct Bucket {
    pub records: u64,
    pub bytes: u64,
    /// Every record draws a ticket, and those below this are kept. Lowering it thins old and new records alike.
    threshold: u64,
    footprint: usize,
    kept: Arc<Vec<(u64, Arc<Sample>)>>,
}

impl Bucket {
    pub fn samples(&self) -> impl ExactSizeIterator<Item = &Sample> {
        self.kept.iter().map(|(_, sample)| &**sample)
    }

    /// How many received records each sampled one stands for.
    pub fn weight(&self) -> f64 {
        self.records as f64 / self.kept.len().max(1) as f64
    }

    fn thin(&mut self) {
        self.threshold = self.threshold / 4 * 3;
        Arc::make_mut(&mut self.kept).retain(|(ticket, _)| *ticket < self.threshold);
        self.footprint = self.samples().map(|sample| sample.footprint).sum();
    }
}

#[derive(Default)]
pub struct Samples {
    /// By hour since 1970.
    buckets: BTreeMap<(i64, Stream), Bucket>,
    footprint: usize,
    dice: RandomState,
    draws: u64,
}

impl Samples {
    /// Counts records, and decodes with `sample` only those that are drawn.
    pub fn add(
        &mut self,
        hour: i64,
        mut stream: Stream,
        (count, bytes): (usize, usize),
        sample: &dyn Fn(usize) -> Option<Sample>,
    ) {
        while let Some(oldest) = self.buckets.first_entry().filter(|oldest| oldest.key().0 < hour - KEPT_HOURS) {
            self.footprint -= oldest.remove().footprint;
        }
        if self.buckets.len() >= MAX_BUCKETS && !self.buckets.contains_key(&(hour, stream.clone())) {
            stream.service = OTHER_SERVICES.into();
        }
        let fresh = || Bucket { records: 0, bytes: 0, threshold: u64::MAX, footprint: 0, kept: Arc::default() };
        let bucket = self.buckets.entry((hour, stream)).or_insert_with(fresh);
        bucket.records += count as u64;
        bucket.bytes += bytes as u64;
        self.footprint -= bucket.footprint;
        for index in 0..count {
            self.draws += 1;
            let ticket = self.dice.hash_one(self.draws);
            if let Some(sample) = (ticket < bucket.threshold).then(|| sample(index)).flatten() {
                bucket.footprint += sample.footprint;
                Arc::make_mut(&mut bucket.kept).push((ticket, Arc::new(sample)));
            }
            while bucket.kept.len() > MAX_BUCKET_RECORDS || bucket.footprint > MAX_BYTES / 8 {
                bucket.thin();
            }
        }
        self.footprint += bucket.footprint;
        self.make_room();
    }

    /// Thins the buckets that are larger than most, so that a quiet service keeps its few records.
    fn make_room(&mut self) {
        while self.footprint > MAX_BYTES {
            let average = self.footprint / self.buckets.len().max(1);
            self.buckets.values_mut().filter(|bucket| bucket.footprint >= average).for_each(Bucket::thin);
            self.footprint = self.buckets.values().map(|bucket| bucket.footprint).sum();
        }
    }

    pub fn since(&self, first_hour: i64) -> impl Iterator<Item = (&Stream, &Bucket)> {
        self.buckets
            .iter()
            .filter(move |((hour, _), _)| *hour >= first_hour)
            .map(|((_, stream), bucket)| (stream, bucket))
    }
}
