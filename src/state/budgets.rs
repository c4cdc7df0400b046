//! The budget for changes, which a restart does not refill and all processes share.

use std::time::Duration;

use rusqlite::{OptionalExtension, params};

use super::{Durability, State};
use crate::base::Result;
use crate::base::clock::Timestamp;
use crate::settings::Limits;

impl State {
    /// Counts one change, or else says how long it is until one is free.
    pub fn spend_change(&self, principal: &str, per_minute: u32, now: Timestamp) -> Result<Option<Duration>> {
        let window_start = now.minus(Limits::WINDOW).unix_millis();
        self.write(Durability::Crash, |transaction| {
            // A clock that is set back must not lock changes out for longer than the window.
            transaction.execute(
                "UPDATE changes SET at_millis = ?2 WHERE principal = ?1 AND at_millis > ?2",
                params![principal, now.unix_millis()],
            )?;
            transaction.execute(
                "DELETE FROM changes WHERE principal = ?1 AND at_millis <= ?2",
                params![principal, window_start],
            )?;
            let oldest_of_full_budget: Option<i64> = transaction
                .query_row(
                    "SELECT at_millis FROM changes WHERE principal = ?1 ORDER BY at_millis DESC LIMIT 1 OFFSET ?2",
                    params![principal, per_minute.saturating_sub(1)],
                    |row| row.get(0),
                )
                .optional()?;
            if oldest_of_full_budget.is_none() {
                transaction.execute("INSERT INTO changes VALUES (?1, ?2)", params![principal, now.unix_millis()])?;
            }
            Ok(oldest_of_full_budget.map(|at| Duration::from_millis(at.abs_diff(window_start))))
        })
    }
}
