//! What Chronicle suggests doing, such as replaying an observer whose definition changed.

use serde::Serialize;
use uuid::Uuid;

use super::convert::{guid, time};
use super::wire::{self, rpc};
use super::{Chronicle, Generation, Namespace};
use crate::base::Result;
use crate::base::clock::Timestamp;
use crate::gate::Target;

/// A recommendation does not name the observer that it is about.
#[derive(Clone, Debug, Serialize)]
pub struct Recommendation {
    pub id: Uuid,
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub occurred: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decision {
    Perform,
    Ignore,
}

impl Namespace<'_> {
    pub async fn recommendations(&self) -> Result<Vec<Recommendation>> {
        let recommendations = match self.generation() {
            Generation::V16 => self.read(&rpc::RECOMMENDATIONS_16, self.request()).await?.items,
            Generation::V19 => self.read(&rpc::RECOMMENDATIONS_19, self.request()).await?.data,
        };
        Ok(recommendations.into_iter().map(Recommendation::from).collect())
    }
}

impl Chronicle {
    /// Performs or ignores the recommendation that is the target.
    pub async fn decide_recommendation(&self, target: Target<'_>, decision: Decision) -> Result<()> {
        let writer = self.writer(target).await?;
        let item = writer.item()?;
        match (writer.generation(), decision) {
            (Generation::V16, Decision::Perform) => writer.send(&rpc::PERFORM_RECOMMENDATION_16, item).await.map(drop),
            (Generation::V16, Decision::Ignore) => writer.send(&rpc::IGNORE_RECOMMENDATION_16, item).await.map(drop),
            (Generation::V19, Decision::Perform) => writer.send(&rpc::PERFORM_RECOMMENDATION_19, item).await.map(drop),
            (Generation::V19, Decision::Ignore) => writer.send(&rpc::IGNORE_RECOMMENDATION_19, item).await.map(drop),
        }
    }
}

impl From<wire::Recommendation> for Recommendation {
    fn from(it: wire::Recommendation) -> Self {
        Self { id: guid(it.id), name: it.name, kind: it.kind, description: it.description, occurred: time(it.occurred) }
    }
}
