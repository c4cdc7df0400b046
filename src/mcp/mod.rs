//! MCP, through rmcp: what a client is told, and the transports that carry it.

mod handler;
pub mod http;
mod lines;
pub mod stdio;
mod streams;

pub use handler::Handler;
