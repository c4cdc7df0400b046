//! A read model in C#, written from the schemas of its event types.

mod csharp;
mod source;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::model::{self, Definitions, Model};
use super::schema::Schema;
use crate::base::text::comma_separated;
use crate::base::{Failure, Json, Result, Scope};
use crate::chronicle::EventType;
use crate::tools::chronicle::{InStore, given};
use crate::tools::{Call, Read, Toolset};

const MAX_EVENT_TYPES: usize = 100;

/// Writes the C# for a new read model that projects from some event types, and lists existing ones that overlap it.
/// It only returns the code: nothing is registered or saved.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScaffoldReadModel {
    /// The name of the C# record.
    read_model_name: String,
    /// Event type ids, separated by commas.
    event_types: String,
    /// The C# namespace. Default: ReadModels.
    code_namespace: Option<String>,
    #[serde(flatten)]
    place: InStore,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Scaffold<'a> {
    read_model_name: String,
    namespace: String,
    fields: Vec<source::Field>,
    resolved_event_types: Vec<&'a str>,
    unresolved_event_types: Vec<&'a str>,
    existing_projections: Vec<Existing<'a>>,
    notes: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Existing<'a> {
    projection_identifier: &'a str,
    read_model: &'a str,
    overlapping_event_types: Vec<&'a str>,
}

impl Read for ScaffoldReadModel {
    const NAME: &str = "scaffold_read_model";
    const TOOLSETS: &[Toolset] = &[Toolset::Chronicle];
    type Answer = Json;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        self.place.scope(call).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<Json> {
        let asked: Vec<_> = comma_separated(&self.event_types).collect();
        if self.read_model_name.trim().is_empty() || !(1..=MAX_EVENT_TYPES).contains(&asked.len()) {
            return Err(Failure::invalid_argument(format!(
                "Give a readModelName, and 1 to {MAX_EVENT_TYPES} eventTypes."
            )));
        }
        let definitions = Definitions::of_store(&self.place.open(call).await?).await?;
        let model = Model::new(&definitions)?;
        let (resolved, unresolved_event_types) = resolve(&model, &asked)?;
        let schemas: Vec<_> = resolved.iter().map(|it| Schema::parse(&it.schema).unwrap_or_default()).collect();
        let events: Vec<_> = resolved.iter().map(|it| it.id.as_str()).zip(&schemas).collect();
        let namespace = given(&self.code_namespace).unwrap_or("ReadModels");
        let source = source::read_model(&self.read_model_name, namespace, &events);

        let unknown =
            unresolved_event_types.iter().map(|id| format!("{id} is not a registered event type, and is left out."));
        let empty = events
            .iter()
            .filter(|(_, schema)| schema.properties.is_empty())
            .map(|(id, _)| format!("No properties of {id} are known."));
        let notes =
            unknown.chain(empty).chain(resolved.iter().filter_map(|it| model.caveat(it))).chain(source.notes).collect();
        let resolved_event_types: Vec<_> = events.iter().map(|(id, _)| *id).collect();
        let scaffold = Scaffold {
            existing_projections: existing(&model, &source.name, &resolved_event_types),
            read_model_name: source.name,
            namespace: source.namespace,
            fields: source.fields,
            resolved_event_types,
            unresolved_event_types,
            notes,
        };
        // Code that is cut short does not compile, so everything else makes way for it.
        let code_bytes = Json::of(&source.code).as_str().len();
        if code_bytes > call.bound().max_bytes() * 3 / 4 {
            return Err(Failure::refused(format!(
                "The code takes {code_bytes} bytes, too many for one answer. Name fewer eventTypes."
            )));
        }
        Ok(call.bound().less(code_bytes + 200).fit(&scaffold).with_field("code", &source.code))
    }
}

/// The types found, each once, and the names that are not. If there are only those, it is an error.
fn resolve<'a>(model: &'a Model, asked: &[&'a str]) -> Result<(Vec<&'a EventType>, Vec<&'a str>)> {
    let (mut resolved, mut unresolved, mut failure) = (Vec::<&EventType>::new(), Vec::new(), None);
    for id in asked {
        match model::find(model.registered, id) {
            Ok(found) if resolved.iter().any(|earlier| earlier.id == found.id) => {}
            Ok(found) => resolved.push(found),
            Err(not_found) => {
                failure.get_or_insert(not_found);
                unresolved.push(*id);
            }
        }
    }
    failure.filter(|_| resolved.is_empty()).map_or(Ok((resolved, unresolved)), Err)
}

/// The read models that have this name, or that are built from one of these types.
fn existing<'a>(model: &'a Model, name: &str, event_types: &[&'a str]) -> Vec<Existing<'a>> {
    let overlaps = model.consumers.iter().filter_map(|consumer| {
        let read_model = consumer.read_model?;
        let shared: Vec<_> = event_types.iter().copied().filter(|id| consumer.names(id)).collect();
        let is_namesake = read_model.rsplit('.').next().is_some_and(|last| last.eq_ignore_ascii_case(name));
        (is_namesake || !shared.is_empty()).then_some(Existing {
            projection_identifier: consumer.id,
            read_model,
            overlapping_event_types: shared,
        })
    });
    overlaps.collect()
}
