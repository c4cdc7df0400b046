//! Proof that the gate let one change through.

use crate::base::{Code, Result, Scope};

/// A backend method that writes takes this, or a [`Target`] of it, and acts only where it says.
#[derive(Debug)]
pub struct Permit {
    pub(super) principal: String,
    pub(super) scope: Scope,
    pub(super) targets: Vec<String>,
    pub(super) count: u64,
}

impl Permit {
    pub fn principal(&self) -> &str {
        &self.principal
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// A permit for a group names none.
    pub fn targets(&self) -> impl ExactSizeIterator<Item = Target<'_>> + Clone {
        self.targets.iter().map(|id| Target { scope: &self.scope, id })
    }

    /// The target of a change that has exactly one.
    pub fn target(&self) -> Result<Target<'_>> {
        self.targets().next().filter(|_| self.count == 1).ok_or_else(|| Code::BadRequest.into())
    }

    /// The most things that the change may touch.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Whether it covers any `count` things in its scope, rather than named ones.
    pub fn is_for_group(&self) -> bool {
        self.targets.is_empty()
    }
}

/// One thing that a [`Permit`] covers.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    scope: &'a Scope,
    id: &'a str,
}

impl<'a> Target<'a> {
    pub fn scope(self) -> &'a Scope {
        self.scope
    }

    pub fn id(self) -> &'a str {
        self.id
    }
}
