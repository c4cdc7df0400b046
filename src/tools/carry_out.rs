//! Takes a change through the gate, step by step.

use serde::Serialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::tool::Kind;
use super::{Call, Outcome, Plan, Tool};
use crate::base::clock::Timestamp;
use crate::base::{Code, Failure, Json, Result};
use crate::gate::proposal::Preview;
use crate::gate::{Clearance, Intent, Mode};
use crate::policy::Claim;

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
    tool: &Tool,
    arguments: Value,
    mode: Mode<'_>,
    call: &Call<'_>,
    cancellation: &CancellationToken,
) -> Result<Option<ChangeAnswer>> {
    let Kind::Change(bind) = tool.kind else { return Err(Code::BadRequest.into()) };
    let change = bind(&arguments).map_err(as_bad_request)?;
    let (claim, rule) = change.stated_claim(call).map_err(as_bad_request)?;
    let intent = Intent { operation: tool.name(), arguments: Json::of(&arguments), rule, mode };
    let admitted = call.passage.admit_change(intent, &claim).await?;

    let Some(plan) = cancellation.run_until_cancelled(change.prepare(call, &claim)).await else { return Ok(None) };
    let Plan { claim: restated, effect, before, details, warnings, state: apply } = plan?;

    let preview = Preview { claim: restated.unwrap_or_else(|| claim.clone()), effect, before, details, warnings };
    let clearance = call.passage.clear(admitted, &preview).await?;

    let Preview { claim, effect, before, details, mut warnings } = preview;
    let planned = Planned { effect, claim, details };
    let (outcome, particulars) = match clearance {
        Clearance::DryRun { needs_approval } => (Outcome::DryRun, Particulars::DryRun { needs_approval, planned }),
        Clearance::Proposed(proposal) => {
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

/// A change whose arguments are at fault is denied, like one that the policy does not allow.
pub(super) fn as_bad_request(failure: Failure) -> Failure {
    if failure.code() == Code::InvalidArgument { Failure::new(Code::BadRequest, failure.message()) } else { failure }
}
