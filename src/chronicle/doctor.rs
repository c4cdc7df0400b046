//! What `sluice doctor` checks of Chronicle, in the order in which a connection can fail.

use super::connection::{Protection, Stage};
use super::{Chronicle, Generation, ServerVersion};
use crate::base::doctor::Check;

/// Before this, generation 16 cannot list its jobs, or has other method names.
const OLDEST_SUPPORTED: [u32; 3] = [16, 36, 3];
const NEWEST_KNOWN_MAJOR: u32 = 19;

impl Chronicle {
    pub async fn doctor(&self) -> Vec<Check> {
        let destination = self.connection.destination();
        let address = format!("{}, from {}", destination.servers, destination.origin);
        let mut checks = vec![Check::ok("Chronicle: address", address)];
        let session = match self.connection.session().await {
            Ok(session) => session,
            Err(obstacle) => {
                let passed = [(Stage::Reachability, "it accepts connections"), (Stage::Tls, "nothing in the way")];
                let passed = passed.into_iter().filter(|(stage, _)| *stage < obstacle.stage);
                checks.extend(passed.map(|(stage, detail)| Check::ok(subject(stage), detail)));
                checks.push(Check::failed(subject(obstacle.stage), obstacle.cause, obstacle.fix));
                return checks;
            }
        };
        let (host, protection) = session.peer();
        checks.push(Check::ok(subject(Stage::Reachability), format!("connected to {host}")));
        checks.push(tls(protection, host.is_local()));
        checks.push(match destination.credentials.describe() {
            source if destination.credentials.is_development_pair() && !host.is_local() => Check::warning(
                subject(Stage::Credentials),
                format!("accepted {source}, which anyone can use"),
                "Remove that client from the server, and set ClientId and ClientSecret.",
            ),
            source => Check::ok(subject(Stage::Credentials), format!("accepted {source}")),
        });
        checks.push(version(session.version()));
        checks.push(self.default_scope().await);
        checks
    }

    async fn default_scope(&self) -> Check {
        const SUBJECT: &str = "Chronicle: defaults";
        match self.open(&self.defaults).await {
            Ok(_) => Check::ok(SUBJECT, format!("{}/{} exists", self.defaults.store, self.defaults.namespace)),
            Err(failure) => Check::warning(
                SUBJECT,
                format!("{}/{} cannot be opened ({})", self.defaults.store, self.defaults.namespace, failure.code()),
                "Set EventStore and Namespace to names from `sluice call list_event_stores`, or name them in every call.",
            ),
        }
    }
}

fn subject(stage: Stage) -> String {
    format!("Chronicle: {stage}")
}

fn tls(protection: Protection, is_local: bool) -> Check {
    let subject = subject(Stage::Tls);
    match protection {
        Protection::Checked => Check::ok(subject, "the certificate is valid"),
        Protection::Unchecked if is_local => Check::ok(subject, "the certificate of a local server is not checked"),
        Protection::Cleartext if is_local => Check::ok(subject, "off, on a local server"),
        Protection::Unchecked => Check::warning(
            subject,
            "any certificate is accepted",
            "Replace skipTlsValidation in the connection string with caCertificatePath.",
        ),
        Protection::Cleartext => {
            Check::warning(subject, "traffic is not encrypted", "Turn TLS on in Chronicle, and remove disableTls.")
        }
    }
}

fn version(server: &ServerVersion) -> Check {
    let subject = subject(Stage::Version);
    let detail = format!("{}, spoken to as generation {}", server.version, server.generation.number());
    match server.numbers() {
        numbers @ [15 | 16, ..] if numbers < OLDEST_SUPPORTED && server.generation == Generation::V16 => {
            Check::failed(subject, detail, "Upgrade Chronicle to 16.36.3 or later.")
        }
        [major, ..] if major == 17 || major > NEWEST_KNOWN_MAJOR => Check::warning(
            subject,
            detail,
            "Sluice was written for Chronicle 16, 18 and 19. Check its answers against the Workbench.",
        ),
        _ => Check::ok(subject, detail),
    }
}
