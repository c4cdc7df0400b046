//! What was said about an alert: acknowledged, snoozed or cleared.

use std::collections::HashMap;
use std::time::Duration;

use rusqlite::params;

use super::{Durability, State};
use crate::base::clock::Timestamp;
use crate::base::{Json, Result};

const KEPT_FOR: Duration = Duration::from_secs(90 * 86_400);

impl State {
    /// Each mark by its alert's id. Where nothing was ever stored there are none.
    pub fn alert_marks(&self) -> Result<HashMap<String, Json>> {
        if !self.exists() {
            return Ok(HashMap::new());
        }
        self.read(|transaction| {
            let mut select = transaction.prepare_cached("SELECT id, mark FROM alert_marks")?;
            let marks = select
                .query_map([], |row| Ok((row.get(0)?, Json::parse(row.get_ref(1)?.as_str()?).unwrap_or_default())))?;
            Ok(marks.collect::<Result<_, _>>()?)
        })
    }

    pub(crate) fn mark_alert(&self, id: &str, mark: &Json, now: Timestamp) -> Result<()> {
        self.write(Durability::PowerCut, |transaction| {
            transaction.execute("DELETE FROM alert_marks WHERE at_millis < ?1", [now.minus(KEPT_FOR).unix_millis()])?;
            transaction.execute(
                "REPLACE INTO alert_marks VALUES (?1, ?2, ?3)",
                params![id, mark.as_str(), now.unix_millis()],
            )?;
            Ok(())
        })
    }
}
