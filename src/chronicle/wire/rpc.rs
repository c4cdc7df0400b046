//! Every RPC that Sluice calls: its path, its request and its reply. All are unary.

use std::marker::PhantomData;

use super::*;

/// What every path starts with.
pub const PREFIX: &str = "/Cratis.Chronicle.Contracts.";

pub struct Rpc<Request, Reply> {
    pub path: &'static str,
    /// Whether the reply carries a [`Verdict`], and so can report a failure under the status OK.
    pub has_verdict: bool,
    messages: PhantomData<fn(Request) -> Reply>,
}

macro_rules! rpcs {
    (verdict: $has_verdict:literal; $($name:ident = $path:literal ($request:ty) -> $reply:ty;)*) => {$(
        pub const $name: Rpc<$request, $reply> = Rpc {
            path: concat!("/Cratis.Chronicle.Contracts.", $path),
            has_verdict: $has_verdict,
            messages: PhantomData,
        };
    )*};
}

rpcs! { verdict: false;
    VERSION = "Host.Server/GetVersionInfo" (Empty) -> VersionInfo;
    DESCRIPTOR_SET = "Clients.ConnectionService/GetDescriptorSet" (Empty) -> DescriptorSet;
    OBSERVERS = "Observation.Observers/GetObservers" (Scope) -> List<Observer>;
    OBSERVER = "Observation.Observers/GetObserverInformation" (ObserverRef) -> Observer;
    OBSERVER_CLIENTS = "Observation.Observers/GetConnectedClientsForObserver" (ObserverRef) -> List<Client>;
    REPLAY = "Observation.Observers/Replay" (ObserverRef) -> ReplayReply;
    REPLAY_PARTITION = "Observation.Observers/ReplayPartition" (ObserverRef) -> Empty;
    RETRY_PARTITION = "Observation.Observers/RetryPartition" (ObserverRef) -> RetryReply;
    CLEAR_QUARANTINE = "Observation.Observers/ClearObserverQuarantine" (ObserverRef) -> Empty;
    FAILED_PARTITIONS = "Observation.FailedPartitions/GetFailedPartitions" (FailedPartitionsRequest) -> List<FailedPartition>;
    PROJECTIONS = "Projections.Projections/GetAllDefinitions" (Store) -> List<Projection>;
    READ_MODELS = "ReadModels.ReadModels/GetDefinitions" (Store) -> List<ReadModel>;
    INSTANCES = "ReadModels.ReadModels/GetInstances" (InstancesRequest) -> Instances;
}

rpcs! { verdict: true;
    EVENT_STORES = "EventStores.EventStores/AllEventStores" (Empty) -> Names;
    NAMESPACES = "Namespaces.Namespaces/AllNamespaces" (Store) -> Names;
    JOBS = "Jobs.Jobs/AllJobs" (Scope) -> Query<Job>;
    JOB_STEPS = "Jobs.Jobs/GetJobSteps" (ItemRef) -> Query<Step>;
    STOP_JOB = "Jobs.Jobs/StopJob" (ItemRef) -> Verdict;
    RESUME_JOB = "Jobs.Jobs/ResumeJob" (ItemRef) -> Verdict;
    DELETE_JOB = "Jobs.Jobs/DeleteJob" (ItemRef) -> Verdict;
}

// Generation 16 only. Its recommendations and identities have the paths of generation 19's, and other replies.
rpcs! { verdict: false;
    EVENT_TYPES_16 = "Events.EventTypes/GetAllRegistrations" (Store) -> List<v16::Registration>;
    GENERATIONS_16 = "Events.EventTypes/GetAllGenerationsForEventType" (EventTypeRef) -> List<v16::Registration>;
    TAIL_16 = "EventSequences.EventSequences/GetTailSequenceNumber" (v16::TailRequest) -> Tail;
    EVENTS_16 = "EventSequences.EventSequences/GetEventsFromEventSequenceNumber" (v16::EventsRequest) -> List<v16::Event>;
    SNAPSHOTS_16 = "ReadModels.ReadModels/GetSnapshotsByKey" (v16::SnapshotsRequest) -> List<v16::Snapshot>;
    IDENTITIES_16 = "Identities.Identities/GetIdentities" (Scope) -> List<Identity>;
    RECOMMENDATIONS_16 = "Recommendations.Recommendations/GetRecommendations" (Scope) -> List<Recommendation>;
    PERFORM_RECOMMENDATION_16 = "Recommendations.Recommendations/Perform" (ItemRef) -> Empty;
    IGNORE_RECOMMENDATION_16 = "Recommendations.Recommendations/Ignore" (ItemRef) -> Empty;
}

// Generation 19 only. Its older minors lack `PAGE_19` and `INCIDENTS_19`.
rpcs! { verdict: true;
    EVENT_TYPES_19 = "EventTypes.EventTypes/AllEventTypes" (Store) -> Query<v19::EventTypeDetails>;
    GENERATIONS_19 = "EventTypes.EventTypes/AllEventTypeGenerations" (EventTypeRef) -> Query<v19::EventTypeDetails>;
    TAIL_19 = "Sequences.EventSequences/TailSequenceNumber" (v19::TailRequest) -> Query<Tail>;
    PAGE_19 = "Sequences.EventSequences/Page" (v19::PageRequest) -> Query<v19::Page>;
    EVENTS_FROM_19 = "Sequences.EventSequences/FromSequenceNumber" (v19::FromRequest) -> Query<v19::Event>;
    SNAPSHOTS_19 = "ReadModelExplorer.ReadModelExplorer/AllSnapshotsForReadModel" (v19::SnapshotsRequest) -> Query<v19::Snapshot>;
    IDENTITIES_19 = "Identities.Identities/GetIdentities" (Scope) -> Query<Identity>;
    RECOMMENDATIONS_19 = "Recommendations.Recommendations/GetRecommendations" (Scope) -> Query<Recommendation>;
    PERFORM_RECOMMENDATION_19 = "Recommendations.Recommendations/PerformRecommendation" (ItemRef) -> Verdict;
    IGNORE_RECOMMENDATION_19 = "Recommendations.Recommendations/IgnoreRecommendation" (ItemRef) -> Verdict;
    INCIDENTS_19 = "Alerts.Alerts/GetOpenIncidents" (v19::IncidentsRequest) -> Query<v19::Incidents>;
}
