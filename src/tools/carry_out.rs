//! Takes a change through the gate, step by step.

use serde::Serialize;

use tokio_util::sync::CancellationToken;

use super::asked::StatedChange;
use super::{Call, Outcome, Plan};
use crate::base::clock::Timestamp;
use crate::base::{Json, Result};
use crate::gate::proposal::Preview;
use crate::gate::{Clearance, Intent, Mode};
use crate::policy::Claim;

const NO_APPROVER: &str = "Nobody can approve this until the operator lists someone under Authorization:Approvers.";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ChangeAnswer {
    pub outcome: Outcome,
    #[serde(flatten)]
    particulars: Particulars,
    before: Json,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Particulars {
    DryRun {
        needs_approval: bool,
        #[serde(flatten)]
        planned: Planned,
    },
    Proposed {
        action_id: String,
        expires_at: Timestamp,
        next: String,
        #[serde(flatten)]
        planned: Planned,
    },
    Sent {
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
        after: Json,
    },
}

#[derive(Serialize)]
struct Planned {
    effect: String,
    #[serde(flatten)]
    claim: Claim,
    #[serde(skip_serializing_if = "Option::is_none")]
    details: Option<Json>,
}

/// `None` if the caller cancelled, which it can until the gate has cleared the change.
pub(super) async fn change(
    StatedChange { operation, arguments, steps, claim, rule }: StatedChange,
    mode: Mode<'_>,
    call: &Call<'_>,
    cancellation: &CancellationToken,
) -> Result<Option<ChangeAnswer>> {
    let intent = Intent { operation, arguments: &arguments, rule, mode };
    let admitted = call.passage.admit_change(intent, &claim).await?;

    let Some(plan) = cancellation.run_until_cancelled(steps.prepare(call, &claim)).await else { return Ok(None) };
    let Plan { claim: restated, effect, before, details, warnings, state: apply } = plan?;

    let preview = Preview { claim: restated.unwrap_or_else(|| claim.clone()), effect, before, details, warnings };
    let clearance = call.passage.clear(admitted, &preview).await?;

    let Preview { claim, effect, before, details, mut warnings } = preview;
    let planned = Planned { effect, claim, details };
    let (outcome, particulars) = match clearance {
        Clearance::DryRun { needs_approval } => (Outcome::DryRun, Particulars::DryRun { needs_approval, planned }),
        Clearance::Proposed(proposal) => {
            warnings.extend(call.passage.has_no_approver().then(|| NO_APPROVER.into()));
            let action_id = proposal.action_id;
            let next = format!(
                "Nothing has changed yet. Ask an approver to run `sluice approve {action_id}`, then call actions_run."
            );
            (
                Outcome::PendingApproval,
                Particulars::Proposed { action_id, expires_at: proposal.expires_at, next, planned },
            )
        }
        Clearance::Go(permit) => {
            let report = apply(permit).await?;
            warnings.extend(report.warnings);
            (report.outcome, Particulars::Sent { reason: report.reason, after: report.after })
        }
    };
    Ok(Some(ChangeAnswer { outcome, particulars, before, warnings }))
}
