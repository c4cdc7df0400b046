//! Every test, in one binary. Most drive the real `sluice` as a client would.
#![allow(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::string_slice,
    clippy::unwrap_used,
    reason = "a test fails by panicking"
)]

mod chronicle;
mod core;
mod critter;
mod demo;
mod design;
mod fleet;
pub mod support;
mod triage;

const CAPS_MEMORY: bool = true;
