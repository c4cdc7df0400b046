//! The policy as the file has it at this moment.

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::base::bound::Bound;
use crate::base::clock::Timestamp;
use crate::base::{Code, Result};
use crate::policy::{Caller, Policy};
use crate::settings::{Fault, InFile, Limits, Profile, SECTION, Settings, Sources};

type FileBytes = Result<Option<Vec<u8>>, Fault>;

/// Reads the file on every call, and parses it again only if its bytes changed.
pub struct LivePolicy {
    sources: Sources,
    operations: Vec<&'static str>,
    latest: Mutex<(FileBytes, Arc<Reading>)>,
}

/// What one version of the file means.
#[derive(Debug)]
pub struct Reading {
    /// Of the last file that could be read. While the file is broken it only restricts, and names the caller in the audit.
    last_good: Arc<Policy>,
    is_broken: bool,
    /// Whether any good reading so far had our section, and whether all said ReadOnly.
    in_file: InFile,
}

impl Reading {
    pub fn policy(&self) -> Result<&Policy> {
        if self.is_broken { Err(Code::PolicyInvalid.into()) } else { Ok(&self.last_good) }
    }

    /// Whether the caller is someone, and is not revoked.
    pub fn authenticates(&self, caller: &Caller) -> bool {
        self.policy()
            .is_ok_and(|policy| policy.principal(caller, Timestamp::now()).is_some_and(|name| !policy.is_revoked(name)))
    }

    pub(super) fn last_good(&self) -> &Policy {
        &self.last_good
    }

    pub fn limits(&self) -> Limits {
        self.last_good.rules().limits
    }

    pub fn bound(&self) -> Bound {
        Bound::new(self.limits().max_answer_bytes, self.last_good.rules().redaction.clone())
    }
}

impl LivePolicy {
    /// `settings` are what `sources` gave at start, when the file had `file_bytes`.
    pub fn new(
        sources: Sources,
        operations: Vec<&'static str>,
        file_bytes: Option<Vec<u8>>,
        settings: &Settings,
    ) -> Self {
        let policy = Policy::new(settings.rules.clone(), &operations);
        let reading = Reading { last_good: policy.into(), is_broken: false, in_file: settings.in_file };
        Self { sources, operations, latest: Mutex::new((Ok(file_bytes), reading.into())) }
    }

    pub fn sources(&self) -> &Sources {
        &self.sources
    }

    pub fn file(&self) -> Option<&Path> {
        self.sources.file()
    }

    /// What the file said when it was last read. Never judge a call by it.
    pub fn last_read(&self) -> Arc<Policy> {
        self.latest.lock().1.last_good.clone()
    }

    pub fn read(&self) -> Arc<Reading> {
        let mut latest = self.latest.lock();
        let bytes = self.sources.read_file();
        if bytes != latest.0 {
            // A read that overlapped a save could join the start of one version to the end of another.
            let bytes = if bytes == self.sources.read_file() { bytes } else { Err(Fault::of_file("is being written")) };
            let reading = self.interpret(&bytes, &latest.1);
            *latest = (bytes, reading.into());
        }
        latest.1.clone()
    }

    fn interpret(&self, bytes: &FileBytes, previous: &Reading) -> Reading {
        let bound =
            bytes.as_ref().map_err(|fault| fault.clone().into()).and_then(|bytes| self.sources.bind(bytes.as_deref()));
        // Cut down to `{}`, the file is as good as empty, and must not lift its restrictions.
        let is_gutted = |settings: &Settings| previous.in_file.has_section && !settings.in_file.has_section;
        let gutted = || Fault::of_file(format!("has lost its {SECTION} section")).into();
        match bound.and_then(|settings| if is_gutted(&settings) { Err(gutted()) } else { Ok(settings) }) {
            Ok(mut settings) => {
                // An edit to ReadOnly is an operator's brake, which no flag or variable overrides.
                if settings.in_file.says_read_only && !previous.in_file.says_read_only {
                    settings.rules.profile = Profile::ReadOnly;
                }
                let in_file = InFile {
                    says_read_only: settings.in_file.says_read_only && previous.in_file.says_read_only,
                    ..settings.in_file
                };
                let policy = Policy::new(settings.rules, &self.operations);
                match policy.malformed() {
                    [] => tracing::info!("the settings file changed, and its policy is in force"),
                    faults => faults.iter().for_each(|fault| tracing::error!("every change is denied: {fault}")),
                }
                settings.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
                Reading { last_good: policy.into(), is_broken: false, in_file }
            }
            Err(faults) => {
                faults.0.iter().for_each(|fault| tracing::error!("changes and business data are denied: {fault}"));
                Reading { last_good: previous.last_good.clone(), is_broken: true, in_file: previous.in_file }
            }
        }
    }
}
