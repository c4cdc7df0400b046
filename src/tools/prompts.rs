//! Prompts, and the completion of their arguments.

use std::collections::HashMap;

use super::Backends;
use crate::base::{Code, Failure, Json, Result};

type Given = HashMap<String, String>;

pub struct Prompt {
    pub name: &'static str,
    pub description: &'static str,
    pub arguments: &'static [Argument],
    /// The user's message. Required arguments are present, and unknown ones are not.
    pub render: fn(&Given) -> Result<String>,
}

pub struct Argument {
    pub name: &'static str,
    pub description: &'static str,
    pub is_required: bool,
}

const STORE: Argument =
    Argument { name: "eventStore", description: "Default: the configured event store.", is_required: false };
const NAMESPACE: Argument =
    Argument { name: "namespace", description: "Default: the configured namespace.", is_required: false };
const QUERY: Argument = Argument { name: "query", description: "The question, in your own words.", is_required: true };

/// All but the first are about Chronicle.
static PROMPTS: [Prompt; 4] = [
    Prompt {
        name: "work_incident",
        description: "Find what is wrong, why, and what would repair it.",
        arguments: &[],
        render: work_incident,
    },
    Prompt {
        name: "describe_system",
        description: "Explain what an application does, from its events.",
        arguments: &[STORE, NAMESPACE],
        render: describe_system,
    },
    Prompt {
        name: "suggest_next_event_types",
        description: "Find the event types that an application may be missing.",
        arguments: &[STORE],
        render: suggest_next_event_types,
    },
    Prompt {
        name: "query_system",
        description: "Answer a question from the events themselves, without a read model for it.",
        arguments: &[QUERY, STORE, NAMESPACE],
        render: query_system,
    },
];

pub fn offered(backends: &Backends) -> &'static [Prompt] {
    if backends.chronicle().is_ok() { &PROMPTS } else { PROMPTS.split_at(1).0 }
}

/// The values of `argument` that start as `typed` does. `given` holds the arguments that are already filled in.
pub async fn complete(backends: &Backends, argument: &str, typed: &str, given: &Given) -> Result<Vec<String>> {
    let chronicle = backends.chronicle()?;
    let mut names: Vec<_> = if argument == STORE.name {
        chronicle.stores().await?.iter().map(|store| store.name().to_owned()).collect()
    } else if argument == NAMESPACE.name {
        match chronicle.store(&chronicle.scope(filled(given, &STORE), None).store).await {
            // The store's name may be half typed.
            Err(failure) if failure.code() == Code::NotFound => Vec::new(),
            store => store?.namespaces().await?.iter().map(|namespace| namespace.name().to_owned()).collect(),
        }
    } else {
        Vec::new()
    };
    names.retain(|name| name.to_lowercase().starts_with(&typed.to_lowercase()));
    Ok(names)
}

fn work_incident(_: &Given) -> Result<String> {
    Ok("Call summarize_cluster_health. Take its findings worst first, and follow each one's next call until you know \
        its cause. Then tell me what is wrong, since when and why, what you could not see, and which repair you \
        propose. A repair does not mend a cause, so say what must be mended first. Change nothing until I agree; then \
        make a dry run, make the change, and check the health again."
        .to_owned())
}

fn describe_system(given: &Given) -> Result<String> {
    Ok(format!(
        "Call describe_system with mermaid set to true, and explain the application to a colleague who is new to it. \
         Say what it is for, and tell each entity's life from its first event to its last. Then say what can be looked \
         up, what happens by itself, and which events nothing consumes. Use the domain's own words, say where you are \
         guessing from a name, and end with the diagram.{}",
        place(given)
    ))
}

fn suggest_next_event_types(given: &Given) -> Result<String> {
    Ok(format!(
        "Call suggest_next_event_types. Its suggestions follow from names alone, so judge each: drop it if it would \
         not happen in this business, and otherwise name it in the past tense, as the business would. Add any that it \
         missed. For each that remains, give its properties and what it would make possible, the most useful first.{}",
        place(given)
    ))
}

fn query_system(given: &Given) -> Result<String> {
    let query = filled(given, &QUERY).ok_or_else(|| Failure::invalid_argument("query is blank. Ask a question."))?;
    Ok(format!(
        "Answer this question from the stored events: {}\n\n\
         Call generate_event_catalog, and choose the fewest event types that hold the answer. Pass them to \
         run_ad_hoc_projection, with any that end an entity as removedWith. While its answer is truncated, you have \
         seen only some instances: follow nextCursor, or say so. Give the answer first, and then the event types that \
         it rests on. If the events cannot answer the question, say what is missing.{}",
        Json::of(query),
        place(given)
    ))
}

fn filled<'a>(given: &'a Given, argument: &Argument) -> Option<&'a str> {
    given.get(argument.name).map(String::as_str).filter(|value| !value.trim().is_empty())
}

fn place(given: &Given) -> String {
    let named: Vec<_> =
        [STORE, NAMESPACE].iter().filter_map(|it| Some((it.name, Json::of(filled(given, it)?)))).collect();
    if named.is_empty() {
        String::new()
    } else {
        format!("\n\nPass these arguments to every call: {}", Json::object(named))
    }
}
