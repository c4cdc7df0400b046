use serde_json::json;
use sluice::chronicle::wire::ObserverRef;
use sluice::demo::chronicle::{Fault, Release, shop};

use super::{Rig, both};
use crate::support::{grant, merged, mutation};

const REPAIRS: &[&str] =
    &["replay_partition", "clear_observer_quarantine", "perform_recommendation", "ignore_recommendation"];

#[test]
fn each_repair_needs_a_grant_for_its_own_id_and_has_a_dry_run() {
    both(|release| {
        let recommendation = shop::RECOMMENDATION.to_string();
        for (tool, target, arguments) in [
            (
                "replay_partition",
                shop::ON_OTHER_SEQUENCE,
                json!({ "observerId": shop::ON_OTHER_SEQUENCE, "partition": "title-2" }),
            ),
            ("clear_observer_quarantine", shop::QUARANTINED, json!({ "observerId": shop::QUARANTINED })),
            ("perform_recommendation", &recommendation, json!({ "recommendationId": recommendation })),
            ("ignore_recommendation", &recommendation, json!({ "recommendationId": recommendation })),
        ] {
            let only = |target| mutation([grant(shop::STORE, shop::NAMESPACE, &[tool], &[target])]);
            let mut rig = Rig::new(release, shop::bad_day(), only("title-2"));
            rig.call(tool, arguments.clone()).ends("not_authorized");
            rig.deployment.write(only(target));
            rig.call(tool, merged(arguments.clone(), json!({ "dryRun": true }))).ends("dry_run");
            assert!(rig.commands().is_empty());

            let done = rig.call(tool, arguments.clone());
            assert_eq!(rig.commands().len(), 1);
            if tool == "replay_partition" {
                done.ends("accepted").says("side effect");
                let sent: ObserverRef = rig.chronicle.commands()[0].decode();
                assert_eq!([sent.event_sequence_id, sent.partition], [shop::OTHER_SEQUENCE, "title-2"]);
            } else {
                done.ends("changed");
                rig.call(tool, arguments).ends(if tool.ends_with("recommendation") { "not_found" } else { "refused" });
            }
        }
    });
}

#[test]
fn a_repair_that_chronicle_would_accept_and_ignore_is_refused() {
    both(|release| {
        let mut rig = Rig::allowing(release, REPAIRS);
        for (observer, reason) in [
            (shop::DISCONNECTED, "no client is connected"),
            (shop::REPLAYING, "already replaying"),
            (shop::QUARANTINED, "clear_observer_quarantine"),
            (shop::RARE, "not replayable"),
        ] {
            rig.call("replay_partition", json!({ "observerId": observer, "partition": shop::PARTITION }))
                .ends("refused")
                .says(reason);
        }
        rig.call("replay_partition", json!({ "observerId": shop::FAILING, "partition": "reader-1000" }))
            .ends("not_found");
        rig.call("replay_partition", json!({ "observerId": shop::FAILING, "partition": " " })).ends("bad_request");
        rig.call("clear_observer_quarantine", json!({ "observerId": shop::FAILING }))
            .ends("refused")
            .says("not quarantined");
        rig.call("clear_observer_quarantine", json!({ "observerId": "Nobody" })).ends("not_found");
        assert!(rig.commands().is_empty());
    });
}

#[test]
fn a_quarantine_that_stays_is_unchanged() {
    let mut rig = Rig::allowing(Release::V16, REPAIRS);
    rig.chronicle.inject("ClearObserverQuarantine", Fault::Reply(Vec::new()));
    rig.call("clear_observer_quarantine", json!({ "observerId": shop::QUARANTINED }))
        .ends("unchanged")
        .says("Quarantined");
}
