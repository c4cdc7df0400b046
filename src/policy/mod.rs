//! From a policy, a caller, a request and the time to a decision. No I/O.

mod claim;
mod decide;
mod review;

pub use claim::Claim;
pub use decide::{Allowance, Denial};
pub use review::Audience;

use crate::base::clock::Timestamp;
use crate::settings::{Authorization, Fault, Faults, Rules};

/// Who is calling. Never taken from a tool's arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Caller {
    /// The process's one caller, who acts as `Authorization:Principal`.
    Deployment,
    /// The holder of the token with this digest.
    Bearer { sha256: String },
    /// Whoever the operator asks about, in `sluice policy explain`.
    Named(String),
}

/// One reading of the settings.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    rules: Rules,
    /// One malformed grant voids them all: the author may have meant it to restrict.
    malformed: Faults,
}

impl Policy {
    /// `operations` are the names of the tools that change something.
    pub fn new(rules: Rules, operations: &[&str]) -> Self {
        Self { malformed: review::malformed_grants(&rules.authorization, operations), rules }
    }

    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    pub fn malformed(&self) -> &[Fault] {
        &self.malformed.0
    }

    /// The name that grants are matched against, if the caller has one.
    pub fn principal<'a>(&'a self, caller: &'a Caller, now: Timestamp) -> Option<&'a str> {
        match caller {
            Caller::Deployment => self.authorization().principal.as_deref(),
            Caller::Named(principal) => Some(principal),
            Caller::Bearer { sha256 } => {
                let mut listed = self.authorization().tokens.iter().filter(|token| token.sha256 == *sha256);
                // A token that is listed twice is ambiguous.
                let token = listed.next().filter(|token| now < token.expires_at && listed.next().is_none())?;
                Some(&token.principal)
            }
        }
    }

    pub fn is_revoked(&self, principal: &str) -> bool {
        self.authorization().revokes(principal)
    }

    pub fn authorization(&self) -> &Authorization {
        &self.rules.authorization
    }
}
