//! A caller's own SELECT, on the tables of one Marten store.

mod functions;
mod guard;
mod lexemes;
mod query;
mod rows;

pub use guard::{AllowedTable, Catalog, Judged, Refusal, judge};
pub use query::SqlQuery;
pub use rows::SqlAnswer;
