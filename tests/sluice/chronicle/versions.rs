//! Telling the generations apart, and the names that are remembered meanwhile.

use serde_json::json;
use sluice::demo::chronicle::{Release, shop};

use super::{Rig, both, column};

#[test]
fn a_version_that_says_nothing_is_told_by_its_declarations() {
    both(|release| {
        for version in ["1.0.0", "17.0.1", ""] {
            let mut world = shop::bad_day();
            world.version = Some(version.into());
            let mut rig = Rig::new(release, world, json!({}));
            assert_eq!(
                column(rig.call("list_recommendations", json!({})).items(), "id"),
                [json!(shop::RECOMMENDATION)]
            );
            assert!(rig.methods().contains(&"GetDescriptorSet".into()));
        }
    });
}

#[test]
fn a_server_that_comes_back_upgraded_is_spoken_to_anew() {
    let mut rig = Rig::reading(Release::V16);
    let before = rig.call("list_recommendations", json!({}));
    rig.chronicle.upgrade(Release::V19);
    rig.chronicle.restart().unwrap();
    rig.call("get_server_version", json!({})).says("19.");
    assert_eq!(rig.call("list_recommendations", json!({})).body(), before.body());
}

#[test]
fn a_misspelt_name_is_not_found_and_not_created() {
    both(|release| {
        let mut rig = Rig::reading(release);
        for tool in ["list_jobs", "list_failed_partitions", "get_events", "list_identities"] {
            let store = rig.call(tool, json!({ "eventStore": "Bookshop" }));
            assert_eq!(store.ends("not_found").json["error"]["nearest"][0], shop::STORE);
            let namespace = rig.call(tool, json!({ "namespace": "eruope" }));
            assert_eq!(namespace.ends("not_found").json["error"]["nearest"][0], shop::NAMESPACE);
        }
        for tool in ["list_namespaces", "list_event_types", "list_projections", "list_read_models"] {
            rig.call(tool, json!({ "eventStore": "*" })).ends("not_found");
        }
    });
}

#[test]
fn names_are_listed_again_only_on_a_miss_or_after_a_restart() {
    both(|release| {
        let mut rig = Rig::reading(release);
        rig.call("list_jobs", json!({})).ends("ok");
        rig.methods();
        rig.call("list_jobs", json!({ "namespace": shop::HEALTHY_NAMESPACE })).ends("ok");
        assert_eq!(rig.methods(), ["AllJobs"]);

        rig.chronicle.world().namespace(shop::STORE, "asia");
        rig.call("list_jobs", json!({ "namespace": "asia" })).ends("ok");
        assert_eq!(rig.methods(), ["AllNamespaces", "AllJobs"]);

        rig.chronicle.world().stores.remove(shop::STORE);
        rig.chronicle.restart().unwrap();
        rig.call("get_server_version", json!({})).ends("ok");
        rig.call("list_jobs", json!({})).ends("not_found");
    });
}

#[test]
fn an_explicit_default_namespace_is_not_an_omitted_one() {
    both(|release| {
        let mut rig = Rig::reading(release);
        assert!(rig.call("list_jobs", json!({ "namespace": "Default" })).items().is_empty());
        assert!(!rig.call("list_jobs", json!({ "eventStore": "", "namespace": " " })).items().is_empty());
        assert!(
            rig.call("list_namespaces", json!({}))
                .items()
                .contains(&json!({ "name": shop::NAMESPACE, "isDefault": true }))
        );
        assert_eq!(
            column(rig.call("list_event_stores", json!({})).items(), "name"),
            ["System", shop::STORE, shop::HEALTHY_STORE]
        );
    });
}
