use serde_json::json;
use sluice::demo::chronicle::shop;

use super::{Rig, both, column};

#[test]
fn a_misspelt_kind_is_an_error_that_names_the_valid_ones() {
    both(|release| {
        let mut rig = Rig::reading(release);
        rig.call("list_observers", json!({ "type": "reactors" }))
            .ends("invalid_argument")
            .says("reactor, reducer, projection, external");
        assert_eq!(column(rig.call("list_observers", json!({ "type": "REDUCER" })).items(), "id"), [shop::REDUCER]);
        let stuck = rig.call("list_observers", json!({ "runningState": "quarantined,disconnected" }));
        assert_eq!(column(stuck.items(), "id"), [shop::DISCONNECTED, shop::QUARANTINED]);
    });
}

#[test]
fn subscription_comes_only_from_the_call_that_fills_it() {
    both(|release| {
        let mut rig = Rig::reading(release);
        rig.call("list_observers", json!({})).omits("isSubscribed").omits("18446744073709551615");
        for (observer, is_subscribed) in [(shop::ON_OTHER_SEQUENCE, true), (shop::DISCONNECTED, false)] {
            let details = rig.call("get_observer", json!({ "observerId": observer }));
            assert_eq!(details.body()["isSubscribed"], is_subscribed);
            assert_eq!(details.json["clients"].as_array().unwrap().len(), usize::from(is_subscribed));
        }
    });
}

#[test]
fn looking_at_an_observer_never_starts_it() {
    both(|release| {
        let mut rig = Rig::reading(release);
        let unused =
            rig.call("get_observer", json!({ "observerId": shop::FAILING, "namespace": shop::UNUSED_NAMESPACE }));
        assert_eq!(unused.omits("isSubscribed").body()["runningState"], "Unknown");
        rig.call("get_observer", json!({ "observerId": "Invoicing" })).ends("not_found").says(shop::FAILING);
        let elsewhere = json!({ "observerId": shop::ON_OTHER_SEQUENCE, "eventSequenceId": "event-log" });
        rig.call("get_observer", elsewhere).ends("not_found").says(shop::OTHER_SEQUENCE);
        assert!(!rig.methods().contains(&"GetObserverInformation".into()));
    });
}

#[test]
fn a_state_of_a_later_chronicle_is_not_taken_for_a_known_one() {
    both(|release| {
        let mut rig = Rig::reading(release);
        rig.edit(|europe| europe.observers.get_mut(shop::REDUCER).unwrap().running_state = 42);
        assert_eq!(rig.call("list_observers", json!({ "type": "reducer" })).items()[0]["runningState"], "Unrecognized");
    });
}
