//! A main message store's record of the service's nodes, and of the workers that they run.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::try_join_all;
use uuid::Uuid;

use super::worker::ProjectionWorker;
use crate::base::{Code, Failure, Result};
use crate::critter::Service;
use crate::critter::layout::{Store, StoreKind};
use crate::critter::postgres::{Filter, Row, Session, age_of};
use crate::critter::site::Site;
use crate::health::{Node, Place};

pub const NODES: &str = "wolverine_nodes";
pub const ASSIGNMENTS: &str = "wolverine_node_assignments";
pub const RECORDS: &str = "wolverine_node_records";
pub const RESTRICTIONS: &str = "wolverine_agent_restrictions";
/// Begins the id of a pause that is one step of a restart, and so is not to be relied on or kept.
pub const PASSING_PAUSE: &str = "51c1ce00-5e57";
pub const STALE_AFTER: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Cluster {
    pub site: Site,
    pub store: Store,
    pub nodes: Vec<Node>,
    pub liveness: Liveness,
    /// The last to go, if the service ran in Balanced mode and every node has signed off.
    pub departed: Option<Node>,
    /// By URI.
    pub workers: BTreeMap<String, Worker>,
    /// Workers that an error stopped, newest first. The records do not name them.
    pub halts: Vec<HaltRecord>,
}

/// From worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Liveness {
    NoLiveNode,
    /// No node is registered, as in Solo mode. A service that stopped without leaving a record looks the same.
    Solo,
    Live,
}

#[derive(Clone, Debug, Default)]
pub struct Worker {
    /// The live node that it is assigned to.
    pub node: Option<i64>,
    /// A live node could run it.
    pub is_offered: bool,
    /// A node's row names it, be the node live or not.
    pub is_registered: bool,
    pub is_paused: bool,
    pub has_passing_pause: bool,
    pub started_ago: Option<Duration>,
    /// Its latest record is of a start.
    pub was_left_running: bool,
    pub projection: Option<ProjectionWorker>,
}

#[derive(Clone, Debug)]
pub struct HaltRecord {
    pub node: i64,
    pub age: Duration,
    pub description: String,
}

impl Liveness {
    /// What to tell someone whose change waits for a node.
    pub fn caveat(self) -> Option<&'static str> {
        match self {
            Self::Live => None,
            Self::Solo => Some(
                "No node is registered: the service runs in Solo mode, or is stopped. The database does not show which.",
            ),
            Self::NoLiveNode => Some("The service has no live node, so nothing happens until one starts."),
        }
    }
}

impl Cluster {
    pub async fn read(site: &Site, store: &Store) -> Result<Self> {
        let session = site.read().await?;
        let select = |table, columns: String, rest| {
            store.table(table).map(|table| format!("select {columns} from {table} {rest}"))
        };
        let nodes = format!("id, node_number::bigint, description, capabilities, {} as age", age_of("health_check"));
        let records = format!(
            "distinct on (event_name, description) id::bigint, node_number::bigint, event_name, \
             left(description, 4000) as description, {} as age",
            age_of("timestamp")
        );
        let latest = store.table(RECORDS).map(|table| {
            format!(
                "select * from (select {records} from (select id, node_number, event_name, timestamp, \
                   case when event_name ^@ 'Agent' then description end as description from {table}) records \
                 order by event_name, description, id desc) latest order by id desc limit 10000"
            )
        });
        let statements = [
            select(NODES, nodes, "order by node_number"),
            select(ASSIGNMENTS, "id, node_id".into(), ""),
            select(RESTRICTIONS, "id::text, uri".into(), "where type = 'Paused'"),
            latest,
        ];
        let answers = try_join_all(statements.map(|statement| rows(&session, statement))).await?;
        let [nodes, assignments, restrictions, records] = answers.try_into().unwrap_or_default();
        let (site, store) = (site.clone(), store.clone());
        let (workers, halts) = Default::default();
        let mut cluster =
            Self { site, store, nodes: Vec::new(), liveness: Liveness::NoLiveNode, departed: None, workers, halts };
        cluster.take_nodes(&nodes, &assignments)?;
        cluster.take_records(&records)?;
        for row in &restrictions {
            let worker = cluster.worker(row.get("uri")?);
            let is_passing = row.get::<&str>("id")?.starts_with(PASSING_PAUSE);
            *(if is_passing { &mut worker.has_passing_pause } else { &mut worker.is_paused }) = true;
        }
        Ok(cluster)
    }

    pub async fn reread(&self) -> Result<Self> {
        Self::read(&self.site, &self.store).await
    }

    fn worker(&mut self, uri: String) -> &mut Worker {
        self.workers
            .entry(uri)
            .or_insert_with_key(|uri| Worker { projection: ProjectionWorker::parse(uri), ..Worker::default() })
    }

    fn take_nodes(&mut self, nodes: &[Row], assignments: &[Row]) -> Result<()> {
        let mut live = BTreeMap::<Uuid, i64>::new();
        for row in nodes {
            let silent_for = row.age("age")?.unwrap_or(Duration::MAX);
            let node =
                Node { number: row.get("node_number")?, host: row.get("description")?, silent_for, has_left: false };
            if silent_for < STALE_AFTER {
                live.insert(row.get("id")?, node.number);
                self.liveness = Liveness::Live;
            }
            for uri in row.get::<Option<Vec<String>>>("capabilities")?.unwrap_or_default() {
                let worker = self.worker(uri);
                worker.is_registered = true;
                worker.is_offered |= silent_for < STALE_AFTER;
            }
            self.nodes.push(node);
        }
        for row in assignments {
            let worker = self.worker(row.get("id")?);
            worker.is_registered = true;
            worker.node = row.get::<Option<Uuid>>("node_id")?.and_then(|id| live.get(&id).copied());
        }
        Ok(())
    }

    /// Takes the latest record of each kind and worker, newest first.
    fn take_records(&mut self, records: &[Row]) -> Result<()> {
        let (mut has_leader, mut departed) = (false, None);
        for row in records.iter().rev() {
            let (age, description) = (row.age("age")?, row.get::<Option<String>>("description")?.unwrap_or_default());
            match row.get::<&str>("event_name")? {
                "AgentStarted" => {
                    let worker = self.worker(description);
                    (worker.started_ago, worker.was_left_running) = (age, true);
                }
                "AgentStopped" => self.worker(description).was_left_running = false,
                "AgentPaused" => {
                    self.halts.push(HaltRecord {
                        node: row.get("node_number")?,
                        age: age.unwrap_or_default(),
                        description,
                    });
                }
                "NodeStarted" => (has_leader, departed) = (false, None),
                // Only Balanced mode has a leader.
                "LeadershipAssumed" | "AssignmentChanged" => has_leader = true,
                "NodeStopped" => {
                    let (number, silent_for) = (row.get("node_number")?, age.unwrap_or_default());
                    departed = Some(Node { number, host: "(stopped)".to_owned(), silent_for, has_left: true });
                }
                _ => {}
            }
        }
        self.halts.reverse();
        if self.nodes.is_empty() {
            self.departed = departed.filter(|_| has_leader);
            self.liveness = if self.departed.is_some() { Liveness::NoLiveNode } else { Liveness::Solo };
        }
        Ok(())
    }

    pub fn runs(&self, worker: &Worker) -> bool {
        worker.node.is_some() || (self.liveness == Liveness::Solo && worker.was_left_running)
    }

    /// Leaves out those that only an old record names, when there are nodes to say which exist.
    pub fn current_workers(&self) -> impl Iterator<Item = (&String, &Worker)> {
        let is_current = |worker: &Worker| {
            self.nodes.is_empty() || worker.is_registered || worker.is_paused || worker.has_passing_pause
        };
        self.workers.iter().filter(move |(_, worker)| is_current(worker))
    }

    pub fn is_live(&self, node: i64) -> bool {
        self.nodes.iter().any(|each| each.number == node && each.silent_for < STALE_AFTER)
    }
}

async fn rows(session: &Session, statement: Option<String>) -> Result<Vec<Row>> {
    match statement {
        Some(statement) => session.rows(&statement, Filter::NONE).await,
        None => Ok(Vec::new()),
    }
}

/// The clusters whose main store is in this database, whichever store the call names.
async fn of_site(site: &Site) -> Result<Vec<Cluster>> {
    let mut clusters = Vec::new();
    for store in site.layout.stores(StoreKind::Messages).iter().filter(|store| store.table(NODES).is_some()) {
        clusters.push(Cluster::read(site, store).await?);
    }
    Ok(clusters)
}

/// Of the nodes that serve a store: those recorded beside it, or else any.
pub fn liveness_at(clusters: &[Cluster], site: &Site, store: &Store) -> Liveness {
    let is_beside = |cluster: &&Cluster| {
        cluster.store.schema == store.schema && cluster.site.entry.identifier == site.entry.identifier
    };
    let beside = clusters.iter().find(is_beside).map(|cluster| cluster.liveness);
    beside.or_else(|| clusters.iter().map(|cluster| cluster.liveness).max()).unwrap_or(Liveness::NoLiveNode)
}

impl Service {
    /// None if the service has no Wolverine, and so no record of its nodes.
    pub async fn liveness(&self) -> Result<Option<Liveness>> {
        Ok(self.clusters().await?.iter().map(|cluster| cluster.liveness).max())
    }

    /// One, unless the service has no Wolverine or shares its database. They are in the first database that has any,
    /// which is never a tenant's.
    pub(in crate::critter) async fn clusters(&self) -> Result<Vec<Cluster>> {
        let directory = self.directory().await;
        if let Some(failure) = directory.unread.as_ref().filter(|failure| failure.code() != Code::BackendDenied) {
            return Err(failure.clone());
        }
        for (index, entry) in directory.entries.iter().enumerate() {
            if index == 0 || entry.tenants.is_empty() {
                let clusters = of_site(&Site::open(entry, &directory, &Place::default()).await?).await?;
                if !clusters.is_empty() {
                    return Ok(clusters);
                }
            }
        }
        Ok(Vec::new())
    }

    pub(in crate::critter) async fn require_clusters(&self) -> Result<Vec<Cluster>> {
        match self.clusters().await? {
            none if none.is_empty() => Err(Failure::unsupported(format!(
                "{} has no wolverine_nodes table, so there are no workers or schedules to reach.",
                self.name()
            ))),
            clusters => Ok(clusters),
        }
    }
}
