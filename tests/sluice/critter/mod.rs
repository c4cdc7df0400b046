//! Marten and Wolverine services, against a real PostgreSQL.

pub mod cluster;
pub mod fixture;
