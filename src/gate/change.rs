//! The gate's checks of a change, from its claim to its permit.

use super::approval::Approved;
use super::passage::{recordable, recordable_scope, within_budget};
use super::proposal::{Preview, Proposal};
use super::{Passage, Permit, Reading, World};
use crate::base::clock::Timestamp;
use crate::base::{Code, Failure, Json, Result};
use crate::policy::{Allowance, Claim};
use crate::settings::{Approval, Profile};
use crate::state::Durability;
use crate::state::proposals::{Status, Stored};

/// A denied call's record names no more targets than this.
const MAX_TARGETS_OF_A_DENIAL: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApprovalRule {
    /// Needed if a grant says `Required`.
    AsGranted,
    /// Needed unless the grants say `None`.
    UnlessGrantWaives,
    Always,
}

impl ApprovalRule {
    /// `granted` is what the grants that allow the call say.
    pub fn needs_approval(self, granted: Option<Approval>) -> bool {
        match self {
            Self::AsGranted => granted == Some(Approval::Required),
            Self::UnlessGrantWaives => granted != Some(Approval::None),
            Self::Always => true,
        }
    }
}

pub enum Mode<'a> {
    DryRun,
    Direct,
    /// Running a proposal that has been signed.
    Approved(&'a Approved),
}

/// A change as its caller asked for it.
pub struct Intent<'a> {
    pub operation: &'static str,
    pub arguments: &'a serde_json::Value,
    pub rule: ApprovalRule,
    pub mode: Mode<'a>,
}

#[must_use]
pub enum Clearance {
    DryRun { needs_approval: bool },
    Proposed(Box<Proposal>),
    Go(Permit),
}

/// Shows that a change has passed the checks that come before any backend is asked, and paid for itself.
pub struct Admitted<'a>(Intent<'a>);

impl Passage<'_> {
    pub async fn admit_change<'a>(&self, intent: Intent<'a>, claim: &Claim) -> Result<Admitted<'a>> {
        let Allowance { principal, .. } = self.judge(self.reading(), intent.operation, claim)?;
        if matches!(intent.mode, Mode::DryRun) {
            self.spend_read()?;
        } else {
            let principal =
                if self.gate.world == World::Simulated { format!("{principal} (simulated)") } else { principal };
            let per_minute = self.reading().limits().changes_per_minute;
            let spent =
                self.gate.state.offload(move |state| state.spend_change(&principal, per_minute, Timestamp::now()));
            within_budget(spent.await.map_err(unrecorded)?)?;
        }
        Ok(Admitted(intent))
    }

    /// Judges what the plan found by the file as it is now, since reading the backend took time.
    /// A dry run sends nothing, and is judged by one reading as any read is.
    pub async fn clear(&self, Admitted(intent): Admitted<'_>, preview: &Preview) -> Result<Clearance> {
        let fresh = (!matches!(intent.mode, Mode::DryRun)).then(|| self.gate.policy.read());
        let reading = fresh.as_deref().unwrap_or(self.reading());
        let Allowance { principal, approval, .. } = self.judge(reading, intent.operation, &preview.claim)?;
        if !preview.claim.is_resolved() {
            return Err(Code::BadRequest.into());
        }
        let needs_approval = intent.rule.needs_approval(approval);
        match intent.mode {
            Mode::DryRun => return Ok(Clearance::DryRun { needs_approval }),
            Mode::Direct if needs_approval => return self.propose(principal, intent, preview).await,
            Mode::Direct => {}
            Mode::Approved(approved) => self.start_approved(approved, reading, preview).await?,
        }
        self.record_sending().await?;
        Ok(Clearance::Go(Permit {
            principal,
            scope: preview.claim.scope().clone(),
            targets: preview.claim.targets().to_vec(),
            count: preview.claim.count(),
        }))
    }

    fn judge(&self, reading: &Reading, operation: &str, claim: &Claim) -> Result<Allowance> {
        let decision = match reading.policy() {
            _ if !claim.is_well_formed() => Err(Code::BadRequest.into()),
            _ if self.gate.started_as != Profile::Mutation => Err(Code::PolicyInvalid.into()),
            policy => {
                policy.and_then(|policy| Ok(policy.decide_change(self.caller, operation, claim, Timestamp::now())?))
            }
        };
        self.amend(|record| {
            let named = if decision.is_ok() { usize::MAX } else { MAX_TARGETS_OF_A_DENIAL };
            record.tool = operation.to_owned();
            record.scope = Some(recordable_scope(claim.scope()));
            record.targets = claim.targets().iter().take(named).map(|target| recordable(target)).collect();
            record.target_count = Some(claim.count()).filter(|count| *count != record.targets.len() as u64);
        });
        decision
    }

    async fn propose(&self, principal: String, intent: Intent<'_>, preview: &Preview) -> Result<Clearance> {
        let proposal = Proposal::new(
            principal,
            self.gate.deployment(),
            intent.operation,
            Json::of(intent.arguments),
            preview.clone(),
        );
        let (id, document, expires_at) = (proposal.action_id.clone(), proposal.document(), proposal.expires_at);
        self.amend(|record| record.action_id = Some(id.clone()));
        self.gate.state.offload(move |state| state.propose(&id, &document, expires_at)).await.map_err(unrecorded)?;
        Ok(Clearance::Proposed(proposal.into()))
    }

    async fn start_approved(&self, approved: &Approved, reading: &Reading, preview: &Preview) -> Result<()> {
        let approver = approved.approver(reading.policy()?)?;
        self.amend(|record| record.approver = Some(approver));
        if !approved.proposal().preview.is_same_change(preview) {
            return Err(Failure::refused(
                "The targets have changed since the preview that was approved. Call the tool again for a new proposal.",
            ));
        }
        let started = Stored { status: Status::Started, ..approved.stored().clone() };
        self.gate.state.offload(move |state| state.start_proposal(&started)).await
    }

    async fn record_sending(&self) -> Result<()> {
        let change_id = Some(uuid::Uuid::new_v4().to_string());
        let mut record = self.interim("sending").ok_or(Code::BadRequest)?;
        record.change_id = change_id.clone();
        let journal = self.gate.journal.clone();
        self.gate.state.offload(move |_| journal.commit(record, Durability::PowerCut)).await.map_err(unrecorded)?;
        self.amend(|record| record.change_id = change_id);
        Ok(())
    }
}

fn unrecorded(failure: Failure) -> Failure {
    Failure::unavailable(format!(
        "Nothing was sent, because the change could not be recorded: {failure}. Tell the operator."
    ))
}
