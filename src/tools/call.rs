//! What a tool has to work with during one call.

use std::collections::HashMap;
use std::ops::Deref;

use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Backends;
use crate::base::bound::Bound;
use crate::base::{Json, Result, Scope};
use crate::gate::{Passage, Target};
use crate::settings::Capability;

#[derive(Clone, Debug)]
pub struct Progress {
    pub done: f64,
    pub total: Option<f64>,
    pub message: String,
}

pub type ProgressSink<'a> = &'a (dyn Fn(Progress) -> BoxFuture<'static, ()> + Send + Sync);

/// Derefs to the [`Backends`].
pub struct Call<'a> {
    backends: &'a Backends,
    pub(super) passage: &'a Passage<'a>,
    bound: Bound,
    progress: Option<ProgressSink<'a>>,
}

impl<'a> Call<'a> {
    pub(super) fn new(backends: &'a Backends, passage: &'a Passage<'a>, progress: Option<ProgressSink<'a>>) -> Self {
        Self { backends, passage, bound: passage.reading().bound(), progress }
    }

    pub fn bound(&self) -> &Bound {
        &self.bound
    }

    /// Whether the answer may hold this kind of business data from this scope.
    pub fn may(&self, capability: Capability, scope: &Scope) -> bool {
        self.require(capability, scope).is_ok()
    }

    /// The denial, if it may not. For a need that depends on the arguments, or on what the backend says.
    pub fn require(&self, capability: Capability, scope: &Scope) -> Result<()> {
        self.passage.require(capability, scope)
    }

    /// Tells a caller that asked for progress. `done` must grow from one report to the next.
    pub async fn progress(&self, done: f64, total: Option<f64>, message: impl Into<String>) {
        if let Some(report) = self.progress {
            report(Progress { done, total, message: message.into() }).await;
        }
    }

    /// Each stored mark, by its alert's id.
    pub async fn alert_marks<T: DeserializeOwned>(&self) -> Result<HashMap<String, T>> {
        let marks = self.passage.gate().state().offload(|state| state.alert_marks()).await?;
        Ok(marks.into_iter().filter_map(|(id, mark)| Some((id, mark.decode()?))).collect())
    }

    /// Replaces the mark of the alert whose id is the target. It is kept for 90 days, so `mark` is a stored format.
    pub async fn mark_alert(&self, alert: Target<'_>, mark: &(impl Serialize + Sync)) -> Result<()> {
        self.passage.gate().mark_alert(alert, Json::of(mark)).await
    }
}

impl Deref for Call<'_> {
    type Target = Backends;

    fn deref(&self) -> &Backends {
        self.backends
    }
}
