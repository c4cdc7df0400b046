//! Observers, failed partitions, jobs, recommendations and incidents.

use prost::Message;
use uuid::Uuid;

use super::{Answer, Router, Server, failed, repeated, thrown};
use crate::chronicle::wire::{
    Client, Empty, FailedPartition, FailedPartitionsRequest, FailureKind, ItemRef, List, Observer, ObserverKind,
    ObserverOwner, ObserverRef, Query, Recommendation, ReplayReply, RetryReply, RunningState, Scope, Validation,
    Verdict, rpc, v19,
};
use crate::demo::chronicle::{EVENT_LOG, Namespace, Release, ago, observer};

pub fn route(router: &mut Router) {
    router.on_raw(rpc::OBSERVERS, observers);
    router.on(rpc::OBSERVER, start_observer);
    router.on(rpc::OBSERVER_CLIENTS, |server, request| clients(&start_observer(server, request)));
    router.on(rpc::FAILED_PARTITIONS, failures);
    router
        .on(rpc::REPLAY, |server, to| ReplayReply { job_id: target(server, &to).replay(&to.observer_id).to_string() });
    router.on(rpc::REPLAY_PARTITION, |server, to| {
        target(server, &to).replay_partition(&to.observer_id);
        Empty {}
    });
    router.on(rpc::RETRY_PARTITION, |server, to| {
        let outcome = target(server, &to).retry(&to.observer_id, &to.partition);
        if server.release == Release::V16 { RetryReply::default() } else { RetryReply { outcome: outcome.into() } }
    });
    router.on(rpc::CLEAR_QUARANTINE, |server, to| {
        target(server, &to).clear_quarantine(&to.observer_id);
        Empty {}
    });

    router.on_raw(rpc::JOBS, |server, scope| {
        Ok(repeated(6, server.find(&scope.event_store, &scope.namespace).iter().flat_map(|found| &found.jobs)))
    });
    router.on(rpc::JOB_STEPS, |server, job| {
        let steps = server.find(&job.event_store, &job.namespace).and_then(|found| found.steps.get(&id(&job)));
        Query { data: steps.cloned().unwrap_or_default() }
    });
    router.on(rpc::STOP_JOB, |server, job| job_command(server, &job, Namespace::stop_job));
    router.on(rpc::RESUME_JOB, |server, job| job_command(server, &job, Namespace::resume_job));
    router.on(rpc::DELETE_JOB, |server, job| job_command(server, &job, Namespace::delete_job));

    if router.server.release == Release::V16 {
        router.on(rpc::RECOMMENDATIONS_16, |server, scope| List { items: recommendations(server, &scope) });
        router.on_raw(rpc::PERFORM_RECOMMENDATION_16, |server, item| bare(perform(server, &item)));
        router.on_raw(rpc::IGNORE_RECOMMENDATION_16, |server, item| bare(take(server, &item).map(drop)));
    } else {
        router.on(rpc::RECOMMENDATIONS_19, |server, scope| Query { data: recommendations(server, &scope) });
        router.on(rpc::PERFORM_RECOMMENDATION_19, |server, item| enveloped(perform(server, &item)));
        router.on(rpc::IGNORE_RECOMMENDATION_19, |server, item| enveloped(take(server, &item).map(drop)));
    }
    if router.server.release == Release::V19 {
        router.on(rpc::INCIDENTS_19, incidents);
    }
}

/// Observers are listed for the whole store, and never as subscribed.
fn observers(server: &mut Server, scope: Scope) -> Answer {
    let store = server.store(&scope.event_store);
    let ran = store.namespaces.get(&scope.namespace).map(|namespace| &namespace.observers);
    let never_ran = store.observers.iter().filter(|observer| !ran.is_some_and(|ran| ran.contains_key(&observer.id)));
    Ok(repeated(1, never_ran.chain(ran.into_iter().flat_map(|ran| ran.values()))))
}

/// Asking about an observer starts it, and one that never ran here is listed as Disconnected from then on.
fn start_observer(server: &mut Server, request: ObserverRef) -> Observer {
    let ObserverRef { event_store, namespace, observer_id: id, event_sequence_id: sequence, .. } = &request;
    let sequence = if sequence.is_empty() { EVENT_LOG } else { sequence };
    if let Some(ran) = target(server, &request).observers.get(id).filter(|ran| ran.event_sequence_id == sequence) {
        return Observer { is_subscribed: ran.running_state() != RunningState::Disconnected, ..ran.clone() };
    }
    server.world.side_effects.push(format!("started {id} on {sequence} in {namespace}, where it never ran"));
    let known = server.store(event_store).observers.iter().find(|known| known.id == *id).cloned();
    let mut started = known.clone().unwrap_or_else(|| observer(id, ObserverKind::Unknown, &[]));
    started.set_running_state(RunningState::Disconnected);
    if known.is_some() {
        target(server, &request).observers.entry(id.clone()).or_insert(started.clone());
    }
    started
}

/// A projection runs inside the server, and so has no client.
fn clients(observer: &Observer) -> List<Client> {
    let client = (observer.is_subscribed && observer.owner() == ObserverOwner::Client).then(|| Client {
        connection_id: Uuid::from_u128(0xc11e).to_string(),
        version: "1.0.0".to_owned(),
        last_seen: Some(ago(1)),
        is_running_with_debugger: false,
        process_id: 7,
        machine_name: "simulated-host".to_owned(),
        client_type: ".NET".to_owned(),
    });
    List { items: client.into_iter().collect() }
}

fn failures(server: &mut Server, request: FailedPartitionsRequest) -> List<FailedPartition> {
    let release = server.release;
    let mut items = server.activate(&request.event_store, &request.namespace).failures.clone();
    items.retain(|failure| request.observer_id.is_empty() || failure.observer_id == request.observer_id);
    for failure in items.iter_mut().filter(|_| release == Release::V16) {
        (failure.is_resolved, failure.is_quarantined) = (false, false);
        failure.attempts.iter_mut().for_each(|attempt| attempt.set_kind(FailureKind::Unknown));
    }
    List { items }
}

fn target<'a>(server: &'a mut Server, observer: &ObserverRef) -> &'a mut Namespace {
    server.activate(&observer.event_store, &observer.namespace)
}

fn id(item: &ItemRef) -> Uuid {
    item.id.unwrap_or_default().into()
}

fn job_command(server: &mut Server, job: &ItemRef, command: fn(&mut Namespace, Uuid)) -> Verdict {
    if id(job).is_nil() {
        let validation_results = vec![Validation { message: "A job id is needed.".to_owned() }];
        return Verdict { validation_results, ..Default::default() };
    }
    command(server.activate(&job.event_store, &job.namespace), id(job));
    Verdict::default()
}

fn recommendations(server: &mut Server, scope: &Scope) -> Vec<Recommendation> {
    let found = server.find(&scope.event_store, &scope.namespace);
    found.iter().flat_map(|found| &found.recommendations).map(|(recommendation, _)| recommendation.clone()).collect()
}

fn take(server: &mut Server, item: &ItemRef) -> Result<String, String> {
    let observer = server.activate(&item.event_store, &item.namespace).take_recommendation(id(item));
    observer.ok_or_else(|| format!("UnknownRecommendation: {}", id(item)))
}

fn perform(server: &mut Server, item: &ItemRef) -> Result<(), String> {
    let observer = take(server, item)?;
    server.activate(&item.event_store, &item.namespace).replay(&observer);
    Ok(())
}

fn bare(outcome: Result<(), String>) -> Answer {
    outcome.map(|()| Empty {}.encode_to_vec()).map_err(|exception| thrown(&exception))
}

fn enveloped(outcome: Result<(), String>) -> Verdict {
    outcome.map_or_else(|exception| failed(&exception), |()| Verdict::default())
}

fn incidents(server: &mut Server, request: v19::IncidentsRequest) -> Query<v19::Incidents> {
    let mut all = Vec::new();
    let namespaces = server.store(&request.event_store).namespaces.iter();
    for (name, namespace) in namespaces.filter(|(name, _)| request.namespace.is_empty() || **name == request.namespace)
    {
        all.extend(namespace.failures.iter().map(|failure| incident(&request.event_store, name, failure)));
        all.extend(namespace.incidents.iter().cloned());
    }
    let limit = request.limit.unwrap_or(100).clamp(1, 500) as usize;
    let next = (all.len() > limit).then(v19::IncidentCursor::default);
    let items = all.into_iter().take(limit).collect();
    Query { data: vec![v19::Incidents { status: v19::Readiness::Ready.into(), items, next }] }
}

fn incident(store: &str, namespace: &str, failure: &FailedPartition) -> v19::Incident {
    let [first, last] =
        [failure.attempts.first(), failure.attempts.last()].map(|attempt| attempt.cloned().unwrap_or_default());
    v19::Incident {
        id: failure.id,
        target: Some(ObserverRef {
            event_store: store.to_owned(),
            namespace: namespace.to_owned(),
            observer_id: failure.observer_id.clone(),
            event_sequence_id: EVENT_LOG.to_owned(),
            partition: failure.partition.clone(),
        }),
        condition: "PartitionFailing".to_owned(),
        severity: v19::Severity::Critical.into(),
        raised_at: first.occurred.clone(),
        last_changed_at: last.occurred.clone(),
        evidence: Some(v19::Evidence {
            attempt_count: failure.attempts.len() as i32,
            first_failure: first.occurred,
            last_failure: last.occurred,
            failure_kind: last.kind,
            message: last.messages.last().cloned().unwrap_or_default(),
        }),
    }
}
