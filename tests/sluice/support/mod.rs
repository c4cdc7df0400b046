//! Runs the real binary in a home folder of its own, and talks MCP to it. The benchmarks use this too.

mod answer;
mod client;
mod deployment;

use std::time::{Duration, Instant};

pub use answer::Answer;
pub use client::Client;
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

/// For `#![proptest_config(seeded(256))]`: the same cases on every run.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(2027);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
