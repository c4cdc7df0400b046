//! What a call asks for, once its arguments are understood. Nothing has been judged, and no backend asked.

use serde_json::{Map, Value};

use super::change::AnyChange;
use super::read::AnyRead;
use super::schema::DRY_RUN;
use super::tool::Kind;
use super::{Call, Tool, arguments};
use crate::base::{Code, Failure, Result, Scope, mask};
use crate::gate::{ApprovalRule, Mode};
use crate::policy::Claim;
use crate::settings::Capability;

/// The arguments in which a caller says why. They are stored, and shown to people.
const REMARKS: [&str; 2] = ["reason", "note"];

pub(super) enum Asked {
    Read(Box<dyn AnyRead>),
    Change(StatedChange, Mode<'static>),
    /// With the arguments that name the proposal.
    RunApproved(Value),
}

pub(super) struct StatedChange {
    pub operation: &'static str,
    /// Without `dryRun`, as a proposal stores them.
    pub arguments: Value,
    pub steps: Box<dyn AnyChange>,
    pub claim: Claim,
    pub rule: ApprovalRule,
}

/// What a call would ask of the policy.
pub enum Demand {
    Read { scope: Option<Scope>, needs: &'static [Capability] },
    Change { claim: Claim, rule: ApprovalRule },
    AsProposed,
}

impl Asked {
    pub fn of(tool: &Tool, given: Map<String, Value>, call: &Call) -> Result<Self> {
        let arguments = arguments::normalize(given, tool.input_schema());
        match tool.kind {
            Kind::Read(bind) => bind(&arguments?.into()).map(Self::Read),
            Kind::Change { .. } => {
                let mut arguments = arguments.map_err(as_bad_request)?;
                let is_dry_run = arguments.shift_remove(DRY_RUN).is_some_and(|flag| flag == true);
                let mode = if is_dry_run { Mode::DryRun } else { Mode::Direct };
                mask_remarks(&mut arguments);
                Ok(Self::Change(StatedChange::of(tool, arguments.into(), call)?, mode))
            }
            Kind::RunApproved => Ok(Self::RunApproved(arguments.map_err(as_bad_request)?.into())),
        }
    }

    pub fn demand(self, call: &Call) -> Result<Demand> {
        match self {
            Self::Read(read) => read.demand(call),
            Self::Change(StatedChange { claim, rule, .. }, _) => Ok(Demand::Change { claim, rule }),
            Self::RunApproved(_) => Ok(Demand::AsProposed),
        }
    }
}

impl StatedChange {
    pub fn of(tool: &Tool, arguments: Value, call: &Call) -> Result<Self> {
        let Kind::Change { bind, approval_rule, .. } = tool.kind else { return Err(Code::BadRequest.into()) };
        let steps = bind(&arguments).map_err(as_bad_request)?;
        let claim = steps.stated_claim(call).map_err(as_bad_request)?;
        Ok(Self { operation: tool.name(), arguments, steps, claim, rule: approval_rule(call) })
    }
}

fn mask_remarks(arguments: &mut Map<String, Value>) {
    for name in REMARKS {
        if let Some(Value::String(remark)) = arguments.get_mut(name) {
            *remark = mask::credentials(remark).into_owned();
        }
    }
}

/// A change whose arguments are at fault is denied, like one that the policy does not allow.
fn as_bad_request(failure: Failure) -> Failure {
    if failure.code() == Code::InvalidArgument { failure.coded(Code::BadRequest) } else { failure }
}
