//! Gets records to the audit trail: those of reads in batches, those of changes at once.

use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use parking_lot::Mutex;

use super::audit::Record;
use super::{Durability, State};
use crate::base::Result;

const BATCH_DELAY: Duration = Duration::from_millis(200);
/// A batch of this size is written without waiting out the delay.
const FULL_BATCH: usize = 512;
/// While the trail cannot be written, this many records wait. Later ones are only counted.
const MAX_WAITING: usize = 10_000;
const RETRY_DELAY: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Journal(Arc<Shared>);

struct Shared {
    state: State,
    waiting: Mutex<Waiting>,
    /// Held while writing, so that records keep their order.
    turn: Mutex<()>,
    writer: OnceLock<Option<Thread>>,
}

#[derive(Default)]
struct Waiting {
    records: Vec<Record>,
    lost: u64,
}

impl Journal {
    pub fn new(state: State) -> Self {
        Self(Arc::new(Shared { state, waiting: Mutex::default(), turn: Mutex::default(), writer: OnceLock::new() }))
    }

    /// Has the record written soon. Never blocks on the disk.
    pub fn note(&self, record: Record) {
        let mut waiting = self.0.waiting.lock();
        if waiting.records.len() >= MAX_WAITING {
            waiting.lost += 1;
            return;
        }
        waiting.records.push(record);
        let wakes_writer = matches!(waiting.records.len(), 1 | FULL_BATCH);
        drop(waiting);
        if wakes_writer && let Some(writer) = self.0.writer.get_or_init(|| self.start_writer()) {
            writer.unpark();
        }
    }

    /// Writes what waits and then the record. If that fails, the record is not kept for later.
    pub fn commit(&self, record: Record, durability: Durability) -> Result<()> {
        self.write(Some(record), durability)
    }

    pub fn flush(&self) -> Result<()> {
        self.write(None, Durability::Crash)
    }

    fn write(&self, last: Option<Record>, durability: Durability) -> Result<()> {
        let _turn = self.0.turn.lock();
        let Waiting { mut records, lost } = std::mem::take(&mut *self.0.waiting.lock());
        let waited = records.len();
        if lost > 0 {
            records.push(Record {
                target_count: Some(lost),
                ..Record::new("sluice".into(), "audit".into(), "records_lost")
            });
        }
        records.extend(last);
        if records.is_empty() {
            return Ok(());
        }
        self.0.state.append(&records, durability).inspect_err(|_| {
            records.truncate(waited);
            let mut waiting = self.0.waiting.lock();
            records.append(&mut waiting.records);
            waiting.lost += lost + records.len().saturating_sub(MAX_WAITING) as u64;
            records.truncate(MAX_WAITING);
            waiting.records = records;
        })
    }

    fn start_writer(&self) -> Option<Thread> {
        let journal = self.clone();
        let writer = thread::Builder::new().name("audit".into()).spawn(move || journal.write_batches());
        writer.ok().map(|writer| writer.thread().clone())
    }

    fn write_batches(&self) {
        let count = || self.0.waiting.lock().records.len();
        let mut is_failing = false;
        loop {
            while count() == 0 {
                thread::park();
            }
            if count() < FULL_BATCH {
                thread::park_timeout(BATCH_DELAY);
            }
            let written = self.flush();
            if let Err(failure) = &written {
                if !is_failing {
                    tracing::warn!("reads are not being audited: {failure}");
                }
                thread::sleep(RETRY_DELAY);
            }
            is_failing = written.is_err();
        }
    }
}
