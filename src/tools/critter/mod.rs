//! Marten and Wolverine services: what the tools that span backends do not cover.

mod address;
mod dead_letters;
mod documents;
mod projections;
mod routing;
mod scheduled;
mod schedules;
mod sql;
mod tenants;
mod workers;

pub use address::Address;
pub use dead_letters::DeadLetterSelection;

use super::{Tool, Toolset};

const TOOLSETS: &[Toolset] = &[Toolset::Services];

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::read::<documents::ListDocumentTypes>(),
        Tool::read::<documents::QueryDocuments>(),
        Tool::read::<documents::GetDocument>(),
        Tool::read::<scheduled::QueryScheduledMessages>(),
        Tool::read::<schedules::ListRecurringSchedules>(),
        Tool::read::<routing::ListMessageRouting>(),
        Tool::read::<routing::GetMessageRouting>(),
        Tool::read::<projections::GetCompactionActivity>(),
        Tool::read::<sql::QuerySql>(),
        Tool::change::<dead_letters::DiscardDeadLetters>(),
        Tool::change::<scheduled::CancelScheduledMessage>(),
        Tool::change::<scheduled::RescheduleScheduledMessage>(),
        Tool::change::<schedules::PauseRecurringSchedule>(),
        Tool::change::<schedules::ResumeRecurringSchedule>(),
        Tool::change::<schedules::TriggerRecurringSchedule>(),
        Tool::change::<projections::PauseProjection>(),
        Tool::change::<projections::RestartProjection>(),
        Tool::change::<projections::EjectProjection>(),
        Tool::change::<workers::PauseListener>(),
        Tool::change::<workers::RestartListener>(),
        Tool::change::<tenants::AddTenant>(),
        Tool::change::<tenants::EnableTenant>(),
        Tool::change::<tenants::DisableTenant>(),
        Tool::change::<tenants::RemoveTenant>(),
    ]
}
