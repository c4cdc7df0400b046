//! The catalogue as a whole, and how arguments are held against it.

use std::collections::HashSet;

use serde_json::{Value, json};
use sluice::tools::{self, Toolset, catalogue};

use super::incident;
use crate::support::{Client, Deployment};

#[test]
fn names_and_descriptions_fit_every_client() {
    let (mut names, plain) = (HashSet::new(), regex::Regex::new("^[a-z0-9_]{1,40}$").unwrap());
    for tool in catalogue() {
        let name = tool.name();
        assert!(names.insert(name), "{name} is declared twice");
        assert!(plain.is_match(name));
        assert!((20..=2_000).contains(&tool.description().len()), "the description of {name}");
        for [argument, _, meaning] in tools::reference::arguments(tool) {
            assert!(!meaning.is_empty(), "{argument} of {name} is not described");
        }
    }
}

#[test]
fn schemas_have_no_shape_that_clients_reject() {
    fn visit(schema: &Value, at: &str) {
        assert!(schema["type"].is_string(), "{at} needs exactly one type: {schema}");
        assert!(
            ["$ref", "$defs", "anyOf", "oneOf", "allOf"].iter().all(|keyword| schema.get(keyword).is_none()),
            "{at}: {schema}"
        );
        assert!(schema.get("format").is_none() || schema["type"] == "string", "{at}: {schema}");
        schema["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .for_each(|(name, child)| visit(child, &format!("{at}.{name}")));
        schema.get("items").into_iter().for_each(|child| visit(child, at));
    }
    catalogue().iter().for_each(|tool| visit(&json!(tool.input_schema()), tool.name()));
}

#[test]
fn one_backend_lists_at_most_forty_reads() {
    for backend in [Toolset::Chronicle, Toolset::Services, Toolset::Fleet, Toolset::Traces] {
        let listed = [backend, Toolset::Core, Toolset::Approvals];
        let reads = catalogue()
            .iter()
            .filter(|tool| tool.is_read_only() && tool.toolsets().iter().any(|toolset| listed.contains(toolset)));
        assert!(reads.count() <= 40, "{backend}");
    }
}

#[test]
fn only_configured_backends_are_listed_unless_more_are_named() {
    let deployment =
        Deployment::new(json!({ "Services": { "shop": { "ConnectionString": "Host=127.0.0.1;Port=1;Username=a" } } }));
    let listed = |arguments: &[&str]| {
        Client::launch(deployment.command().args(arguments))
            .tools()
            .iter()
            .map(|tool| tool["name"].to_string())
            .collect::<String>()
    };
    let (default, all) = (listed(&[]), listed(&["--toolsets", "all"]));
    assert!(default.contains("query_documents") && !default.contains("list_jobs") && !default.contains("fleet_"));
    assert!(all.contains("list_jobs") && all.contains("fleet_list_agents") && !all.contains("stop_job"));
    Client::launch(deployment.command().args(["--toolsets", "chronicle"]))
        .call("list_jobs", json!({}))
        .ends("unsupported")
        .says("ConnectionString");
}

#[test]
fn null_is_omitted_a_number_may_be_text_and_nothing_is_ignored() {
    let (_chronicle, deployment) = incident();
    let mut server = deployment.launch(json!({}));
    for limit in [json!(2), json!("2"), json!(2.0)] {
        assert_eq!(server.call("get_events", json!({ "limit": limit, "cursor": null })).items().len(), 2);
    }
    for (arguments, advice) in [
        (json!({ "event_store": "a" }), "Did you mean eventStore?"),
        (json!({ "serviceName": "a" }), "Did you mean eventStore?"),
        (json!({ "tenantId": "a" }), "Did you mean namespace?"),
        (json!({ "limit": 1, "limits": 2 }), "See arguments"),
        (json!({ "eventType": ["a"] }), "put commas between them"),
        (json!({ "limit": "many" }), "limit must be a whole number"),
        (json!({ "limit": 1.5 }), "limit must be a whole number"),
        (json!({ "limit": -1 }), "limit must be at least"),
        (json!({ "namespace": 7 }), "namespace must be a string"),
        (json!({ "cursor": "made-up" }), "not a nextCursor"),
    ] {
        server.call("get_events", arguments).ends("invalid_argument").says(advice);
    }
    server.call("get_job", json!({})).ends("invalid_argument").says("jobId is required");
    server.call("list_job", json!({})).ends("-32602").says("list_jobs");
}
