//! What Sluice can tell a caller about that caller: what it may do, and what it has done.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::{Call, Read, Tool, Toolset};
use crate::base::clock::Timestamp;
use crate::base::page::{Page, Paging};
use crate::base::{Code, Result, Scope};
use crate::policy::{Caller, Policy};
use crate::settings::{Approval, Capability, Limits, Profile, Reach, ReadGrant};
use crate::state::audit::{Filter, Order};

/// One call looks at this many audit records at most, and its cursor leads on to older ones.
const MAX_SEARCHED: i64 = 50_000;

pub(super) fn tools() -> Vec<Tool> {
    vec![Tool::read::<DescribePermissions>(), Tool::read::<AuditQuery>()]
}

/// Tells you what you may do right now and until when: the changes that you are granted, the business data that
/// you may read, and your limits. Call it before a change, or after a denial, instead of probing.
#[derive(Deserialize, JsonSchema)]
struct DescribePermissions {}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Permissions {
    profile: Profile,
    principal: Option<String>,
    changes: Granted<ChangeGrant>,
    business_data: Granted<ReadGrant>,
    limits: Limits,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Granted<T> {
    /// The code with which every such call is denied at the moment.
    #[serde(skip_serializing_if = "Option::is_none")]
    denied: Option<Code>,
    /// A grant's own `expiresAt` can only end it sooner.
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<Timestamp>,
    grants: Vec<T>,
}

impl<T> From<Code> for Granted<T> {
    fn from(code: Code) -> Self {
        Self { denied: Some(code), expires_at: None, grants: Vec::new() }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ChangeGrant {
    #[serde(flatten)]
    reach: Reach,
    operations: Vec<String>,
    targets: Vec<String>,
    max_targets: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    approval: Option<Approval>,
}

impl Read for DescribePermissions {
    const NAME: &str = "describe_permissions";
    const TOOLSETS: &[Toolset] = &[Toolset::Core];
    const QUOTES_STORED_TEXT: bool = false;
    type Answer = Permissions;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(None)
    }

    async fn run(self, call: &Call<'_>) -> Result<Permissions> {
        let (passage, now) = (call.passage, Timestamp::now());
        let policy = passage.reading().policy().map_err(|failure| failure.code());
        let profile = passage.gate().started_as();
        let changes = match profile {
            Profile::ReadOnly => Ok(Granted { denied: None, expires_at: None, grants: Vec::new() }),
            Profile::Mutation => policy.and_then(|policy| changes(policy, passage.caller(), now)),
        };
        Ok(Permissions {
            profile,
            principal: passage.principal().map(str::to_owned),
            changes: changes.unwrap_or_else(Granted::from),
            business_data: policy
                .and_then(|policy| business_data(policy, passage.caller(), now))
                .unwrap_or_else(Granted::from),
            limits: passage.reading().limits(),
        })
    }
}

fn changes(policy: &Policy, caller: &Caller, now: Timestamp) -> Result<Granted<ChangeGrant>, Code> {
    let principal = policy.standing_to_change(caller, now).map_err(|denial| denial.code)?;
    let expires_at = policy.rules().authorization.expires_at;
    let grants = policy.grants_of(principal).filter(|grant| grant.reach.is_live(now)).map(|grant| ChangeGrant {
        reach: grant.reach.clone(),
        operations: grant.operations.clone(),
        targets: grant.targets.clone(),
        max_targets: grant.max_targets.unwrap_or(policy.rules().limits.max_targets),

        approval: grant.approval,
    });
    Ok(Granted { denied: None, expires_at, grants: grants.collect() })
}

fn business_data(policy: &Policy, caller: &Caller, now: Timestamp) -> Result<Granted<ReadGrant>, Code> {
    let authorization = &policy.rules().authorization;
    let Some(reads) = &authorization.reads else {
        policy.decide_read(caller, Capability::Events, &Scope::everything(), now).map_err(|denial| denial.code)?;
        let reach = Reach { event_store: Scope::ALL.into(), namespace: Scope::ALL.into(), ..Reach::default() };
        return Ok(Granted {
            denied: None,
            expires_at: None,
            grants: vec![ReadGrant { reach, capabilities: Capability::VARIANTS.into() }],
        });
    };
    let principal = policy.standing_to_read(caller, now).map_err(|denial| denial.code)?;
    let grants =
        reads.iter().filter(|grant| grant.reach.principal == principal && grant.reach.is_live(now)).cloned().collect();
    Ok(Granted { denied: None, expires_at: authorization.expires_at, grants })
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
        if let Some(name) = self.tool.as_deref().filter(|name| super::find(name).is_none()) {
            return Err(crate::base::names::not_found("tool", name, super::catalogue().iter().map(Tool::name)));
        }
        let limit = self.paging.limit()?;
        let mut filter = Filter {
            principal: Some(call.passage.principal().unwrap_or_default().to_owned()),
            tool: self.tool,
            target: self.target,
            only_changes: self.only_changes.unwrap_or(false),
            only_denied: self.only_denied.unwrap_or(false),
            since: self.since,
            before: self.paging.after()?,
            ..Filter::default()
        };
        let gate = call.passage.gate();
        let journal = gate.journal().clone();
        let searching = gate.state().offload(move |state| {
            journal.flush()?;
            let (pruned, head) = state.audit_ends()?;
            let oldest_searched = filter.before.unwrap_or(head.sequence + 1).saturating_sub(MAX_SEARCHED);
            filter.after = Some(oldest_searched.saturating_sub(1));
            Ok((
                state.audit_entries(&filter, Order::NewestFirst, limit + 1)?,
                Some(oldest_searched).filter(|oldest| *oldest > pruned.sequence + 1),
            ))
        });
        let (entries, unsearched) = searching.await?;
        let page = Page::fill(entries.into_iter().map(|entry| (entry.sequence, entry.record)), limit, call.bound());
        Ok(unsearched.filter(|_| !page.truncated).iter().fold(page, Page::continued_after))
    }
}
