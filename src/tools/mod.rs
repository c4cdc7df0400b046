//! The tools. Each is the type of its arguments, and declares everything about itself by implementing
//! [`Read`] or [`Change`].

mod actions;
pub mod alerts;
mod arguments;
mod asked;
mod audit;
mod backends;
mod call;
mod carry_out;
mod change;
pub mod chronicle;
pub mod critter;
pub mod design;
pub mod fleet;
mod permissions;
pub mod prompts;
mod read;
pub mod reference;
mod schema;
mod tool;
mod toolbox;
pub mod traces;
pub mod triage;

use std::sync::LazyLock;

pub use asked::Demand;
pub use backends::Backends;
pub use call::{Call, Progress, ProgressSink};
pub use change::{Change, Outcome, Plan, Report, observe};
pub use read::Read;
pub use tool::{Effect, Tool, Toolset};
pub use toolbox::{Reply, Request, Toolbox};

use crate::base::{Result, names};

/// Every tool that exists, in the order in which they are listed.
pub fn catalogue() -> &'static [Tool] {
    static CATALOGUE: LazyLock<Vec<Tool>> = LazyLock::new(|| {
        let families = [
            triage::tools,
            alerts::tools,
            chronicle::tools,
            design::tools,
            critter::tools,
            fleet::tools,
            traces::tools,
            permissions::tools,
            audit::tools,
            actions::tools,
        ];
        families.into_iter().flat_map(|tools| tools()).collect()
    });
    &CATALOGUE
}

pub fn find(name: &str) -> Option<&'static Tool> {
    catalogue().iter().find(|tool| tool.name() == name)
}

fn require(name: &str) -> Result<&'static Tool> {
    find(name).ok_or_else(|| names::not_found("tool", name, catalogue().iter().map(Tool::name)))
}

/// The names that a grant can list under `Operations`.
pub fn operations() -> Vec<&'static str> {
    catalogue().iter().filter(|tool| tool.is_operation()).map(Tool::name).collect()
}
