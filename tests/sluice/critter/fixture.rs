//! Databases as a healthy service would have left them. `fixtures/` has their tables, and the SQL functions
//! (`fixture.dead_letter`, `fixture.scheduled`, `fixture.events`, `fixture.skipped`) with which a test adds trouble.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::cluster::CLUSTER;

const MESSAGES: &str = include_str!("fixtures/messages.sql");
const NODES: &str = include_str!("fixtures/nodes.sql");
const EVENTS: &str = include_str!("fixtures/events.sql");

/// In every connection string, and so in no answer.
pub const PASSWORD: &str = "pg-Secret-7731";

pub struct Fixture {
    pub name: String,
}

impl Fixture {
    /// Marten and Wolverine in one database.
    pub fn new() -> Self {
        Self::of(&[MESSAGES, NODES, EVENTS])
    }

    /// The main database of a service with a database for each tenant. It has no events.
    pub fn main_of_tenants() -> Self {
        let tenants = "create table bus.mt_tenant_databases (
            tenant_id varchar primary key, connection_string varchar not null, disabled boolean not null default false);";
        Self::of(&[MESSAGES, NODES, tenants])
    }

    /// A new database of this tenant alone, listed in this one's tenant table, whose projections the node runs.
    pub fn add_tenant(&self, tenant: &str) -> Self {
        let unshared = format!(
            "alter table events.mt_streams drop constraint mt_streams_pkey, add primary key (id);
             update events.mt_events set tenant_id = '{tenant}';
             update events.mt_event_tag_route set tenant_id = '{tenant}';
             delete from docs.mt_doc_passenger where tenant_id = 'aegean';
             alter table docs.mt_doc_passenger drop tenant_id, add primary key (id);"
        );
        let own = Self::of(&[MESSAGES, EVENTS, &unshared]);
        self.list_tenant(tenant, &own.connection_string());
        self.sql(&format!(
            "with workers as (select 'event-subscriptions://marten/main/db!internal.{}/' || shard as uri
                              from unnest(array['manifest/all', 'takings/all/v2']) shard),
                  offered as (update bus.wolverine_nodes set capabilities = capabilities || array(table workers))
             insert into bus.wolverine_node_assignments (id, node_id) select uri, fixture.id(1) from workers",
            own.name
        ));
        own
    }

    pub fn list_tenant(&self, tenant: &str, connection_string: &str) {
        self.sql(&format!("insert into bus.mt_tenant_databases values ('{tenant}', '{connection_string}')"));
    }

    pub fn empty() -> Self {
        Self::of(&[])
    }

    fn of(scripts: &[&str]) -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let name = format!("ferries_{}", MADE.fetch_add(1, Ordering::Relaxed));
        CLUSTER.sql(
            "postgres",
            &format!("create database {name};\n\\connect {name}\nbegin; {} commit;", scripts.concat()),
        );
        Self { name }
    }

    /// Runs statements, and gives their rows, one a line, with `|` between cells.
    pub fn sql(&self, statements: &str) -> String {
        CLUSTER.sql(&self.name, statements)
    }

    pub fn connection_string(&self) -> String {
        self.connection_string_at(CLUSTER.port)
    }

    /// For a proxy in front of the cluster, or for a port where nothing listens.
    pub fn connection_string_at(&self, port: u16) -> String {
        let name = &self.name;
        format!("Host=127.0.0.1;Port={port};Database={name};Username=postgres;Password={PASSWORD};SSL Mode=Disable")
    }
}

/// The uuid that `fixture.id(n)` gives in SQL.
pub fn id(n: u128) -> String {
    uuid::Uuid::from_u128(n).to_string()
}
