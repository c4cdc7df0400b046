//! Chronicle in the words of triage: a store is a service, a namespace a tenant, an observer a shard, and a failed
//! partition a dead letter.

pub mod dead_letters;
mod gather;
mod marks;
pub mod rebuild;
pub mod retry;
mod translate;

use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, stream};

pub use gather::{Inspection, facts, inspect_observer};

use super::service::refuse_on_chronicle;
use super::survey::silence;
use crate::base::{Failure, Result};
use crate::chronicle::{Namespace, Store};
use crate::health::{Coverage, Place};

pub const LONGEST_CAUSE: usize = 500;
/// As many as one change may name by default.
const MOST_IDS: usize = 10;
const NAMESPACES_AT_ONCE: usize = 12;
/// No namespace is asked later than this, so that a store that hangs does not cost a timeout for each dozen.
const LAST_START: Duration = Duration::from_secs(10);

/// The namespace that the place names, or all of them.
pub async fn namespaces<'a>(store: &Store<'a>, place: &Place) -> Result<Vec<Namespace<'a>>> {
    refuse_other_places(place)?;
    match &place.tenant_id {
        Some(name) => Ok(vec![store.clone().namespace(name).await?]),
        None => store.namespaces().await,
    }
}

pub fn refuse_other_places(place: &Place) -> Result<()> {
    refuse_on_chronicle(&[
        ("databaseIdentifier", place.database_identifier.is_some()),
        ("storeUri", place.store_uri.is_some()),
    ])
}

/// Asks every namespace, and hands over each answer as it comes. One that is silent goes into the coverage, unless
/// all are.
pub async fn ask_each<'n, 'a, T: Send>(
    namespaces: &'n [Namespace<'a>],
    question: impl Fn(&'n Namespace<'a>) -> BoxFuture<'n, Result<T>>,
    mut take: impl FnMut(&'n Namespace<'a>, T),
) -> Result<Coverage> {
    let started = Instant::now();
    let ask = |namespace| {
        let reply = question(namespace);
        let too_late = || Failure::timeout("Chronicle was too slow for every namespace to be asked. Name this one.");
        async move { (namespace, if started.elapsed() < LAST_START { reply.await } else { Err(too_late()) }) }.boxed()
    };
    let mut replies = stream::iter(namespaces.iter().map(ask).collect::<Vec<_>>()).buffer_unordered(NAMESPACES_AT_ONCE);
    let (mut coverage, mut first_failure) = (Coverage::default(), None);
    while let Some((namespace, reply)) = replies.next().await {
        match reply {
            Ok(answer) => {
                coverage.absorb(Coverage::one());
                take(namespace, answer);
            }
            Err(failure) => {
                coverage.absorb(silence(namespace.name(), &failure));
                first_failure.get_or_insert(failure);
            }
        }
    }
    coverage.silent.sort_by(|one, other| one.database.cmp(&other.database));
    first_failure.filter(|_| coverage.answered() == 0).map_or(Ok(coverage), Err)
}
