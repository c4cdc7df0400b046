//! Collector fleets.

mod changes;
mod configs;
mod governor;
mod inventory;

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Tool, Toolset};
use crate::base::{Result, Scope};
use crate::fleet::{STORE, api};

const TOOLSETS: &[Toolset] = &[Toolset::Fleet];

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::read::<inventory::HealthSummary>(),
        Tool::read::<inventory::ListAgents>(),
        Tool::read::<inventory::GetAgent>(),
        Tool::read::<inventory::ListPackages>(),
        Tool::read::<configs::TemplatesDrift>(),
        Tool::read::<configs::HistoryList>(),
        Tool::read::<configs::HistoryGet>(),
        Tool::read::<configs::PreviewConfig>(),
        Tool::read::<configs::ValidateOttl>(),
        Tool::read::<governor::Volume>(),
        Tool::read::<governor::Cardinality>(),
        Tool::read::<governor::TopPatterns>(),
        Tool::read::<governor::OptimizePreview>(),
        Tool::change::<changes::PushConfig>(),
        Tool::change::<changes::RollbackConfig>(),
        Tool::change::<changes::RestartAgent>(),
    ]
}

// The arguments that narrow a read to some collectors.
#[derive(Deserialize, JsonSchema)]
struct Among {
    /// Only this environment.
    environment: Option<String>,
    /// Only collectors with all these labels, such as {"host.arch": "arm64"}.
    selector: Option<HashMap<String, String>>,
}

impl Among {
    fn selection(self) -> api::Selection {
        api::Selection { environment: self.environment, ids: Vec::new(), labels: self.selector.unwrap_or_default() }
    }
}

fn scope_of(environment: &Option<String>) -> Result<Option<Scope>> {
    Ok(Some(Scope::of_tenant(STORE, environment.as_deref())))
}
