//! What is wrong or risky in a policy, whatever the call.

use std::time::Duration;

use super::Policy;
use crate::base::clock::Timestamp;
use crate::base::{Scope, names};
use crate::settings::{Approval, Authorization, Fault, Faults, Grant, Profile};

const LONG_LIVED: Duration = Duration::from_secs(7 * 86_400);
const EXPIRES_AT: &str = "Authorization:ExpiresAt";

pub(super) fn malformed_grants(authorization: &Authorization, operations: &[&str]) -> Faults {
    let mut faults = Vec::new();
    for grant in &authorization.grants {
        faults.extend(grant.reach.blanks().map(|key| fault(grant, key, "is required")));
        for (key, list) in [("Operations", &grant.operations), ("Targets", &grant.targets)] {
            faults.extend(list.is_empty().then(|| fault(grant, key, "must not be empty")));
        }
        for (index, operation) in
            grant.operations.iter().enumerate().filter(|(_, name)| !operations.contains(&name.as_str()))
        {
            let cause = match names::nearest(operation, operations).first() {
                Some(nearest) if operation != Scope::ALL => {
                    format!("is not a tool that changes something; the nearest is {nearest}")
                }
                _ => "must name one tool: operations have no wildcard".to_owned(),
            };
            faults.push(fault(grant, &format!("Operations:{index}"), &cause));
        }
    }
    Faults(faults)
}

fn fault(grant: &Grant, key: &str, cause: &str) -> Fault {
    Fault::at(&format!("{}:{key}", grant.reach.path), cause)
}

/// Who names a server's callers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// `Authorization:Principal` does.
    One,
    TokenHolders,
}

impl Audience {
    /// The one that a policy was written for.
    pub fn of(policy: &Authorization) -> Self {
        if policy.principal.is_none() && !policy.tokens.is_empty() { Self::TokenHolders } else { Self::One }
    }
}

impl Policy {
    pub const AFTER_EXPIRY: &str = "Add a grant with `sluice policy grant`, or start with --profile ReadOnly.";

    /// The ordinary end of a policy, which needs no mending.
    pub fn expired() -> Fault {
        Fault::at(EXPIRES_AT, format!("has passed, so the policy has expired. {}", Self::AFTER_EXPIRY))
    }

    /// Why a server must not start.
    pub fn start_up_faults(&self, audience: Audience, now: Timestamp) -> Faults {
        let Authorization { principal, expires_at, tokens, reads, .. } = self.authorization();
        let (mut faults, is_shared) = (Vec::new(), audience == Audience::TokenHolders);
        if is_shared && tokens.is_empty() {
            faults.push(Fault::at(
                "Authorization:Tokens",
                "must list a token to serve HTTP; `sluice token new` makes one",
            ));
        }
        if self.rules.profile == Profile::Mutation {
            match principal {
                _ if is_shared => {}
                None => faults.push(Fault::at("Authorization:Principal", "is required for Mutation")),
                Some(principal) if self.grants_of(principal).next().is_none() => {
                    faults.push(Fault::at("Authorization:Grants", "has no grant for the principal"));
                }
                Some(_) => {}
            }
            match expires_at {
                None => faults.push(Fault::at(EXPIRES_AT, "is required for Mutation")),
                Some(expiry) if *expiry <= now => faults.push(Self::expired()),
                Some(_) => {}
            }
        }
        if self.rules.profile == Profile::Mutation || reads.is_some() {
            faults.extend(self.malformed.0.iter().cloned());
        }
        Faults(faults)
    }

    /// What is allowed but worth a second look. `destructive` are the operations that cannot be undone.
    pub fn risks(&self, destructive: &[&str], now: Timestamp) -> Vec<Fault> {
        let Authorization { principal, expires_at, grants, reads, approvers, tokens, .. } = self.authorization();
        let mut risks = Vec::new();
        let mut note = |holds: bool, risk: Fault| risks.extend(holds.then_some(risk));
        let is_current = expires_at.is_some_and(|expiry| now < expiry);
        note(reads.is_some() && !is_current, Fault::at(EXPIRES_AT, "is missing or past, so Reads grants nothing"));
        let is_anonymous = principal.is_none() && tokens.is_empty();
        note(
            reads.is_some() && is_anonymous,
            Fault::at("Authorization:Principal", "is blank, so Reads grants nothing"),
        );
        note(
            principal.as_ref().is_some_and(|name| self.is_revoked(name)),
            Fault::at("Authorization:Principal", "is revoked"),
        );
        note(
            !grants.is_empty() && self.rules.profile == Profile::ReadOnly,
            Fault::at("Profile", "is ReadOnly, so the grants hold only for a server started with --profile Mutation"),
        );
        let names = self.authorization().names();
        let is_near_miss = |revoked: &String| {
            !names.contains(revoked.as_str())
                && names.iter().any(|name| name.trim().eq_ignore_ascii_case(revoked.trim()))
        };
        note(
            self.authorization().revoked.iter().any(is_near_miss),
            Fault::at(
                "Authorization:RevokedPrincipals",
                "has a name that differs from a known one only in case or spaces, and so revokes nobody",
            ),
        );
        for grant in grants {
            let expiry = self.authorization().end_of(&grant.reach);
            let is_destructive = grant.operations.iter().any(|operation| destructive.contains(&operation.as_str()));

            for (key, name) in
                grant.reach.names().into_iter().chain(grant.targets.iter().map(|target| ("Targets", target)))
            {
                note(name.trim() != name, fault(grant, key, "starts or ends with a space, and names match exactly"));
            }
            note(grant.reach.event_store == Scope::ALL, fault(grant, "EventStore", "matches every store and service"));
            note(grant.reach.namespace == Scope::ALL, fault(grant, "Namespace", "matches every namespace and tenant"));
            note(
                grant.approval != Some(Approval::Required) && grant.targets.iter().any(|target| target == Scope::ALL),
                fault(
                    grant,
                    "Targets",
                    if is_destructive {
                        "allows a destructive operation on every target without approval"
                    } else {
                        "matches every target"
                    },
                ),
            );
            note(
                grant.approval == Some(Approval::Required) && approvers.is_empty(),
                fault(grant, "Approval", "can never be given, as there are no Approvers"),
            );
            note(
                expiry.is_some_and(|expiry| expiry.since(now) > LONG_LIVED),
                fault(grant, "ExpiresAt", "is more than a week away"),
            );
            note(!grant.reach.is_live(now), fault(grant, "ExpiresAt", "has passed, so the grant can go"));
            note(
                grant.reach.expires_at > *expires_at && is_current,
                fault(grant, "ExpiresAt", "is later than the policy's, which ends it first"),
            );
        }
        risks
    }
}
