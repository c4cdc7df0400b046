//! Connections to PostgreSQL, and the short transactions that every statement runs in.

mod awake;
mod connection;
mod errors;
mod pool;
mod row;
mod session;
mod statement;

pub use connection::LARGEST_ROW;
pub use errors::is_silence;
pub use pool::{Endpoint, Pool};
pub use row::Row;
pub use session::{Fetched, Session};
pub use statement::{Filter, age_of, array_of, bytes_of, quote_name, quote_text};
