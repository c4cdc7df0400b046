//! Tools that change something, in three steps: claim, plan, apply.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::{Call, Toolset};
use crate::base::{Json, Result};
use crate::gate::{ApprovalRule, Permit};
use crate::policy::Claim;

const OBSERVED_FOR: Duration = Duration::from_secs(2);

/// Implemented by the type of a tool's arguments, whose doc comments describe the tool and each argument.
/// `dryRun` is added to those, and handled, for every change.
pub trait Change: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    const NAME: &'static str;
    const TOOLSETS: &'static [Toolset];
    /// Whether it can lose something for good, so that clients should ask the user first.
    const DESTRUCTIVE: bool;
    const APPROVAL_RULE: fn(&Call) -> ApprovalRule = |_| ApprovalRule::AsGranted;
    /// Whether a call could ever name this target, so that a grant with a mistyped one is noticed.
    const CAN_TARGET: fn(&str) -> bool = |_| true;

    /// What `plan` learned that `apply` needs.
    type State: Send;

    /// What the arguments say that the change will touch, with defaults filled in. No backend is asked.
    /// `invalid_argument` reaches the caller as `bad_request`.
    fn claim(&self, call: &Call) -> Result<Claim>;

    /// Reads the targets, and refuses what would be ignored or do harm. A dry run ends here.
    fn plan(&self, call: &Call, claim: &Claim) -> impl Future<Output = Result<Plan<Self::State>>> + Send;

    /// Sends the change, once, and looks at what came of it. A caller cannot cancel it.
    fn apply(&self, call: &Call, permit: Permit, state: Self::State) -> impl Future<Output = Result<Report>> + Send;
}

/// What a change would do. An approved change runs only if planning it again gives the same claim, effect,
/// `before` and details, so keep clocks and counters that tick by themselves out of those.
pub struct Plan<S> {
    pub(super) claim: Option<Claim>,
    pub(super) effect: String,
    pub(super) before: Json,
    pub(super) details: Option<Json>,
    pub(super) warnings: Vec<String>,
    pub(super) state: S,
}

impl<S> Plan<S> {
    /// `effect` is a sentence, and `before` the targets as they are. Neither holds a payload or a credential:
    /// a proposal stores them.
    pub fn new(effect: impl Into<String>, before: &impl Serialize, state: S) -> Self {
        Self {
            claim: None,
            effect: effect.into(),
            before: Json::of(before),
            details: None,
            warnings: Vec::new(),
            state,
        }
    }

    /// Restates the claim, now that the backend has shown its real reach. The gate judges it again.
    #[must_use]
    pub fn claiming(self, claim: Claim) -> Self {
        Self { claim: Some(claim), ..self }
    }

    /// The same plan, with its state in another form.
    pub fn map<T>(self, wrap: impl FnOnce(S) -> T) -> Plan<T> {
        let Self { claim, effect, before, details, warnings, state } = self;
        Plan { claim, effect, before, details, warnings, state: wrap(state) }
    }

    /// More for an approver to read, such as a diff.
    #[must_use]
    pub fn detailed(self, details: &impl Serialize) -> Self {
        Self { details: Some(Json::of(details)), ..self }
    }

    /// Shown in the dry run, the proposal and the final answer. Takes an `Option` too.
    #[must_use]
    pub fn warning(mut self, warnings: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.warnings.extend(warnings.into_iter().map(Into::into));
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Changed,
    /// The backend took it, and the effect is not yet visible.
    Accepted,
    Unchanged,
    DryRun,
    PendingApproval,
}

/// What came of a change. The answer adds the plan's `before` and warnings.
pub struct Report {
    pub(super) outcome: Outcome,
    pub(super) reason: Option<String>,
    pub(super) after: Json,
    pub(super) warnings: Vec<String>,
}

impl Report {
    pub fn changed(after: &impl Serialize) -> Self {
        Self { outcome: Outcome::Changed, reason: None, after: Json::of(after), warnings: Vec::new() }
    }

    /// `reason` says what is still to happen, and how to see it.
    pub fn accepted(reason: impl Into<String>, after: &impl Serialize) -> Self {
        Self { outcome: Outcome::Accepted, reason: Some(reason.into()), ..Self::changed(after) }
    }

    pub fn unchanged(reason: impl Into<String>, after: &impl Serialize) -> Self {
        Self { outcome: Outcome::Unchanged, ..Self::accepted(reason, after) }
    }

    /// Takes an `Option` too.
    #[must_use]
    pub fn warning(mut self, warnings: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.warnings.extend(warnings.into_iter().map(Into::into));
        self
    }
}

/// Reads a target after a write until it `is_settled`, for up to 2 s, and gives the last that it saw.
/// `None` if no read succeeded: the write was still sent, so that is `accepted`, not a failure.
pub async fn observe<T, F: Future<Output = Result<T>>>(
    mut read: impl FnMut() -> F,
    is_settled: impl Fn(&T) -> bool,
) -> Option<T> {
    let deadline = Instant::now() + OBSERVED_FOR;
    let (mut seen, mut pause) = (None, Duration::from_millis(10));
    loop {
        let Ok(result) = tokio::time::timeout_at(deadline, read()).await else { return seen };
        seen = result.ok().or(seen);
        if seen.as_ref().is_some_and(&is_settled) || Instant::now() + pause >= deadline {
            return seen;
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(Duration::from_millis(250));
    }
}

pub(super) type Apply<'a> = Box<dyn FnOnce(Permit) -> BoxFuture<'a, Result<Report>> + Send + 'a>;

pub(super) trait AnyChange: Send + Sync {
    fn stated_claim(&self, call: &Call) -> Result<Claim>;

    fn prepare<'a>(&'a self, call: &'a Call, claim: &'a Claim) -> BoxFuture<'a, Result<Plan<Apply<'a>>>>;
}

impl<T: Change> AnyChange for T {
    fn stated_claim(&self, call: &Call) -> Result<Claim> {
        self.claim(call)
    }

    fn prepare<'a>(&'a self, call: &'a Call, claim: &'a Claim) -> BoxFuture<'a, Result<Plan<Apply<'a>>>> {
        Box::pin(async move {
            let plan = self.plan(call, claim).await?;
            Ok(plan.map(|state| Box::new(move |permit| self.apply(call, permit, state).boxed()) as Apply<'a>))
        })
    }
}
