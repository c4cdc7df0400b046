//! Where messages have been seen to go. The rules that route them are in the service's code.

use std::collections::BTreeMap;

use futures_util::FutureExt;
use serde::Serialize;

use super::backlog::{self, INBOX, OUTBOX};
use super::{dead_letters, scheduled};
use crate::base::{Result, mask};
use crate::critter::Service;
use crate::critter::layout::StoreKind;
use crate::critter::postgres::{Filter, Row};
use crate::critter::site::Site;
use crate::critter::sites::Subject;
use crate::health::{Coverage, Place};

/// The most rows looked at in one table.
const SAMPLE: u64 = 20_000;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Routing {
    pub message_type: String,
    pub observed_routes: Vec<Route>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Route {
    pub endpoint: String,
    /// How many messages were seen in the inbox, the outbox, a queue or the dead letters.
    pub seen_in: BTreeMap<String, u64>,
}

impl Service {
    pub async fn observed_routing(&self, message_type: Option<&str>) -> Result<(Vec<Routing>, Coverage)> {
        let sites = self.sites(&Place::default(), Subject::Messages).await?;
        let (rows, coverage) = sites.ask(|site| observe(site, message_type).boxed()).await?;
        let mut seen = BTreeMap::<String, BTreeMap<String, BTreeMap<String, u64>>>::new();
        for row in rows.iter().flatten() {
            let endpoint = mask::credentials(row.get("endpoint")?).into_owned();
            let route = seen.entry(row.get("message_type")?).or_default().entry(endpoint).or_default();
            *route.entry(row.get("seen_in")?).or_default() += row.count("count")?;
        }
        let routing = seen.into_iter().map(|(message_type, routes)| Routing {
            message_type,
            observed_routes: routes.into_iter().map(|(endpoint, seen_in)| Route { endpoint, seen_in }).collect(),
        });
        Ok((routing.collect(), coverage))
    }
}

async fn observe(site: &Site, message_type: Option<&str>) -> Result<Vec<Row>> {
    let mut filter = Filter::default();
    filter.compare("message_type =", message_type);
    filter.compare("message_type <>", Some(scheduled::WRAPPER));
    let mut sources = Vec::new();
    for store in site.stores(StoreKind::Messages) {
        let kinds = [
            (INBOX, "received_at", "inbox"),
            (OUTBOX, "destination", "outbox"),
            (dead_letters::TABLE, "received_at", "deadLetters"),
        ];
        for (table, endpoint, seen_in) in kinds {
            sources.extend(store.table(table).map(|table| (table.to_string(), endpoint.to_owned(), seen_in)));
        }
    }
    sources
        .extend(backlog::queues(site).iter().map(|queue| (queue.table.to_string(), filter.bind(&queue.uri), "queue")));
    let selects = sources.iter().map(|(table, endpoint, seen_in)| {
        format!(
            "select message_type::text, endpoint, '{seen_in}'::text as seen_in, count(*) \
             from (select message_type, {endpoint}::text as endpoint from {table} where {filter} limit {SAMPLE}) sample \
             where endpoint is not null group by 1, 2"
        )
    });
    match selects.collect::<Vec<_>>().join(" union all ") {
        nothing if nothing.is_empty() => Ok(Vec::new()),
        statement => site.read().await?.rows(&statement, &filter).await,
    }
}
