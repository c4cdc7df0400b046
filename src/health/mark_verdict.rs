//! Whether a high-water mark is stuck, which makes every shard below it look caught up.

use std::collections::HashMap;

use super::finding::{counted, spoken};
use super::{Condition, Facts, Finding, Mark, Node, PATIENCE, Place, Shard, ShardState, Status};

impl Mark {
    /// How many sequence numbers no projection may read yet.
    pub fn gap(&self) -> Option<u64> {
        Some(self.highest_sequence.unwrap_or(0).saturating_sub(self.position?))
    }

    pub(super) fn has_live_daemon(&self) -> bool {
        self.daemon_silent_for.is_some_and(|silence| silence < PATIENCE)
    }
}

pub struct MarksByPlace<'a>(HashMap<&'a Place, &'a Mark>);

impl<'a> MarksByPlace<'a> {
    pub fn new(facts: &'a Facts) -> Self {
        Self(facts.marks.iter().map(|mark| (&mark.place, mark)).collect())
    }

    /// A tenant's shard reads up to that tenant's mark, or else to the store's.
    pub fn of(&self, shard: &Shard) -> Option<&'a Mark> {
        let shared = || self.0.get(&Place { tenant_id: None, ..shard.place.clone() });
        (!self.0.is_empty()).then(|| self.0.get(&shard.place).or_else(shared)).flatten().copied()
    }
}

/// Each mark that is stuck, with its finding.
pub fn judge_marks(facts: &Facts) -> impl Iterator<Item = (&Mark, Finding)> {
    let marks = MarksByPlace::new(facts);
    let mut states = HashMap::<&Place, Vec<ShardState>>::new();
    for shard in facts.shards.iter().filter(|shard| shard.state != ShardState::Retired) {
        if let Some(mark) = marks.of(shard) {
            states.entry(&mark.place).or_default().push(shard.state);
        }
    }
    facts.marks.iter().filter_map(move |mark| {
        let below = states.get(&mark.place).map_or(&[][..], Vec::as_slice);
        Some((mark, judge_mark(mark, below, &facts.nodes)?))
    })
}

/// `states` are those of the shards that read up to it.
fn judge_mark(mark: &Mark, states: &[ShardState], nodes: &[Node]) -> Option<Finding> {
    let gap = mark.gap().filter(|gap| *gap > 0)?;
    let waited = mark.waiting_for.filter(|waited| *waited > PATIENCE)?;
    let (severity, reason) = if states.is_empty() {
        (Status::Degraded, "No projection has recorded any progress here.")
    } else if states.iter().all(|state| *state == ShardState::Paused) {
        (Status::Degraded, "Every projection is paused, which freezes the mark: restart one.")
    } else if mark.has_live_daemon() {
        (Status::Unhealthy, "A daemon is running, so look for a long transaction in this database.")
    } else if nodes.is_empty() || nodes.iter().any(Node::is_live) {
        // Some versions of Marten show no life while they wait at a gap.
        (Status::Unhealthy, "Either no projection daemon runs, or one waits for a long transaction in this database.")
    } else {
        (Status::Unhealthy, "No projection daemon shows a sign of life.")
    };
    let evidence = format!(
        "The mark is stuck at {}, {} below the highest event, {}, and the first event above it has waited {}. No \
         projection reads past it, so a gap of 0 does not mean caught up. {reason}",
        mark.position?,
        counted(gap, "sequence number"),
        mark.highest_sequence?,
        spoken(waited)
    );
    Some(Finding {
        size: gap,
        ..Finding::new(severity, Condition::MarkStuck, &mark.place, "high-water mark", evidence)
    })
}
