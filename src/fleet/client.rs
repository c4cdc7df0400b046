//! Calls to the hub. Only [`Fleet::apply`] changes anything.

use tonic::transport::Channel;
use tonic::{Request, Response};

use super::api::hub_client::HubClient;
use super::{api, failures};
use crate::base::Result;
use crate::base::doctor::Check;
use crate::gate::Permit;
use crate::otel::{Advice, Remote};
use crate::settings::fleet::FleetSettings;

const ADVICE: Advice = Advice {
    address: "`sluice hub` starts one.",
    token: "a token from `sluice hub token new NAME --read` or `--change`; a collector's will not do",
};
const MAX_REPLY_BYTES: usize = 16 * 1024 * 1024;

pub struct Fleet {
    hub: Remote,
    pub auto_approve: bool,
}

/// Declares a method for each of the hub's reads.
macro_rules! reads {
    ($($name:ident($request:ident) -> $answer:ident;)*) => {$(
        pub async fn $name(&self, request: api::$request) -> Result<api::$answer> {
            let (mut client, request) = self.prepare(request)?;
            self.hub.in_time(Box::pin(client.$name(request))).await.map(Response::into_inner).map_err(failures::of_read)
        }
    )*};
}

impl Fleet {
    /// Does no I/O on the network.
    pub fn new(settings: &FleetSettings) -> Self {
        Self { hub: Remote::new(settings.hub.clone()), auto_approve: settings.auto_approve }
    }

    reads! {
        list_collectors(CollectorsRequest) -> Collectors;
        get_collector(CollectorRequest) -> CollectorDetail;
        summarize(SummaryRequest) -> Summary;
        list_packages(PackagesRequest) -> Packages;
        find_drift(DriftRequest) -> Drift;
        list_revisions(RevisionsRequest) -> Revisions;
        get_revision(RevisionRequest) -> RevisionDetail;
        preview(Change) -> ChangePreview;
        measure_volume(SampleRequest) -> Volume;
        measure_cardinality(SampleRequest) -> Cardinality;
        find_patterns(SampleRequest) -> Patterns;
        simulate_drop(DropRequest) -> DropEffect;
        identify(Nothing) -> Identity;
    }

    /// Makes the change on the permit's collectors, whatever it selected itself, and in the permit's name.
    pub async fn apply(&self, permit: &Permit, change: api::Change) -> Result<api::Applied> {
        let selection = api::Selection {
            environment: Some(permit.scope().namespace.clone()),
            ids: permit.targets().map(|target| target.id().into()).collect(),
            ..Default::default()
        };
        let change = api::Change { selection: Some(selection), author: permit.principal().into(), ..change };
        let (mut client, request) = self.prepare(change)?;
        self.hub.in_time(client.apply(request)).await.map(Response::into_inner).map_err(failures::of_write)
    }

    pub async fn doctor(&self) -> Vec<Check> {
        let identity = self.identify(api::Nothing {}).await;
        let version = identity.as_ref().ok().map(|identity| identity.version.clone());
        let found = identity.map(|api::Identity { version, can_change }| {
            format!(
                "is a hub of version {version}, and the token can {}",
                if can_change { "read and change" } else { "only read" }
            )
        });
        let mut checks = self.hub.diagnose("Fleet", found, ADVICE);
        checks.extend(version.filter(|version| version != env!("CARGO_PKG_VERSION")).map(|_| {
            Check::warning("Fleet: version", "the hub's version differs from this one", "Run the same version of both.")
        }));
        checks
    }

    fn prepare<T>(&self, message: T) -> Result<(HubClient<Channel>, Request<T>)> {
        Ok((HubClient::new(self.hub.channel()?).max_decoding_message_size(MAX_REPLY_BYTES), self.hub.request(message)))
    }
}
