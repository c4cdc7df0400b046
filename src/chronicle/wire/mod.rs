//! Chronicle's messages and RPCs as they travel, for the client and for the simulated server alike.

mod encodings;
pub mod rpc;

pub use encodings::{Encoded, EncodedList, Identified, List, NO_POSITION, Query, position};
pub use generated::chronicle::*;

mod generated {
    include!(concat!(env!("OUT_DIR"), "/chronicle/mod.rs"));
}
