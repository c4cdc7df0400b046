use std::collections::HashSet;

use serde_json::{Value, json};
use sluice::demo::chronicle::{Release, shop};

use super::{HOSTILE, Rig, column, keep};

#[test]
fn a_read_model_has_the_properties_of_its_events() {
    for release in Release::BOTH {
        let types = format!("{}, purchasedispatched,Nothing,{}", shop::STARTED, shop::STARTED);
        let answer = Rig::calm(release).call(
            "scaffold_read_model",
            json!({ "readModelName": "Parcel", "eventTypes": types, "codeNamespace": "Shop.Views" }),
        );
        let code = answer.body()["code"].as_str().unwrap();
        assert_eq!(code, include_str!("parcel.cs").replace('\r', ""));
        assert_eq!(answer.json["unresolvedEventTypes"], json!(["Nothing"]));
        assert_eq!(
            column(&answer.json["existingProjections"], "projectionIdentifier"),
            [shop::REDUCER, shop::PROJECTION]
        );
        keep("parcel.cs", code);
    }
}

#[test]
fn the_first_of_two_types_wins_and_a_note_says_so() {
    let mut rig = Rig::calm(Release::V16);
    let size = |json_type| json!({ "properties": { "Size": { "type": json_type }, "id": { "type": "string" } }, "required": ["Size"] });
    rig.register([("BoxPacked", size("integer")), ("BoxLabelled", size("string"))]);
    let answer =
        rig.call("scaffold_read_model", json!({ "readModelName": "Box", "eventTypes": "BoxPacked,BoxLabelled" }));
    assert_eq!(answer.body()["fields"], json!([{ "name": "Size", "clrType": "int", "sourceEventType": "BoxPacked" }]));
    answer.says("int is used, while BoxLabelled has string").says("BoxPacked.id is left out");
    rig.call("scaffold_read_model", json!({ "readModelName": "Box", "eventTypes": "BoxPackd" }))
        .ends("not_found")
        .says("BoxPacked");
    rig.call("scaffold_read_model", json!({ "readModelName": "Box", "eventTypes": " , " })).ends("invalid_argument");
}

#[test]
fn no_name_escapes_its_place_in_the_code() {
    let members = |ty: Value| Value::from_iter(HOSTILE.map(|name| (name, ty.clone())));
    let choice = json!({ "type": "integer", "enum": Vec::from_iter((0..HOSTILE.len() as i64).map(|n| n << 30)), "x-enumNames": HOSTILE });
    let mut rig = Rig::calm(Release::V16);
    let (literal, allowed) = (
        regex::Regex::new(r#"\("([ -!#-\[\]-~]|\\u[0-9a-f]{4})*"\)"#).unwrap(),
        regex::Regex::new(r"^[\w\s.,;:<>()\[\]{}?=]+$").unwrap(),
    );
    for (index, name) in HOSTILE.iter().filter(|name| !name.trim().is_empty()).enumerate() {
        let nested = json!({ "type": "object", "title": name, "properties": members(choice.clone()) });
        rig.register([("Hostile", json!({ "title": name, "properties": members(nested) }))]);
        let answer = rig.call(
            "scaffold_read_model",
            json!({ "readModelName": name, "eventTypes": "Hostile", "codeNamespace": format!("N{index}.{name}") }),
        );
        let code = answer.body()["code"].as_str().unwrap();
        assert!(allowed.is_match(&literal.replace_all(code, "")), "{code}");
        let names: HashSet<_> =
            column(&answer.json["fields"], "name").into_iter().chain([answer.json["readModelName"].clone()]).collect();
        assert_eq!(names.len(), HOSTILE.len() + 1, "{code}");
        keep(&format!("hostile{index}.cs"), code);
    }
}
