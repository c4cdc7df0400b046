//! What `sluice doctor` says of each service's databases.

use futures_util::future::join_all;

use super::directory::Entry;
use super::layout::StoreKind;
use super::postgres::Filter;
use super::{Service, Services, rights};
use crate::base::doctor::Check;
use crate::base::{Code, Failure, Result};
use crate::settings::Profile;
use crate::settings::services::SslMode;

const SERVER: &str = "
    select current_setting('server_version') as version, current_setting('server_version_num')::bigint as number,
           current_setting('is_superuser')::boolean as is_superuser, pg_is_in_recovery() as is_standby,
           exists (select from pg_stat_ssl where pid = pg_backend_pid() and ssl) as is_encrypted";
const OLDEST_VERSION: u64 = 120_000;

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
        checks.extend(rights::check(database, &layout, self.profile, &self.subject).await?);
        Ok(())
    }

    fn encryption(&self, is_encrypted: bool) -> Check {
        let address = self.entry.database.address();

        let detail = match (address.ssl_mode, &address.root_certificate) {
            (SslMode::VerifyFull | SslMode::VerifyCa, _) | (SslMode::Require, Some(_)) => {
                return Check::ok(self.about("TLS"), "encrypted, and the server's certificate is checked");
            }
            _ if is_encrypted => "encrypted, but the server's certificate is not checked",
            _ => "not encrypted",
        };
        match address.is_local() {
            true => Check::ok(self.about("TLS"), format!("{detail}, on this machine")),
            false => Check::warning(
                self.about("TLS"),
                detail,
                "Set SSL Mode=VerifyFull, and Root Certificate if the authority is private.",
            ),
        }
    }
}
