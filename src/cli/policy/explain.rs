//! `sluice policy explain`: the gate's own verdict on a call, with the reason that an agent is not given.

use serde::Serialize;

use crate::base::clock::Timestamp;
use crate::base::text::printable;
use crate::base::{Code, Failure, Scope};
use crate::cli::call::ToolCall;
use crate::cli::options::Callers;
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

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Explanation {
    /// `allowed`, `needs_approval`, or the code of the denial.
    decision: String,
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

pub fn run(arguments: Arguments, options: &Options) -> Result<Exit, Error> {
    let mut asked = Asked::default();
    let (explanation, style, exit) = match decide(arguments, options, &mut asked) {
        Ok((false, reason)) => (Explanation { decision: "allowed".into(), reason, asked }, GOOD, Exit::Done),
        Ok((true, reason)) => (Explanation { decision: "needs_approval".into(), reason, asked }, CAUTION, Exit::Done),
        Err(Error::Failure(failure)) if failure.code().is_denial() => (
            Explanation { decision: failure.code().to_string(), reason: failure.to_string(), asked },
            BAD,
            Exit::Denied,
        ),
        Err(error) => return Err(error),
    };
    if options.json {
        print_json(&explanation)?;
    } else {
        say!("{style}{}{style:#}: {}", explanation.decision, printable(&explanation.reason))?;
        print_outline(&crate::base::Json::of(&explanation.asked), 2)?;
    }
    Ok(exit)
}

/// Whether the call needs approval, and why it is allowed.
fn decide(arguments: Arguments, options: &Options, asked: &mut Asked) -> Result<(bool, String), Error> {
    let (tool, given) = arguments.call.resolve()?;
    let deployment = block_on(options.deploy(Callers::Nobody))?;
    let reading = deployment.toolbox.gate().policy().read();
    let policy = reading.policy()?;
    let caller = arguments.principal.map_or(Caller::Deployment, Caller::Named);
    let now = Timestamp::now();
    asked.principal = policy.principal(&caller, now).map(str::to_owned);

    match deployment.toolbox.demand(&caller, tool, given)? {
        Demand::Read { needs: [], .. } => Ok((false, "it reads no business data, so the policy has no say".into())),
        Demand::Read { scope, needs } => {
            let scope = &*asked.scope.insert(scope.unwrap_or_else(Scope::everything));
            asked.capabilities = needs;
            needs
                .iter()
                .try_for_each(|capability| policy.decide_read(&caller, *capability, scope, now))
                .map_err(Failure::from)?;
            let is_open = policy.rules().authorization.reads.is_none();
            Ok((
                false,
                (if is_open {
                    "there is no Authorization:Reads, so business data is open"
                } else {
                    "Authorization:Reads grants it"
                })
                .into(),
            ))
        }
        Demand::Change { claim, rule } => {
            let claim = &*asked.claim.insert(claim);
            let allowance = policy.decide_change(&caller, tool.name(), claim, now).map_err(Failure::from)?;
            let proviso = if claim.scope().is_none() {
                ", for the targets that it covers; which they are, only the backend can say"
            } else {
                ""
            };
            Ok((rule.needs_approval(allowance.approval), format!("by {}{proviso}", allowance.grants.join(" and "))))
        }
        Demand::AsProposed => {
            Err(Failure::new(Code::InvalidArgument, "it is judged as the change that was proposed; explain that")
                .into())
        }
    }
}
