//! What the driver's and the server's errors mean to a caller.

use std::error::Error as _;
use std::io;
use std::time::Duration;

use tokio_postgres::Error;
use tokio_postgres::error::{DbError, SqlState};

use super::connection::LARGEST_ROW;
use crate::base::{Code, Failure, text};
use crate::settings::services::Host;

const LONGEST_QUOTE: usize = 300;

/// Whether the database gave no answer, as opposed to an answer that the request is wrong.
pub fn is_silence(failure: &Failure) -> bool {
    matches!(failure.code(), Code::Unavailable | Code::Timeout | Code::BackendDenied)
}

pub fn unreachable(Host { name, port }: &Host, error: &io::Error) -> Failure {
    Failure::unavailable(format!("Cannot reach PostgreSQL at {name}:{port}: {error}. Check that it runs there."))
}

pub fn no_greeting(Host { name, port }: &Host) -> Failure {
    Failure::timeout(format!("PostgreSQL at {name}:{port} did not accept a connection in time. Try again."))
}

pub fn of_connecting(Host { name, port }: &Host, error: &Error) -> Failure {
    let cause = error.as_db_error().map_or_else(|| cause(error), quote);
    let is_about_credentials = error.code().is_some_and(|state| state.code().starts_with("28"))
        || error.code() == Some(&SqlState::INSUFFICIENT_PRIVILEGE)
        || cause.contains("password missing");
    if is_about_credentials {
        Failure::new(Code::BackendDenied, format!("PostgreSQL at {name}:{port} refused the login: {cause}."))
    } else {
        Failure::unavailable(format!("Cannot connect to PostgreSQL at {name}:{port}: {cause}."))
    }
}

pub fn of_statement(error: &DbError, timeout: Duration) -> Failure {
    let said = quote(error);
    match error.code().code() {
        "57014" => too_slow(timeout),
        "55P03" | "40P01" => {
            Failure::unavailable("The service holds a lock that this needs. Nothing was changed. Try again.")
        }
        "42501" => Failure::new(Code::BackendDenied, format!("The role lacks a right: {said}.")),
        "25006" => Failure::refused(format!("The database takes no writes here: {said}.")),
        // Bad data, bad syntax, too many rows from a subquery, a feature or a size that the server does not support.
        state if ["22", "42", "21", "0A", "54"].iter().any(|class| state.starts_with(class)) => {
            Failure::invalid_argument(format!("PostgreSQL refused it: {said}."))
        }
        _ => Failure::unavailable(format!("PostgreSQL failed: {said}. Try again.")),
    }
}

pub fn no_reply(timeout: Duration) -> Failure {
    let seconds = timeout.as_secs();
    Failure::timeout(format!(
        "The database gave no whole answer in {seconds} s; this says nothing of what it holds. Try again."
    ))
}

fn too_slow(timeout: Duration) -> Failure {
    Failure::timeout(format!(
        "The database did not finish in {} s, and the statement was cancelled; this says nothing of what it holds. \
         Narrow the request, or have the operator raise the service's MaxSqlSeconds.",
        timeout.as_secs()
    ))
}

pub fn lost(error: &Error) -> Failure {
    Failure::unavailable(format!("The connection to PostgreSQL broke: {}. Try again.", cause(error)))
}

pub fn row_too_large() -> Failure {
    Failure::unavailable(format!("The database sent a row of over {} MiB. Ask for less of it.", LARGEST_ROW >> 20))
}

fn quote(error: &DbError) -> String {
    let hint = error.hint().map(|hint| format!(" ({})", hint.trim_end_matches('.'))).unwrap_or_default();
    text::clip(&format!("{}{hint}", error.message()), LONGEST_QUOTE).into_owned()
}

fn cause(error: &Error) -> String {
    let cause = error.source().map_or_else(|| error.to_string(), |source| format!("{error}: {source}"));
    text::clip(&cause, LONGEST_QUOTE).into_owned()
}
