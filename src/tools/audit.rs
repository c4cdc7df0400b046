//! What Sluice tells a caller of that caller's own calls.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Read, Tool, Toolset};
use crate::base::clock::Timestamp;
use crate::base::page::{Page, Paging};
use crate::base::{Result, Scope};
use crate::state::search::{Filter, History};

pub(super) fn tools() -> Vec<Tool> {
    vec![Tool::read::<AuditQuery>()]
}

/// Lists your own earlier calls from the audit trail, newest first: tool, scope, targets, decision and outcome.
/// Use it to see what was changed, or what became of a call whose answer you lost. A change that was sent has two
/// records with one changeId: `sending`, then its outcome.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct AuditQuery {
    /// Only calls of this tool.
    tool: Option<String>,
    /// Only calls with this target.
    target: Option<String>,
    /// Only changes that were sent.
    only_changes: Option<bool>,
    /// Only denied calls.
    only_denied: Option<bool>,
    /// Only calls from this time on, in RFC 3339.
    since: Option<Timestamp>,
    #[serde(flatten)]
    paging: Paging,
}

impl Read for AuditQuery {
    const NAME: &str = "audit_query";
    const TOOLSETS: &[Toolset] = &[Toolset::Core];
    type Answer = Page;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(None)
    }

    async fn run(self, call: &Call<'_>) -> Result<Page> {
        self.tool.as_deref().map(super::require).transpose()?;
        let (limit, before) = (self.paging.limit()?, self.paging.after()?);
        let filter = Filter {
            principal: Some(call.passage.principal().unwrap_or_default().to_owned()),
            tool: self.tool,
            target: self.target,
            only_changes: self.only_changes.unwrap_or(false),
            only_denied: self.only_denied.unwrap_or(false),
            since: self.since,
            ..Filter::default()
        };
        let gate = call.passage.gate();
        let journal = gate.journal().clone();
        let searching = gate.state().offload(move |state| {
            journal.flush()?;
            state.audit_history(&filter, before, limit + 1)
        });
        let History { records, stopped_at } = searching.await?;
        Ok(Page::fill_with_json(records, limit, call.bound()).or_continued_after(stopped_at))
    }
}
