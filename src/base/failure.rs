//! The one shape in which a call fails.

use std::fmt;

use serde::Serialize;
use serde::ser::SerializeMap;

use super::{Json, mask};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    BadRequest,
    NotAuthenticated,
    PolicyInvalid,
    PolicyExpired,
    PrincipalRevoked,
    NotAuthorized,
    TooManyTargets,
    RateLimited,
    ChronicleDenied,
    BackendDenied,
    InvalidArgument,
    NotFound,
    Refused,
    Unsupported,
    Unavailable,
    Timeout,
    OutcomeUnknown,
}

impl Code {
    /// A denial tells the caller its code and nothing else.
    pub fn is_denial(self) -> bool {
        use Code::*;
        !matches!(self, InvalidArgument | NotFound | Refused | Unsupported | Unavailable | Timeout | OutcomeUnknown)
    }
}

/// Why a call did not succeed. The message says what to do next, and never holds a credential.
#[derive(Clone, Debug)]
pub struct Failure {
    code: Code,
    message: String,
    details: Vec<(&'static str, Json)>,
}

impl Failure {
    /// The message of a denial reaches only the operator, through `sluice doctor`.
    pub fn new(code: Code, message: impl AsRef<str>) -> Self {
        Self { code, message: mask::credentials(message.as_ref()).into_owned(), details: Vec::new() }
    }

    pub fn invalid_argument(message: impl AsRef<str>) -> Self {
        Self::new(Code::InvalidArgument, message)
    }

    pub fn not_found(message: impl AsRef<str>) -> Self {
        Self::new(Code::NotFound, message)
    }

    /// We decline to send it, because it would be ignored or do harm.
    pub fn refused(message: impl AsRef<str>) -> Self {
        Self::new(Code::Refused, message)
    }

    pub fn unsupported(message: impl AsRef<str>) -> Self {
        Self::new(Code::Unsupported, message)
    }

    pub fn unavailable(message: impl AsRef<str>) -> Self {
        Self::new(Code::Unavailable, message)
    }

    pub fn timeout(message: impl AsRef<str>) -> Self {
        Self::new(Code::Timeout, message)
    }

    /// A write was sent and its reply was lost.
    pub fn outcome_unknown(message: impl AsRef<str>) -> Self {
        Self::new(Code::OutcomeUnknown, message)
    }

    /// Adds a field to the error object, such as `allowedTables`.
    #[must_use]
    pub fn with(mut self, name: &'static str, detail: impl Serialize) -> Self {
        self.details.push((name, Json::of(&detail)));
        self
    }

    /// The same message and details under another code.
    #[must_use]
    pub fn coded(self, code: Code) -> Self {
        Self { code, ..self }
    }

    pub fn code(&self) -> Code {
        self.code
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    /// What the caller of `operation` is told.
    pub fn answer(&self, operation: &str) -> Json {
        #[derive(Serialize)]
        struct Answer<'a> {
            error: Told<'a>,
        }
        Json::of(&Answer { error: Told { failure: self, operation } })
    }
}

impl From<Code> for Failure {
    fn from(code: Code) -> Self {
        Self { code, message: String::new(), details: Vec::new() }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.message.is_empty() { self.code.fmt(formatter) } else { formatter.write_str(&self.message) }
    }
}

impl std::error::Error for Failure {}

struct Told<'a> {
    failure: &'a Failure,
    operation: &'a str,
}

impl Serialize for Told<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Failure { code, message, details } = self.failure;
        let mut error = serializer.serialize_map(None)?;
        error.serialize_entry("code", code)?;
        error.serialize_entry("operation", self.operation)?;
        if !code.is_denial() {
            error.serialize_entry("message", message)?;
        }
        if !code.is_denial() || *code == Code::RateLimited {
            details.iter().try_for_each(|(name, detail)| error.serialize_entry(name, detail))?;
        }
        error.end()
    }
}
