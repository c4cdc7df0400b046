//! Marten and Wolverine services, against a real PostgreSQL.

pub mod cluster;
mod connecting;
mod connection_strings;
mod dead_letters;
mod envelopes;
mod faults;
pub mod fixture;
mod proxy;
mod race;
mod reads;
mod schedules;
mod served;
mod shards;
mod sql;
mod sql_guard;
mod tenants;
mod workers;
