//! The configurations that were pushed, and how each rollout went.

use uuid::Uuid;

use super::MAX_ITEMS;
use super::selection::{Directory, select};
use crate::base::{Failure, Result};
use crate::fleet::api;
use crate::hub::registry::Registry;
use crate::hub::{Hub, config};

pub fn revisions(registry: &Registry, request: &api::RevisionsRequest) -> Result<api::Revisions> {
    let collector_id = request.collector_id.as_deref();
    let mut directory = Directory::new(registry, request.environment.as_deref());
    let id = collector_id.map(|id| Uuid::try_parse(id).or_else(|_| directory.find(id).map(|found| found.id)));
    let collector_id = id.transpose()?.map(|id| id.to_string());
    let query = api::RevisionsRequest { collector_id, limit: MAX_ITEMS.min(request.limit), ..request.clone() };
    let items = registry.store.revisions(&query)?;
    let ever = api::RevisionsRequest { before: None, since_unix_millis: None, limit: 1, ..query.clone() };
    if items.is_empty() && registry.store.revisions(&ever)?.is_empty() {
        // History outlives its collectors, so names are doubted only when it has nothing for them.
        let ids = query.collector_id.into_iter().collect();
        select(registry, &api::Selection { environment: query.environment, ids, ..Default::default() })?;
    }
    Ok(api::Revisions { items })
}

pub fn revision(hub: &Hub, number: u64) -> Result<api::RevisionDetail> {
    let registry = hub.registry.lock();
    let unknown = || Failure::not_found(format!("There is no revision {number}. config_history_list gives them."));
    let revision = registry.store.revision(number)?.ok_or_else(unknown)?;
    let (steps, body) = (registry.store.steps(number)?, registry.store.body(number)?);
    drop(registry);
    let steps = steps.into_iter().map(|step| api::Step {
        collector: Some(api::Member { id: step.collector.to_string(), name: step.name }),
        state: step.phase.to_string(),
        previous_revision: step.previous,
        failure: step.failure,
    });
    Ok(api::RevisionDetail {
        revision: Some(revision),
        steps: steps.collect(),
        config: config::display(&body),
        watch_seconds: hub.timing.watch.as_secs(),
    })
}
