//! The chain of checks. The first failure wins.

use super::{Caller, Claim, Policy};
use crate::base::clock::Timestamp;
use crate::base::{Code, Failure, Scope};
use crate::settings::{Approval, Capability, Grant, Profile, Reach, ReadGrant};

const OWN_EXPIRY: &str = "the grant that matches has passed its own ExpiresAt";

/// The reason is for the operator. A caller learns only the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Denial {
    pub code: Code,
    pub reason: &'static str,
}

impl From<Denial> for Failure {
    fn from(denial: Denial) -> Self {
        Self::new(denial.code, denial.reason)
    }
}

/// The terms on which a change may go ahead.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Allowance {
    pub principal: String,
    /// `Required` if any grant that touches the call says so, and `None` if all that allow it do.
    pub approval: Option<Approval>,
    /// The paths of the grants that allow it.
    pub grants: Vec<String>,
}

type Decision<T = ()> = Result<T, Denial>;

fn require(holds: bool, code: Code, reason: &'static str) -> Decision {
    if holds { Ok(()) } else { Err(Denial { code, reason }) }
}

impl Policy {
    pub fn decide_change(
        &self,
        caller: &Caller,
        operation: &str,
        claim: &Claim,
        now: Timestamp,
    ) -> Decision<Allowance> {
        require(claim.is_well_formed(), Code::BadRequest, "the call names no target")?;
        let principal = self.standing_to_change(caller, now)?;

        let for_operation = |grant: &&Grant| grant.operations.iter().any(|granted| granted == operation);
        let in_scope = |grant: &&Grant| covers(&grant.reach, claim.scope());
        let is_live = |grant: &&Grant| grant.reach.is_live(now);
        let granted = || self.grants_of(principal).filter(for_operation);

        let candidates: Vec<_> = granted().filter(in_scope).collect();
        require(
            cover_all(&candidates, claim),
            Code::NotAuthorized,
            "no grant matches the principal, store, namespace, operation and target",
        )?;
        let live: Vec<_> = candidates.into_iter().filter(is_live).filter(|grant| covers_some(grant, claim)).collect();
        require(cover_all(&live, claim), Code::PolicyExpired, OWN_EXPIRY)?;
        let is_roomy = |grant: &&Grant| claim.count() <= grant.max_targets.unwrap_or(self.rules.limits.max_targets);
        let roomy: Vec<_> = live.iter().copied().filter(is_roomy).collect();
        require(cover_all(&roomy, claim), Code::TooManyTargets, "the call has more targets than MaxTargets allows")?;

        // A wider call must not slip past the approval that a narrower grant asks for.
        let approval = if granted()
            .filter(is_live)
            .any(|grant| grant.approval == Some(Approval::Required) && touches(grant, claim))
        {
            Some(Approval::Required)
        } else {
            live.iter().all(|grant| grant.approval == Some(Approval::None)).then_some(Approval::None)
        };
        let grants = roomy.iter().map(|grant| grant.reach.path.clone()).collect();
        Ok(Allowance { principal: principal.to_owned(), approval, grants })
    }

    pub fn decide_read(&self, caller: &Caller, capability: Capability, scope: &Scope, now: Timestamp) -> Decision {
        let Some(reads) = &self.authorization().reads else {
            return self.principal(caller, now).map_or(Ok(()), |principal| self.require_unrevoked(principal));
        };
        let principal = self.standing_to_read(caller, now)?;
        let is_match = |grant: &&ReadGrant| {
            grant.reach.principal == principal
                && covers(&grant.reach, scope)
                && grant.capabilities.contains(&capability)
        };
        let mut matching = reads.iter().filter(is_match).peekable();
        require(
            matching.peek().is_some(),
            Code::NotAuthorized,
            "no entry of Reads gives the principal this capability in this store and namespace",
        )?;
        require(matching.any(|grant| grant.reach.is_live(now)), Code::PolicyExpired, OWN_EXPIRY)
    }

    /// The checks of a change that come before its grants.
    pub fn standing_to_change<'a>(&'a self, caller: &'a Caller, now: Timestamp) -> Decision<&'a str> {
        let principal = self.require_principal(caller, now)?;
        require(self.rules.profile == Profile::Mutation, Code::PolicyInvalid, "Profile is not Mutation")?;
        // Where a team shares one policy, a member without grants is no fault of it.
        let is_named = *caller != Caller::Deployment || self.grants_of(principal).next().is_some();
        require(is_named, Code::PolicyInvalid, "no grant names the principal")?;
        self.standing_to_read(caller, now)
    }

    /// The checks of a read under `Reads` that come before its grants.
    pub fn standing_to_read<'a>(&'a self, caller: &'a Caller, now: Timestamp) -> Decision<&'a str> {
        let principal = self.require_principal(caller, now)?;
        require(self.malformed.0.is_empty(), Code::PolicyInvalid, "a grant is malformed")?;
        let is_current = self.authorization().expires_at.is_some_and(|expiry| now < expiry);
        require(is_current, Code::PolicyExpired, "ExpiresAt is missing or has been reached")?;
        self.require_unrevoked(principal)?;
        Ok(principal)
    }

    pub fn grants_of<'a>(&'a self, principal: &'a str) -> impl Iterator<Item = &'a Grant> {
        self.authorization().grants.iter().filter(move |grant| grant.reach.principal == principal)
    }

    fn require_principal<'a>(&'a self, caller: &'a Caller, now: Timestamp) -> Decision<&'a str> {
        self.principal(caller, now).ok_or(Denial { code: Code::NotAuthenticated, reason: "Principal is blank" })
    }

    fn require_unrevoked(&self, principal: &str) -> Decision {
        require(!self.is_revoked(principal), Code::PrincipalRevoked, "the principal is in RevokedPrincipals")
    }
}

/// `*` is a wildcard only in a grant, and only as the whole value.
fn matches(granted: &str, asked: &str) -> bool {
    granted == Scope::ALL || granted == asked
}

fn covers(reach: &Reach, scope: &Scope) -> bool {
    matches(&reach.event_store, &scope.store) && matches(&reach.namespace, &scope.namespace)
}

fn has_target(grant: &Grant, target: &str) -> bool {
    grant.targets.iter().any(|granted| matches(granted, target))
}

fn covers_some(grant: &Grant, claim: &Claim) -> bool {
    match claim {
        Claim::Targets { targets, .. } => targets.iter().any(|target| has_target(grant, target)),
        Claim::Group { .. } => has_target(grant, Scope::ALL),
        Claim::Unresolved { .. } => true,
    }
}

fn cover_all(grants: &[&Grant], claim: &Claim) -> bool {
    match claim {
        Claim::Targets { targets, .. } => {
            targets.iter().all(|target| grants.iter().any(|grant| has_target(grant, target)))
        }
        Claim::Group { .. } | Claim::Unresolved { .. } => grants.iter().any(|grant| covers_some(grant, claim)),
    }
}

/// Whether the call could reach anything that the grant is about, however it spells the target.
fn touches(grant: &Grant, claim: &Claim) -> bool {
    let scope = claim.scope();
    let overlap = |granted: &str, asked: &str| {
        granted == Scope::ALL || asked == Scope::ALL || granted.trim().eq_ignore_ascii_case(asked.trim())
    };
    let is_named = |target: &String| grant.targets.iter().any(|granted| overlap(granted, target));
    claim.is_resolved()
        && overlap(&grant.reach.event_store, &scope.store)
        && overlap(&grant.reach.namespace, &scope.namespace)
        && (claim.targets().is_empty() || claim.targets().iter().any(is_named))
}
