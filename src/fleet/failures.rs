//! How a failure in the hub crosses gRPC and becomes the same failure here.

use std::error::Error;

use serde_json::Value;
use tonic::Status;

use super::api::ChangePreview;
use crate::base::{Code, Failure, Result, grpc};

const HUB: &str = "Sluice hub";
const CODES: [(Code, tonic::Code); 5] = [
    (Code::InvalidArgument, tonic::Code::InvalidArgument),
    (Code::NotFound, tonic::Code::NotFound),
    (Code::Refused, tonic::Code::FailedPrecondition),
    (Code::Unsupported, tonic::Code::Unimplemented),
    (Code::Unavailable, tonic::Code::Unavailable),
];
const MAX_REASONS: usize = 10;

/// The details hold the whole error object, and show that the hub itself is speaking.
pub fn status_of(failure: Failure) -> Status {
    let code = CODES.iter().find(|(code, _)| *code == failure.code()).map_or(tonic::Code::Internal, |(_, code)| *code);
    Status::with_details(code, failure.message(), failure.answer("").into_string().into())
}

fn stated(status: &Status) -> Option<Failure> {
    let (code, _) = CODES.iter().find(|(_, code)| *code == status.code())?;
    let details: Value = serde_json::from_slice(status.details()).ok()?;
    let failure = Failure::new(*code, status.message());
    Some(
        details
            .pointer("/error/nearest")
            .into_iter()
            .fold(failure, |failure, nearest| failure.with("nearest", nearest)),
    )
}

pub fn of_read(status: Status) -> Failure {
    stated(&status).unwrap_or_else(|| grpc::read_failure(HUB, Code::BackendDenied, &status))
}

pub fn of_write(status: Status) -> Failure {
    let mut causes = std::iter::successors(status.source(), |&cause| cause.source());
    let was_turned_away = matches!(status.code(), tonic::Code::PermissionDenied | tonic::Code::Unauthenticated);
    if was_turned_away || stated(&status).is_some() || causes.any(|cause| cause.is::<tonic::ConnectError>()) {
        return of_read(status);
    }
    Failure::outcome_unknown(
        "The change was sent to the hub and its reply was lost. Look at config_history_list, or at fleet_get_agent \
         after a restart, before trying again.",
    )
}

impl ChangePreview {
    /// Why the change cannot be made, if it cannot.
    pub fn refusal(&self) -> Result<()> {
        if !self.errors.is_empty() {
            return Err(Failure::refused(format!("The configuration is refused: {}.", self.errors.join("; "))));
        }
        let reasons = self.targets.iter().filter_map(|target| {
            Some(format!("{} ({}) cannot be changed: {}.", target.name, target.id, target.cannot_change.as_ref()?))
        });
        let reasons: Vec<_> = reasons.take(MAX_REASONS).collect();
        if reasons.is_empty() { Ok(()) } else { Err(Failure::refused(reasons.join(" "))) }
    }
}
