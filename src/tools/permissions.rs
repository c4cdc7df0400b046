//! What Sluice tells a caller of that caller's own rights.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use strum::VariantArray;

use super::asked::Asked;
use super::{Call, Demand, Read, Tool, Toolset};
use crate::base::clock::Timestamp;
use crate::base::{Code, Failure, Result, Scope};
use crate::policy::{Caller, Claim, Policy};
use crate::settings::{Approval, Capability, Limits, Profile, Reach, ReadGrant};

pub(super) const WAY_TO_CHANGES: &str =
    "A change takes a grant from the operator (`sluice policy grant`), and a server in the Mutation profile.";

pub(super) fn tools() -> Vec<Tool> {
    vec![Tool::read::<DescribePermissions>()]
}

/// Tells you what you may do right now and until when: the changes that you are granted, the business data that
/// you may read, and your limits. Call it before a change, instead of probing. After a denial, pass that call's tool and
/// arguments: it then says what is wrong with them (bad_request), or which grant to ask the operator for.
/// A grant's maxTargets is the limit behind too_many_targets. No grant cures chronicle_denied or backend_denied: the backend
/// refused Sluice's credentials, and the operator runs `sluice doctor`.
#[derive(Deserialize, JsonSchema)]
struct DescribePermissions {
    /// The tool of a call to look at. The call is not made.
    tool: Option<String>,
    /// That call's arguments.
    arguments: Option<Map<String, Value>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Permissions {
    #[serde(skip_serializing_if = "Option::is_none")]
    call_needs: Option<Need>,
    profile: Profile,
    principal: Option<String>,
    changes: Granted<ChangeGrant>,
    business_data: Granted<ReadGrant>,
    limits: Limits,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
}

/// The grant that a call takes. It follows from the call alone, and so gives away nothing of the policy.
#[derive(Serialize)]
#[serde(untagged)]
enum Need {
    Change {
        operation: &'static str,
        #[serde(flatten)]
        claim: Claim,
    },
    Read {
        capabilities: &'static [Capability],
        #[serde(flatten)]
        scope: Scope,
    },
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

impl<T> Granted<T> {
    fn until(expires_at: Option<Timestamp>, grants: Vec<T>) -> Self {
        Self { denied: None, expires_at, grants }
    }

    fn denied(failure: Failure) -> Self {
        Self { denied: Some(failure.code()), expires_at: None, grants: Vec::new() }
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
    /// Those of its operations that only propose, whether the grant or the tool asks for that.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    needs_approval: Vec<String>,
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
        let (policy, profile) = (passage.reading().policy(), passage.gate().started_as());
        let changes = match profile {
            Profile::ReadOnly => Ok(Granted::until(None, Vec::new())),
            Profile::Mutation => policy.clone().and_then(|policy| changes(policy, call, now)),
        };
        let business_data = policy.and_then(|policy| business_data(policy, passage.caller(), now));
        Ok(Permissions {
            call_needs: self.need(call)?,
            profile,
            principal: passage.principal().map(str::to_owned),
            changes: changes.unwrap_or_else(Granted::denied),
            business_data: business_data.unwrap_or_else(Granted::denied),
            limits: passage.reading().limits(),
            note: (profile == Profile::ReadOnly).then_some(WAY_TO_CHANGES),
        })
    }
}

impl DescribePermissions {
    fn need(self, call: &Call) -> Result<Option<Need>> {
        let tool = match (self.tool, &self.arguments) {
            (Some(name), _) => super::require(&name)?,
            (None, None) => return Ok(None),
            (None, Some(_)) => return Err(Failure::invalid_argument("Give tool too, whose arguments these are.")),
        };
        let demand = Asked::of(tool, self.arguments.unwrap_or_default(), call).and_then(|asked| asked.demand(call));
        match demand {
            Ok(Demand::Change { claim, .. }) if !claim.is_well_formed() => {
                Err(Failure::invalid_argument("The call names no target, or a blank one."))
            }
            Ok(Demand::Change { claim, .. }) => Ok(Some(Need::Change { operation: tool.name(), claim })),
            Ok(Demand::Read { scope, needs }) => {
                Ok(Some(Need::Read { capabilities: needs, scope: scope.unwrap_or_else(Scope::everything) }))
            }
            Ok(Demand::AsProposed) => {
                Err(Failure::invalid_argument("It needs the grant of the change that was proposed. Ask about that."))
            }
            Err(failure) if failure.code() == Code::BadRequest => Err(failure.coded(Code::InvalidArgument)),
            Err(failure) => Err(failure),
        }
    }
}

fn changes(policy: &Policy, call: &Call, now: Timestamp) -> Result<Granted<ChangeGrant>> {
    let principal = policy.standing_to_change(call.passage.caller(), now)?;
    let grants = policy.grants_of(principal).filter(|grant| grant.reach.is_live(now)).map(|grant| {
        let needs_approval = |operation: &&String| {
            let rule = super::find(operation).and_then(|tool| tool.approval_rule(call));
            rule.is_some_and(|rule| rule.needs_approval(grant.approval))
        };
        ChangeGrant {
            reach: grant.reach.clone(),
            operations: grant.operations.clone(),
            targets: grant.targets.clone(),
            max_targets: grant.max_targets.unwrap_or(policy.rules().limits.max_targets),
            approval: grant.approval,
            needs_approval: grant.operations.iter().filter(needs_approval).cloned().collect(),
        }
    });
    Ok(Granted::until(policy.authorization().expires_at, grants.collect()))
}

fn business_data(policy: &Policy, caller: &Caller, now: Timestamp) -> Result<Granted<ReadGrant>> {
    let Some(reads) = &policy.authorization().reads else {
        policy.decide_read(caller, Capability::Events, &Scope::everything(), now)?;
        let reach = Reach { event_store: Scope::ALL.into(), namespace: Scope::ALL.into(), ..Reach::default() };
        return Ok(Granted::until(None, vec![ReadGrant { reach, capabilities: Capability::VARIANTS.into() }]));
    };
    let principal = policy.standing_to_read(caller, now)?;
    let own = reads.iter().filter(|grant| grant.reach.principal == principal && grant.reach.is_live(now));
    Ok(Granted::until(policy.authorization().expires_at, own.cloned().collect()))
}
