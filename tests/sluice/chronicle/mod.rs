//! The Chronicle client and its tools, through the real binary, against the simulated server.

mod capabilities;
mod connection_string;
mod credentials;
mod defaults;
mod doctor;
mod events;
mod failover;
mod failures;
mod faults;
mod front;
mod jobs;
mod observers;
mod read_models;
mod repairs;
pub mod rig;
mod tls;
mod versions;
mod wire;

use rig::{Rig, allowing, both, column, deployment};
