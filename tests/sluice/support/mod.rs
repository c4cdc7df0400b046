//! Runs the real binary in a home folder of its own, and talks MCP to it. The benchmarks use this too.

mod answer;
mod client;
mod confinement;
mod deployment;
pub mod http;

use std::time::{Duration, Instant};

pub use answer::Answer;
pub use client::Client;
pub use confinement::{PATIENCE, WITH_FILLABLE_DISK, fill_disk, free_disk, within};
pub use deployment::{Deployment, Finished, PRINCIPAL, binary, grant, in_seconds, merged, mutation};

/// Asks again, for up to 20 s, until it holds.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(20);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Resident memory in MiB: `VmRSS` for now, or `VmHWM` for the most so far. Linux only.
pub fn memory_mib(pid: u32, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let kib =
        status.lines().find_map(|line| line.strip_prefix(field)?.trim_matches([':', ' ', '\t', 'k', 'B']).parse().ok());
    kib.unwrap_or(f64::NAN) / 1024.0
}

/// For `#![proptest_config(seeded(256))]`: the same cases on every run.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(2027);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
