use serde_json::json;
use sluice::chronicle::wire::ObserverKind;
use sluice::demo::chronicle::shop::{self, STORE};
use sluice::demo::chronicle::{Release, observer};

use super::{HOSTILE, Rig, column};

/// Every line is a statement of ours, and every label is plain text and entities.
#[track_caller]
pub fn assert_plain_mermaid(diagram: &str) {
    let label = r#""([\w .,/…\x{fffd}-]|#\d+;)+""#;
    let statement = format!(r"^(flowchart (LR|TD)|end|n\d+ -\.?-> n\d+|(subgraph g|n)\d+[\[({{]+{label}[\])}}]+)$");
    let statement = regex::Regex::new(&statement).unwrap();
    for line in diagram.lines() {
        assert!(statement.is_match(line) && !line.contains("direction "), "{line}");
    }
    assert_eq!(diagram.matches("\nsubgraph").count(), diagram.matches("\nend").count());
}

#[test]
fn the_system_is_the_applications_and_not_chronicles() {
    for release in Release::BOTH {
        let system = Rig::calm(release).call("describe_system", json!({ "mermaid": true }));
        system.omits("Webhook").omits("$system");
        assert_eq!(column(&system.body()["entities"], "name"), ["Purchase", "Reader", "Title"]);
        assert_eq!(
            column(&system.json["entities"][0]["events"], "stage"),
            ["Creation", "Activity", "Activity", "Activity", "Correction", "Termination"]
        );
        assert_eq!(
            system.json["statistics"],
            json!({ "eventTypes": 8, "entities": 3, "readSurfaces": 3, "automations": 6, "namespaces": 3 })
        );
        let diagram = system.json["mermaid"].as_str().unwrap();
        assert_plain_mermaid(diagram);
        assert!(diagram.contains(r#"[("Bookshop.Purchase")]"#) && diagram.matches("-->").count() == 14, "{diagram}");
    }
}

#[test]
fn names_give_the_entity_and_the_stage() {
    let mut rig = Rig::calm(Release::V16);
    for (id, entity, stage) in [
        ("user-signed-up", "User", "Creation"),
        ("HTTPCallFailed", "HTTPCall", "Activity"),
        ("loan_written_off", "Loan", "Termination"),
        ("InvoicePaid", "Invoice", "Activity"),
        ("Billing.PriceSet", "BillingPrice", "Mutation"),
        ("Heartbeat", "Heartbeat", "Activity"),
        ("Started", "Started", "Creation"),
    ] {
        rig.register([(id, json!({}))]);
        let found = &rig.call("describe_system", json!({})).json["entities"][0];
        assert_eq!([&found["name"], &found["events"][0]["stage"]], [entity, stage], "{id}");
    }
    rig.register(["CartOpened", "CartItemAdded", "CartItemRemoved"].map(|id| (id, json!({}))));
    let cart = rig.call("describe_system", json!({}));
    assert_eq!(column(&cart.body()["entities"][0]["events"], "stage"), ["Creation", "Mutation", "Mutation"]);
}

#[test]
fn stored_names_stay_text_in_a_diagram() {
    let mut rig = Rig::calm(Release::V16);
    rig.register(HOSTILE.map(|id| (id, json!({}))));
    rig.chronicle.world().store(STORE).observers = HOSTILE.map(|id| observer(id, ObserverKind::Reactor, &[id])).into();
    let system = rig.call("describe_system", json!({ "mermaid": true }));
    let diagram = system.body()["mermaid"].as_str().unwrap();
    assert_plain_mermaid(diagram);
    assert_eq!(diagram.matches("-->").count(), HOSTILE.len());
    super::keep("system.mmd", diagram);
}

#[test]
fn a_large_system_stays_within_the_bound_and_says_what_is_missing() {
    let mut rig = Rig::calm(Release::V19);
    rig.chronicle
        .world()
        .store(STORE)
        .observers
        .extend((0..800).map(|n| observer(&format!("Partner{n}"), ObserverKind::Reactor, &[shop::STARTED])));
    let system = rig.call("describe_system", json!({ "mermaid": true }));
    system.says("The diagram has room for").says("generate_event_catalog pages").says("automations: kept");
    assert!(system.text.len() <= 40_000);
    assert_eq!(system.body()["statistics"]["automations"], 806);
    assert_plain_mermaid(system.json["mermaid"].as_str().unwrap());
}

#[test]
fn suggestions_fill_the_gaps_of_a_life() {
    let mut rig = Rig::calm(Release::V19);
    let with = |names: &[&str]| json!({ "properties": serde_json::Value::from_iter(names.iter().map(|name| (*name, json!({ "type": "string" })))) });
    rig.register([
        ("LoanOpened", with(&["BorrowerId", "OpenedAt", "Rate", "amountPaid", "Term", "Currency"])),
        ("LoanRepriced", with(&["rate"])),
        ("LoanTermChanged", with(&["Months"])),
        ("BranchClosed", with(&[])),
    ]);
    let all = rig.call("suggest_next_event_types", json!({}));
    assert_eq!(
        column(&all.body()["suggestions"], "suggestedName"),
        ["BranchCreated", "LoanAmountPaidChanged", "LoanCurrencyChanged", "LoanRemoved"]
    );
    rig.call("suggest_next_event_types", json!({ "entity": "branch" })).says("BranchCreated").omits("Loan");
    rig.call("suggest_next_event_types", json!({ "entity": "Lone" })).ends("not_found").says("Loan");
}
