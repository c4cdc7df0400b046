//! The document that an approver reads and signs.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::clock::Timestamp;
use crate::base::{Failure, Json, Result};
use crate::policy::Claim;

const LIFETIME: Duration = Duration::from_secs(15 * 60);
const FORMAT: u32 = 1;

/// What a change would do, as its dry run shows it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Preview {
    pub claim: Claim,
    pub effect: String,
    pub before: Json,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub details: Option<Json>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl Preview {
    /// Warnings may come and go with the clock. All else must be as the approver saw it.
    pub(super) fn is_same_change(&self, other: &Self) -> bool {
        let essence = |preview: &Self| {
            // Compared as values, since the document spells some characters as escapes.
            let value = |json: &Json| json.decode::<serde_json::Value>().ok_or_else(|| json.to_string());
            (preview.claim.clone(), preview.effect.clone(), value(&preview.before), preview.details.as_ref().map(value))
        };
        essence(self) == essence(other)
    }
}

/// Tells apart servers that share a state folder, so that what was approved for one cannot run on another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Deployment {
    pub settings_file: Option<PathBuf>,
    /// A digest of the backends' addresses in its environment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub addresses: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub simulated: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Proposal {
    sluice_proposal: u32,
    pub action_id: String,
    pub principal: String,
    pub deployment: Deployment,
    pub proposed_at: Timestamp,
    pub expires_at: Timestamp,
    pub tool: String,
    pub arguments: Json,
    pub preview: Preview,
}

impl Proposal {
    pub(super) fn new(
        principal: String,
        deployment: Deployment,
        tool: &str,
        arguments: Json,
        preview: Preview,
    ) -> Self {
        let now = Timestamp::now();
        Self {
            sluice_proposal: FORMAT,
            action_id: format!("act-{:012x}", uuid::Uuid::new_v4().as_u128() >> 80),
            principal,
            deployment,
            proposed_at: now,
            expires_at: now.plus(LIFETIME),
            tool: tool.to_owned(),
            arguments,
            preview,
        }
    }

    /// Indented JSON that is safe to print, so that what a person reads is what they sign.
    pub(super) fn document(&self) -> String {
        Json::of(self).indented() + "\n"
    }

    pub fn parse(document: &str) -> Result<Self> {
        let proposal = Json::parse(document)
            .and_then(|compact| compact.decode::<Self>())
            .filter(|proposal| proposal.sluice_proposal == FORMAT);
        proposal.ok_or_else(|| Failure::refused("That is not a proposal that this version of Sluice wrote."))
    }
}
