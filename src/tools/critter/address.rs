//! The arguments that say where in a service a call acts.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::{Result, Scope};
use crate::critter::Service;
use crate::gate::Permit;
use crate::health::Place;
use crate::tools::{Call, triage};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Address {
    #[serde(flatten)]
    pub service: WholeService,
    /// Only this tenant.
    pub tenant_id: Option<String>,
    /// One of the service's several databases.
    pub database_identifier: Option<String>,
    /// One of several stores in a database, such as marten://schema.
    pub store_uri: Option<String>,
}

impl Address {
    pub fn scope(&self) -> Scope {
        Scope::of_tenant(&self.service.service_name, self.tenant_id.as_deref())
    }

    pub fn place(&self) -> Place {
        Place {
            tenant_id: self.scope().tenant().map(str::to_owned),
            database_identifier: self.database_identifier.clone(),
            store_uri: self.store_uri.clone(),
        }
    }
}

// For what serves every tenant, and so needs a grant for the namespace `*`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WholeService {
    /// As summarize_cluster_health names it.
    pub service_name: String,
}

impl WholeService {
    pub fn scope(&self) -> Scope {
        Scope::of_tenant(&self.service_name, None)
    }

    /// A grant names only the name, so one that also means another backend's service is refused.
    pub async fn find<'a>(&self, call: &'a Call<'_>) -> Result<&'a Service> {
        let service = call.services().require(&self.service_name)?;
        triage::resolve(call, &self.service_name).await.map(|_| service)
    }
}

/// The service that a change has been allowed in.
pub fn permitted<'a>(call: &'a Call<'_>, permit: &Permit) -> Result<&'a Service> {
    call.services().require(&permit.scope().store)
}
