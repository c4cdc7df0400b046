use sluice::base::doctor::{Check, Grade};
use sluice::chronicle::Chronicle;
use sluice::demo::chronicle::{Release, Simulator, shop};
use sluice::settings::Profile;
use sluice::settings::chronicle::ChronicleSettings;

fn examine(chronicle: &Simulator, pair: &str, options: &str) -> Vec<Check> {
    let settings = ChronicleSettings {
        connection_string: Some(format!("chronicle://{pair}127.0.0.1:{}?{options}", chronicle.port()).into()),
        event_store: Some(shop::STORE.into()),
        ..Default::default()
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(Chronicle::at(&settings, Profile::ReadOnly).unwrap().doctor())
}

/// The subject and the fix of the one check that is not in order.
#[track_caller]
fn finding(checks: Vec<Check>) -> String {
    assert!(!format!("{checks:?}").contains("HUSH"));
    let [check] = &checks.iter().filter(|check| check.grade != Grade::Ok).collect::<Vec<_>>()[..] else {
        panic!("{checks:?}")
    };
    format!("{}. {}", check.subject, check.fix.as_ref().unwrap())
}

#[test]
fn each_stage_that_fails_is_named_with_its_fix() {
    let mut chronicle = Simulator::start(Release::V16, shop::calm()).unwrap();
    let healthy = examine(&chronicle, "", "");
    assert_eq!(healthy.iter().map(|check| check.grade).collect::<Vec<_>>(), [Grade::Ok; 6]);

    assert!(finding(examine(&chronicle, "ops:HUSH@", "")).starts_with("Chronicle: credentials. Set ClientId"));
    assert!(finding(examine(&chronicle, "", "skipTlsValidation=false")).starts_with("Chronicle: TLS. "));
    chronicle.world().version = Some("16.35.0".into());
    assert!(finding(examine(&chronicle, "", "")).starts_with("Chronicle: version. Upgrade"));
    chronicle.world().version = None;
    chronicle.world().stores.remove(shop::STORE);
    assert!(finding(examine(&chronicle, "", "")).starts_with("Chronicle: defaults. Set EventStore"));
    chronicle.stop();
    assert!(
        finding(examine(&chronicle, "", "")).starts_with("Chronicle: reachability. Check that Chronicle is running")
    );
}
