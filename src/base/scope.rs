//! Where a call acts, in the same two words for every backend.

use serde::{Deserialize, Serialize};

/// An event store and namespace, a service and tenant, or `fleet` and an environment.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Scope {
    #[serde(rename = "eventStore")]
    pub store: String,
    pub namespace: String,
}

impl Scope {
    /// In a call, all stores or namespaces. Only a grant that says the same covers it.
    pub const ALL: &str = "*";

    pub fn new(store: impl Into<String>, namespace: impl Into<String>) -> Self {
        Self { store: store.into(), namespace: namespace.into() }
    }

    /// A call that names no tenant can touch them all.
    pub fn of_tenant(service: impl Into<String>, tenant: Option<&str>) -> Self {
        Self::new(service, tenant.unwrap_or(Self::ALL))
    }

    pub fn everything() -> Self {
        Self::new(Self::ALL, Self::ALL)
    }

    /// The namespace, unless the scope spans them all.
    pub fn tenant(&self) -> Option<&str> {
        Some(self.namespace.as_str()).filter(|namespace| *namespace != Self::ALL)
    }
}
