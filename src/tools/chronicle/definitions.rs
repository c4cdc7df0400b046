//! What a store's services have registered: event types, projections and read models.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{InStore, TOOLSETS};
use crate::base::page::{Page, Paging};
use crate::base::{Result, Scope};
use crate::chronicle::{AutoMap, BuiltBy, EventType, Generation, Owner, Projection, ReadModel, Source};
use crate::tools::{Call, Read, Toolset};

/// Lists the event types that a store has registered. Chronicle's own are marked `isSystem`, and come last.
/// describe_event_type has the properties of one.
#[derive(Deserialize, JsonSchema)]
pub struct ListEventTypes {
    #[serde(flatten)]
    store: InStore,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize)]
pub struct EventTypes {
    #[serde(flatten)]
    page: Page,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
}

/// What every answer about an event type begins with.
#[derive(Serialize)]
pub struct EventTypeHeading {
    id: String,
    generation: u32,
    tombstone: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    owner: Option<Owner>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<Source>,
}

impl From<&EventType> for EventTypeHeading {
    fn from(&EventType { ref id, generation, tombstone, owner, source, .. }: &EventType) -> Self {
        Self { id: id.clone(), generation, tombstone, owner, source }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct EventTypeRow {
    #[serde(flatten)]
    heading: EventTypeHeading,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_system: bool,
}

impl Read for ListEventTypes {
    const NAME: &str = "list_event_types";
    const TOOLSETS: &[Toolset] = TOOLSETS;
    type Answer = EventTypes;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        self.store.scope(call).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<EventTypes> {
        let store = self.store.open(call).await?;
        let row = |it: EventType| EventTypeRow { heading: (&it).into(), is_system: it.is_system() };
        let page = Page::of(
            store.event_types().await?,
            |it| (it.is_system(), it.id.clone()),
            row,
            &self.paging,
            call.bound(),
        )?;
        let note =
            "Chronicle 16 can report generation 1 of a type that has later ones. Events show their true generation.";
        Ok(EventTypes { page, note: (store.generation() == Generation::V16).then_some(note) })
    }
}

/// Lists the projections that a store defines, each with the read model that it fills. Their state in a namespace is in
/// list_observers, under the same identifier.
#[derive(Deserialize, JsonSchema)]
pub struct ListProjections {
    #[serde(flatten)]
    store: InStore,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ProjectionRow {
    identifier: String,
    read_model: String,
    event_sequence_id: String,
    is_active: bool,
    is_rewindable: bool,
    auto_map: AutoMap,
}

impl Read for ListProjections {
    const NAME: &str = "list_projections";
    const TOOLSETS: &[Toolset] = TOOLSETS;
    type Answer = Page;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        self.store.scope(call).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<Page> {
        let projections = self.store.open(call).await?.projections().await?;
        let row =
            |Projection { identifier, read_model, event_sequence_id, is_active, is_rewindable, auto_map, .. }| {
                ProjectionRow { identifier, read_model, event_sequence_id, is_active, is_rewindable, auto_map }
            };
        Page::of(projections, |it| it.identifier.clone(), row, &self.paging, call.bound())
    }
}

/// Lists the read models of a store, each with the projection or reducer that fills it. get_read_model_instances reads
/// any of them, whoever owns it.
#[derive(Deserialize, JsonSchema)]
pub struct ListReadModels {
    #[serde(flatten)]
    store: InStore,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ReadModelRow {
    identifier: String,
    generation: u32,
    container_name: String,
    display_name: String,
    observer_type: BuiltBy,
    observer_identifier: String,
    owner: Owner,
    queryable: bool,
    source: Source,
}

impl Read for ListReadModels {
    const NAME: &str = "list_read_models";
    const TOOLSETS: &[Toolset] = TOOLSETS;
    type Answer = Page;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        self.store.scope(call).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<Page> {
        let models = self.store.open(call).await?.read_models().await?;
        let row = |model: ReadModel| ReadModelRow {
            identifier: model.identifier,
            generation: model.generation,
            container_name: model.container_name,
            display_name: model.display_name,
            observer_type: model.built_by,
            observer_identifier: model.observer_id,
            owner: model.owner,
            queryable: true,
            source: model.source,
        };
        Page::of(models, |it| (it.identifier.clone(), it.generation), row, &self.paging, call.bound())
    }
}
