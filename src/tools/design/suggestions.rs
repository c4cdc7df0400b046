//! Gaps in the lives of entities, and the event types that would fill them.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::lifecycle::{Stage, capitalized, words};
use super::model::{self, Entity};
use super::schema::Property;
use crate::base::names::not_found;
use crate::base::{Json, Result, Scope};
use crate::tools::chronicle::{InStore, given};
use crate::tools::{Call, Read, Toolset};

const GUIDANCE: &str = "These follow from names and schemas alone. Keep one only if it happens in the business, and \
    give it the name that the business uses.";

/// Suggests event types that an application may lack: an entity that is never created or never ends, or a property
/// that can never change. They are ideas to judge, not findings.
#[derive(Deserialize, JsonSchema)]
pub struct SuggestNextEventTypes {
    /// Only this entity, as describe_system names it.
    entity: Option<String>,
    #[serde(flatten)]
    place: InStore,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Suggestions<'a> {
    event_store: &'a str,
    suggestions: Vec<Suggestion<'a>>,
    entities: &'a [Entity],
    guidance: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Suggestion<'a> {
    suggested_name: String,
    entity: &'a str,
    stage: Stage,
    rationale: String,
    suggested_properties: Vec<&'a Property>,
}

impl Read for SuggestNextEventTypes {
    const NAME: &str = "suggest_next_event_types";
    const TOOLSETS: &[Toolset] = &[Toolset::Chronicle];
    type Answer = Json;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        self.place.scope(call).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<Json> {
        let store = self.place.open(call).await?;
        let registered = store.event_types().await?;
        let mut entities = model::entities(&registered);
        if let Some(name) = given(&self.entity) {
            let found = entities.iter().position(|entity| entity.name.to_lowercase() == name.to_lowercase());
            let found = found.ok_or_else(|| not_found("entity", name, entities.iter().map(|entity| &entity.name)))?;
            entities = vec![entities.swap_remove(found)];
        }
        let mut taken: HashSet<_> =
            registered.iter().map(|event_type| words(&event_type.id).concat().to_lowercase()).collect();
        let suggestions =
            entities.iter().flat_map(gaps).filter(|gap| taken.insert(gap.suggested_name.to_lowercase())).collect();
        Ok(Json::of(&Suggestions { event_store: store.name(), entities: &entities, suggestions, guidance: GUIDANCE }))
    }
}

fn gaps(entity: &Entity) -> Vec<Suggestion<'_>> {
    let name = &entity.name;
    let suggest = |ending: &str, stage, rationale, suggested_properties| Suggestion {
        suggested_name: format!("{name}{ending}"),
        entity: name,
        stage,
        rationale,
        suggested_properties,
    };
    let lacks = |stage| entity.events.iter().all(|event| event.stage != stage);
    let properties = |at_creation: bool| {
        let events = entity.events.iter().filter(move |event| (event.stage == Stage::Creation) == at_creation);
        events.flat_map(|event| event.properties.iter().flatten())
    };
    let changeable: HashSet<_> = properties(false).map(|property| property.name.to_lowercase()).collect();

    let mut gaps = Vec::new();
    if lacks(Stage::Creation) {
        gaps.push(suggest("Created", Stage::Creation, format!("No event brings {name} into being."), Vec::new()));
    }
    for property in properties(true).filter(|property| !changeable.contains(&property.name.to_lowercase())) {
        let words = words(&property.name);
        // An id never changes, and neither does the time at which something happened.
        if !words.last().is_some_and(|last| ["id", "at"].contains(&last.to_lowercase().as_str())) {
            let ending: String = words.iter().map(|word| capitalized(word)).chain(["Changed".to_owned()]).collect();
            let rationale = format!("{} is set at creation, and no later event carries it.", property.name);
            gaps.push(suggest(&ending, Stage::Mutation, rationale, vec![property]));
        }
    }
    if lacks(Stage::Termination) {
        gaps.push(suggest("Removed", Stage::Termination, format!("No event ends the life of {name}."), Vec::new()));
    }
    gaps
}
