//! Exploring and repairing Chronicle.

mod definitions;
mod event_page;
mod events;
mod explain_failure;
mod failures;
mod instances;
mod job_controls;
mod jobs;
mod observer_repairs;
mod observers;
mod place;
mod recommendations;
pub(super) mod replay;
mod server;
mod step_projection;

pub use definitions::EventTypeHeading;
pub use event_page::{EventItem, event_filter, event_page, paged_range};
pub use events::GetEvents;
pub use failures::{AttemptItem, FailureItem};
pub use place::{Hinted, InStore, Place, filled, given, guid};

use self::job_controls::Commanding;
use super::{Tool, Toolset};

const TOOLSETS: &[Toolset] = &[Toolset::Chronicle];

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::read::<server::GetServerVersion>(),
        Tool::read::<server::ListEventStores>(),
        Tool::read::<server::ListNamespaces>(),
        Tool::read::<server::ListIdentities>(),
        Tool::read::<jobs::ListJobs>(),
        Tool::read::<jobs::GetJob>(),
        Tool::read::<jobs::GetJobSteps>(),
        Tool::read::<observers::ListObservers>(),
        Tool::read::<observers::GetObserver>(),
        Tool::read::<failures::ListFailedPartitions>(),
        Tool::read::<explain_failure::ExplainFailedPartition>(),
        Tool::read::<recommendations::ListRecommendations>(),
        Tool::read::<events::GetEvents>(),
        Tool::read::<events::GetTailSequenceNumber>(),
        Tool::read::<definitions::ListEventTypes>(),
        Tool::read::<definitions::ListProjections>(),
        Tool::read::<definitions::ListReadModels>(),
        Tool::read::<instances::GetReadModelInstances>(),
        Tool::read::<step_projection::StepProjection>(),
        Tool::change::<Commanding<job_controls::StopJob>>(),
        Tool::change::<Commanding<job_controls::ResumeJob>>(),
        Tool::change::<Commanding<job_controls::DeleteJob>>(),
        Tool::change::<observer_repairs::ReplayPartition>(),
        Tool::change::<observer_repairs::ClearObserverQuarantine>(),
        Tool::change::<recommendations::PerformRecommendation>(),
        Tool::change::<recommendations::IgnoreRecommendation>(),
    ]
}
