//! The agent's side of approval. No tool can approve.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::asked::StatedChange;
use super::carry_out::{self, ChangeAnswer};
use super::tool::Kind;
use super::{Call, Effect, Read, Tool, Toolset, arguments};
use crate::base::clock::Timestamp;
use crate::base::page::{Page, Paging};
use crate::base::{Code, Failure, Result, Scope};
use crate::gate::Mode;
use crate::gate::proposal::Proposal;
use crate::policy::Claim;
use crate::state::proposals::{Status, Stored};

const TOOLSETS: &[Toolset] = &[Toolset::Approvals];

pub(super) fn tools() -> Vec<Tool> {
    let run = Tool::new::<ActionsRun>("actions_run", TOOLSETS, Effect::DestructiveChange, Kind::RunApproved);
    vec![Tool::read::<ActionsGetStatus>(), Tool::read::<ActionsListMine>(), run]
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Action {
    action_id: String,
    status: Status,
    tool: String,
    #[serde(flatten)]
    claim: Claim,
    effect: String,
    expires_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

impl From<(Stored, Proposal)> for Action {
    fn from((stored, proposal): (Stored, Proposal)) -> Self {
        Self {
            action_id: stored.id,
            status: stored.status,
            tool: proposal.tool,
            claim: proposal.preview.claim,
            effect: proposal.preview.effect,
            expires_at: proposal.expires_at,
            note: stored.note,
        }
    }
}

/// Shows where a change that you proposed stands: pending, approved (call actions_run), rejected, expired,
/// started or finished. `note` has the reason for a rejection, or the outcome of the run.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ActionsGetStatus {
    /// The id that the change answered with.
    action_id: String,
}

impl Read for ActionsGetStatus {
    const NAME: &str = "actions_get_status";
    const TOOLSETS: &[Toolset] = TOOLSETS;
    type Answer = Action;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(None)
    }

    async fn run(self, call: &Call<'_>) -> Result<Action> {
        call.passage.own_proposal(&self.action_id).await.map(Action::from)
    }
}

/// Lists the changes that you proposed in the last week, newest first, each with its status.
#[derive(Deserialize, JsonSchema)]
struct ActionsListMine {
    #[serde(flatten)]
    paging: Paging,
}

impl Read for ActionsListMine {
    const NAME: &str = "actions_list_mine";
    const TOOLSETS: &[Toolset] = TOOLSETS;
    type Answer = Page;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(None)
    }

    async fn run(self, call: &Call<'_>) -> Result<Page> {
        let limit = self.paging.limit()?;
        let own = call.passage.own_proposals(self.paging.after()?, limit + 1).await?;
        Ok(Page::fill(own.into_iter().map(|action| (action.0.place(), Action::from(action))), limit, call.bound()))
    }
}

/// Runs a change that a person has approved, exactly as it was proposed, and at most once. The policy is checked
/// again, and the change is refused if its targets have changed since the preview. Answers as that change does.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ActionsRun {
    /// The id that the change answered with.
    action_id: String,
}

pub(super) async fn run(
    given: &Value,
    call: &Call<'_>,
    cancellation: &CancellationToken,
) -> Result<Option<ChangeAnswer>> {
    let ActionsRun { action_id } = arguments::bind(given)?;
    let approved = call.passage.approved_proposal(&action_id).await?;
    let tool = super::find(&approved.proposal().tool).ok_or(Code::BadRequest)?;
    let arguments = approved.proposal().arguments.decode().ok_or(Code::BadRequest)?;
    let change = StatedChange::of(tool, arguments, call)?;
    let result = carry_out::change(change, Mode::Approved(&approved), call, cancellation).await;
    let outcome = result.as_ref().map(|answer| answer.as_ref().map_or("cancelled", |answer| answer.outcome.into()));
    call.passage.finish_proposal(approved, outcome.map_err(Failure::code)).await;
    result
}
