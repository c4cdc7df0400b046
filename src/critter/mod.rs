//! Marten and Wolverine services, through their PostgreSQL databases.
//!
//! A [`Service`] has databases, each with a layout of stores. A call names a place, which `sites` turns into the
//! databases to ask; `marten` and `wolverine` hold the statements, and `postgres` runs them.

mod cached;
mod database;
mod directory;
mod doctor;
mod facts;
mod layout;
mod listing;
pub mod marten;
mod postgres;
mod rights;
mod service;
mod site;
mod sites;
pub mod sql;
pub mod tenant_table;
mod tenants;
pub mod wolverine;

pub use facts::Aspect;
pub use listing::Listing;
pub use marten::events::EventFilter;
pub use service::{Service, Services};
pub use tenants::TenantInfo;
pub use wolverine::dead_letters::DeadLetterFilter;
