//! Benchmark.

pub fn run() {}
