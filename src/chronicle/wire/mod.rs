//! Chronicle's messages and RPCs as they travel, for the client and for the simulated server alike.

mod encodings;
pub mod fields;
pub mod rpc;

pub use encodings::{LIST_ITEMS, List, NO_POSITION, QUERY_DATA, Query, position, timestamp};
pub use generated::chronicle::*;

mod generated {
    include!(concat!(env!("OUT_DIR"), "/chronicle/mod.rs"));
}
