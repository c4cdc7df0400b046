//! The section `Authorization`: who may do what, and who may approve it.

use serde::Serialize;

use super::Section;
use crate::base::clock::Timestamp;

/// The policy as it is written. Whether it makes sense is for `policy` to say.
#[derive(Clone, Debug, Default)]
pub struct Authorization {
    pub principal: Option<String>,
    pub expires_at: Option<Timestamp>,
    pub revoked: Vec<String>,
    pub grants: Vec<Grant>,
    /// `None` leaves business data open.
    pub reads: Option<Vec<ReadGrant>>,
    pub approvers: Vec<Approver>,
    pub tokens: Vec<Token>,
}

/// Whom a grant is for, and where and how long it holds.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reach {
    /// The grant's place in the settings, such as `Authorization:Grants:0`.
    #[serde(skip)]
    pub path: String,
    #[serde(skip)]
    pub principal: String,
    pub event_store: String,
    pub namespace: String,
    /// The grant's own end. The policy's ends it too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Default)]
pub struct Grant {
    pub reach: Reach,
    pub operations: Vec<String>,
    pub targets: Vec<String>,
    pub max_targets: Option<u64>,
    pub approval: Option<Approval>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::EnumString, strum::VariantNames)]
pub enum Approval {
    Required,
    None,
}

#[derive(Clone, Debug, Serialize)]
pub struct ReadGrant {
    #[serde(flatten)]
    pub reach: Reach,
    pub capabilities: Vec<Capability>,
}

/// A kind of business data.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames, strum::VariantArray,
)]
pub enum Capability {
    /// Event content.
    #[strum(serialize = "mcp.events.query")]
    Events,
    /// Documents and read model instances.
    #[strum(serialize = "mcp.documents.read")]
    Documents,
    /// Dead letters and exception text.
    #[strum(serialize = "mcp.dlq.read")]
    DeadLetters,
    #[strum(serialize = "mcp.projection.step")]
    ProjectionSteps,
    #[strum(serialize = "mcp.sql.query")]
    Sql,
    /// Traces and sampled telemetry.
    #[strum(serialize = "mcp.traces.read")]
    Traces,
}

impl Serialize for Capability {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Clone, Debug)]
pub struct Approver {
    pub name: String,
    pub key: ssh_key::PublicKey,
}

/// A bearer token for HTTP, by its digest.
#[derive(Clone, Debug)]
pub struct Token {
    pub principal: String,
    pub sha256: String,
    pub expires_at: Timestamp,
}

impl Authorization {
    /// Those of the grants, and then of the read grants.
    pub fn reaches(&self) -> impl Iterator<Item = &Reach> {
        self.grants.iter().map(|grant| &grant.reach).chain(self.reads.iter().flatten().map(|grant| &grant.reach))
    }

    /// Every principal and approver that it names.
    pub fn names(&self) -> std::collections::BTreeSet<&str> {
        let principals = self
            .reaches()
            .map(|reach| &reach.principal)
            .chain(&self.principal)
            .chain(self.tokens.iter().map(|token| &token.principal));
        principals.chain(self.approvers.iter().map(|approver| &approver.name)).map(String::as_str).collect()
    }

    pub fn revokes(&self, name: &str) -> bool {
        self.revoked.iter().any(|revoked| revoked == name)
    }

    /// When a grant ends: at its own time or at the policy's, whichever is first.
    pub fn end_of(&self, reach: &Reach) -> Option<Timestamp> {
        reach.expires_at.into_iter().chain(self.expires_at).min()
    }

    pub(super) fn read(section: &mut Section<'_>) -> Self {
        Self {
            principal: section.text("Principal"),
            expires_at: section.time("ExpiresAt"),
            revoked: section.texts("RevokedPrincipals"),
            grants: section.list("Grants", Grant::read).unwrap_or_default(),
            reads: section.list("Reads", ReadGrant::read),
            approvers: section.list("Approvers", Approver::read).into_iter().flatten().flatten().collect(),
            tokens: section.list("Tokens", Token::read).into_iter().flatten().flatten().collect(),
        }
    }
}

impl Reach {
    fn read(section: &mut Section<'_>) -> Self {
        Self {
            path: section.path().to_owned(),
            principal: section.text("Principal").unwrap_or_default(),
            event_store: section.text("EventStore").unwrap_or_default(),
            namespace: section.text("Namespace").unwrap_or_default(),
            expires_at: section.time("ExpiresAt"),
        }
    }

    pub fn is_live(&self, now: Timestamp) -> bool {
        self.expires_at.is_none_or(|expiry| now < expiry)
    }

    /// Each with its key.
    pub fn names(&self) -> [(&'static str, &String); 3] {
        [("Principal", &self.principal), ("EventStore", &self.event_store), ("Namespace", &self.namespace)]
    }

    /// The keys that are blank, which none may be.
    pub fn blanks(&self) -> impl Iterator<Item = &'static str> {
        self.names().into_iter().filter(|(_, value)| value.is_empty()).map(|(key, _)| key)
    }
}

impl Grant {
    fn read(section: &mut Section<'_>) -> Self {
        Self {
            reach: Reach::read(section),
            operations: section.texts("Operations"),
            targets: section.texts("Targets"),
            max_targets: max_targets(section),
            approval: section.choice("Approval"),
        }
    }
}

impl ReadGrant {
    fn read(section: &mut Section<'_>) -> Self {
        let reach = Reach::read(section);
        reach.blanks().for_each(|key| section.fault(key, "is required"));
        let capabilities: Result<_, _> = section.texts("Capabilities").iter().map(|name| name.parse()).collect();
        if capabilities.is_err() {
            let known = <Capability as strum::VariantNames>::VARIANTS.join(", ");
            section.fault("Capabilities", format!("may hold only {known}"));
        }
        Self { reach, capabilities: capabilities.unwrap_or_default() }
    }
}

impl Approver {
    fn read(section: &mut Section<'_>) -> Option<Self> {
        use ssh_key::{Algorithm, EcdsaCurve};
        let name = required(section, "Name", |section, key| section.text(key));
        let key = required(section, "PublicKey", |section, key| {
            section.parsed(key, |text| {
                let key =
                    ssh_key::PublicKey::from_openssh(text).map_err(|_| "is not the line of an OpenSSH .pub file")?;
                match key.algorithm() {
                    Algorithm::Ed25519
                    | Algorithm::SkEd25519
                    | Algorithm::SkEcdsaSha2NistP256
                    | Algorithm::Ecdsa { curve: EcdsaCurve::NistP256 } => Ok(key),
                    _ => Err("must be an Ed25519 or ECDSA P-256 key, plain or hardware-backed"),
                }
            })
        });
        Some(Self { name: name?, key: key? })
    }
}

impl Token {
    fn read(section: &mut Section<'_>) -> Option<Self> {
        let digest = |text: &str| match hex::decode(text) {
            Ok(bytes) if bytes.len() == 32 => Ok(hex::encode(bytes)),
            _ => Err("must be 64 hex digits, as `sluice token new` writes them"),
        };
        let principal = required(section, "Principal", |section, key| section.text(key));
        let sha256 = required(section, "Sha256", |section, key| section.parsed(key, digest));
        let expires_at = required(section, "ExpiresAt", |section, key| section.time(key));
        Some(Self { principal: principal?, sha256: sha256?, expires_at: expires_at? })
    }
}

pub(super) fn max_targets(section: &mut Section<'_>) -> Option<u64> {
    section.number("MaxTargets", 1..=1_000_000_000)
}

fn required<T>(
    section: &mut Section<'_>,
    key: &'static str,
    read: impl FnOnce(&mut Section<'_>, &'static str) -> Option<T>,
) -> Option<T> {
    if section.text(key).is_none() {
        section.fault(key, "is required");
    }
    read(section, key)
}
