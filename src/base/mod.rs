//! What every layer shares. Nothing here knows of tools, policies or any one backend.

pub mod bound;
pub mod clock;
pub mod doctor;
pub mod entries;
pub mod failure;
pub mod grpc;
pub mod json;
pub mod listener;
pub mod mask;
pub mod names;
pub mod page;
pub mod private;
pub mod redact;
pub mod scope;
pub mod sqlite;
pub mod text;
pub mod tls;
pub mod token;

pub use failure::{Code, Failure, Result};
pub use json::Json;
pub use scope::Scope;
