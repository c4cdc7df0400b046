//! A whole application in one answer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::mermaid::{Figure, Flowchart};
use super::model::{self, Consumer, Definitions, Entity, Model};
use crate::base::{Json, Result, Scope};
use crate::chronicle::ObserverKind;
use crate::tools::chronicle::Place;
use crate::tools::{Call, Read, Toolset};

const GUIDANCE: &str = "Entities and stages are guessed from the names of event types. Tell each entity's life in stage \
    order, then what can be looked up (readSurfaces), then what happens by itself (automations).";
/// Mermaid refuses to draw more by default.
const MAX_ARROWS: usize = 500;
/// Room for the notes.
const SPARE_BYTES: usize = 1000;

/// Describes what an application does: its entities and their events, the read models built from them, and the
/// reactors that act on them. Start here in a store that you do not know.
#[derive(Deserialize, JsonSchema)]
pub struct DescribeSystem {
    #[serde(flatten)]
    place: Place,
    /// Also draw it, as a Mermaid flowchart.
    mermaid: Option<bool>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct System<'a> {
    #[serde(flatten)]
    scope: Scope,
    statistics: Statistics,
    namespaces: Vec<&'a str>,
    entities: Vec<Entity>,
    /// These two are most of a large answer, which is written again if it does not fit.
    read_surfaces: Json,
    automations: Json,
    unconsumed_event_types: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
    narrative_guidance: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Statistics {
    event_types: usize,
    entities: usize,
    read_surfaces: usize,
    automations: usize,
    namespaces: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ReadSurface<'a> {
    name: &'a str,
    built_by: ObserverKind,
    event_types: Vec<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Automation<'a> {
    identifier: &'a str,
    #[serde(rename = "type")]
    kind: ObserverKind,
    event_types: Vec<&'a str>,
}

impl Read for DescribeSystem {
    const NAME: &str = "describe_system";
    const TOOLSETS: &[Toolset] = &[Toolset::Chronicle];
    type Answer = Json;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        self.place.scope(call).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<Json> {
        let namespace = self.place.open(call).await?;
        let (definitions, namespaces) = tokio::try_join!(Definitions::of(&namespace), namespace.namespaces())?;
        let model = Model::new(&definitions)?;
        let mut system = describe(&model, namespace.scope(), namespaces.iter().map(|each| each.name()).collect());
        let room = call.bound().max_bytes().saturating_sub(SPARE_BYTES);
        let diagram = self.mermaid.unwrap_or(false).then(|| draw(&model, &mut system, room / 3));
        // A diagram that is cut short does not render, so everything else makes way for it.
        let room = room.saturating_sub(diagram.as_ref().map_or(0, |diagram| Json::of(diagram).as_str().len()));
        let mut answer = Json::of(&system);
        if answer.as_str().len() > room {
            system.entities.iter_mut().flat_map(|entity| &mut entity.events).for_each(|event| event.properties = None);
            system.notes.insert(0, "Properties are left out for room. generate_event_catalog pages through them, and through every consumer.".to_owned());
            answer = call.bound().at_most(room).fit(&system);
        }
        Ok(diagram.iter().fold(answer, |answer, diagram| answer.with_field("mermaid", diagram)))
    }
}

fn describe<'a>(model: &'a Model, scope: Scope, namespaces: Vec<&'a str>) -> System<'a> {
    let (mut read_surfaces, mut automations) = (Vec::new(), Vec::new());
    for consumer in &model.consumers {
        let event_types = consumed(model, consumer);
        if consumer.kind.builds_a_read_model() {
            read_surfaces.push(ReadSurface { name: shown_as(consumer), built_by: consumer.kind, event_types });
        } else {
            automations.push(Automation { identifier: consumer.id, kind: consumer.kind, event_types });
        }
    }
    let entities = model::entities(model.registered);
    System {
        scope,
        statistics: Statistics {
            event_types: model.event_types().count(),
            entities: entities.len(),
            read_surfaces: read_surfaces.len(),
            automations: automations.len(),
            namespaces: namespaces.len(),
        },
        namespaces,
        entities,
        read_surfaces: Json::of(&read_surfaces),
        automations: Json::of(&automations),
        unconsumed_event_types: model.unconsumed().map(|event_type| event_type.id.as_str()).collect(),
        notes: model.event_types().filter_map(|event_type| model.caveat(event_type)).collect(),
        narrative_guidance: GUIDANCE,
    }
}

fn consumed<'a>(model: &'a Model, consumer: &'a Consumer) -> Vec<&'a str> {
    if consumer.subscribes_to_all_events {
        return model.event_types().map(|event_type| event_type.id.as_str()).collect();
    }
    consumer.event_types.clone()
}

fn shown_as<'a>(consumer: &Consumer<'a>) -> &'a str {
    consumer.read_model.filter(|name| !name.is_empty()).unwrap_or(consumer.id)
}

/// Draws entities, then read models, then automations, for as long as there is room, and notes what is missing.
fn draw(model: &Model, system: &mut System, room: usize) -> String {
    let (mut chart, mut arrows, mut drawn) = (Flowchart::left_to_right(), 0, 0);
    for entity in &system.entities {
        drawn += usize::from(chart.within(room, |chart| {
            chart.group(&entity.name, |chart| {
                entity.events.iter().for_each(|event| _ = chart.node(Figure::Event, &event.event_type))
            });
        }));
    }
    let (builders, reactors): (Vec<_>, Vec<_>) =
        model.consumers.iter().partition(|consumer| consumer.kind.builds_a_read_model());
    for consumer in builders.into_iter().chain(reactors) {
        let event_types = consumed(model, consumer);
        arrows += event_types.len();
        let fits = arrows <= MAX_ARROWS
            && chart.within(room, |chart| {
                let figure = if consumer.kind.builds_a_read_model() { Figure::ReadModel } else { Figure::Automation };
                let to = chart.node(figure, shown_as(consumer));
                for event_type in event_types {
                    let from = chart.node(Figure::Event, event_type);
                    chart.arrow(from, to);
                }
            });
        drawn += usize::from(fits);
    }
    let all = system.entities.len() + model.consumers.len();
    if drawn < all {
        system
            .notes
            .insert(0, format!("The diagram has room for {drawn} of the {all} entities, read models and automations."));
    }
    chart.finish()
}
