//! What is wrong with one shard.

use std::collections::HashMap;
use std::time::Duration;

use super::finding::{counted, spoken};
use super::{
    Condition, Facts, Failures, Finding, Job, JobKind, JobState, Movement, PATIENCE, Place, Shard, ShardState, Status,
};

/// A gap from which a shard is worth a mention, even while it moves.
const FAR_BEHIND: u64 = 1_000;

/// A replay this old may be stuck, which one look cannot tell.
const LONG_REPLAY: Duration = Duration::from_secs(600);

/// Each shard with its findings, worst first.
pub fn judge_shards(facts: &Facts) -> impl Iterator<Item = (&Shard, Vec<Finding>)> {
    let mut jobs = HashMap::<(&Place, &str), Vec<&Job>>::new();
    for job in &facts.jobs {
        if let Some(shard) = &job.shard {
            jobs.entry((&job.place, shard)).or_default().push(job);
        }
    }
    facts.shards.iter().map(move |shard| {
        let own_jobs = jobs.get(&(&shard.place, shard.name.as_str())).map_or(&[][..], Vec::as_slice);
        let findings = [progress(shard, own_jobs), failed_partitions(shard), skipped(shard)];
        let mut findings: Vec<Finding> = findings.into_iter().flatten().collect();
        findings.sort_by_key(Finding::rank);
        (shard, findings)
    })
}

impl Job {
    fn steps(&self) -> String {
        format!("{} of {} steps", self.steps_done, self.steps_total)
    }

    /// A job that has just done its last step needs a moment to end.
    pub(super) fn fails_to_end(&self) -> bool {
        self.state == JobState::RunningThoughComplete && self.age.is_none_or(|age| age >= PATIENCE)
    }
}

impl Shard {
    pub fn is_behind(&self) -> bool {
        self.gap.is_some_and(|gap| gap > 0)
    }

    /// It has never run here, and nothing is meant for it.
    pub fn is_idle(&self) -> bool {
        self.state == ShardState::NeverRan && !self.is_behind() && self.failed_partitions.is_none()
    }

    pub fn is_moving(&self) -> bool {
        matches!(self.movement, Movement::LastMoved(ago) if ago < PATIENCE)
    }

    /// Having seen it behind, at this position, that long ago shows this as well as an event's age does.
    fn has_waited_long(&self) -> bool {
        self.waiting_for >= Some(PATIENCE)
            || matches!(self.movement, Movement::NoneSeenFor(watched) if watched >= PATIENCE)
    }

    /// It should be running, has events that are not known to be new, and has not been seen to move.
    pub fn looks_stalled(&self) -> bool {
        matches!(self.state, ShardState::Running | ShardState::Unknown)
            && self.is_behind()
            && !self.is_moving()
            && (self.waiting_for.is_none() || self.has_waited_long())
    }

    fn finding(&self, severity: Status, condition: Condition, evidence: String) -> Finding {
        Finding {
            projection: Some(self.projection.clone()),
            size: self.gap.unwrap_or(0),
            ..Finding::new(severity, condition, &self.place, &self.name, evidence)
        }
    }

    fn distance(&self) -> String {
        match (self.gap, self.waiting_for) {
            (None, _) => "How far it is behind is unknown.".to_owned(),
            (Some(0), _) => "No event waits for it yet.".to_owned(),
            (Some(gap), None) => format!("It is {} behind.", counted(gap, "sequence number")),
            (Some(gap), Some(waited)) => {
                let gap = counted(gap, "sequence number");
                format!("It is {gap} behind, and an event has waited {}.", spoken(waited))
            }
        }
    }
}

fn progress(shard: &Shard, jobs: &[&Job]) -> Option<Finding> {
    let because = |severity, condition, reason: &str| {
        Some(shard.finding(severity, condition, format!("{reason} {}", shard.distance())))
    };
    let while_events_wait =
        if shard.is_behind() && shard.has_waited_long() { Status::Unhealthy } else { Status::Degraded };
    match shard.state {
        ShardState::Quarantined => Some(quarantined(shard)),
        ShardState::Halted => Some(halted(shard)),
        ShardState::Replaying => Some(held_by_job(shard, jobs).unwrap_or_else(|| replaying(shard, jobs))),
        ShardState::Disconnected => {
            because(while_events_wait, Condition::Disconnected, "No client runs it: start the service that hosts it.")
        }
        ShardState::Stopped => because(while_events_wait, Condition::Stopped, "It is stopped, and nobody paused it."),
        ShardState::Paused => because(Status::Degraded, Condition::Paused, "It was paused."),
        ShardState::NeverRan | ShardState::Retired if !shard.is_behind() => None,
        ShardState::NeverRan => because(Status::Degraded, Condition::NeverRan, "It has never run for this tenant."),
        ShardState::Retired => because(
            Status::Degraded,
            Condition::Retired,
            "No live node runs or offers it. If it was removed from the service, eject_projection deletes its row; but a \
             member of a composite projection looks the same, and ejecting one doubles its data.",
        ),
        ShardState::Running | ShardState::Unknown => match shard.gap {
            None => because(Status::Unknown, Condition::Unmeasurable, "There is no mark to measure it against."),
            Some(0) => None,
            Some(_) => held_by_job(shard, jobs).or_else(|| lagging(shard, jobs)),
        },
    }
}

fn quarantined(shard: &Shard) -> Finding {
    let failures = shard.failed_partitions.as_ref();
    let after = failures.map(|failed| format!(" after {} failed", counted(failed.count, "partition")));
    let mut evidence = format!(
        "Quarantined{}: it handles nothing, and ignores retries until that is cleared. {}",
        after.unwrap_or_default(),
        shard.distance()
    );
    evidence.extend(failures.and_then(|failed| several_causes(failed)));
    Finding {
        cause: failures.and_then(|failed| failed.cause.clone()),
        ids: failures.map(|failed| failed.ids.clone()).unwrap_or_default(),
        ..shard.finding(Status::Unhealthy, Condition::Quarantined, evidence)
    }
}

fn halted(shard: &Shard) -> Finding {
    let halt = shard.halt.clone().unwrap_or_default();
    let category = halt.category.map(|category| format!(" ({category})")).unwrap_or_default();
    let event = halt.event_sequence.map(|sequence| format!(" at event {sequence}")).unwrap_or_default();
    let of_type = halt.event_type.map(|name| format!(" of type {name}")).unwrap_or_default();
    let evidence = format!("An error{category} halted it{event}{of_type}, and it is not retried. {}", shard.distance());
    Finding {
        cause: halt.cause,
        latest: halt.event_sequence,
        ..shard.finding(Status::Unhealthy, Condition::Halted, evidence)
    }
}

/// A replay or catch-up that will not end by itself.
fn held_by_job(shard: &Shard, jobs: &[&Job]) -> Option<Finding> {
    let is_replaying = shard.state == ShardState::Replaying;
    jobs.iter().find_map(|job| {
        let (condition, evidence) = match (job.kind, job.state) {
            (JobKind::Replay, JobState::Stopped) if is_replaying => (
                Condition::ReplayStopped,
                format!(
                    "Its replay, job {}, was stopped at {}. It stays Replaying and handles no new event, and its read \
                     model, if it has one, is empty.",
                    job.id,
                    job.steps()
                ),
            ),
            (JobKind::CatchUp, JobState::Stopped) if shard.looks_stalled() => (
                Condition::ReplayStopped,
                format!("Its catch-up, job {}, was stopped at {}. {}", job.id, job.steps(), shard.distance()),
            ),
            (_, JobState::RunningThoughComplete) if shard.looks_stalled() || is_replaying && job.fails_to_end() => (
                Condition::HeldByJob,
                format!("Job {} is Running although complete, and holds it back. {}", job.id, shard.distance()),
            ),
            _ => return None,
        };
        Some(Finding { ids: vec![job.id.clone()], ..shard.finding(Status::Unhealthy, condition, evidence) })
    })
}

fn replaying(shard: &Shard, jobs: &[&Job]) -> Finding {
    let replays = || jobs.iter().filter(|job| job.kind == JobKind::Replay);
    let job = replays().find(|job| job.state != JobState::Failed).or_else(|| replays().next_back());
    let (severity, how) = match job {
        Some(job) if job.state == JobState::Failed => (Status::Unhealthy, format!("but job {} has failed", job.id)),
        Some(job) => {
            let time = job.age.map(|age| format!(" in {}", spoken(age))).unwrap_or_default();
            (Status::Degraded, format!("and job {} has done {}{time}", job.id, job.steps()))
        }
        None => (Status::Degraded, "but no replay job is listed for it".to_owned()),
    };
    let mut evidence = format!("It is replaying, {how}. It handles no new event meanwhile.");
    if job.is_some_and(|job| job.state == JobState::Running && job.age >= Some(LONG_REPLAY)) {
        evidence += " If a later look shows no more steps, it is stuck: try stop_job, then resume_job.";
    }
    Finding {
        ids: job.map(|job| job.id.clone()).into_iter().collect(),
        ..shard.finding(severity, Condition::Replaying, evidence)
    }
}

fn lagging(shard: &Shard, jobs: &[&Job]) -> Option<Finding> {
    let distance = shard.distance();
    if !shard.looks_stalled() {
        let is_far_behind = shard.gap >= Some(FAR_BEHIND) || shard.has_waited_long();
        let reason = if shard.is_moving() { "It is moving." } else { "The events that it lacks are new." };
        return is_far_behind
            .then(|| shard.finding(Status::Degraded, Condition::CatchingUp, format!("{reason} {distance}")));
    }
    // A catch-up keeps its own positions, so the observer's stand still until it ends.
    if let Some(job) = jobs.iter().find(|job| job.kind == JobKind::CatchUp && job.state == JobState::Running) {
        let evidence = format!("Job {} is catching it up, and has done {}. {distance}", job.id, job.steps());
        return Some(shard.finding(Status::Degraded, Condition::CatchingUp, evidence));
    }
    let (still_for, reason) = match shard.movement {
        Movement::LastMoved(ago) => (ago, format!("It has not moved for {}.", spoken(ago))),
        Movement::NoneSeenFor(watched) => (watched, format!("It did not move while watched for {}.", spoken(watched))),
        Movement::Unknown => (Duration::ZERO, "It has not been seen to move.".to_owned()),
    };
    let severity = if still_for >= PATIENCE && shard.has_waited_long() { Status::Unhealthy } else { Status::Degraded };
    Some(shard.finding(severity, Condition::Stalled, format!("{reason} {distance}")))
}

fn failed_partitions(shard: &Shard) -> Option<Finding> {
    // A quarantine's finding covers them, since no retry works before it is cleared.
    let failed = shard.failed_partitions.as_ref().filter(|_| shard.state != ShardState::Quarantined)?;
    let mut evidence = format!(
        "{} failed{}. A failed partition handles no event until a retry succeeds.",
        counted(failed.count, "partition"),
        latest(failed)
    );
    evidence.extend(several_causes(failed));
    let named = failed.ids.len();
    evidence.extend((failed.count > named as u64).then(|| format!(" The repair names only the latest {named}.")));
    Some(of_failures(failed, shard.finding(Status::Unhealthy, Condition::FailedPartitions, evidence)))
}

fn skipped(shard: &Shard) -> Option<Finding> {
    let skipped = shard.skipped.as_ref().filter(|skipped| skipped.count > 0)?;
    let evidence = format!(
        "It skipped {} that it could not apply{}, so its data is wrong whatever its lag. Mend the cause, then rebuild it \
         in the service's project: `{}`",
        counted(skipped.count, "event"),
        latest(skipped),
        rebuild_command(&shard.projection)
    );
    Some(of_failures(skipped, shard.finding(Status::Degraded, Condition::SkippedEvents, evidence)))
}

/// For Marten, where a rebuild runs the projection's own code.
pub fn rebuild_command(projection: &str) -> String {
    // Somebody will paste this into a shell.
    let is_plain = |name: &&str| {
        name.starts_with(char::is_alphabetic) && name.chars().all(|it| it.is_alphanumeric() || "._-".contains(it))
    };
    let name = projection.split(':').next().filter(is_plain).unwrap_or("NAME");
    format!("dotnet run -- projections rebuild -p {name}")
}

/// One that has passed can hide one that has not.
fn several_causes(failures: &Failures) -> Option<String> {
    (failures.other_causes > 0)
        .then(|| format!(" There are {} different causes, and only the latest is quoted.", failures.other_causes + 1))
}

fn latest(failures: &Failures) -> String {
    failures.event_sequence.map(|sequence| format!(", most recently at event {sequence}")).unwrap_or_default()
}

fn of_failures(failures: &Failures, finding: Finding) -> Finding {
    Finding {
        cause: failures.cause.clone(),
        ids: failures.ids.clone(),
        size: failures.count,
        latest: failures.event_sequence,
        ..finding
    }
}
