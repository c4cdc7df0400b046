//! The hub, the fleet's tools and the trace tools.

mod agent;
mod changes;
mod demo;
mod faults;
mod governor;
mod host_faults;
mod inventory;
mod jaeger;
mod limits;
mod mishaps;
mod needs;
mod operator;
mod ottl;
mod planted;
mod protocol;
mod rig;
mod rollouts;
mod secrets;
mod tokens;
mod trace_faults;
mod traces;
mod websocket;
