//! Failed partitions, read as dead letters.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use futures_util::FutureExt;
use serde::Serialize;
use uuid::Uuid;

use super::{LONGEST_CAUSE, MOST_IDS, ask_each, namespaces};
use crate::base::clock::Timestamp;
use crate::base::page::{Page, Paging};
use crate::base::{Result, text};
use crate::chronicle::{FailedPartition, Namespace, Store};
use crate::health::{Coverage, Place};
use crate::tools::Call;
use crate::tools::chronicle::FailureItem;
use crate::tools::triage::Listing;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Letter {
    tenant_id: String,
    #[serde(flatten)]
    failure: FailureItem,
}

/// The failed partitions of one observer in one namespace.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Group {
    tenant_id: String,
    observer_id: String,
    count: usize,
    /// The commonest of their latest causes.
    exception_message: Option<String>,
    distinct_causes: usize,
    newest: Option<Timestamp>,
    /// The first few.
    ids: Vec<Uuid>,
}

/// Each failed partition, with its namespace.
pub struct Failed {
    all: Vec<(String, FailedPartition)>,
    coverage: Coverage,
}

impl Failed {
    pub async fn read(store: &Store<'_>, place: &Place, observer_id: Option<&str>) -> Result<Self> {
        let namespaces = namespaces(store, place).await?;
        let mut all = Vec::new();
        let keep = |namespace: &Namespace, failures: Vec<FailedPartition>| {
            all.extend(failures.into_iter().map(|failure| (namespace.name().to_owned(), failure)));
        };
        let coverage =
            ask_each(&namespaces, |namespace| namespace.failed_partitions(observer_id).boxed(), keep).await?;
        if let (Some(id), Some(namespace), true) = (observer_id, namespaces.first(), all.is_empty()) {
            namespace.observer(id).await?;
        }
        Ok(Self { all, coverage })
    }

    pub fn list(self, id: Option<Uuid>, paging: &Paging, call: &Call) -> Result<Listing> {
        let wanted = self.all.into_iter().filter(|(_, failure)| id.is_none_or(|id| failure.id == id));
        let key =
            |(tenant, failure): &(String, FailedPartition)| (tenant.clone(), failure.observer_id.clone(), failure.id);
        let show = |(tenant_id, failure): (String, FailedPartition)| Letter { tenant_id, failure: failure.into() };
        let page = Page::of(wanted, key, show, paging, &Listing::room(call))?;
        Ok(Listing::new(page, self.coverage).noting("explain_failed_partition shows one's event and stack."))
    }

    /// Also gives the number of failed partitions in all groups.
    pub fn summarize(self, paging: &Paging, call: &Call) -> Result<(Listing, u64)> {
        let mut by_observer = BTreeMap::<(&String, &String), Vec<&FailedPartition>>::new();
        for (tenant, failure) in &self.all {
            by_observer.entry((tenant, &failure.observer_id)).or_default().push(failure);
        }
        let groups =
            by_observer.into_iter().map(|((tenant, observer), failures)| Group::of(tenant, observer, &failures));
        let key = |group: &Group| (Reverse(group.count), group.tenant_id.clone(), group.observer_id.clone());
        let page = Page::of(groups, key, |group| group, paging, &Listing::room(call))?;
        Ok((Listing::new(page, self.coverage), self.all.len() as u64))
    }
}

impl Group {
    fn of(tenant_id: &str, observer_id: &str, failures: &[&FailedPartition]) -> Self {
        let mut causes = BTreeMap::<String, (usize, Option<Timestamp>)>::new();
        for failure in failures {
            let Some(cause) = failure.latest_cause(usize::MAX) else { continue };
            let (count, newest) = causes.entry(cause).or_default();
            (*count, *newest) = (*count + 1, failure.last_failed().max(*newest));
        }
        let commonest = causes.iter().max_by_key(|(_, count_then_time)| **count_then_time);
        Self {
            tenant_id: tenant_id.to_owned(),
            observer_id: observer_id.to_owned(),
            count: failures.len(),
            exception_message: commonest.map(|(cause, _)| text::clip(cause, LONGEST_CAUSE).into_owned()),
            distinct_causes: causes.len(),
            newest: failures.iter().filter_map(|failure| failure.last_failed()).max(),
            ids: failures.iter().take(MOST_IDS).map(|failure| failure.id).collect(),
        }
    }
}
