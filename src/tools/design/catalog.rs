//! Event types: what each holds, who consumes it, and which are consumed by nobody.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::model::{self, Consumer, Definitions, Model};
use super::schema::{Property, Schema};
use crate::base::page::{Page, Paging};
use crate::base::{Failure, Json, Result, Scope};
use crate::chronicle::{EventType, Generation, ObserverKind, Owner};
use crate::tools::chronicle::{EventTypeHeading, InStore, Place, given};
use crate::tools::{Call, Read, Toolset};

/// Shows an event type's properties, with their JSON and C# types. Use it before you read or write code for its events.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DescribeEventType {
    /// The event type's id.
    event_type: String,
    /// Default: the highest.
    generation: Option<u32>,
    #[serde(flatten)]
    place: InStore,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Described {
    #[serde(flatten)]
    heading: EventTypeHeading,
    /// Null if the schema does not parse.
    properties: Option<Vec<Property>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

impl Described {
    fn new(event_type: &EventType, caveat: Option<String>) -> Self {
        let properties = Schema::parse(&event_type.schema).map(|schema| schema.properties);
        let unreadable =
            properties.is_none().then(|| "Its schema does not parse, so its properties are unknown.".to_owned());
        Self { heading: event_type.into(), properties, note: caveat.or(unreadable) }
    }
}

impl Read for DescribeEventType {
    const NAME: &str = "describe_event_type";
    const TOOLSETS: &[Toolset] = &[Toolset::Chronicle];
    type Answer = Described;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        self.place.scope(call).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<Described> {
        let store = self.place.open(call).await?;
        // Only version 16 hides generations, and only consumers can show that it did.
        let definitions = match store.generation() {
            Generation::V16 => Definitions::of_store(&store).await?,
            Generation::V19 => Definitions::without_consumers(&store).await?,
        };
        let model = Model::new(&definitions)?;
        let highest = model::find(model.registered, &self.event_type)?;
        let Some(wanted) = self.generation.filter(|wanted| *wanted != highest.generation) else {
            return Ok(Described::new(highest, model.caveat(highest)));
        };
        let generations = store.event_type_generations(&highest.id).await?;
        if let Some(found) = generations.iter().find(|each| each.generation == wanted) {
            return Ok(Described::new(found, None));
        }
        Err(match model.caveat(highest) {
            Some(caveat) if wanted > 0 && Some(wanted) <= model.unreported_generation(highest) => {
                Failure::unsupported(format!("{caveat} Chronicle 18 and later report every generation."))
            }
            _ => Failure::not_found(format!("{} has no generation {wanted}. See generations.", highest.id))
                .with("generations", generations.iter().map(|each| each.generation).collect::<Vec<_>>()),
        })
    }
}

/// Lists the application's event types, each with its properties and with the projections, reducers and reactors
/// that consume it. Use it to see what a change to an event would affect.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GenerateEventCatalog {
    /// Only this event type.
    event_type: Option<String>,
    #[serde(flatten)]
    place: Place,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize)]
struct Entry<'a> {
    #[serde(flatten)]
    described: Described,
    consumers: Vec<&'a Consumer<'a>>,
}

impl Read for GenerateEventCatalog {
    const NAME: &str = "generate_event_catalog";
    const TOOLSETS: &[Toolset] = &[Toolset::Chronicle];
    type Answer = Page;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        self.place.scope(call).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<Page> {
        let definitions = Definitions::of(&self.place.open(call).await?).await?;
        let model = Model::new(&definitions)?;
        let listed: Vec<_> = match given(&self.event_type) {
            Some(id) => vec![model::find(model.registered, id)?],
            None => model.event_types().collect(),
        };
        let entry = |it: &EventType| Entry {
            described: Described::new(it, model.caveat(it)),
            consumers: model.consumers_of(&it.id).collect(),
        };
        Page::of(listed, |it| (it.id.to_lowercase(), it.id.clone()), entry, &self.paging, call.bound())
    }
}

/// Finds event types that nothing consumes, and consumers that name a type which is not registered. Both often
/// mean dead code or a misspelt id.
#[derive(Deserialize, JsonSchema)]
pub struct AuditUnconsumedEventTypes {
    #[serde(flatten)]
    place: Place,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Audit<'a> {
    #[serde(flatten)]
    scope: Scope,
    total_event_types: usize,
    unconsumed: Vec<Unconsumed<'a>>,
    dangling_references: Vec<Dangling<'a>>,
}

#[derive(Serialize)]
struct Unconsumed<'a> {
    id: &'a str,
    generation: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    owner: Option<Owner>,
    tombstone: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Dangling<'a> {
    event_type_id: &'a str,
    consumer_type: ObserverKind,
    consumer_id: &'a str,
}

impl Read for AuditUnconsumedEventTypes {
    const NAME: &str = "audit_unconsumed_event_types";
    const TOOLSETS: &[Toolset] = &[Toolset::Chronicle];
    type Answer = Json;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        self.place.scope(call).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<Json> {
        let namespace = self.place.open(call).await?;
        let definitions = Definitions::of(&namespace).await?;
        let model = Model::new(&definitions)?;
        let unconsumed = model.unconsumed().map(|it| Unconsumed {
            id: &it.id,
            generation: it.generation,
            owner: it.owner,
            tombstone: it.tombstone,
        });
        Ok(Json::of(&Audit {
            scope: namespace.scope(),
            total_event_types: model.event_types().count(),
            unconsumed: unconsumed.collect(),
            dangling_references: model
                .dangling()
                .map(|(by, id)| Dangling { event_type_id: id, consumer_type: by.kind, consumer_id: by.id })
                .collect(),
        }))
    }
}
