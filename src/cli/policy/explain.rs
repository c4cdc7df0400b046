//! `sluice policy explain`: the gate's own verdict on a call, with the reason that an agent is not given.

use serde::Serialize;

use crate::base::clock::Timestamp;
use crate::base::text::printable;
use crate::base::{Failure, Json, Scope};
use crate::cli::call::ToolCall;
use crate::cli::deployment::{Deployment, Purpose};
use crate::cli::output::{BAD, CAUTION, GOOD, print_json, print_outline, say};
use crate::cli::{Error, Exit, Options, block_on};
use crate::policy::{Caller, Claim};
use crate::settings::Capability;
use crate::tools::Demand;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    call: ToolCall,
    /// Ask for this principal, as for the holder of a token [default: Authorization:Principal]
    #[arg(long)]
    principal: Option<String>,
}

#[derive(Serialize)]
struct Explanation {
    /// `allowed`, `needs_approval`, or the code of the denial.
    decision: &'static str,
    reason: String,
    asked: Asked,
}

#[derive(Default, Serialize)]
struct Asked {
    #[serde(skip_serializing_if = "Option::is_none")]
    principal: Option<String>,
    #[serde(flatten)]
    claim: Option<Claim>,
    #[serde(flatten)]
    scope: Option<Scope>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    capabilities: &'static [Capability],
}

/// Each with the reason why the call is allowed.
enum Verdict {
    Allowed(String),
    NeedsApproval(String),
}

pub fn run(arguments: Arguments, options: &Options) -> Result<Exit, Error> {
    let mut asked = Asked::default();
    let (decision, reason, style, exit) = match decide(arguments, options, &mut asked) {
        Ok(Verdict::Allowed(reason)) => ("allowed", reason, GOOD, Exit::Done),
        Ok(Verdict::NeedsApproval(reason)) => ("needs_approval", reason, CAUTION, Exit::Done),
        Err(Error::Failure(failure)) if failure.code().is_denial() => {
            (failure.code().into(), failure.to_string(), BAD, Exit::Denied)
        }
        Err(error) => return Err(error),
    };
    let explanation = Explanation { decision, reason, asked };
    if options.json {
        print_json(&explanation)?;
    } else {
        say!("{style}{}{style:#}: {}", explanation.decision, printable(&explanation.reason))?;
        print_outline(&Json::of(&explanation.asked), 2)?;
    }
    Ok(exit)
}

fn decide(arguments: Arguments, options: &Options, asked: &mut Asked) -> Result<Verdict, Error> {
    let (tool, given) = arguments.call.resolve()?;
    let deployment = block_on(Deployment::start(options, Purpose::Explain))?;
    let policy = deployment.toolbox.gate().policy().last_read();
    let caller = arguments.principal.map_or(Caller::Deployment, Caller::Named);
    let now = Timestamp::now();
    asked.principal = policy.principal(&caller, now).map(str::to_owned);

    match deployment.toolbox.demand(&caller, tool, given)? {
        Demand::Read { needs: [], .. } => {
            Ok(Verdict::Allowed("it reads no business data, so the policy has no say".into()))
        }
        Demand::Read { scope, needs } => {
            let scope = &*asked.scope.insert(scope.unwrap_or_else(Scope::everything));
            asked.capabilities = needs;
            needs
                .iter()
                .try_for_each(|capability| policy.decide_read(&caller, *capability, scope, now))
                .map_err(Failure::from)?;
            Ok(Verdict::Allowed(match policy.authorization().reads {
                Some(_) => "Authorization:Reads grants it".into(),
                None => "there is no Authorization:Reads, so business data is open".into(),
            }))
        }
        Demand::Change { claim, rule } => {
            let claim = &*asked.claim.insert(claim);
            let allowance = policy.decide_change(&caller, tool.name(), claim, now).map_err(Failure::from)?;
            let mut reason = format!("by {}", allowance.grants.join(" and "));
            if !claim.is_resolved() {
                reason += ", for the targets that it covers; which they are, only the backend can say";
            }
            Ok(if rule.needs_approval(allowance.approval) {
                Verdict::NeedsApproval(reason)
            } else {
                Verdict::Allowed(reason)
            })
        }
        Demand::AsProposed => Err(Error::message("it is judged as the change that was proposed; explain that")),
    }
}
