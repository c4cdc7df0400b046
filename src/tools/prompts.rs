//! Prompts, and the completion of their arguments.

use std::collections::HashMap;

use super::Backends;
use crate::base::Result;

pub struct Prompt {
    pub name: &'static str,
    pub description: &'static str,
    pub arguments: &'static [Argument],
    /// The user's message. Required arguments are present, and unknown ones are not.
    pub render: fn(&HashMap<String, String>) -> Result<String>,
}

pub struct Argument {
    pub name: &'static str,
    pub description: &'static str,
    pub is_required: bool,
}

pub fn offered(_backends: &Backends) -> &'static [Prompt] {
    &[]
}

/// The values of `argument` that start as `typed` does. `given` holds the arguments that are already filled in.
pub async fn complete(
    _backends: &Backends,
    _argument: &str,
    _typed: &str,
    _given: &HashMap<String, String>,
) -> Result<Vec<String>> {
    Ok(Vec::new())
}
