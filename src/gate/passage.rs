//! One call's way through the gate. However it ends, it leaves a record.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Gate, Reading, World};
use crate::base::clock::Timestamp;
use crate::base::{Code, Failure, Result, Scope, mask, text};
use crate::policy::Caller;
use crate::settings::Capability;
use crate::state::Durability;
use crate::state::audit::Record;

const MAX_NAME_BYTES: usize = 256;
const MAX_STATEMENT_BYTES: usize = 100_000;

pub struct Passage<'a> {
    pub(super) gate: &'a Gate,
    pub(super) caller: &'a Caller,
    /// All of a read is judged by this one reading of the file.
    reading: Arc<Reading>,
    principal: Option<String>,
    started: Instant,
    /// Taken when it is written.
    record: Mutex<Option<Record>>,
}

impl Gate {
    pub fn enter<'a>(&'a self, caller: &'a Caller, client: &str, tool: &str) -> Passage<'a> {
        let started = Instant::now();
        let reading = self.policy.read();
        // The outcome of a call that is dropped before it ends.
        let mut record = Record::new(recordable(client), recordable(tool), "cancelled");
        record.simulated = self.world == World::Simulated;
        record.principal = reading.last_good().principal(caller, record.time).map(str::to_owned);
        Passage {
            gate: self,
            caller,
            reading,
            principal: record.principal.clone(),
            started,
            record: Some(record).into(),
        }
    }
}

impl<'a> Passage<'a> {
    pub fn gate(&self) -> &'a Gate {
        self.gate
    }

    pub fn caller(&self) -> &'a Caller {
        self.caller
    }

    pub fn reading(&self) -> &Reading {
        &self.reading
    }

    pub fn principal(&self) -> Option<&str> {
        self.principal.as_deref()
    }

    pub fn admit_read(&self, scope: Option<&Scope>, needs: &[Capability], statement: Option<&str>) -> Result<()> {
        self.amend(|record| {
            record.scope = scope.map(recordable_scope);
            record.statement =
                statement.map(|statement| mask::credentials(&text::clip(statement, MAX_STATEMENT_BYTES)).into_owned());
        });
        // A token can be withdrawn between the start of a request and its turn.
        if matches!(self.caller, Caller::Bearer { .. }) && !self.reading.authenticates(self.caller) {
            return Err(Code::NotAuthenticated.into());
        }
        for capability in needs {
            self.require(*capability, scope.unwrap_or(&Scope::everything()))?;
        }
        self.spend_read()
    }

    pub fn require(&self, capability: Capability, scope: &Scope) -> Result<()> {
        Ok(self.reading.policy()?.decide_read(self.caller, capability, scope, Timestamp::now())?)
    }

    pub(super) fn spend_read(&self) -> Result<()> {
        within_budget(
            self.gate.read_budgets.spend(self.principal().unwrap_or_default(), self.reading.limits().reads_per_minute),
        )
    }

    pub(super) fn amend(&self, change: impl FnOnce(&mut Record)) {
        self.record.lock().as_mut().map(change);
    }

    /// The record so far, with this outcome.
    pub(super) fn interim(&self, outcome: &str) -> Option<Record> {
        self.record.lock().clone().map(|record| Record {
            outcome: outcome.into(),
            duration_micros: self.elapsed_micros(),
            ..record
        })
    }

    pub(super) fn has_sent(&self) -> bool {
        self.record.lock().as_ref().is_some_and(|record| record.change_id.is_some())
    }

    /// Says how a call that succeeds has ended, if that is more than `ok`.
    pub fn conclude(&self, outcome: &str) {
        self.amend(|record| record.outcome = outcome.into());
    }

    pub async fn leave(self, failure: Option<&Failure>) {
        let Some(mut record) = self.take_record() else { return };
        match failure.map(Failure::code) {
            Some(code) if code.is_denial() => {
                tracing::warn!(%code, operation = %record.tool, "denied");
                (record.decision, record.outcome) = (code.to_string(), "denied".into());
            }
            Some(code) => record.outcome = code.to_string(),
            None if record.outcome == "cancelled" => record.outcome = "ok".into(),
            None => {}
        }
        let journal = &self.gate.journal;
        if record.change_id.is_none() && record.action_id.is_none() {
            return journal.note(record);
        }
        let (writer, copy) = (journal.clone(), record.clone());
        if self.gate.state.offload(move |_| writer.commit(copy, Durability::Crash)).await.is_err() {
            journal.note(record);
        }
    }

    /// Ends a passage that was only a question about a call, and so leaves no record.
    pub fn withdraw(self) {
        self.take_record();
    }

    fn take_record(&self) -> Option<Record> {
        self.record.lock().take().map(|record| Record { duration_micros: self.elapsed_micros(), ..record })
    }

    fn elapsed_micros(&self) -> u64 {
        self.started.elapsed().as_micros().try_into().unwrap_or(u64::MAX)
    }
}

impl Drop for Passage<'_> {
    fn drop(&mut self) {
        if let Some(mut record) = self.take_record() {
            if record.change_id.is_some() {
                record.outcome = Code::OutcomeUnknown.to_string();
            }
            self.gate.journal.note(record);
        }
    }
}

pub(super) fn within_budget(wait: Option<Duration>) -> Result<()> {
    let Some(wait) = wait else { return Ok(()) };
    Err(Failure::from(Code::RateLimited).with("retryAfterSeconds", wait.as_millis().div_ceil(1000).max(1)))
}

/// A name that the caller chose, fit to be kept.
pub(super) fn recordable(name: &str) -> String {
    mask::credentials(&text::clip(name, MAX_NAME_BYTES)).into_owned()
}

pub(super) fn recordable_scope(scope: &Scope) -> Scope {
    Scope::new(recordable(&scope.store), recordable(&scope.namespace))
}
