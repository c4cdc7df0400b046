//! Why a shard stopped: from its own row with extended tracking, or else from Wolverine's records.

use super::progress::ShardRow;
use crate::base::mask;
use crate::critter::wolverine::cluster::{Cluster, Worker};
use crate::health::{Cause, Halt};

/// With `tenant`, an exception that may be about another tenant's event is left out.
pub fn of_row(row: &ShardRow, tenant: Option<&str>) -> Option<Halt> {
    let status = row.status.as_deref();
    let has_failed = status == Some("Paused") || (row.failure_category.is_some() && status != Some("Running"));
    has_failed.then(|| Halt {
        category: row.failure_category.clone(),
        event_sequence: row.failure_sequence,
        event_type: row.failure_event_type.clone(),
        cause: row
            .pause_reason
            .as_deref()
            .filter(|_| may_show(tenant, row.failure_tenant.as_deref()))
            .map(innermost_cause),
    })
}

/// A record names no worker. It is this shard's if it came from its node since it last started or moved, and is about
/// an event that the shard has not passed.
pub fn of_records(row: &ShardRow, cluster: &Cluster, worker: &Worker, tenant: Option<&str>) -> Option<Halt> {
    let quiet_for = worker.started_ago.into_iter().chain(row.moved_ago).min()?;
    let recent = cluster
        .halts
        .iter()
        .filter(|record| record.age <= quiet_for && worker.node.is_none_or(|node| node == record.node));
    recent.map(|record| &record.description).find_map(|text| {
        let event_sequence = between(text, "event #", " ").and_then(|number| number.parse().ok());
        let (heading, message) = text.split_once(": ").unwrap_or(("", text));
        let cause = Cause { exception_type: None, message: mask::credentials(message).into_owned() };
        (event_sequence.is_none() || event_sequence > row.position.sequence).then(|| Halt {
            category: heading.split(' ').next().filter(|word| !word.is_empty()).map(str::to_owned),
            event_sequence,
            event_type: between(heading, " (", ")").map(str::to_owned),
            cause: may_show(tenant, between(heading, "for tenant '", "'")).then_some(cause),
        })
    })
}

fn may_show(asked_for: Option<&str>, of_event: Option<&str>) -> bool {
    asked_for.is_none() || asked_for == of_event
}

fn between<'a>(text: &'a str, before: &str, after: &str) -> Option<&'a str> {
    Some(text.split_once(before)?.1.split_once(after)?.0)
}

/// .NET prints an exception's causes after it, each behind an arrow, and then the stacks.
fn innermost_cause(printed: &str) -> Cause {
    let innermost = printed.rsplit(" ---> ").next().unwrap_or(printed);
    let heading = innermost.split("\n   at ").next().unwrap_or(innermost);
    let heading = heading.split("\n   --- End of").next().unwrap_or(heading).trim();
    let typed = heading.split_once(": ").filter(|(name, _)| name.contains("Exception") && !name.contains('\n'));
    let (exception_type, message) = typed.map_or((None, heading), |(name, message)| (Some(name.to_owned()), message));
    Cause { exception_type, message: mask::credentials(message).into_owned() }
}
