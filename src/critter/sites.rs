//! From the place that a call names to the databases and stores that it concerns, and the asking of them all.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use tokio::time::{Instant, timeout_at};

use super::Service;
use super::directory::{Directory, Entry};
use super::layout::{Store, StoreKind};
use super::postgres::is_silence;
use super::site::Site;
use crate::base::{Code, Failure, Result, names};
use crate::health::{Coverage, Place, Silent};

const MOST_ASKED_AT_ONCE: usize = 12;

/// What a call is about. The main database may hold a tenant's messages even if the tenant has a database.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Events,
    Documents,
    Messages,
    Everything,
}

pub struct Sites<'a> {
    service: &'a Service,
    place: Place,
    pub open: Vec<Site>,
    /// The databases that did not answer.
    failed: Vec<(String, Failure)>,
}

impl Service {
    /// Looks a second time before it says that something is not there.
    pub(super) async fn sites(&self, place: &Place, subject: Subject) -> Result<Sites<'_>> {
        match self.find_sites(place, subject).await {
            Err(failure) if !is_silence(&failure) => {
                self.forget();
                self.find_sites(place, subject).await
            }
            found => found,
        }
    }

    async fn find_sites(&self, place: &Place, subject: Subject) -> Result<Sites<'_>> {
        let directory = self.directory().await;
        let failed = unreachable_tenants(&directory, place);
        let mut sites = Sites { service: self, place: place.clone(), open: Vec::new(), failed };
        let mut entries = entries_at(&directory, place, subject)?;
        let is_main = |entry: &&Entry| Arc::ptr_eq(&entry.database, &self.main);
        match directory.unread.as_ref().filter(|_| entries.is_empty() || entries.iter().any(is_main)) {
            Some(failure) if failure.code() == Code::BackendDenied => {
                sites.failed.push(("the tenant table".into(), failure.clone()))
            }
            // The main database has just failed, and asking it again would double the wait.
            Some(failure) => {
                entries.retain(|entry| !is_main(entry));
                sites.failed.push((self.main.address().database.clone(), failure.clone()));
            }
            None => {}
        }
        let opened = entries.iter().map(|entry| Site::open(entry, &directory, place).boxed()).collect();
        for (entry, site) in entries.iter().zip(self.together(opened).await) {
            match site {
                Ok(site) => sites.open.push(site),
                Err(failure) => sites.failed.push((entry.label(), failure)),
            }
        }
        if sites.failed.is_empty() {
            sites.check_holds(subject)?;
        }
        Ok(sites)
    }

    /// Answers in the order of the questions. However many databases hang, it ends when two in a row would have.
    async fn together<T: Send>(&self, questions: Vec<BoxFuture<'_, Result<T>>>) -> Vec<Result<T>> {
        let deadline = Instant::now() + 2 * self.main.timeout().max(Duration::from_secs(5)) + Duration::from_secs(2);
        let late =
            |_| Err(Failure::timeout("Too many databases were slow for this one to be asked in time. Name it alone."));
        let in_time = |question| timeout_at(deadline, question).map(move |answer| answer.unwrap_or_else(late));
        let questions = match <[_; 1]>::try_from(questions) {
            Ok([only]) => return vec![in_time(only).await],
            Err(several) => several,
        };
        let numbered: Vec<_> = questions
            .into_iter()
            .enumerate()
            .map(|(n, question)| in_time(question).map(move |answer| (n, answer)).boxed())
            .collect();
        let mut answers: Vec<_> = stream::iter(numbered).buffer_unordered(MOST_ASKED_AT_ONCE).collect().await;
        answers.sort_unstable_by_key(|(n, _)| *n);
        answers.into_iter().map(|(_, answer)| answer).collect()
    }
}

fn unreachable_tenants(directory: &Directory, place: &Place) -> Vec<(String, Failure)> {
    let is_meant =
        |id: &String| place.database_identifier.is_none() && place.tenant_id.as_ref().is_none_or(|own| own == id);
    let meant = directory.unusable.iter().filter(|(tenant, _)| is_meant(&tenant.id));
    meant.map(|(tenant, failure)| (tenant.id.clone(), failure.clone())).collect()
}

fn entries_at<'a>(directory: &'a Directory, place: &Place, subject: Subject) -> Result<Vec<&'a Entry>> {
    let mut entries: Vec<_> = directory.entries.iter().collect();
    if let Some(tenant) = &place.tenant_id {
        let is_listed = directory.tenants().any(|listed| listed.id == *tenant);
        let asks_unlisted = !is_listed || matches!(subject, Subject::Messages | Subject::Everything);
        let is_main = |entry: &Entry| directory.entries.first().is_some_and(|main| std::ptr::eq(main, entry));
        entries.retain(|entry| entry.lists(tenant) || (asks_unlisted && (entry.tenants.is_empty() || is_main(entry))));
    }
    if let Some(name) = &place.database_identifier {
        let identifiers: Vec<_> = entries.iter().map(|entry| &entry.identifier).collect();
        entries.retain(|entry| entry.is_named(name));
        match entries.len() {
            0 if directory.unread.is_none() => return Err(names::not_found("database", name, identifiers)),
            0 | 1 => {}
            _ => {
                return Err(ambiguous("database", "databaseIdentifier", entries.iter().map(|entry| &entry.identifier)));
            }
        }
    }
    Ok(entries)
}

/// The refusal to guess between two. `choices` are the values that `argument` could have.
pub fn ambiguous(noun: &str, argument: &str, choices: impl IntoIterator<Item = impl serde::Serialize>) -> Failure {
    let choices: Vec<_> = choices.into_iter().take(50).collect();
    Failure::invalid_argument(format!("That fits more than one {noun}. Say which with {argument}: see choices."))
        .with("choices", choices)
}

/// For what was not found, or must be found wherever it is.
pub fn require_all_answered(coverage: &Coverage) -> Result<()> {
    let Some(Silent { database, reason }) = coverage.silent.first() else { return Ok(()) };
    Err(Failure::unavailable(format!("It may be in {database}, which did not answer. {reason}")))
}

impl Sites<'_> {
    /// A list from a service that has no such store would be empty, and misleading.
    fn check_holds(&self, subject: Subject) -> Result<()> {
        let place = &self.place;
        let kinds: &[StoreKind] = match subject {
            Subject::Events | Subject::Documents => &[StoreKind::Events],
            Subject::Messages => &[StoreKind::Messages],
            Subject::Everything => &[StoreKind::Events, StoreKind::Messages],
        };
        let stores = self.open.iter().flat_map(|site| kinds.iter().flat_map(|kind| site.layout.stores(*kind)));
        let stores: Vec<_> = stores.collect();
        if let Some(uri) = place.store_uri.as_ref().filter(|uri| !stores.iter().any(|store| store.is_named(uri))) {
            return Err(names::not_found("store", uri, stores.iter().map(Store::uri).collect::<BTreeSet<_>>()));
        }
        let has_documents = || self.open.iter().any(|site| site.layout.prefixed("mt_doc_").next().is_some());
        if !stores.is_empty() || (matches!(subject, Subject::Documents | Subject::Everything) && has_documents()) {
            return Ok(());
        }
        let listed: Vec<_> = self.service.last_directory().tenants().map(|tenant| tenant.id.clone()).collect();
        if let Some(tenant) = place.tenant_id.as_ref().filter(|tenant| !listed.is_empty() && !listed.contains(tenant)) {
            return Err(names::not_found("tenant", tenant, listed));
        }
        let noun = match subject {
            Subject::Events => StoreKind::Events.noun(),
            Subject::Documents => "Marten tables",
            Subject::Messages => StoreKind::Messages.noun(),
            Subject::Everything => "Marten or Wolverine tables",
        };
        Err(Failure::unsupported(format!(
            "{} has no {noun} there. It creates them on first use; if it has, check its settings with `sluice doctor`.",
            self.service.name()
        )))
    }

    /// Asks every database. One that is silent goes into the coverage, unless all are.
    pub async fn ask<'s, T: Send>(
        &'s self,
        question: impl Fn(&'s Site) -> BoxFuture<'s, Result<T>>,
    ) -> Result<(Vec<T>, Coverage)> {
        let replies = self.service.together(self.open.iter().map(question).collect()).await;
        let (mut answers, mut failed) = (Vec::new(), self.failed.clone());
        for (site, reply) in self.open.iter().zip(replies) {
            match reply {
                Ok(answer) => answers.push(answer),
                Err(failure) => {
                    site.entry.database.forget_layout();
                    if !is_silence(&failure) {
                        return Err(failure);
                    }
                    failed.push((site.entry.label(), failure));
                }
            }
        }
        if let Some((_, failure)) = failed.first() {
            self.service.forget_directory();
            if answers.is_empty() {
                return Err(failure.clone());
            }
        }
        let silent = failed.into_iter().map(|(database, failure)| Silent { database, reason: reason(&failure) });
        Ok((answers, Coverage { announced: self.open.len() + self.failed.len(), silent: silent.collect() }))
    }

    pub async fn confirm_tenant(&self) -> Result<()> {
        Box::pin(self.service.confirm_tenant(&self.place)).await
    }

    pub fn has_lost_main(&self) -> bool {
        self.failed.iter().any(|(name, _)| *name == self.service.main.address().database)
    }

    /// For a read of the main database that was made apart from `ask`.
    pub fn note_loss_of_main(&self, coverage: &mut Coverage, failure: &Failure) {
        let database = self.service.main.address().database.clone();
        if !coverage.silent.iter().any(|silent| silent.database == database) {
            coverage.announced +=
                usize::from(!self.open.iter().any(|site| Arc::ptr_eq(&site.entry.database, &self.service.main)));
            coverage.silent.push(Silent { database, reason: reason(failure) });
        }
    }

    /// For what cannot be done on a part of the databases.
    pub fn all_or_failure(self) -> Result<Vec<Site>> {
        let Some((_, failure)) = self.failed.into_iter().next() else { return Ok(self.open) };
        self.service.forget_directory();
        Err(failure)
    }
}

/// A denial's own words are for the operator alone.
fn reason(failure: &Failure) -> String {
    match failure.code() {
        Code::BackendDenied => "It refused Sluice's credentials or role. `sluice doctor` says why.".to_owned(),
        _ => failure.message().to_owned(),
    }
}
