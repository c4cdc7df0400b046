//! What `sluice doctor` says of each service's databases.

use futures_util::future::join_all;

use super::directory::Entry;
use super::layout::{Layout, StoreKind, Table};
use super::postgres::{Filter, array_of, quote_name};
use super::{Service, Services};
use crate::base::doctor::Check;
use crate::base::{Code, Failure, Result, tls};
use crate::settings::Profile;
use crate::settings::services::SslMode;

const SERVER: &str = "
    select current_setting('server_version') as version, current_setting('server_version_num')::bigint as number,
           current_setting('is_superuser')::boolean as is_superuser, pg_is_in_recovery() as is_standby,
           exists (select from pg_stat_ssl where pid = pg_backend_pid() and ssl) as is_encrypted";
const OLDEST_VERSION: u64 = 120_000;

/// The rights beyond SELECT that changes need, by table.
const WRITES: [(&str, &[&str]); 8] = [
    ("wolverine_dead_letters", &["UPDATE", "DELETE"]),
    ("wolverine_incoming_envelopes", &["UPDATE", "DELETE"]),
    ("wolverine_agent_restrictions", &["INSERT", "DELETE"]),
    ("wolverine_recurring_messages", &["INSERT", "UPDATE"]),
    ("wolverine_tenants", &["INSERT", "UPDATE", "DELETE"]),
    ("mt_tenant_databases", &["INSERT", "UPDATE", "DELETE"]),
    ("mt_tenant_assignments", &["UPDATE"]),
    ("mt_event_progression", &["DELETE"]),
];

impl Services {
    pub async fn doctor(&self) -> Vec<Check> {
        join_all(self.iter().map(|service| service.doctor(self.profile))).await.concat()
    }
}

impl Service {
    async fn doctor(&self, profile: Profile) -> Vec<Check> {
        let directory = self.directory().await;
        let subject = |database: &str| format!("{} ({database})", self.name());
        let examined = directory
            .entries
            .iter()
            .map(|entry| Examination { entry, subject: subject(&entry.identifier), profile }.run());
        let unusable = directory.unusable.iter().map(|(tenant, failure)| {
            let fix = format!("Mend that row, or list the tenant's database under Services:{}:Databases.", self.name());
            Check::failed(subject(&tenant.id), failure.message(), fix)
        });
        join_all(examined).await.into_iter().flatten().chain(unusable).collect()
    }
}

struct Examination<'a> {
    entry: &'a Entry,
    subject: String,
    profile: Profile,
}

impl Examination<'_> {
    async fn run(self) -> Vec<Check> {
        let mut checks = Vec::new();
        if let Err(failure) = self.examine(&mut checks).await {
            checks.push(self.failed(&failure));
        }
        checks
    }

    fn about(&self, topic: &str) -> String {
        format!("{}: {topic}", self.subject)
    }

    fn failed(&self, failure: &Failure) -> Check {
        let is_about_tls =
            ["TLS", "certificate", "PEM", "encryption"].iter().any(|word| failure.message().contains(word));
        let (topic, fix) = match failure.code() {
            _ if is_about_tls => {
                ("TLS", "Check SSL Mode, and that Root Certificate names the PEM file of the server's authority.")
            }
            Code::BackendDenied => ("credentials", "Check Username and Password, and the server's pg_hba.conf."),
            _ => (
                "connection",
                "Check Host, Port and Database in the connection string, and that the server can be reached.",
            ),
        };
        Check::failed(self.about(topic), failure.message(), fix)
    }

    async fn examine(&self, checks: &mut Vec<Check>) -> Result<()> {
        let (database, address) = (&self.entry.database, self.entry.database.address());
        for server in database.read().await?.rows(SERVER, Filter::NONE).await? {
            let found = format!(
                "PostgreSQL {} at {}, as {}",
                server.get::<&str>("version")?,
                address.server(),
                address.username
            );
            checks.push(match (server.count("number")?, server.get("is_standby")?) {
                (..OLDEST_VERSION, _) => Check::failed(self.about("connection"), found, "Use PostgreSQL 12 or later."),
                (_, true) => Check::warning(
                    self.about("connection"),
                    format!("{found}: a standby"),
                    "Name the primary, for changes and current answers.",
                ),
                (_, false) => Check::ok(self.about("connection"), found),
            });
            checks.push(self.encryption(server.get("is_encrypted")?));
            if server.get("is_superuser")? {
                let fix = "Give Sluice a role of its own, with the grants in docs/marten-and-wolverine.md.";
                checks.push(Check::warning(self.about("role"), "it is a superuser", fix));
            }
        }
        let layout = database.layout().await?;
        let stores: Vec<_> = [StoreKind::Events, StoreKind::Messages]
            .iter()
            .flat_map(|kind| layout.stores(*kind))
            .map(|store| store.uri())
            .collect();
        if layout.tables.is_empty() {
            let fix = "Check Database and Schemas. The service creates its tables when it first starts.";
            checks.push(Check::failed(self.about("tables"), "it has no table of Marten's or Wolverine's", fix));
            return Ok(());
        }
        checks.push(Check::ok(
            self.about("tables"),
            format!("{} tables; stores: [{}]", layout.tables.len(), stores.join(", ")),
        ));
        checks.extend(self.rights(&layout).await?);
        Ok(())
    }

    fn encryption(&self, is_encrypted: bool) -> Check {
        let address = self.entry.database.address();
        let is_local = address.hosts.iter().all(|host| tls::is_loopback(&host.name) || host.name.starts_with('/'));
        let detail = match (address.ssl_mode, &address.root_certificate) {
            (SslMode::VerifyFull | SslMode::VerifyCa, _) | (SslMode::Require, Some(_)) => {
                return Check::ok(self.about("TLS"), "encrypted, and the server's certificate is checked");
            }
            _ if is_encrypted => "encrypted, but the server's certificate is not checked",
            _ => "not encrypted",
        };
        match is_local {
            true => Check::ok(self.about("TLS"), format!("{detail}, on this machine")),
            false => Check::warning(
                self.about("TLS"),
                detail,
                "Set SSL Mode=VerifyFull, and Root Certificate if the authority is private.",
            ),
        }
    }

    async fn rights(&self, layout: &Layout) -> Result<Vec<Check>> {
        let reads = layout.tables.iter().map(|table| (table, "SELECT"));
        let (unreadable, filtered) = self.lacking(&reads.collect::<Vec<_>>()).await?;
        let mut checks = vec![match unreadable.is_empty() {
            true => Check::ok(self.about("rights to read"), "it can read every table"),
            false => Check::failed(
                self.about("rights to read"),
                format!("it cannot read {} tables", unreadable.len()),
                self.grants(&unreadable),
            ),
        }];
        if filtered > 0 {
            let fix = format!("ALTER ROLE {} BYPASSRLS;", self.role());
            checks.push(Check::failed(
                self.about("row security"),
                format!("policies would hide rows of {filtered} tables"),
                fix,
            ));
        }
        if self.profile == Profile::Mutation {
            let writes: Vec<_> = layout
                .tables
                .iter()
                .flat_map(|table| writes_to(table).iter().map(move |right| (table, *right)))
                .collect();
            checks.push(match self.lacking(&writes).await?.0 {
                none if none.is_empty() => Check::ok(self.about("rights to change"), "it can make every change"),
                lacking => Check::warning(
                    self.about("rights to change"),
                    "some changes would be denied",
                    self.grants(&lacking),
                ),
            });
        }
        Ok(checks)
    }

    /// The rights that the role does not have, and the number of those tables whose rows policies filter.
    async fn lacking<'t>(&self, wanted: &[(&'t Table, &'t str)]) -> Result<(Vec<(&'t Table, &'t str)>, usize)> {
        let mut filter = Filter::default();
        let schemas = filter.bind(array_of(wanted.iter().map(|(table, _)| &table.schema)));
        let tables = filter.bind(array_of(wanted.iter().map(|(table, _)| &table.name)));
        let rights = filter.bind(array_of(wanted.iter().map(|(_, right)| right)));
        let statement = format!(
            "select (has_schema_privilege(n.oid, 'USAGE') and has_table_privilege(c.oid, w.privilege)) is true as held, \
                    row_security_active(c.oid) is true as filtered \
             from unnest({schemas}::text[], {tables}::text[], {rights}::text[]) with ordinality w(schema, name, privilege, place) \
             left join pg_namespace n on n.nspname = w.schema \
             left join pg_class c on c.relnamespace = n.oid and c.relname = w.name order by place"
        );
        let (mut lacking, mut filtered) = (Vec::new(), 0);
        for (right, row) in wanted.iter().zip(self.entry.database.read().await?.rows(&statement, &filter).await?) {
            lacking.extend((!row.get::<bool>("held")?).then_some(*right));
            filtered += usize::from(row.get::<bool>("filtered")?);
        }
        Ok((lacking, filtered))
    }

    fn grants(&self, lacking: &[(&Table, &str)]) -> String {
        let role = self.role();
        let mut grants = Vec::new();
        for (table, right) in lacking {
            let usage = format!("GRANT USAGE ON SCHEMA {} TO {role};", quote_name(&table.schema));
            if !grants.contains(&usage) {
                grants.push(usage);
            }
            grants.push(format!("GRANT {right} ON {table} TO {role};"));
        }
        grants.join(" ")
    }

    fn role(&self) -> String {
        quote_name(&self.entry.database.address().username)
    }
}

fn writes_to(table: &Table) -> &'static [&'static str] {
    let is_scheduled_queue = table.name.starts_with("wolverine_queue_") && table.has("execution_time");
    let name = if is_scheduled_queue { "wolverine_incoming_envelopes" } else { &table.name };
    WRITES.iter().find(|(known, _)| *known == name).map_or(&[], |(_, rights)| rights)
}
