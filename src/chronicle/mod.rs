//! The Chronicle backend, the same to its callers in both wire generations.
//!
//! Reads are methods of a [`Store`] or a [`Namespace`], which exist only for names that Chronicle lists. Writes are
//! methods of [`Chronicle`], and take the gate's target.

pub mod connection;
mod convert;
mod doctor;
mod event_types;
mod events;
mod exception;
mod failures;
pub mod fold;
mod identities;
mod incidents;
mod job_list;
mod jobs;
mod names;
mod observer;
mod observer_list;
mod observers;
mod projections;
mod read_models;
mod recommendations;
mod stored;
pub mod wire;
mod writer;

pub use connection::{Generation, ServerVersion};
pub use event_types::{EventType, EventTypeRef, Owner, Source};
pub use events::{Causation, EVENT_LOG, Event, EventFilter, EventPage, EventRange, MAX_EVENTS, Provenance};
pub use exception::Exception;
pub use failures::{Attempt, FailedPartition, FailureKind, RetryOutcome, count_causes};
pub use identities::Identity;
pub use incidents::{Incident, Incidents};
pub use job_list::{JobList, ListedJob};
pub use jobs::{Job, JobCommand, JobProgress, JobStatus, StatusChange, Step, StepProgress, StepStatus};
pub use names::{Namespace, Store};
pub use observer::{Client, Observer, ObserverKind, ObserverOwner, RunningState};
pub use observer_list::{ListedObserver, ObserverList};
pub use projections::{AutoMap, Projection};
pub use read_models::{BuiltBy, Instances, ReadModel, Snapshot};
pub use recommendations::{Decision, Recommendation};
pub use stored::Stored;

use crate::base::{Result, Scope};
use crate::settings::chronicle::ChronicleSettings;
use crate::settings::{Faults, Profile, Settings};
use connection::{Connection, Destination};

pub struct Chronicle {
    connection: Connection,
    defaults: Scope,
}

impl Chronicle {
    /// None if only other backends are configured.
    pub fn new(settings: &Settings) -> Result<Option<Self>, Faults> {
        if !settings.chronicle.has_address() && settings.names_another_backend_than_chronicle() {
            return Ok(None);
        }
        Self::at(&settings.chronicle, settings.rules.profile).map(Some)
    }

    /// Works out where to connect, and as whom. The first call connects.
    pub fn at(settings: &ChronicleSettings, profile: Profile) -> Result<Self, Faults> {
        let (destination, defaults) = Destination::resolve(settings, profile)?;
        Ok(Self { connection: Connection::new(destination), defaults })
    }

    /// The scope that a call means: an omitted or blank name is the configured default.
    pub fn scope(&self, store: Option<&str>, namespace: Option<&str>) -> Scope {
        let or = |name: Option<&str>, default: &str| {
            name.filter(|name| !name.trim().is_empty()).unwrap_or(default).to_owned()
        };
        Scope::new(or(store, &self.defaults.store), or(namespace, &self.defaults.namespace))
    }

    /// Asks the server each time.
    pub async fn version(&self) -> Result<ServerVersion> {
        let session = self.connection.session().await?;
        Ok(ServerVersion::new(session.read(&wire::rpc::VERSION, wire::Empty {}).await?, session.generation()))
    }
}
