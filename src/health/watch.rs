//! Remembers where lagging shards stood, since one look cannot tell a stalled shard from a busy one.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::{Movement, PATIENCE, Place, Shard};

/// How long a shard with old events before it is watched, before it is said not to move.
const LEAST_WATCH: Duration = Duration::from_millis(250);
/// A shard that nobody has looked at for this long is forgotten.
const MEMORY: Duration = Duration::from_secs(3_600);

#[derive(Debug, Default)]
pub struct Watch {
    sightings: HashMap<(String, Place, String), Sighting>,
    tidied: Option<Instant>,
}

#[derive(Debug)]
struct Sighting {
    position: Option<u64>,
    /// When it was first seen behind, at this position.
    since: Instant,
    /// When it was last seen at another position.
    elsewhere: Option<Instant>,
    last: Instant,
}

impl Watch {
    /// Notes the positions of those that are behind, and adds to their `movement` what earlier looks showed.
    /// If one that looks stalled has hardly been watched, gives the time after which to look again.
    pub fn observe(&mut self, service: &str, shards: &mut [Shard], now: Instant) -> Option<Duration> {
        if self.tidied.is_none_or(|tidied| now.duration_since(tidied) >= PATIENCE) {
            self.sightings.retain(|_, sighting| now.duration_since(sighting.last) < MEMORY);
            self.tidied = Some(now);
        }
        let mut pause = None;
        for shard in shards.iter_mut().filter(|shard| shard.is_behind()) {
            let fresh = |elsewhere| Sighting { position: shard.position, since: now, elsewhere, last: now };
            let key = (service.to_owned(), shard.place.clone(), shard.name.clone());
            let sighting = self.sightings.entry(key).or_insert_with(|| fresh(None));
            if sighting.position != shard.position {
                *sighting = fresh(Some(sighting.last));
            }
            sighting.last = now;
            let moved_within = sighting.elsewhere.map(|then| now.duration_since(then)).filter(|ago| *ago < PATIENCE);
            shard.movement = match (moved_within, shard.movement) {
                (Some(ago), _) if !shard.is_moving() => Movement::LastMoved(ago),
                (_, recorded @ Movement::LastMoved(_)) => recorded,
                _ => Movement::NoneSeenFor(now.duration_since(sighting.since)),
            };
            if shard.looks_stalled() {
                pause = pause.max(LEAST_WATCH.checked_sub(now.duration_since(sighting.since)));
            }
        }
        pause
    }
}
