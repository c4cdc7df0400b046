//! The shards and marks of one event store, as the facts that verdicts rest on.

use super::distribution::Distribution;
use super::halt;
use super::progress::{Progress, ShardRow};
use super::shard_name::{ShardName, alike};
use super::skipped::{self, Skipped};
use crate::base::Result;
use crate::critter::layout::Store;
use crate::critter::postgres::Session;
use crate::critter::site::Site;
use crate::critter::wolverine::cluster::{Cluster, STALE_AFTER};
use crate::health::{Facts, Failures, Mark, Movement, Place, Shard, ShardState};

struct Reading<'a> {
    site: &'a Site,
    place: Place,
    progress: Progress,
    distribution: Distribution<'a>,
}

pub async fn of_store(site: &Site, store: &Store, session: &Session, clusters: &[Cluster]) -> Result<Facts> {
    let (progress, skipped) =
        tokio::try_join!(Progress::read(store, session), skipped::read(store, session, site.tenant_filter()))?;
    let reading =
        Reading { site, place: site.place_of(store), progress, distribution: Distribution::at(clusters, site) };
    let mut shards: Vec<_> = reading.progress.shards.iter().map(|row| (row.name.clone(), reading.shard(row))).collect();
    for skipped in skipped {
        reading.add_skipped(&mut shards, skipped);
    }
    reading.add_those_without_a_row(&mut shards);
    let shards = shards
        .into_iter()
        .filter(|(name, _)| reading.concerns(name.tenant.as_deref()))
        .map(|(_, shard)| shard)
        .collect();
    Ok(Facts { shards, marks: reading.marks(), ..Facts::default() })
}

impl Reading<'_> {
    fn concerns(&self, tenant: Option<&str>) -> bool {
        self.site.tenant_filter().zip(tenant).is_none_or(|(asked, own)| alike(asked, own))
    }

    fn place_of(&self, tenant: Option<&str>) -> Place {
        Place { tenant_id: self.site.tenant_of(tenant), ..self.place.clone() }
    }

    fn marks(&self) -> Vec<Mark> {
        let marks = self.progress.marks.iter().filter(|mark| self.concerns(mark.tenant.as_deref()));
        let marks = marks.map(|mark| Mark {
            place: self.place_of(mark.tenant.as_deref()),
            position: mark.sequence,
            highest_sequence: mark.highest,
            waiting_for: mark.waiting_for,
            daemon_silent_for: self.progress.daemon_silent_for,
        });
        marks.collect()
    }

    fn unmeasured(&self, name: &ShardName) -> Shard {
        Shard {
            place: self.place_of(name.tenant.as_deref()),
            name: name.to_string(),
            projection: name.projection.clone(),
            mark: self.progress.mark_of(name.tenant.as_ref()).and_then(|mark| mark.sequence),
            ..Shard::default()
        }
    }

    fn shard(&self, row: &ShardRow) -> Shard {
        let shard =
            Shard { name: row.stored_name.clone(), position: row.position.sequence, ..self.unmeasured(&row.name) };
        let gap = shard.mark.map(|mark| mark.saturating_sub(shard.position.unwrap_or_default()));
        let (is_behind, tenant) =
            (gap.is_some_and(|gap| gap > 0), self.site.tenant_filter().filter(|_| row.name.tenant.is_none()));
        let recorded = || {
            self.distribution
                .of(&row.name)
                .find_map(|runner| halt::of_records(row, runner.cluster, runner.worker, tenant))
        };
        let halt = halt::of_row(row, tenant).or_else(|| (is_behind && row.status.is_none()).then(recorded).flatten());
        Shard {
            state: self.state(row, halt.is_some()),
            gap,
            movement: row.moved_ago.map_or(Movement::Unknown, Movement::LastMoved),
            waiting_for: row.position.waiting_for.filter(|_| is_behind),
            halt: halt.map(Box::new),
            ..shard
        }
    }

    fn state(&self, row: &ShardRow, is_halted: bool) -> ShardState {
        let runners = || self.distribution.of(&row.name);
        // The column stays as it was after a crash, so it counts only beside a sign of life.
        let has_live_daemon = self.progress.daemon_silent_for.is_some_and(|silence| silence < STALE_AFTER);
        match row.status.as_deref() {
            _ if self.distribution.reason_to_keep(row, &self.progress.shards).is_none() => ShardState::Retired,
            _ if runners().any(|runner| runner.worker.is_paused || runner.worker.has_passing_pause) => {
                ShardState::Paused
            }
            _ if is_halted => ShardState::Halted,
            Some("Stopped") => ShardState::Stopped,
            Some("Running") if has_live_daemon => ShardState::Running,
            _ if runners().any(|runner| runner.worker.node.is_some()) => ShardState::Running,
            _ => ShardState::Unknown,
        }
    }

    /// Skips count against the newest version of their projection.
    fn add_skipped(&self, shards: &mut Vec<(ShardName, Shard)>, skipped: Skipped) {
        if !shards.iter().any(|(name, _)| skipped.may_be_of(name)) {
            shards.push((skipped.shard(), self.unmeasured(&skipped.shard())));
        }
        let newest = shards.iter_mut().filter(|(name, _)| skipped.may_be_of(name)).max_by_key(|(name, _)| name.version);
        let Some((_, shard)) = newest else { return };
        let (earlier, failures) = (*shard.skipped.take().unwrap_or_default(), skipped.failures);
        let count = earlier.count + failures.count;
        let latest = if earlier.event_sequence > failures.event_sequence { earlier } else { failures };
        shard.skipped = Some(Box::new(Failures { count, ..latest }));
    }

    /// A shard that halts on its first batch, or whose row was deleted, is known only by its worker.
    fn add_those_without_a_row(&self, shards: &mut Vec<(ShardName, Shard)>) {
        let has_events = self.progress.marks.iter().any(|mark| mark.highest.is_some());
        for runner in self
            .distribution
            .runners
            .iter()
            .filter(|runner| runner.is_with_live_node() && has_events && self.distribution.is_of_one_store)
        {
            let name = &runner.projection.shard;
            if !shards.iter().any(|(known, _)| known.overlaps(name)) {
                let state = if runner.worker.is_paused { ShardState::Paused } else { ShardState::Unknown };
                shards.push((name.clone(), Shard { state, ..self.unmeasured(name) }));
            }
        }
    }
}
