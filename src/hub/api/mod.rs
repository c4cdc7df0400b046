//! The hub's gRPC API, which the MCP server calls.

mod apply;
mod drift;
mod history;
mod inventory;
mod needs;
mod preview;
mod rollback;
mod selection;
mod summary;
mod targets;

use std::sync::Arc;

use axum::Router;
use tonic::service::interceptor::InterceptedService;
use tonic::{Request, Response, Status};

use super::registry::Registry;
use super::telemetry::Window;
use super::{Hub, Role, config};
use crate::base::{Failure, Result, names, page, token};
use crate::fleet::api::hub_server::{self, HubServer};
use crate::fleet::api::*;
use crate::fleet::{Signal, ottl, status_of};

const MAX_REQUEST_BYTES: usize = 4 * config::MAX_BYTES;
/// A full page, and one more to show that the list goes on.
const MAX_ITEMS: u32 = page::MAX_LIMIT as u32 + 1;

/// How many collectors stand for a group.
const EXAMPLES: usize = 3;

type Reply<T> = Result<Response<T>, Status>;

pub fn routes(hub: &Arc<Hub>) -> Router {
    let server = HubServer::new(Api(hub.clone())).max_decoding_message_size(MAX_REQUEST_BYTES);
    let hub = hub.clone();
    let admit = move |mut request: Request<()>| {
        match hub.tokens.role_of(token::bearer(request.metadata().as_ref())).map_err(status_of)? {
            Some(role @ (Role::Read | Role::Change)) => request.extensions_mut().insert(role),
            _ => return Err(Status::unauthenticated("a token with the role read or change is needed")),
        };
        Ok(request)
    };
    Router::new().route_service("/sluice.hub.v1.Hub/{method}", InterceptedService::new(server, admit))
}

fn can_change<T>(request: &Request<T>) -> bool {
    request.extensions().get() == Some(&Role::Change)
}

struct Api(Arc<Hub>);

impl Api {
    fn look<Q, A>(&self, request: Request<Q>, answer: fn(&Registry, &Q) -> Result<A>) -> Reply<A> {
        answer(&self.0.registry.lock(), request.get_ref()).map(Response::new).map_err(status_of)
    }

    /// For work that may take long enough to hold up the collectors' messages.
    async fn work<A: Send + 'static>(&self, answer: impl FnOnce(&Hub) -> Result<A> + Send + 'static) -> Reply<A> {
        let hub = self.0.clone();
        let answer = tokio::task::spawn_blocking(move || answer(&hub)).await;
        answer.map_err(|_| Status::internal("the hub gave up on the request"))?.map(Response::new).map_err(status_of)
    }

    async fn analyze<A: Send + 'static>(&self, request: SampleRequest, answer: fn(&Window) -> A) -> Reply<A> {
        self.work(move |hub| Ok(answer(&hub.telemetry.window(&request)?))).await
    }
}

#[tonic::async_trait]
impl hub_server::Hub for Api {
    async fn identify(&self, request: Request<Nothing>) -> Reply<Identity> {
        Ok(Response::new(Identity { version: env!("CARGO_PKG_VERSION").into(), can_change: can_change(&request) }))
    }

    async fn list_collectors(&self, request: Request<CollectorsRequest>) -> Reply<Collectors> {
        self.look(request, inventory::collectors)
    }

    async fn get_collector(&self, request: Request<CollectorRequest>) -> Reply<CollectorDetail> {
        self.look(request, inventory::collector)
    }

    async fn summarize(&self, request: Request<SummaryRequest>) -> Reply<Summary> {
        self.look(request, summary::summarize)
    }

    async fn list_packages(&self, request: Request<PackagesRequest>) -> Reply<Packages> {
        self.look(request, inventory::packages)
    }

    async fn find_drift(&self, request: Request<DriftRequest>) -> Reply<Drift> {
        self.work(move |hub| drift::find(hub, request.get_ref())).await
    }

    async fn list_revisions(&self, request: Request<RevisionsRequest>) -> Reply<Revisions> {
        self.look(request, history::revisions)
    }

    async fn get_revision(&self, request: Request<RevisionRequest>) -> Reply<RevisionDetail> {
        self.work(move |hub| history::revision(hub, request.get_ref().revision)).await
    }

    async fn preview(&self, request: Request<Change>) -> Reply<ChangePreview> {
        self.work(move |hub| preview::preview(hub, request.into_inner())).await
    }

    async fn apply(&self, request: Request<Change>) -> Reply<Applied> {
        if !can_change(&request) {
            return Err(Status::permission_denied("a token with the role change is needed"));
        }
        self.work(move |hub| apply::apply(hub, request.get_ref())).await
    }

    async fn measure_volume(&self, request: Request<SampleRequest>) -> Reply<Volume> {
        self.analyze(request.into_inner(), Window::volume).await
    }

    async fn measure_cardinality(&self, request: Request<SampleRequest>) -> Reply<Cardinality> {
        self.analyze(request.into_inner(), Window::cardinality).await
    }

    async fn find_patterns(&self, request: Request<SampleRequest>) -> Reply<Patterns> {
        let logs = SampleRequest { signal: Some(Signal::Logs.to_string()), ..request.into_inner() };
        self.analyze(logs, Window::patterns).await
    }

    async fn simulate_drop(&self, request: Request<DropRequest>) -> Reply<DropEffect> {
        let DropRequest { sample, condition } = request.into_inner();
        self.work(move |hub| {
            let sample = sample.unwrap_or_default();
            let signal: Signal = names::choice("signal", sample.signal())?;
            let condition = ottl::condition(&condition, signal.context()).map_err(|fault| match fault {
                ottl::Fault::Invalid(_) => Failure::invalid_argument(format!("The condition is {fault}.")),
                ottl::Fault::NotChecked(_) => Failure::unsupported(format!("The condition was {fault}.")),
            })?;
            Ok(hub.telemetry.window(&sample)?.drop_effect(&condition))
        })
        .await
    }
}
