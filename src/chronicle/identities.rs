//! The people and systems that caused events.

use serde::Serialize;

use super::wire::{self, rpc};
use super::{Generation, Namespace};
use crate::base::Result;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    pub subject: String,
    pub name: String,
    pub user_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_behalf_of: Option<Box<Identity>>,
}

impl Namespace<'_> {
    pub async fn identities(&self) -> Result<Vec<Identity>> {
        let identities = match self.generation() {
            Generation::V16 => self.read(&rpc::IDENTITIES_16, self.request()).await?.items,
            Generation::V19 => self.read(&rpc::IDENTITIES_19, self.request()).await?.data,
        };
        Ok(identities.into_iter().map(Identity::from).collect())
    }
}

impl From<wire::Identity> for Identity {
    fn from(identity: wire::Identity) -> Self {
        let on_behalf_of = identity.on_behalf_of.map(|other| Box::new(Self::from(*other)));
        Self { subject: identity.subject, name: identity.name, user_name: identity.user_name, on_behalf_of }
    }
}
