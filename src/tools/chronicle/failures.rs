//! Listing failed partitions, and showing an attempt.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::place::given;
use super::{Hinted, Place, TOOLSETS};
use crate::base::clock::Timestamp;
use crate::base::mask::MASK;
use crate::base::page::{Page, Paging};
use crate::base::{Result, Scope, text};
use crate::chronicle::{Attempt, Exception, FailedPartition, FailureKind};
use crate::settings::Capability;
use crate::tools::{Call, Read, Toolset};

const MAX_MESSAGES: usize = 10;
pub(super) const MAX_MESSAGE_BYTES: usize = 2048;
const MAX_STACK_BYTES: usize = 8192;

/// Lists the partitions (event sources) on which an observer threw, and which it no longer handles. The observer stays
/// Active meanwhile. `lastFailureReason` is the latest cause; `firstFailureReason` is there when the first differed.
/// explain_failed_partition shows the event, and replay_dead_letters retries it.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListFailedPartitions {
    #[serde(flatten)]
    place: Place,
    /// Only this observer's.
    observer_id: Option<String>,
    #[serde(flatten)]
    paging: Paging,
}

impl Read for ListFailedPartitions {
    const NAME: &str = "list_failed_partitions";
    const TOOLSETS: &[Toolset] = TOOLSETS;
    const NEEDS: &[Capability] = &[Capability::DeadLetters];
    type Answer = Hinted<Page>;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        self.place.scope(call).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<Self::Answer> {
        let place = self.place.open(call).await?;
        let failures = place.failed_partitions(given(&self.observer_id)).await?;
        if let Some(id) = given(&self.observer_id).filter(|_| failures.is_empty()) {
            place.observer(id).await?;
        }
        let key = |it: &FailedPartition| (it.observer_id.clone(), it.id);
        let page = Page::of(failures, key, FailureItem::from, &self.paging, call.bound())?;
        Ok(self.place.hinted(&place, page.total_count == Some(0), page))
    }
}

/// A failed partition with its causes. Showing it needs [`Capability::DeadLetters`].
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FailureItem {
    id: Uuid,
    observer_id: String,
    partition: String,
    attempts: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    is_quarantined: Option<bool>,
    last_failed_sequence_number: Option<u64>,
    last_failure_reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    first_failure_reason: Option<String>,
    first_occurred: Option<Timestamp>,
    last_occurred: Option<Timestamp>,
    diagnostics_redacted: bool,
}

impl From<FailedPartition> for FailureItem {
    fn from(failure: FailedPartition) -> Self {
        let (first, latest) = (failure.first_cause(MAX_MESSAGE_BYTES), failure.latest_cause(MAX_MESSAGE_BYTES));
        Self {
            attempts: failure.attempts.len(),
            last_failed_sequence_number: failure.position(),
            first_occurred: failure.first_failed(),
            last_occurred: failure.last_failed(),
            diagnostics_redacted: first.iter().chain(&latest).any(|cause| cause.contains(MASK)),
            first_failure_reason: first.filter(|first| Some(first) != latest.as_ref()),
            last_failure_reason: latest,
            id: failure.id,
            observer_id: failure.observer_id,
            partition: failure.partition,
            is_quarantined: failure.is_quarantined,
        }
    }
}

/// One try at a failed partition, with its exception. Showing it needs [`Capability::DeadLetters`].
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AttemptItem {
    kind: FailureKind,
    occurred: Option<Timestamp>,
    sequence_number: Option<u64>,
    messages: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stack_trace: Option<String>,
    messages_truncated: bool,
    message_text_truncated: bool,
    stack_trace_truncated: bool,
}

impl AttemptItem {
    pub fn is_masked(&self) -> bool {
        self.messages.iter().chain(&self.stack_trace).any(|text| text.contains(MASK))
    }
}

impl From<&Attempt> for AttemptItem {
    fn from(Attempt { occurred, sequence_number, kind, exception }: &Attempt) -> Self {
        let (messages, message_text_truncated) = clipped_messages(exception);
        let (stack_trace, stack_trace_truncated) = clipped_stack(exception);
        Self {
            kind: *kind,
            occurred: *occurred,
            sequence_number: *sequence_number,
            messages,
            stack_trace,
            messages_truncated: exception.message_count() > MAX_MESSAGES,
            message_text_truncated,
            stack_trace_truncated,
        }
    }
}

/// Also tells whether any was cut short.
pub(super) fn clipped_messages(exception: &Exception) -> (Vec<String>, bool) {
    let messages = exception.messages();
    let clipped: Vec<_> =
        messages.iter().take(MAX_MESSAGES).map(|message| text::clip(message, MAX_MESSAGE_BYTES)).collect();
    let is_cut = clipped.iter().any(|message| matches!(message, Cow::Owned(_)));
    (clipped.into_iter().map(Cow::into_owned).collect(), is_cut)
}

/// Also tells whether it was cut short.
pub(super) fn clipped_stack(exception: &Exception) -> (Option<String>, bool) {
    let stack = exception.stack_trace();
    let is_cut = stack.as_ref().is_some_and(|stack| stack.len() > MAX_STACK_BYTES);
    (stack.map(|stack| text::clip(&stack, MAX_STACK_BYTES).into_owned()), is_cut)
}
