//! An approval is an SSH signature over the whole proposal, by a listed approver who did not propose it.

use ssh_key::{Algorithm, PublicKey, SshSig};

use super::Passage;
use super::proposal::{Deployment, Proposal};
use crate::base::clock::Timestamp;
use crate::base::{Code, Failure, Result, text};
use crate::policy::Policy;
use crate::state::State;
use crate::state::proposals::{Place, Status, Stored, no_such_action};

/// Keeps a signature that was made for another purpose from counting here.
pub const SIGNATURE_NAMESPACE: &str = "sluice-approval";

/// The name of the approver who made `signature` over `document`.
pub fn verify(policy: &Policy, document: &str, signature: &str) -> Result<String> {
    let proposal = Proposal::parse(document)?;
    if proposal.expires_at <= Timestamp::now() {
        return Err(Status::Expired.refusal());
    }
    let signature =
        SshSig::from_pem(signature.trim()).map_err(|_| Failure::refused("The approval is not an SSH signature."))?;
    let approvers = &policy.authorization().approvers;
    let signers: Vec<_> =
        approvers.iter().filter(|approver| approver.key.key_data() == signature.public_key()).collect();
    let Some(signer) = signers.first() else {
        return Err(Failure::refused("The approval was not signed by a key in Authorization:Approvers."));
    };
    if signers.iter().any(|signer| signer.name.trim().to_lowercase() == proposal.principal.trim().to_lowercase()) {
        return Err(Failure::refused("The approver is the principal who proposed it. A second person must approve."));
    }
    if signers.iter().any(|signer| policy.is_revoked(&signer.name)) {
        return Err(Failure::refused("The approver is revoked."));
    }
    if signer.key.verify(SIGNATURE_NAMESPACE, document.as_bytes(), &signature).is_err() {
        return Err(Failure::refused("The signature does not match the proposal: one of them was altered."));
    }
    if is_hardware_backed(&signer.key) && !was_touched(&signature) {
        return Err(Failure::refused("The hardware key signed without being touched."));
    }
    Ok(signer.name.clone())
}

pub fn is_hardware_backed(key: &PublicKey) -> bool {
    matches!(key.algorithm(), Algorithm::SkEd25519 | Algorithm::SkEcdsaSha2NistP256)
}

/// A hardware key's signature ends in a byte of flags and a four-byte counter. The lowest flag is the touch.
fn was_touched(signature: &SshSig) -> bool {
    signature.signature_bytes().last_chunk::<5>().is_some_and(|[flags, ..]| flags & 1 == 1)
}

/// One of the caller's proposals that was stored as approved. Its signature is checked before it runs.
pub struct Approved {
    stored: Stored,
    proposal: Proposal,
}

impl Approved {
    pub fn proposal(&self) -> &Proposal {
        &self.proposal
    }

    pub(super) fn stored(&self) -> &Stored {
        &self.stored
    }

    pub(super) fn approver(&self, policy: &Policy) -> Result<String> {
        verify(policy, &self.stored.document, self.stored.signature.as_deref().unwrap_or_default())
    }
}

impl Passage<'_> {
    /// Newest first.
    pub async fn own_proposals(&self, before: Option<Place>, limit: usize) -> Result<Vec<(Stored, Proposal)>> {
        let owner = self.owner();
        let listing =
            move |state: &State| state.proposals_of(&owner.principal, before, limit, |stored| owner.if_own(stored));
        self.gate.state.offload(listing).await
    }

    pub async fn own_proposal(&self, id: &str) -> Result<(Stored, Proposal)> {
        let id = id.to_owned();
        self.owner().if_own(self.gate.state.offload(move |state| state.proposal(&id)).await?).ok_or_else(no_such_action)
    }

    pub fn has_no_approver(&self) -> bool {
        self.reading().last_good().authorization().approvers.is_empty()
    }

    pub async fn approved_proposal(&self, id: &str) -> Result<Approved> {
        let policy = self.reading().policy()?;
        policy.standing_to_change(self.caller, Timestamp::now())?;
        let (stored, proposal) = self.own_proposal(id).await?;
        self.amend(|record| record.action_id = Some(text::clip(id, 64).into_owned()));
        if stored.status != Status::Approved {
            return Err(stored.status.refusal());
        }
        let approved = Approved { stored, proposal };
        approved.approver(policy)?;
        Ok(approved)
    }

    /// Notes how a run ended, if this call was the one that started it.
    pub async fn finish_proposal(&self, approved: Approved, outcome: Result<&str, Code>) {
        if self.has_sent() {
            let note = Some(outcome.map_or_else(|code| code.to_string(), str::to_owned));
            let finished = Stored { status: Status::Finished, note, ..approved.stored };
            // If this fails it stays `started`, which is just as final.
            self.gate.state.offload(move |state| state.advance_proposal(&finished, &[Status::Started], &[])).await.ok();
        }
    }

    fn owner(&self) -> Owner {
        Owner { principal: self.principal().unwrap_or_default().to_owned(), deployment: self.gate.deployment() }
    }
}

struct Owner {
    principal: String,
    deployment: Deployment,
}

impl Owner {
    fn if_own(&self, stored: Stored) -> Option<(Stored, Proposal)> {
        let proposal = Proposal::parse(&stored.document).ok()?;
        let is_own = proposal.action_id == stored.id
            && proposal.principal == self.principal
            && proposal.deployment == self.deployment;
        is_own.then_some((stored, proposal))
    }
}
