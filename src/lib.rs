//! Sluice: an MCP server that inspects and repairs event-driven systems under a hot-reloaded policy.
//!
//! Modules import only from those that stand below them here.

pub mod cli;

pub mod demo;

pub mod hub;

pub mod mcp;

pub mod tools;

pub mod chronicle;
pub mod critter;
pub mod fleet;
pub mod traces;

pub mod health;

pub mod gate;

pub mod state;

pub mod policy;

pub mod otel;

pub mod settings;

pub mod base;
