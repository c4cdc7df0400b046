//! Finding the fault, and repairing it, in any backend.

mod backlog;
mod chronicle;
mod dead_letters;
mod diagnose_observer;
mod diagnose_projection;
mod events;
pub(super) mod finding;
mod health;
mod repairs;
mod service;
mod shards;
mod steps;
pub(super) mod survey;
mod tenants;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(super) use service::resolve;

use super::{Call, Tool, Toolset};
use crate::base::Scope;
use crate::base::bound::Bound;
use crate::base::page::Page;
use crate::health::Coverage;
use survey::Focus;

pub(super) const EVERY_BACKEND: &[Toolset] = &[Toolset::Chronicle, Toolset::Services, Toolset::Fleet, Toolset::Triage];
const EVENT_BACKENDS: &[Toolset] = &[Toolset::Chronicle, Toolset::Services, Toolset::Triage];
/// For a question that one of Chronicle's default tools answers already.
pub(super) const NOT_CHRONICLES_DEFAULT: &[Toolset] = &[Toolset::Services, Toolset::Triage];

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::read::<health::SummarizeClusterHealth>(),
        Tool::read::<health::GetServiceHealth>(),
        Tool::read::<health::ListDegradedSurfaces>(),
        Tool::read::<shards::GetProjectionLag>(),
        Tool::read::<shards::ListShardHealth>(),
        Tool::read::<diagnose_projection::DiagnoseProjection>(),
        Tool::read::<diagnose_observer::DiagnoseObserver>(),
        Tool::read::<dead_letters::SummarizeDeadLetters>(),
        Tool::read::<dead_letters::QueryDeadLetters>(),
        Tool::read::<events::QueryEvents>(),
        Tool::read::<tenants::ListTenants>(),
        Tool::read::<backlog::GetBacklogState>(),
        Tool::read::<backlog::ListBacklogHotspots>(),
        Tool::change::<repairs::ReplayDeadLetters>(),
        Tool::change::<repairs::RebuildProjection>(),
    ]
}

// The arguments of a read that spans services unless it names one. Flatten it into a tool's own.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Selection {
    /// One Chronicle event store or other service. By default, all.
    pub service_name: Option<String>,
    /// One tenant or namespace of that service. By default, all.
    tenant_id: Option<String>,
}

impl Selection {
    pub fn scope(&self) -> Option<Scope> {
        self.service_name.as_ref().map(|name| Scope::of_tenant(name, self.tenant_id.as_deref()))
    }

    pub fn focus(&self) -> Focus {
        Focus::on_tenant(self.tenant_id.as_deref())
    }
}

/// A page of a list that was drawn from several databases.
#[derive(Serialize)]
pub struct Listing {
    #[serde(flatten)]
    page: Page,
    #[serde(flatten)]
    coverage: Coverage,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
}

impl Listing {
    pub fn new(page: Page, coverage: Coverage) -> Self {
        Self { page, coverage, note: None }
    }

    fn noting(self, note: &'static str) -> Self {
        Self { note: Some(note), ..self }
    }

    /// The bound of its page, which leaves room to name the databases that did not answer.
    pub fn room(call: &Call) -> Bound {
        call.bound().less((call.bound().max_bytes() / 10).min(2_500))
    }
}
