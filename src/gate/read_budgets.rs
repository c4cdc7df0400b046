//! Each principal's budget for reads, over a sliding minute.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::settings::Limits;

/// Reads this close together share an entry, so memory does not grow with the limit.
const GRAIN: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct ReadBudgets(Mutex<HashMap<String, Window>>);

#[derive(Default)]
struct Window {
    /// When each group of reads is given back, and its size.
    groups: VecDeque<(Instant, u32)>,
    spent: u32,
}

impl ReadBudgets {
    /// Counts one read, or else says how long it is until one is free.
    pub fn spend(&self, principal: &str, per_minute: u32) -> Option<Duration> {
        self.0.lock().entry(principal.to_owned()).or_default().spend(per_minute, Instant::now())
    }
}

impl Window {
    fn spend(&mut self, per_minute: u32, now: Instant) -> Option<Duration> {
        while let Some((_, count)) = self.groups.pop_front_if(|(until, _)| *until <= now) {
            self.spent -= count;
        }
        if self.spent >= per_minute {
            let mut still_spent = self.spent;
            let frees_one = self.groups.iter().find(|(_, count)| {
                still_spent -= count;
                still_spent < per_minute
            });
            return Some(frees_one.map_or(Limits::WINDOW, |(until, _)| Limits::WINDOW.min(*until - now)));
        }
        self.spent += 1;
        match self.groups.back_mut() {
            Some((until, count)) if *until >= now + Limits::WINDOW => *count += 1,
            _ => self.groups.push_back((now + Limits::WINDOW + GRAIN, 1)),
        }
        None
    }
}
