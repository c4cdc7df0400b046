//! The log, on stderr. A client that does not read it loses lines, but holds up no call.

use std::io::{self, Write};
use std::sync::mpsc;
use std::time::Duration;

use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{NonBlocking, NonBlockingBuilder};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

const MAX_WAITING_LINES: usize = 1024;
/// While the writer rests, a line costs its caller no wake-up, and a burst becomes one write.
const REST: Duration = Duration::from_millis(2);
/// Queued after the last line, and never written.
const END: &[u8] = b"\0";

pub struct Log {
    queue: NonBlocking,
    drained: mpsc::Receiver<()>,
}

/// Only our own lines: libraries log arguments, headers and statements at their lower levels.
pub fn up_to(level: LevelFilter) -> Targets {
    Targets::new().with_target("sluice", level)
}

/// Leaves out what the command and its answer already tell a person, such as that the gate denied the call.
pub fn beside_an_answer() -> Targets {
    up_to(LevelFilter::WARN).with_target("sluice::gate", LevelFilter::ERROR)
}

pub fn start(wanted: Targets) -> Log {
    let (at_end, drained) = mpsc::channel();
    let (queue, guard) = NonBlockingBuilder::default()
        .buffered_lines_limit(MAX_WAITING_LINES)
        .finish(Stderr { at_end, batch: Vec::new() });
    // Dropped while the queue is full, the guard would complain on stdout.
    std::mem::forget(guard);

    tracing_subscriber::registry()
        .with(tracing_subscriber::fmt::layer().with_target(false).with_writer(queue.clone()))
        .with(wanted)
        .init();
    Log { queue, drained }
}

impl Log {
    pub fn finish(mut self) {
        self.queue.write_all(END).ok();
        self.drained.recv_timeout(Duration::from_millis(200)).ok();
    }
}

struct Stderr {
    at_end: mpsc::Sender<()>,
    batch: Vec<u8>,
}

impl Stderr {
    fn write_batch(&mut self) {
        io::stderr().write_all(&std::mem::take(&mut self.batch)).ok();
    }
}

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if line == END {
            self.write_batch();
            self.at_end.send(()).ok();
        } else {
            self.batch.extend_from_slice(line);
        }
        Ok(line.len())
    }

    /// Called whenever the queue has run empty.
    fn flush(&mut self) -> io::Result<()> {
        self.write_batch();
        std::thread::sleep(REST);
        Ok(())
    }
}
