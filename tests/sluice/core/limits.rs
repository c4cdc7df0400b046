//! Budgets, the cap on targets, and a grant's own terms.

use std::time::Duration;

use serde_json::json;
use sluice::base::clock::Timestamp;
use sluice::demo::chronicle::shop;

use super::{allowing, incident, job, state, stop, verdict, with_grant};
use crate::support::{Deployment, grant, in_seconds, merged, mutation};

#[test]
fn reads_have_a_budget_that_the_file_can_raise_at_once() {
    let (_chronicle, deployment) = incident();
    let budget = |reads: u32| merged(allowing(), json!({ "Limits": { "ReadsPerMinute": reads } }));
    let mut server = deployment.launch(budget(2));
    for _ in 0..2 {
        server.call("list_jobs", json!({})).ends("ok");
    }
    let mut limited = server.call("list_jobs", json!({})).json;
    assert!((1..=60).contains(&limited["error"]["retryAfterSeconds"].take().as_u64().unwrap()));
    assert_eq!(
        limited,
        json!({ "error": { "code": "rate_limited", "operation": "list_jobs", "retryAfterSeconds": null } })
    );
    stop(&mut server).ends("changed");
    deployment.write(budget(3));
    server.call("list_jobs", json!({})).ends("ok");
}

#[test]
fn a_restart_does_not_refill_the_budget_for_changes_and_denials_do_not_spend_it() {
    let (chronicle, deployment) = incident();
    let settings = merged(allowing(), json!({ "Limits": { "ChangesPerMinute": 1 } }));
    let mut server = deployment.launch(settings.clone());
    server.call("delete_job", json!({ "jobId": job() })).ends("not_authorized");
    assert_eq!(verdict(&mut server), "dry_run");
    stop(&mut server).ends("changed");
    drop(server);
    let mut server = deployment.launch(settings);
    server.call("resume_job", json!({ "jobId": job() })).ends("rate_limited");
    server.call("list_jobs", json!({})).ends("ok");
    assert_eq!(chronicle.commands().len(), 1);
}

#[test]
fn the_window_for_changes_slides_for_each_principal() {
    let deployment = Deployment::new(json!({}));
    let state = state(&deployment, Duration::MAX);
    let start = Timestamp::now();
    let spend = |principal, second| {
        state.spend_change(principal, 2, start.plus(Duration::from_secs(second))).unwrap().map(|wait| wait.as_secs())
    };
    assert_eq!(
        [spend("ann", 0), spend("ann", 30), spend("ann", 45), spend("bob", 45), spend("ann", 60), spend("ann", 61)],
        [None, None, Some(15), None, None, Some(29)]
    );
}

#[test]
fn a_change_has_ten_targets_at_most_unless_its_grant_says_otherwise() {
    let (chronicle, deployment) = incident();
    let retries = grant(shop::STORE, shop::NAMESPACE, &["replay_dead_letters"], &["*"]);
    let mut server = deployment.launch(mutation([retries.clone()]));
    let mut replay = |count: u64| {
        let ids: Vec<_> = (0..count).map(|number| shop::id(900 + number)).collect();
        server
            .call("replay_dead_letters", json!({ "serviceName": shop::STORE, "tenantId": shop::NAMESPACE, "ids": ids }))
            .ending()
            .to_owned()
    };
    assert_eq!([replay(0), replay(10), replay(11)], ["bad_request", "not_found", "too_many_targets"]);
    deployment.write(mutation([merged(retries, json!({ "MaxTargets": 11 }))]));
    assert_eq!([replay(11), replay(12)], ["not_found", "too_many_targets"]);
    assert!(chronicle.commands().is_empty());
}

#[test]
fn a_grant_can_end_before_the_policy_and_never_after() {
    let (_chronicle, deployment) = incident();
    let mut server = deployment.launch(with_grant(json!({ "ExpiresAt": in_seconds(600) })));
    assert_eq!(verdict(&mut server), "dry_run");
    deployment.write(with_grant(json!({ "ExpiresAt": in_seconds(-1) })));
    assert_eq!(verdict(&mut server), "policy_expired");
    deployment.write(merged(
        with_grant(json!({ "ExpiresAt": in_seconds(600) })),
        json!({ "Authorization": { "ExpiresAt": in_seconds(-1) } }),
    ));
    assert_eq!(verdict(&mut server), "policy_expired");
}

#[test]
fn the_bound_on_answers_is_read_from_the_file_on_each_call() {
    let (_chronicle, deployment) = incident();
    let mut server = deployment.launch(json!({}));
    assert!(server.call("get_events", json!({})).text.len() > 4_000);
    deployment.write(json!({ "Limits": { "MaxAnswerBytes": 4_000 } }));
    assert!(server.call("get_events", json!({})).says("nextCursor").text.len() <= 4_000);
}
