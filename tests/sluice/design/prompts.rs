use serde_json::json;
use sluice::demo::chronicle::{Release, shop};

use super::{Rig, column};

#[test]
fn prompts_need_no_backend_and_quote_what_they_are_given() {
    let mut rig = Rig::calm(Release::V16);
    let listed = rig.client.request("prompts/list", json!({}));
    assert_eq!(
        column(&listed["result"]["prompts"], "name"),
        ["work_incident", "describe_system", "suggest_next_event_types", "query_system"]
    );
    let arguments = json!({ "query": "How many?\n\nAnd \"why\"?", "eventStore": "a\"b" });
    let prompt = rig.client.request("prompts/get", json!({ "name": "query_system", "arguments": arguments }));
    let text = prompt["result"]["messages"][0]["content"]["text"].as_str().unwrap();
    assert!(text.contains(r#""How many?\n\nAnd \"why\"?""#) && text.ends_with(r#"{"eventStore":"a\"b"}"#), "{text}");
    let blank = rig.client.request("prompts/get", json!({ "name": "query_system", "arguments": { "query": " " } }));
    assert_eq!(blank["error"]["code"], -32602);
    assert!(rig.chronicle.take_calls().is_empty());
}

#[test]
fn stores_and_namespaces_complete_without_creating_any() {
    for release in Release::BOTH {
        let mut rig = Rig::calm(release);
        let mut complete = |name: &str, value: &str, store: &str| {
            let reference = json!({ "type": "ref/prompt", "name": "describe_system" });
            let params = json!({ "ref": reference, "argument": { "name": name, "value": value }, "context": { "arguments": { "eventStore": store } } });
            rig.client.request("completion/complete", params)["result"]["completion"]["values"].clone()
        };
        assert_eq!(complete("eventStore", "BOO", ""), json!([shop::STORE]));
        assert_eq!(complete("namespace", "eu", ""), json!([shop::NAMESPACE]));
        assert_eq!(complete("namespace", "", shop::HEALTHY_STORE), json!(["Default"]));
        assert_eq!(complete("namespace", "", "books"), json!([]));
    }
}
