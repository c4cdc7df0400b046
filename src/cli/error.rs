//! How a command ends.

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use super::output::{BAD, print_json};
use crate::base::{Code, Failure, text};
use crate::settings::{Fault, Faults};

pub const EXIT_CODES: &str = "Exit codes: 0 done, 1 failed, 2 wrong usage, 3 denied, 4 faulty settings.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    WrongUsage = 2,
    Denied = 3,
    FaultySettings = 4,
}

impl From<Code> for Exit {
    fn from(code: Code) -> Self {
        if code.is_denial() { Self::Denied } else { Self::Failed }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Settings(#[from] Faults),
    #[error(transparent)]
    Failure(#[from] Failure),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("{0}")]
    Usage(String),
    /// One lower-case line for the operator.
    #[error("{0}")]
    Message(String),
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Settings(fault.into())
    }
}

impl Error {
    pub fn message(message: impl Into<String>) -> Self {
        Self::Message(message.into())
    }

    pub(super) fn report(self, as_json: bool) -> Exit {
        let exit = match &self {
            // The reader has all that it wants, as with `| head`.
            Self::Io(error) if error.kind() == ErrorKind::BrokenPipe => return Exit::Done,
            Self::Usage(_) => Exit::WrongUsage,
            Self::Settings(_) => Exit::FaultySettings,
            Self::Failure(failure) => failure.code().into(),
            Self::Io(_) | Self::Message(_) => Exit::Failed,
        };
        let message = self.to_string();
        for line in message.lines() {
            writeln!(anstream::stderr(), "{BAD}error:{BAD:#} {}", text::printable(line)).ok();
        }
        if as_json {
            print_json(&serde_json::json!({ "error": { "message": message } })).ok();
        }
        exit
    }
}
