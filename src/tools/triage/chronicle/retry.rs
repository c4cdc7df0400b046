//! Retrying failed partitions. Chronicle acknowledges a retry before it runs, so only its list shows how one went.

use serde::Serialize;
use uuid::Uuid;

use super::LONGEST_CAUSE;
use crate::base::{Code, Failure, Json, Result};
use crate::chronicle::{FailedPartition, Namespace, Observer, RetryOutcome, RunningState};
use crate::gate::Permit;
use crate::settings::Capability;
use crate::tools::chronicle::guid;
use crate::tools::{Call, Plan, Report, observe};

/// In the order of the claim's targets.
pub struct Retries(Vec<(FailedPartition, Observer)>);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Before<'a> {
    id: Uuid,
    observer_id: &'a str,
    partition: &'a str,
    sequence_number: Option<u64>,
}

#[derive(Serialize)]
struct After {
    id: Uuid,
    result: Ending,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
enum Ending {
    Recovered,
    FailedAgain,
    Pending,
    /// Chronicle said that it would not retry it, as after a quarantine that began since the plan.
    Declined,
}

pub async fn plan(namespace: &Namespace<'_>, ids: &[String]) -> Result<Plan<Retries>> {
    let (failures, list) = tokio::try_join!(namespace.failed_partitions(None), namespace.observers())?;
    let observers = list.all()?;
    let mut retries: Vec<(FailedPartition, Observer)> = Vec::new();
    for id in ids {
        let id = guid("Each of ids", id)?;
        let gone = || {
            let advice = "It may have recovered, or be in another namespace: see summarize_dead_letters.";
            Failure::not_found(format!("{} has no failed partition {id}. {advice}", namespace.name()))
        };
        let failure = failures.iter().find(|failure| failure.id == id).ok_or_else(gone)?;
        let observer = observers.iter().find(|observer| observer.id == failure.observer_id);
        let refusal = |why| {
            Failure::refused(format!("Chronicle would ignore a retry of {id}, of {}: {why}", failure.observer_id))
        };
        let observer = observer.ok_or_else(|| refusal("that observer is no longer registered."))?;
        if let Some(why) = obstacle(failure, observer.state) {
            return Err(refusal(why));
        }
        if retries.iter().any(|(earlier, _)| earlier.id == id) {
            return Err(Failure::invalid_argument(format!("ids has {id} twice.")));
        }
        retries.push((failure.clone(), observer.whole()?));
    }
    let before = Json::of(&retries.iter().map(|(failure, _)| Before::from(failure)).collect::<Vec<_>>());
    let effect = "Has each failed partition's observer try the failed event again, and then the events after it.";
    Ok(Plan::new(effect, &before, Retries(retries)))
}

fn obstacle(failure: &FailedPartition, observer: RunningState) -> Option<&'static str> {
    match observer {
        RunningState::Quarantined => Some("the observer is quarantined. Call clear_observer_quarantine first."),
        RunningState::Disconnected => Some("no client is connected to it. Start the service that hosts it first."),
        _ if failure.is_quarantined == Some(true) => {
            Some("the partition is quarantined. An operator must lift that in Chronicle itself.")
        }
        _ => None,
    }
}

pub async fn apply(call: &Call<'_>, permit: Permit, Retries(retries): Retries) -> Result<Report> {
    let chronicle = call.chronicle()?;
    let namespace = chronicle.open(permit.scope()).await?;
    let (mut sent, mut cut_short) = (Vec::new(), None);
    for (target, (failure, observer)) in permit.targets().zip(&retries) {
        match chronicle.retry_partition(target, observer, failure).await {
            Ok(reply) => sent.push((failure, reply)),
            Err(error) if sent.is_empty() => return Err(error),
            Err(error) if error.code() == Code::OutcomeUnknown => {
                return Err(error.with("alreadySent", Vec::from_iter(sent.iter().map(|(it, _)| it.id))));
            }
            // An error would say that nothing was written.
            Err(error) => {
                let (done, all, code) = (sent.len(), retries.len(), error.code());
                cut_short = Some(format!("Only the first {done} of {all} were retried: the next ended in {code}."));
                break;
            }
        }
    }
    Ok(report(call, &namespace, &sent).await.warning(cut_short))
}

async fn report(call: &Call<'_>, namespace: &Namespace<'_>, sent: &[(&FailedPartition, RetryOutcome)]) -> Report {
    let endings = |now: &Vec<FailedPartition>| Vec::from_iter(sent.iter().map(|(it, reply)| ending(it, *reply, now)));
    let has_ended = |now: &Vec<FailedPartition>| endings(now).iter().all(|after| after.result != Ending::Pending);
    let Some(now) = observe(|| namespace.failed_partitions(None), has_ended).await else {
        return Report::accepted("Chronicle took the retry, but could not be read afterwards.", &());
    };
    let mut after = endings(&now);
    if !call.may(Capability::DeadLetters, &namespace.scope()) {
        after.iter_mut().for_each(|after| after.cause = None);
    }
    let count = |ending| after.iter().filter(|after| after.result == ending).count();
    let still_failed = count(Ending::FailedAgain) + count(Ending::Declined);
    let failed_again = (still_failed > 0).then(|| {
        format!("{still_failed} of {} failed again or were declined. Mend the cause before another retry.", after.len())
    });
    match (count(Ending::Pending), count(Ending::Recovered)) {
        (0, 0) => Report::unchanged(failed_again.unwrap_or_default(), &after),
        (0, _) => Report::changed(&after).warning(failed_again),
        _ => Report::accepted("A retry is still running. Call summarize_dead_letters later.", &after)
            .warning(failed_again),
    }
}

/// Goes by the partition, which may have got past this event only to fail on a later one, under a new id.
fn ending(before: &FailedPartition, reply: RetryOutcome, now: &[FailedPartition]) -> After {
    let now = now.iter().find(|it| it.observer_id == before.observer_id && it.partition == before.partition);
    let result = match now {
        None => Ending::Recovered,
        _ if reply != RetryOutcome::Accepted => Ending::Declined,
        Some(now) if now.attempts != before.attempts => Ending::FailedAgain,
        _ => Ending::Pending,
    };
    let cause = now.filter(|_| result == Ending::FailedAgain).and_then(|now| now.latest_cause(LONGEST_CAUSE));
    After { id: before.id, result, cause }
}

impl<'a> From<&'a FailedPartition> for Before<'a> {
    fn from(failure: &'a FailedPartition) -> Self {
        let sequence_number = failure.position();
        Self { id: failure.id, observer_id: &failure.observer_id, partition: &failure.partition, sequence_number }
    }
}
