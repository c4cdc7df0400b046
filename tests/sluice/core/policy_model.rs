//! The policy, held against a plain restatement of its rules.

use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::select;
use sluice::base::clock::Timestamp;
use sluice::base::{Code, Scope};
use sluice::policy::{Caller, Claim, Policy};
use sluice::settings::{Approval, Authorization, Grant, Limits, Profile, Reach, Rules};

use crate::support::seeded;

const OPERATIONS: [&str; 2] = ["stop", "drop"];

fn now() -> Timestamp {
    Timestamp::from_unix_millis(1_800_000_000_000).unwrap()
}

/// Mostly one of `usual`, so that the later checks are reached often.
fn name(usual: &'static [&str], odd: &'static [&str]) -> impl Strategy<Value = String> {
    prop_oneof![30 => select(usual), 1 => select(odd)].prop_map(str::to_owned)
}

fn expiry() -> impl Strategy<Value = Option<Timestamp>> {
    let tick = Duration::from_millis(1);
    prop_oneof![12 => Just(Some(now().plus(tick))), 1 => select(vec![None, Some(now()), Some(now().minus(tick))])]
}

prop_compose! {
    fn any_grant()(
        principal in name(&["ann", "ann", "ann", "bob"], &["*", "Ann", ""]),
        event_store in name(&["a", "a", "*", "b"], &["A", "a*", ""]),
        namespace in name(&["x", "x", "*", "y"], &["x ", ""]),
        expires_at in prop_oneof![Just(None), expiry()],
        operations in prop::collection::vec(name(&OPERATIONS, &["*", "Stop"]), 1..3),
        targets in prop::collection::vec(name(&["1", "2", "3", "*"], &["", "11"]), 1..4),
        max_targets in select(vec![None, None, Some(1), Some(5)]),
        approval in select(vec![None, None, Some(Approval::None), Some(Approval::Required)]),
    ) -> Grant {
        Grant { reach: Reach { path: String::new(), principal, event_store, namespace, expires_at }, operations, targets, max_targets, approval }
    }
}

prop_compose! {
    fn any_rules()(
        is_mutation in prop::bool::weighted(0.95),
        principal in prop::option::weighted(0.95, name(&["ann"], &["*", "cy"])),
        expires_at in expiry(),
        revoked in prop::collection::vec(name(&["bob", "*", "Ann", "ann"], &["ann "]), 0..2),
        grants in prop::collection::vec(any_grant(), 1..5),
    ) -> Rules {
        Rules {
            profile: if is_mutation { Profile::Mutation } else { Profile::ReadOnly },
            authorization: Authorization { principal, expires_at, revoked, grants, ..Default::default() },
            limits: Limits { max_targets: 2, ..Default::default() },
            ..Default::default()
        }
    }
}

/// The grants that allow each target, or the code of the denial.
fn restated<'a>(rules: &'a Rules, operation: &str, scope: &Scope, targets: &[String]) -> Result<Vec<&'a Grant>, Code> {
    let policy = &rules.authorization;
    let check = |holds: bool, code| if holds { Ok(()) } else { Err(code) };
    check(!targets.is_empty(), Code::BadRequest)?;
    let principal = policy.principal.as_ref().ok_or(Code::NotAuthenticated)?;
    let is_valid = |grant: &Grant| {
        let Reach { principal, event_store, namespace, .. } = &grant.reach;
        ![principal, event_store, namespace].contains(&&String::new())
            && grant.operations.iter().all(|name| OPERATIONS.contains(&name.as_str()))
    };
    let is_named = policy.grants.iter().any(|grant| grant.reach.principal == *principal);
    check(rules.profile == Profile::Mutation && is_named && policy.grants.iter().all(is_valid), Code::PolicyInvalid)?;
    check(policy.expires_at > Some(now()), Code::PolicyExpired)?;
    check(!policy.revoked.contains(principal), Code::PrincipalRevoked)?;

    let is_match = |grant: &Grant, target: &String| {
        grant.reach.principal == *principal
            && ["*", &scope.store].contains(&grant.reach.event_store.as_str())
            && ["*", &scope.namespace].contains(&grant.reach.namespace.as_str())
            && grant.operations.contains(&operation.to_owned())
            && (grant.targets.contains(target) || grant.targets.contains(&"*".to_owned()))
    };
    let each_has = |also: &dyn Fn(&Grant) -> bool| {
        targets.iter().all(|target| policy.grants.iter().any(|grant| is_match(grant, target) && also(grant)))
    };
    let is_live = |grant: &Grant| grant.reach.expires_at.is_none() || grant.reach.expires_at > Some(now());
    check(each_has(&|_| true), Code::NotAuthorized)?;
    check(each_has(&is_live), Code::PolicyExpired)?;
    check(
        each_has(&|grant| is_live(grant) && targets.len() as u64 <= grant.max_targets.unwrap_or(2)),
        Code::TooManyTargets,
    )?;
    Ok(policy
        .grants
        .iter()
        .filter(|grant| is_live(grant) && targets.iter().any(|target| is_match(grant, target)))
        .collect())
}

proptest! {
    #![proptest_config(seeded(4_000))]

    #[test]
    fn the_decision_is_that_of_the_plain_rules(
        rules in any_rules(),
        operation in select(&OPERATIONS[..]),
        store in name(&["a"], &["*", "b"]),
        namespace in name(&["x", "x", "x", "*"], &["y"]),
        targets in prop::sample::subsequence(vec!["1".to_owned(), "2".to_owned(), "3".to_owned()], 0..=3),
    ) {
        let scope = Scope::new(store, namespace);
        let expected = restated(&rules, operation, &scope, &targets);
        let decision = Policy::new(rules.clone(), &OPERATIONS).decide_change(&Caller::Deployment, operation, &Claim::many(scope, targets), now());
        prop_assert_eq!(decision.as_ref().err().map(|denial| denial.code), expected.as_ref().err().copied());
        if let (Ok(allowance), Ok(grants)) = (decision, expected) {
            let says = |approval| grants.iter().filter(|grant| grant.approval == Some(approval)).count();
            prop_assert!(says(Approval::Required) == 0 || allowance.approval == Some(Approval::Required));
            prop_assert!(allowance.approval != Some(Approval::None) || says(Approval::None) == grants.len());
        }
    }
}

fn policy_of(grants: &[(&str, &str, Option<Approval>)]) -> Policy {
    let grant = |(namespace, target, approval): &(&str, &str, Option<Approval>)| Grant {
        reach: Reach {
            principal: "ann".into(),
            event_store: "a".into(),
            namespace: (*namespace).into(),
            ..Default::default()
        },
        operations: vec!["drop".into()],
        targets: vec![(*target).into()],
        max_targets: Some(100),
        approval: *approval,
    };
    let expires_at = Some(now().plus(Duration::from_secs(1)));
    let authorization = Authorization {
        principal: Some("ann".into()),
        expires_at,
        grants: grants.iter().map(grant).collect(),
        ..Default::default()
    };
    Policy::new(Rules { profile: Profile::Mutation, authorization, ..Default::default() }, &OPERATIONS)
}

fn decide(policy: &Policy, claim: Claim) -> Result<Option<Approval>, Code> {
    policy
        .decide_change(&Caller::Deployment, "drop", &claim, now())
        .map(|allowance| allowance.approval)
        .map_err(|denial| denial.code)
}

#[test]
fn a_group_needs_a_grant_for_every_target_and_room_for_its_count() {
    let group = |count| Claim::Group { scope: Scope::new("a", "x"), count };
    assert_eq!(decide(&policy_of(&[("x", "1", None)]), group(1)), Err(Code::NotAuthorized));
    let policy = policy_of(&[("x", "*", None)]);
    assert_eq!(
        [0, 100, 101].map(|count| decide(&policy, group(count))),
        [Err(Code::BadRequest), Ok(None), Err(Code::TooManyTargets)]
    );
}

#[test]
fn a_selector_is_resolved_only_where_there_is_a_grant() {
    let policy = policy_of(&[("x", "1", None)]);
    let decisions = ["x", "y"].map(|namespace| decide(&policy, Claim::Unresolved(Scope::new("a", namespace))));
    assert_eq!(decisions, [Ok(None), Err(Code::NotAuthorized)]);
}

#[test]
fn a_wider_or_differently_spelt_call_does_not_dodge_approval() {
    let policy = policy_of(&[("*", "*", None), ("x", "ab", Some(Approval::Required))]);
    for claim in [
        Claim::one(Scope::new("a", "*"), "ab"),
        Claim::one(Scope::new("a", "x"), "AB"),
        Claim::one(Scope::new("a", "x"), "ab "),
        Claim::Group { scope: Scope::new("a", "x"), count: 2 },
    ] {
        assert_eq!(decide(&policy, claim), Ok(Some(Approval::Required)));
    }
    assert_eq!(decide(&policy, Claim::one(Scope::new("a", "y"), "ab")), Ok(None));
}
