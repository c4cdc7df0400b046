//! Where Wolverine's messages have been seen to go.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::address::WholeService;
use crate::base::page::Paging;
use crate::base::{Result, Scope, names};
use crate::critter::Listing;
use crate::critter::wolverine::routing::Routing;
use crate::health::Coverage;
use crate::tools::{Call, Read, Toolset};

const OBSERVED: &str = "Observed routes, from a sample of the messages stored now. The service's routing rules are \
    not in its database, and a route with no stored message is not shown.";

/// Lists the endpoints at which each Wolverine message type is observed in the inbox, outbox, queues and dead
/// letters. These are observed routes, not the service's routing rules.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListMessageRouting {
    #[serde(flatten)]
    service: WholeService,
    #[serde(flatten)]
    paging: Paging,
}

impl Read for ListMessageRouting {
    const NAME: &str = "list_message_routing";
    const TOOLSETS: &[Toolset] = super::TOOLSETS;
    type Answer = Listing;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(Some(self.service.scope()))
    }

    async fn run(self, call: &Call<'_>) -> Result<Listing> {
        let routing = self.service.find(call).await?.observed_routing(None).await?;
        Ok(Listing::whole(routing, |routing| routing.message_type.clone(), &self.paging, call.bound())?
            .noting(OBSERVED))
    }
}

/// Gets the endpoints at which one Wolverine message type is observed. These are not the service's routing rules.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GetMessageRouting {
    #[serde(flatten)]
    service: WholeService,
    /// Its .NET full name, or its alias.
    message_type: String,
}

#[derive(Serialize)]
pub struct Observed {
    #[serde(flatten)]
    routing: Routing,
    #[serde(flatten)]
    coverage: Coverage,
    note: &'static str,
}

impl Read for GetMessageRouting {
    const NAME: &str = "get_message_routing";
    const TOOLSETS: &[Toolset] = super::TOOLSETS;
    type Answer = Observed;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(Some(self.service.scope()))
    }

    async fn run(self, call: &Call<'_>) -> Result<Observed> {
        let service = self.service.find(call).await?;
        let (mut seen, coverage) = service.observed_routing(Some(&self.message_type)).await?;
        if seen.is_empty() && !coverage.is_partial() {
            let (others, _) = service.observed_routing(None).await?;
            return Err(names::not_found(
                "type of a stored message",
                &self.message_type,
                others.iter().map(|other| &other.message_type),
            ));
        }
        let routing = seen.pop().unwrap_or(Routing { message_type: self.message_type, observed_routes: Vec::new() });
        Ok(Observed { routing, coverage, note: OBSERVED })
    }
}
