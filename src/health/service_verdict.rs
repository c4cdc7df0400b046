//! What is wrong with a service: its shards, and all that is not about one shard.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use super::finding::{at_least, counted, spoken};
use super::{
    Backlog, BacklogKind, BlockedReplays, Cause, CollectorTrouble, Condition, DeadLetterGroup, Facts, Finding, Job,
    JobState, Mark, Node, PATIENCE, Place, Silent, Status, TroubledCollectors, judge_marks, judge_shards,
};

/// So many waiting messages are a backlog, however new they are.
const LARGE_BACKLOG: u64 = 1_000;
/// A message that has waited this long is a backlog by itself.
const LONG_WAIT: Duration = Duration::from_secs(300);

#[derive(Clone, Debug)]
pub struct Verdict {
    pub status: Status,
    /// Worst first.
    pub findings: Vec<Finding>,
}

pub fn judge(facts: &Facts) -> Verdict {
    let mut findings: Vec<Finding> = judge_shards(facts).flat_map(|(_, findings)| findings).collect();
    let named: HashSet<&String> = findings.iter().flat_map(|finding| &finding.ids).collect();
    let idle_jobs: Vec<Finding> =
        facts.jobs.iter().filter(|job| !named.contains(&job.id)).filter_map(idle_job).collect();
    findings.extend(idle_jobs);
    findings.extend(judge_marks(facts).map(|(_, finding)| finding));
    findings.extend(nodes(facts));
    findings.extend(dead_letters(facts));
    findings.extend(facts.blocked_replays.iter().map(blocked_replays));
    findings.extend(facts.backlog.iter().filter_map(judge_backlog));
    findings.extend(facts.collectors.iter().map(collectors));
    findings.extend(facts.incidents.iter().cloned());
    findings.extend(facts.coverage.silent.iter().map(no_answer));
    findings.sort_by_key(Finding::rank);
    Verdict { status: findings.first().map_or(Status::Healthy, |worst| worst.severity), findings }
}

fn no_answer(silent: &Silent) -> Finding {
    let evidence = format!("Its state is unknown. {}", silent.reason);
    Finding::new(Status::Unknown, Condition::NoAnswer, &Place::default(), &silent.database, evidence)
}

fn idle_job(job: &Job) -> Option<Finding> {
    let (condition, state) = match job.state {
        JobState::Stopped => (Condition::JobStopped, "was stopped"),
        _ if job.fails_to_end() => (Condition::JobNotEnding, "is Running although complete,"),
        _ => return None,
    };
    let of_shard = job.shard.as_ref().map(|shard| format!(" of {shard}")).unwrap_or_default();
    let evidence = format!("This job{of_shard} {state} at {} of {} steps.", job.steps_done, job.steps_total);
    Some(Finding {
        ids: vec![job.id.clone()],
        ..Finding::new(Status::Degraded, condition, &job.place, &job.id, evidence)
    })
}

impl Node {
    pub fn is_live(&self) -> bool {
        !self.has_left && self.silent_for < PATIENCE
    }
}

fn nodes(facts: &Facts) -> Vec<Finding> {
    let finding = |severity, condition, subject: &str, evidence| {
        Finding::new(severity, condition, &Place::default(), subject, evidence)
    };
    let has_live_daemon = facts.marks.iter().any(Mark::has_live_daemon);
    let Some(freshest) = facts.nodes.iter().min_by_key(|node| node.silent_for) else {
        // A solo node registers nowhere, so only its daemon can show that it runs.
        let silence = facts.marks.iter().filter_map(|mark| mark.daemon_silent_for).min();
        let silence = silence.filter(|_| !has_live_daemon && !facts.shards.is_empty());
        let evidence = silence.map(|silence| {
            format!("No node is registered, and no projection daemon has shown life for {}.", spoken(silence))
        });
        return Vec::from_iter(evidence.map(|text| finding(Status::Unknown, Condition::NoSignOfLife, "nodes", text)));
    };
    if !facts.nodes.iter().any(Node::is_live) {
        let evidence = format!(
            "There is no live node: of {}, the last was heard from {} ago. Start the service.",
            counted(facts.nodes.len() as u64, "registered node"),
            spoken(freshest.silent_for)
        );
        let severity = if has_live_daemon { Status::Degraded } else { Status::Unhealthy };
        return vec![finding(severity, Condition::NoLiveNode, "nodes", evidence)];
    }
    let stale = facts.nodes.iter().filter(|node| !node.is_live()).map(|node| {
        let evidence = format!("The node on {} has been silent for {}.", node.host, spoken(node.silent_for));
        finding(Status::Degraded, Condition::StaleNode, &format!("node {}", node.number), evidence)
    });
    stale.collect()
}

fn dead_letters(facts: &Facts) -> Vec<Finding> {
    let mut by_place = BTreeMap::<&Place, Vec<&DeadLetterGroup>>::new();
    for group in &facts.dead_letters {
        by_place.entry(&group.place).or_default().push(group);
    }
    let only_stale_nodes = !facts.nodes.is_empty() && !facts.nodes.iter().any(Node::is_live);
    let mut findings = Vec::new();
    for (place, groups) in by_place {
        let Some(largest) = groups.iter().max_by_key(|group| group.count) else { continue };
        let (count, flagged) = groups.iter().fold((0, 0), |sums, group| (sums.0 + group.count, sums.1 + group.flagged));
        let is_floor = groups.iter().any(|group| group.count_is_floor);
        let finding = |condition, size, evidence| Finding {
            size,
            ..Finding::new(Status::Degraded, condition, place, "dead letters", evidence)
        };
        if flagged > 0 && only_stale_nodes {
            let evidence = format!("{flagged} flagged for replay and waiting, with no live node to run them.");
            findings.push(finding(Condition::ReplayWaiting, flagged, evidence));
        }
        let of_them = if flagged > 0 { format!(", {flagged} flagged for replay") } else { String::new() };
        let evidence = format!(
            "It holds {}{}{of_them}. The largest group is {} of {}.",
            at_least(is_floor),
            counted(count, "dead letter"),
            largest.count,
            largest.message_type
        );
        let message = largest.sample_message.clone().unwrap_or_default();
        let cause = Some(Cause { exception_type: largest.exception_type.clone(), message });
        let newest = groups.iter().filter_map(|group| group.newest).max();
        let latest = newest.map(|time| time.unix_millis().unsigned_abs());
        findings.push(Finding { cause, latest, ..finding(Condition::DeadLetters, count, evidence) });
    }
    findings
}

fn blocked_replays(blocked: &BlockedReplays) -> Finding {
    let evidence = blocked.reason.clone();
    let finding = Finding::new(Status::Unhealthy, Condition::ReplaysBlocked, &blocked.place, "dead letters", evidence);
    Finding { ids: blocked.ids.clone(), ..finding }
}

/// A finding if these messages are many, old, or owned by no live node.
pub fn judge_backlog(backlog: &Backlog) -> Option<Finding> {
    let (kind, patience, advice) = match backlog.kind {
        BacklogKind::Scheduled => return None,
        BacklogKind::Inbox => ("inbox", LONG_WAIT, "Its listener may be stopped, or its handlers slow."),
        BacklogKind::Outbox => ("outbox", LONG_WAIT, "Its destination may be unreachable."),
        BacklogKind::Queue => ("queue", LONG_WAIT, "Check that a running service listens to this queue."),
        BacklogKind::Overdue => ("overdue", PATIENCE, "Only a live node releases scheduled messages."),
    };
    let long_wait = backlog.oldest.filter(|oldest| *oldest >= patience);
    if backlog.count < LARGE_BACKLOG && backlog.orphaned == 0 && long_wait.is_none() {
        return None;
    }
    let mut evidence =
        format!("It has {}{} waiting", at_least(backlog.count_is_floor), counted(backlog.count, "message"));
    evidence.extend(backlog.oldest.map(|oldest| format!(", the oldest for {}", spoken(oldest))));
    evidence.extend((backlog.orphaned > 0).then(|| format!(", {} owned by a node that is gone", backlog.orphaned)));
    evidence.extend([". ", advice]);
    let subject = format!("{kind} {}", backlog.name);
    let finding = Finding::new(Status::Degraded, Condition::Backlog, &backlog.place, subject.trim_end(), evidence);
    Some(Finding { size: backlog.count, ..finding })
}

fn collectors(troubled: &TroubledCollectors) -> Finding {
    let (severity, condition, trouble) = match troubled.trouble {
        CollectorTrouble::Unhealthy => (Status::Unhealthy, Condition::CollectorsUnhealthy, "Reported as unhealthy"),
        CollectorTrouble::Degraded => (Status::Degraded, Condition::CollectorsDegraded, "A component is failing"),
        CollectorTrouble::Disconnected => (Status::Degraded, Condition::CollectorsDisconnected, "Disconnected"),
        CollectorTrouble::ConfigurationFailed => {
            (Status::Degraded, Condition::ConfigurationFailed, "Failed to take a configuration")
        }
    };
    let mut evidence = format!("{trouble}: {}.", counted(troubled.count, "collector"));
    evidence.extend(troubled.reported.as_ref().map(|reported| format!(" One says: {reported}")));
    let finding = Finding::new(severity, condition, &Place::tenant(&troubled.environment), "collectors", evidence);
    Finding { ids: troubled.instance_ids.clone(), size: troubled.count, ..finding }
}
