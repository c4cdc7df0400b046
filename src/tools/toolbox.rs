//! The tools that one server offers, and the way from a request to its reply.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Map, Value};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::asked::{Asked, Demand};
use super::permissions::WAY_TO_CHANGES;
use super::{Backends, Call, ProgressSink, Tool, Toolset, actions, carry_out, catalogue, read};
use crate::base::bound::Bound;
use crate::base::{Code, Failure, Result, names};
use crate::gate::Gate;
use crate::policy::Caller;
use crate::settings::Profile;

/// More calls than this wait their turn, so that a flood neither swamps a backend nor fills memory with replies.
const MAX_RUNNING: usize = 32;

pub struct Toolbox {
    gate: Arc<Gate>,
    backends: Backends,
    offered: Vec<&'static Tool>,
    turns: Semaphore,
}

pub struct Request<'a> {
    pub caller: &'a Caller,
    /// The name that the caller's program gives itself.
    pub client: &'a str,
    pub tool: &'a str,
    pub arguments: Map<String, Value>,
    pub progress: Option<ProgressSink<'a>>,
    pub cancellation: &'a CancellationToken,
}

/// An answer is one compact JSON object.
pub enum Reply {
    Answer(String),
    Failed { code: Code, answer: String },
    NotOffered(Failure),
    Cancelled,
}

impl Toolbox {
    /// Offers the toolsets of the configured backends, and `extra` ones.
    pub fn new(gate: Gate, backends: Backends, extra: &[Toolset]) -> Self {
        let may_change = gate.started_as() == Profile::Mutation;
        let mut toolsets: Vec<_> = backends.toolsets().chain([Toolset::Core]).chain(extra.iter().copied()).collect();
        toolsets.extend(may_change.then_some(Toolset::Approvals));
        let is_offered = |tool: &&Tool| {
            (may_change || tool.is_read_only()) && tool.toolsets().iter().any(|toolset| toolsets.contains(toolset))
        };
        Self {
            gate: gate.into(),
            backends,
            offered: catalogue().iter().filter(is_offered).collect(),
            turns: Semaphore::new(MAX_RUNNING),
        }
    }

    pub fn offered(&self) -> &[&'static Tool] {
        &self.offered
    }

    pub fn gate(&self) -> &Arc<Gate> {
        &self.gate
    }

    pub fn backends(&self) -> &Backends {
        &self.backends
    }

    /// Completes once no call is running, and lets no other start.
    pub async fn drain(&self) {
        self.turns.acquire_many(MAX_RUNNING as u32).await.map(tokio::sync::SemaphorePermit::forget).ok();
    }

    pub async fn call(&self, request: Request<'_>) -> Reply {
        let Request { caller, client, tool: name, arguments, progress, cancellation } = request;
        // The turn comes first, so that a call that has waited is judged by the policy of its own moment.
        let turn = cancellation.run_until_cancelled(self.turns.acquire()).await;
        let passage = self.gate.enter(caller, client, name);
        let Some(tool) = self.offered.iter().find(|tool| tool.name() == name) else {
            let failure = self.not_offered(name);
            passage.leave(Some(&failure)).await;
            return Reply::NotOffered(failure);
        };
        let call = Call::new(&self.backends, &passage, progress);
        let bound = call.bound().clone();
        let result = if turn.is_some() { run(tool, arguments, &call, cancellation).await } else { Ok(None) };
        let Some(result) = result.transpose() else { return Reply::Cancelled };
        passage.leave(result.as_ref().err()).await;
        match result {
            Ok(answer) => Reply::Answer(bound.fit_text(answer)),
            Err(failure) => {
                // An error is in Sluice's own words, which `Redact` must not take from the caller.
                let unredacted = Bound::new(bound.max_bytes(), Default::default());
                Reply::Failed { code: failure.code(), answer: unredacted.fit_text(failure.answer(name).into_string()) }
            }
        }
    }

    /// Completes a prompt's argument. It asks a backend for names, and so counts as a read.
    pub async fn complete(
        &self,
        caller: &Caller,
        client: &str,
        argument: &str,
        typed: &str,
        given: &HashMap<String, String>,
    ) -> Result<Vec<String>> {
        let passage = self.gate.enter(caller, client, "completion/complete");
        let values = async {
            passage.admit_read(None, &[], None)?;
            super::prompts::complete(&self.backends, argument, typed, given).await
        };
        let values = values.await;
        passage.leave(values.as_ref().err()).await;
        values
    }

    /// Makes no call, and asks no backend.
    pub fn demand(&self, caller: &Caller, tool: &Tool, given: Map<String, Value>) -> Result<Demand> {
        let passage = self.gate.enter(caller, "", tool.name());
        let call = Call::new(&self.backends, &passage, None);
        let demand = Asked::of(tool, given, &call).and_then(|asked| asked.demand(&call));
        passage.withdraw();
        demand
    }

    fn not_offered(&self, name: &str) -> Failure {
        let failure = match super::find(name) {
            Some(tool) if !tool.is_read_only() && self.gate.started_as() == Profile::ReadOnly => {
                format!("{name} changes something, and this server is ReadOnly. {WAY_TO_CHANGES}")
            }
            Some(_) => format!(
                "{name} is in a toolset that this server does not list. The operator can add it with --toolsets."
            ),
            None => {
                let nearest = names::nearest(name, self.offered.iter().map(|tool| tool.name()));
                format!("There is no such tool. The nearest are: {}.", nearest.join(", "))
            }
        };
        Failure::not_found(failure)
    }
}

/// `None` if the call was cancelled.
async fn run(
    tool: &Tool,
    given: Map<String, Value>,
    call: &Call<'_>,
    cancellation: &CancellationToken,
) -> Result<Option<String>> {
    let carried_out = match Asked::of(tool, given, call)? {
        Asked::Read(read) => return cancellation.run_until_cancelled(read.answer(call)).await.transpose(),
        Asked::Change(change, mode) => Box::pin(carry_out::change(change, mode, call, cancellation)).await?,
        Asked::RunApproved(arguments) => Box::pin(actions::run(&arguments, call, cancellation)).await?,
    };
    Ok(carried_out.map(|answer| {
        call.passage.conclude(answer.outcome.into());
        read::marked_untrusted(read::written(&answer))
    }))
}
