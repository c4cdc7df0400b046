//! What waits to be handled: messages in inboxes, outboxes and queues, and events before a shard.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::service::Part;
use super::survey::{self, Examined, Focus};
use super::{EVENT_BACKENDS, Listing, NOT_CHRONICLES_DEFAULT, Selection, shards};
use crate::base::page::{Page, Paging};
use crate::base::{Json, Result, Scope, mask};
use crate::critter::Aspect;
use crate::health::{Backend, BacklogKind, Place, ShardState, Status, judge_backlog, judge_marks};
use crate::tools::{Call, Read, Toolset};

const UNSEEN: &str =
    "The database does not show messages in a broker, or on buffered queues, which local ones are by default.";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Waiting<'a> {
    service_name: &'a str,
    #[serde(flatten)]
    place: &'a Place,
    kind: Kind,
    name: String,
    /// None if it cannot be measured.
    count: Option<u64>,
    unit: &'static str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    count_is_floor: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    oldest_seconds: Option<u64>,
    /// Owned by a node that is gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    orphaned: Option<u64>,
    health: Status,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
enum Kind {
    Shard,
    AboveMark,
    #[serde(untagged)]
    Messages(BacklogKind),
}

impl<'a> Waiting<'a> {
    fn events(service: &'a Examined, place: &'a Place, kind: Kind, name: &str, count: Option<u64>) -> Self {
        Self {
            service_name: &service.name,
            place,
            kind,
            name: mask::credentials(name).into_owned(),
            count,
            unit: "sequence numbers",
            count_is_floor: false,
            oldest_seconds: None,
            orphaned: None,
            health: Status::Healthy,
        }
    }

    /// Largest first, after those whose size is unknown.
    fn key(&self) -> (Reverse<u64>, String) {
        let identity = Json::of(&(self.service_name, self.place, self.kind, &self.name));
        (Reverse(self.count.unwrap_or(u64::MAX)), identity.into_string())
    }
}

fn waiting_in(service: &Examined) -> impl Iterator<Item = Waiting<'_>> {
    let facts = &service.facts;
    let messages = facts.backlog.iter().filter(|backlog| backlog.count > 0).map(|backlog| Waiting {
        unit: "messages",
        count_is_floor: backlog.count_is_floor,
        oldest_seconds: backlog.oldest.map(|oldest| oldest.as_secs()),
        orphaned: Some(backlog.orphaned).filter(|orphaned| *orphaned > 0),
        health: judge_backlog(backlog).map_or(Status::Healthy, |finding| finding.severity),
        ..Waiting::events(service, &backlog.place, Kind::Messages(backlog.kind), &backlog.name, Some(backlog.count))
    });
    let behind = shards::judged(service).filter(|it| it.shard.gap != Some(0) && it.shard.state != ShardState::Retired);
    let behind = behind.map(|judged| Waiting {
        oldest_seconds: judged.shard.waiting_for.map(|waited| waited.as_secs()),
        health: judged.severity(),
        ..Waiting::events(service, &judged.shard.place, Kind::Shard, &judged.shard.name, judged.shard.gap)
    });
    let stuck: HashMap<_, _> = judge_marks(facts).map(|(mark, finding)| (&mark.place, finding.severity)).collect();
    let above_marks = facts.marks.iter().filter(|mark| mark.gap() > Some(0)).map(move |mark| Waiting {
        oldest_seconds: mark.waiting_for.map(|waited| waited.as_secs()),
        health: stuck.get(&mark.place).copied().unwrap_or(Status::Healthy),
        ..Waiting::events(service, &mark.place, Kind::AboveMark, "high-water mark", mark.gap())
    });
    messages.chain(behind).chain(above_marks)
}

fn listing(services: &[Examined], all: Vec<Waiting>, paging: &Paging, call: &Call) -> Result<Listing> {
    let page = Page::of(all, Waiting::key, |waiting| waiting, paging, &Listing::room(call))?;
    let listing = Listing::new(page, survey::coverage(services));
    Ok(if services.iter().any(|service| service.backend == Backend::Critter) {
        listing.noting(UNSEEN)
    } else {
        listing
    })
}

/// Shows all that waits in one service, largest first: messages in each inbox, outbox and queue, scheduled and overdue
/// ones, and events before each shard that is behind. Also gives the totals, and the nodes that could work them off.
/// Dead letters, flagged for replay or not, are in summarize_dead_letters.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GetBacklogState {
    /// A Marten or Wolverine service, or a Chronicle event store.
    service_name: String,
    #[serde(flatten)]
    part: Part,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BacklogState {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    messages_by_kind: BTreeMap<BacklogKind, u64>,
    /// Whether there may be more messages than were counted.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    messages_are_floor: bool,
    shards_behind: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    nodes: Vec<NodeLine>,
    #[serde(flatten)]
    listing: Listing,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct NodeLine {
    number: i64,
    host: String,
    is_live: bool,
    silent_seconds: u64,
}

impl Read for GetBacklogState {
    const NAME: &str = "get_backlog_state";
    const TOOLSETS: &[Toolset] = NOT_CHRONICLES_DEFAULT;
    type Answer = BacklogState;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(Some(self.part.scope(&self.service_name)))
    }

    async fn run(self, call: &Call<'_>) -> Result<BacklogState> {
        let focus = Focus { aspect: Aspect::Backlog, ..Focus::on(self.part.place()) };
        let services = survey::with_events(call, Some(&self.service_name), &focus).await?;
        let facts = || services.iter().map(|service| &service.facts);
        let mut messages_by_kind = BTreeMap::new();
        for backlog in facts().flat_map(|facts| &facts.backlog) {
            *messages_by_kind.entry(backlog.kind).or_default() += backlog.count;
        }
        let nodes = facts().flat_map(|facts| &facts.nodes).map(|node| NodeLine {
            number: node.number,
            host: node.host.clone(),
            is_live: node.is_live(),
            silent_seconds: node.silent_for.as_secs(),
        });
        let all: Vec<Waiting> = services.iter().flat_map(waiting_in).collect();
        Ok(BacklogState {
            messages_by_kind,
            messages_are_floor: all.iter().any(|waiting| waiting.count_is_floor),
            shards_behind: all.iter().filter(|waiting| waiting.kind == Kind::Shard).count(),
            nodes: nodes.collect(),
            listing: listing(&services, all, &self.paging, call)?,
        })
    }
}

/// Lists where the most waits, across services or in one, largest first: inboxes, outboxes, queues, overdue messages
/// and lagging shards or observers. A null `count` cannot be measured. Messages scheduled for later are left out.
#[derive(Deserialize, JsonSchema)]
pub struct ListBacklogHotspots {
    #[serde(flatten)]
    selection: Selection,
    #[serde(flatten)]
    paging: Paging,
}

impl Read for ListBacklogHotspots {
    const NAME: &str = "list_backlog_hotspots";
    const TOOLSETS: &[Toolset] = EVENT_BACKENDS;
    type Answer = Listing;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(self.selection.scope())
    }

    async fn run(self, call: &Call<'_>) -> Result<Listing> {
        let focus = Focus { aspect: Aspect::Backlog, ..self.selection.focus() };
        let services = survey::with_events(call, self.selection.service_name.as_deref(), &focus).await?;
        let is_due = |waiting: &Waiting| waiting.kind != Kind::Messages(BacklogKind::Scheduled);
        listing(&services, services.iter().flat_map(waiting_in).filter(is_due).collect(), &self.paging, call)
    }
}
