//! Benchmarks of the real binary. `cargo bench` runs them all, and `cargo bench -- NAME` one.
#![allow(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::string_slice,
    clippy::unwrap_used,
    reason = "a benchmark fails by panicking"
)]

mod chronicle;
#[path = "../../tests/sluice/critter/cluster.rs"]
pub mod cluster;
mod compare;
mod core;
mod critter;
mod fleet;
pub mod measure;
mod record;
mod soak;
#[path = "../../tests/sluice/support/mod.rs"]
pub mod support;

/// The program that sets the cap would be timed as part of every start.
const CAPS_MEMORY: bool = false;

const SCENARIOS: [(&str, fn()); 6] = [
    ("core", core::run),
    ("chronicle", chronicle::run),
    ("services", critter::run),
    ("fleet", fleet::run),
    ("record", record::run),
    ("soak", soak::run),
];

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let known = SCENARIOS.map(|(name, _)| name);
    assert!(wanted.iter().all(|name| known.contains(&name.as_str())), "the benchmarks are {known:?}");
    for (name, run) in
        SCENARIOS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name))
    {
        println!("\n## {name}");
        run();
    }
    if wanted.is_empty() {
        assert_eq!(compare::tools_without_a_row(), [""; 0], "every tool is to be timed");
    }
}
