//! The incidents that recent versions of Chronicle raise by themselves.

use uuid::Uuid;

use super::connection::Fault;
use super::convert::{guid, time};
use super::wire::{self, rpc, v19};
use super::{Exception, Generation, Namespace};
use crate::base::Result;
use crate::base::clock::Timestamp;

/// The most that Chronicle sends at once.
const PAGE_SIZE: i32 = 500;

#[derive(Clone, Debug)]
pub struct Incidents {
    pub items: Vec<Incident>,
    /// False if more may be open: Chronicle's own index is behind, or there are over 500.
    pub is_complete: bool,
}

#[derive(Clone, Debug)]
pub struct Incident {
    pub id: Uuid,
    pub observer_id: String,
    /// Empty unless it is about one.
    pub partition: String,
    pub condition: String,
    pub is_critical: bool,
    pub exception: Exception,
    pub raised_at: Option<Timestamp>,
}

impl Namespace<'_> {
    /// The open incidents, or None where the server keeps none.
    pub async fn open_incidents(&self) -> Result<Option<Incidents>> {
        if self.generation() == Generation::V16 {
            return Ok(None);
        }
        let wire::Scope { event_store, namespace } = self.request();
        let request = v19::IncidentsRequest { event_store, namespace, limit: Some(PAGE_SIZE) };
        let page = match self.read(&rpc::INCIDENTS_19, request).await {
            Err(Fault::Unimplemented) => return Ok(None),
            reply => reply?.single()?,
        };
        let is_complete = page.status() == v19::Readiness::Ready && page.next.is_none();
        Ok(Some(Incidents { items: page.items.into_iter().map(Incident::from).collect(), is_complete }))
    }
}

impl From<v19::Incident> for Incident {
    fn from(incident: v19::Incident) -> Self {
        let is_critical = incident.severity() == v19::Severity::Critical;
        let (target, evidence) = (incident.target.unwrap_or_default(), incident.evidence.unwrap_or_default());
        Self {
            id: guid(incident.id),
            observer_id: target.observer_id,
            partition: target.partition,
            condition: incident.condition,
            is_critical,
            exception: Exception::new(vec![evidence.message], String::new()),
            raised_at: time(incident.raised_at),
        }
    }
}
