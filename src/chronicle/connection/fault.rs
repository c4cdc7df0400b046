//! The ways in which talking to Chronicle fails, and what each means to a caller.

use std::error::Error;
use std::fmt::Display;

use tonic::Status;

use super::Host;
use crate::base::doctor::TRY_AGAIN;
use crate::base::grpc::root_cause;
use crate::base::{Code, Failure, mask, text};
use crate::chronicle::wire::fields::Garbled;

pub(super) const FIX_CREDENTIALS: &str =
    "Set ClientId and ClientSecret, or ApiKey, to credentials that this server knows.";

/// Why a call failed.
#[derive(Debug)]
pub enum Fault {
    Unauthenticated,
    Forbidden,
    Unimplemented,
    TooLarge,
    Timeout,
    /// The connection broke.
    Lost(String),
    /// The server, or a proxy before it, says that it cannot serve now.
    Unavailable(String),
    Garbled,
    /// The server found the request invalid, and did nothing.
    Rejected(String),
    Threw(String),
    /// The call was never made.
    Blocked(Box<Obstacle>),
    Other(Failure),
}

/// Why there is no connection.
#[derive(Clone, Debug)]
pub struct Obstacle {
    pub stage: Stage,
    pub code: Code,
    pub cause: String,
    pub fix: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Stage {
    Reachability,
    #[strum(serialize = "TLS")]
    Tls,
    Credentials,
    Version,
}

impl Obstacle {
    pub(super) fn at(stage: Stage, cause: impl Display, fix: &'static str) -> Self {
        Self { stage, code: Code::Unavailable, cause: one_line(&cause.to_string()), fix }
    }

    pub(super) fn unreachable(place: impl Display, cause: impl Display) -> Self {
        let fix = "Check that Chronicle is running, and that ConnectionString names it.";
        Self::at(Stage::Reachability, format_args!("Chronicle cannot be reached at {place}: {cause}"), fix)
    }

    pub(super) fn silent(place: impl Display) -> Self {
        Self::unreachable(place, "no answer in time")
    }

    pub(super) fn denied(cause: impl Display, fix: &'static str) -> Self {
        Self { code: Code::ChronicleDenied, ..Self::at(Stage::Credentials, cause, fix) }
    }
}

impl Fault {
    /// What it means when the call was a command. Unless the server clearly declined, the command may have run.
    pub(super) fn after_write(self) -> Failure {
        let cause = match self {
            Self::Timeout => "no reply came in time".into(),
            Self::Lost(cause) | Self::Unavailable(cause) => format!("its reply was lost ({})", one_line(&cause)),
            Self::Threw(cause) => format!("Chronicle failed while running it ({})", one_line(&cause)),
            Self::Garbled | Self::TooLarge => "its reply could not be read".into(),
            declined => return declined.into(),
        };
        Failure::outcome_unknown(format!(
            "The command was sent once, and {cause}. It may have taken effect: read the target before calling again."
        ))
    }

    pub(super) fn while_connecting(self, host: &Host) -> Obstacle {
        match self {
            Self::Blocked(obstacle) => *obstacle,
            Self::Unauthenticated | Self::Forbidden => {
                Obstacle::denied("Chronicle refused our credentials", FIX_CREDENTIALS)
            }
            Self::Timeout => Obstacle::silent(host),
            Self::Lost(cause) | Self::Unavailable(cause) | Self::Threw(cause) => Obstacle::unreachable(host, cause),
            _ => Obstacle::at(
                Stage::Version,
                format_args!("The server at {host} does not answer as Chronicle does"),
                "Point ConnectionString at the gRPC port of Chronicle 16.36.3 or later.",
            ),
        }
    }
}

impl From<Status> for Fault {
    fn from(status: Status) -> Self {
        use tonic::Code::*;
        if let Some(source) = status.source() {
            return Self::Lost(root_cause(source));
        }
        let message = status.message().to_owned();
        match status.code() {
            Unauthenticated => Self::Unauthenticated,
            PermissionDenied => Self::Forbidden,
            Unimplemented => Self::Unimplemented,
            OutOfRange | ResourceExhausted => Self::TooLarge,
            DeadlineExceeded => Self::Timeout,
            Unavailable | Cancelled => Self::Unavailable(message),
            InvalidArgument | FailedPrecondition => Self::Rejected(message),
            _ => Self::Threw(message),
        }
    }
}

impl From<Garbled> for Fault {
    fn from(_: Garbled) -> Self {
        Self::Garbled
    }
}

impl From<Garbled> for Failure {
    fn from(_: Garbled) -> Self {
        Fault::Garbled.into()
    }
}

impl From<Obstacle> for Fault {
    fn from(obstacle: Obstacle) -> Self {
        Self::Blocked(obstacle.into())
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self::Other(failure)
    }
}

impl From<Obstacle> for Failure {
    fn from(Obstacle { code, cause, fix, .. }: Obstacle) -> Self {
        Self::new(code, format!("{}. {fix}", cause.trim_end_matches('.')))
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Unauthenticated | Fault::Forbidden => {
                Self::new(Code::ChronicleDenied, "Chronicle refused our credentials.")
            }
            Fault::Unimplemented => Self::unsupported(
                "This version of Chronicle cannot do that. It takes 16.36.3 or later, or 18 or later.",
            ),
            Fault::TooLarge => Self::refused(
                "Chronicle's reply is larger than Sluice accepts. Ask for less, or have the operator raise MaxReplyBytes.",
            ),
            Fault::Timeout => Self::timeout("Chronicle did not answer in time. Ask for less, or try again."),
            Fault::Lost(cause) | Fault::Unavailable(cause) => {
                Self::unavailable(format!("Chronicle did not answer ({}). {TRY_AGAIN}", one_line(&cause)))
            }
            Fault::Garbled => Self::unavailable(format!("Chronicle's reply could not be read. {TRY_AGAIN}")),
            Fault::Rejected(cause) => {
                Self::invalid_argument(format!("Chronicle rejected the request: {}", one_line(&cause)))
            }
            Fault::Threw(cause) => {
                Self::unavailable(format!("Chronicle failed ({}). Try again, or look in its log.", one_line(&cause)))
            }
            Fault::Blocked(obstacle) => (*obstacle).into(),
            Fault::Other(failure) => failure,
        }
    }
}

/// The first line of a server's text, which leaves out any stack trace.
fn one_line(text: &str) -> String {
    let line = text::clip(text.lines().next().unwrap_or_default(), 4096);
    text::clip(&mask::credentials(&line), 300).into_owned()
}
