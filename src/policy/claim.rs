//! What a change says that it will touch.

use serde::{Deserialize, Serialize};

use crate::base::Scope;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Claim {
    /// Each target needs a grant, by its exact text.
    Targets {
        #[serde(flatten)]
        scope: Scope,
        targets: Vec<String>,
    },
    /// So many targets that they go unnamed, which needs a grant whose `Targets` is `*`.
    Group {
        #[serde(flatten)]
        scope: Scope,
        count: u64,
    },
    /// The targets are not known until the backend has been read. Any grant of the operation in this scope
    /// allows that read, and the plan must then restate the claim.
    Unresolved(Scope),
}

impl Claim {
    pub fn one(scope: Scope, target: impl Into<String>) -> Self {
        Self::Targets { scope, targets: vec![target.into()] }
    }

    /// A target that is named twice counts once.
    pub fn many(scope: Scope, targets: impl IntoIterator<Item = String>) -> Self {
        let mut seen = std::collections::HashSet::new();
        Self::Targets { scope, targets: targets.into_iter().filter(|target| seen.insert(target.clone())).collect() }
    }

    /// Where it acts, whether or not its targets are known.
    pub fn scope(&self) -> &Scope {
        let (Self::Targets { scope, .. } | Self::Group { scope, .. } | Self::Unresolved(scope)) = self;
        scope
    }

    pub fn is_resolved(&self) -> bool {
        !matches!(self, Self::Unresolved(_))
    }

    /// The targets that it names.
    pub fn targets(&self) -> &[String] {
        match self {
            Self::Targets { targets, .. } => targets,
            Self::Group { .. } | Self::Unresolved { .. } => &[],
        }
    }

    pub fn count(&self) -> u64 {
        match self {
            Self::Group { count, .. } => *count,
            Self::Targets { .. } | Self::Unresolved { .. } => self.targets().len() as u64,
        }
    }

    /// Some backends read an empty list as "everything".
    pub fn is_well_formed(&self) -> bool {
        (!self.is_resolved() || self.count() > 0) && self.targets().iter().all(|target| !target.trim().is_empty())
    }
}
