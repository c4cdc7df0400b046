//! What `sluice doctor` learns about one part of a deployment.

use serde::Serialize;

/// Ends a failure's message. The doctor's own report leaves it out.
pub const TRY_AGAIN: &str = "Try again; `sluice doctor` checks the connection.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Grade {
    Ok,
    Warning,
    Failed,
}

/// Never holds a credential.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    /// Such as `Chronicle: TLS`.
    pub subject: String,
    pub grade: Grade,
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

impl Check {
    pub fn ok(subject: impl Into<String>, detail: impl Into<String>) -> Self {
        let detail = detail.into().replace(TRY_AGAIN, "").trim_end().to_owned();
        Self { subject: subject.into(), grade: Grade::Ok, detail, fix: None }
    }

    pub fn warning(subject: impl Into<String>, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { grade: Grade::Warning, fix: Some(fix.into()), ..Self::ok(subject, detail) }
    }

    pub fn failed(subject: impl Into<String>, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { grade: Grade::Failed, ..Self::warning(subject, detail, fix) }
    }
}
