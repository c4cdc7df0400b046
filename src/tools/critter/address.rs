//! The arguments that say where in a service a call acts.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::{Result, Scope};
use crate::critter::Service;
use crate::health::Place;
use crate::tools::{Call, triage};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Address {
    /// The service's name, as in the settings.
    pub service_name: String,
    /// Only this tenant. Leave it out for all.
    pub tenant_id: Option<String>,
    /// One of the service's several databases.
    pub database_identifier: Option<String>,
    /// One of several stores in a database, such as marten://schema.
    pub store_uri: Option<String>,
}

impl Address {
    pub fn scope(&self) -> Scope {
        Scope::of_tenant(&self.service_name, self.tenant_id.as_deref())
    }

    pub fn place(&self) -> Place {
        Place {
            tenant_id: self.scope().tenant().map(str::to_owned),
            database_identifier: self.database_identifier.clone(),
            store_uri: self.store_uri.clone(),
        }
    }

    pub async fn service<'a>(&self, call: &'a Call<'_>) -> Result<&'a Service> {
        service(call, &self.service_name).await
    }
}

/// A grant names only the name, so one that also means another backend's service is refused.
pub async fn service<'a>(call: &'a Call<'_>, name: &str) -> Result<&'a Service> {
    let service = call.services().require(name)?;
    triage::resolve(call, name).await.map(|_| service)
}
