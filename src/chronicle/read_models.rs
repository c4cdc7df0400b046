//! Read models: their definitions, their stored instances, and the history of one instance.

use serde::Serialize;
use strum::FromRepr;
use uuid::Uuid;

use super::connection::Kind;
use super::convert::{guid, time};
use super::events::Layout;
use super::wire::{self, rpc, v16, v19};
use super::{Event, Generation, Namespace, Owner, Source, Store};
use crate::base::clock::Timestamp;
use crate::base::names::not_found;
use crate::base::{Failure, Result};

#[derive(Clone, Debug)]
pub struct ReadModel {
    pub identifier: String,
    pub generation: u32,
    pub container_name: String,
    pub display_name: String,
    pub built_by: BuiltBy,
    pub observer_id: String,
    pub owner: Owner,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, FromRepr)]
#[repr(i32)]
pub enum BuiltBy {
    #[default]
    NotSet,
    Reducer,
    Projection,
}

#[derive(Clone, Debug)]
pub struct Instances {
    /// Each is JSON, as stored.
    pub items: Vec<String>,
    pub total_count: u64,
}

/// An instance after some events: one event in generation 19, all of one correlation id in generation 16.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub instance: String,
    pub events: Vec<Event>,
    pub occurred: Option<Timestamp>,
    pub correlation_id: Uuid,
}

impl Store<'_> {
    pub async fn read_models(&self) -> Result<Vec<ReadModel>> {
        Ok(self.read(&rpc::READ_MODELS, self.request()).await?.items.into_iter().map(ReadModel::from).collect())
    }

    /// The read model with this identifier, or else with this container name.
    pub async fn read_model(&self, name: &str) -> Result<ReadModel> {
        let mut models = self.read_models().await?;
        let identifiers: Vec<_> = models.iter().map(|model| model.identifier.clone()).collect();
        self.session().remember(Kind::ReadModel, self.name(), &identifiers);
        models.sort_by_key(|model| std::cmp::Reverse(model.generation));
        if let Some(model) = models.iter().find(|model| model.identifier == name) {
            return Ok(model.clone());
        }
        let contained: Vec<_> = models.iter().filter(|model| model.container_name == name).collect();
        let Some(model) = contained.first() else {
            let names = models.iter().flat_map(|model| [model.identifier.as_str(), model.container_name.as_str()]);
            return Err(not_found("read model", name, names));
        };
        match contained.iter().find(|other| other.identifier != model.identifier) {
            Some(other) => Err(Failure::invalid_argument(format!(
                "Both {} and {} have this container name. Name one by its identifier.",
                model.identifier, other.identifier
            ))),
            None => Ok((*model).clone()),
        }
    }
}

impl Namespace<'_> {
    /// One page of stored instances, counted from 0, in the order of Chronicle's storage. `model` is an identifier or a
    /// container name.
    pub async fn instances(&self, model: &str, page: u32, page_size: u32) -> Result<Instances> {
        // Chronicle takes a size of 0 for everything, and multiplies the two as 32-bit numbers.
        let (page, page_size) = match (i32::try_from(page), i32::try_from(page_size)) {
            (Ok(page), Ok(size)) if size > 0 && page.checked_mul(size).is_some() => (page, size),
            _ => return Err(Failure::invalid_argument("pageSize must be at least 1, and page × pageSize under 2^31.")),
        };
        let is_identifier = self.session().knows(Kind::ReadModel, self.store().name(), model);
        let read_model = if is_identifier { model.into() } else { self.read_model(model).await?.identifier };
        let wire::Scope { event_store, namespace } = self.request();
        let request = wire::InstancesRequest { event_store, namespace, read_model, page, page_size };
        let reply = self.read(&rpc::INSTANCES, request).await?;
        Ok(Instances { items: reply.instances, total_count: reply.total_count.try_into().unwrap_or_default() })
    }

    /// The whole history of one instance of a projection. Chronicle has no way to ask for part of it.
    pub async fn snapshots(&self, model: &ReadModel, sequence: &str, key: &str) -> Result<Vec<Snapshot>> {
        let wire::Scope { event_store, namespace } = self.request();
        let (read_model, event_sequence_id, key) = (model.identifier.clone(), sequence.into(), key.into());
        match self.generation() {
            Generation::V16 => {
                let request = v16::SnapshotsRequest { event_store, namespace, read_model, event_sequence_id, key };
                self.read(&rpc::SNAPSHOTS_16, request).await?.items.into_iter().map(Snapshot::of_16).collect()
            }
            Generation::V19 => {
                let grouping = "Event".into();
                let request =
                    v19::SnapshotsRequest { event_store, namespace, read_model, key, event_sequence_id, grouping };
                self.read(&rpc::SNAPSHOTS_19, request).await?.data.into_iter().map(Snapshot::of_19).collect()
            }
        }
    }
}

impl From<wire::ReadModel> for ReadModel {
    fn from(model: wire::ReadModel) -> Self {
        let wire::ReadModelType { identifier, generation } = model.model_type.unwrap_or_default();
        Self {
            identifier,
            generation,
            container_name: model.container_name,
            display_name: model.display_name,
            built_by: BuiltBy::from_repr(model.observer_type).unwrap_or_default(),
            observer_id: model.observer_identifier,
            owner: Owner::from_repr(model.owner).unwrap_or_default(),
            source: Source::from_repr(model.source).unwrap_or_default(),
        }
    }
}

impl Snapshot {
    fn of_16(it: v16::Snapshot) -> Result<Self> {
        let events = it.events.iter().map(|event| Layout::V16.event(event)).collect::<Result<_, _>>()?;
        Ok(Self { instance: it.instance, events, occurred: time(it.occurred), correlation_id: guid(it.correlation_id) })
    }

    fn of_19(it: v19::Snapshot) -> Result<Self> {
        let events = it.events.iter().map(|event| Layout::V19_SNAPSHOT.event(event)).collect::<Result<_, _>>()?;
        Ok(Self { instance: it.instance, events, occurred: time(it.occurred), correlation_id: guid(it.correlation_id) })
    }
}
