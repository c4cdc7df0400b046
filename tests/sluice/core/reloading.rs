//! The policy that counts is that of the moment.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;
use sluice::demo::chronicle::shop;

use super::{allowing, amended, incident, job, job_grant, revoked, stop, verdict};
use crate::support::{Client, PRINCIPAL, eventually, in_seconds, merged, mutation};

#[test]
fn the_next_call_sees_an_edit_however_it_was_saved() {
    let (_chronicle, deployment) = incident();
    let mut server = deployment.launch(allowing());
    let file = deployment.file();
    let in_place = |text: String| {
        fs::write(&file, format!("{text:4000}")).unwrap();
        fs::File::options().write(true).open(&file).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    };
    let by_rename = |text: String| {
        fs::write(file.with_extension("new"), text).unwrap();
        fs::rename(file.with_extension("new"), &file).unwrap();
    };
    #[cfg(unix)]
    let by_config_map = |text: String| {
        let version = tempfile::tempdir_in(file.parent().unwrap()).unwrap().keep();
        fs::write(version.join("appsettings.json"), text).unwrap();
        for (link, target) in
            [(file.with_file_name("..data"), version), (file.clone(), "..data/appsettings.json".into())]
        {
            std::os::unix::fs::symlink(target, file.with_file_name("..next")).unwrap();
            fs::rename(file.with_file_name("..next"), link).unwrap();
        }
    };
    let ways: &[&dyn Fn(String)] = &[
        &in_place,
        &by_rename,
        #[cfg(unix)]
        &by_config_map,
    ];
    for save in ways {
        for (settings, expected) in [(allowing(), "dry_run"), (revoked(), "principal_revoked")].iter().cycle().take(6) {
            save(deployment.text(settings.clone()));
            assert_eq!(verdict(&mut server), *expected);
        }
    }
}

#[test]
fn a_damaged_file_denies_until_it_is_mended_and_is_logged_without_a_call() {
    let (_chronicle, deployment) = incident();
    let mut server = deployment.launch(allowing());
    eventually("the log to report the edit", || {
        fs::write(deployment.file(), "{ oops").unwrap();
        std::thread::sleep(std::time::Duration::from_millis(100));
        server.log().contains("is not JSON at line 1")
    });
    for damage in [
        Some(String::new()),
        Some("[".repeat(100_000)),
        Some(format!("{}{}", deployment.text(allowing()), " ".repeat(4 << 20))),
        None,
    ] {
        damage.map_or_else(|| fs::remove_file(deployment.file()), |text| fs::write(deployment.file(), text)).unwrap();
        assert_eq!(verdict(&mut server), "policy_invalid");
        server.call("list_jobs", json!({})).ends("ok");
        deployment.write(allowing());
        assert_eq!(verdict(&mut server), "dry_run");
    }
}

#[test]
fn calls_that_race_a_rewrite_never_pass_between_two_policies_that_deny() {
    let (chronicle, deployment) = incident();
    let mut server = deployment.launch(allowing());
    // The start of either, joined to the end of the other, would allow the call.
    let text = |first: &str, second: &str| {
        let grants = [merged(job_grant(), json!({ "EventStore": first, "Targets": ["x".repeat(50_000), job()] }))];
        deployment.text(merged(mutation(grants), json!({ "Authorization": { "RevokedPrincipals": [second] } })))
    };
    let versions = [text(shop::STORE, PRINCIPAL), text(&"x".repeat(shop::STORE.len()), &"x".repeat(PRINCIPAL.len()))];
    fs::write(deployment.file(), &versions[0]).unwrap();
    let is_done = AtomicBool::new(false);
    let endings: Vec<_> = std::thread::scope(|scope| {
        scope.spawn(|| {
            versions
                .iter()
                .cycle()
                .take_while(|_| !is_done.load(Ordering::Relaxed))
                .for_each(|text| fs::write(deployment.file(), text).unwrap())
        });
        let endings = (0..400).map(|_| stop(&mut server).ending().to_owned()).collect();
        is_done.store(true, Ordering::Relaxed);
        endings
    });
    assert!(
        endings
            .iter()
            .all(|ending| ["principal_revoked", "not_authorized", "policy_invalid"].contains(&ending.as_str())),
        "{endings:?}"
    );
    assert!(chronicle.take_calls().is_empty());
}

#[test]
fn a_revocation_that_lands_while_the_target_is_being_read_stops_the_change() {
    let (chronicle, deployment) = incident();
    let mut server = deployment.launch(allowing());
    let (file, text) = (deployment.file(), deployment.text(revoked()));
    chronicle.intercept(move |call| {
        call.is("AllJobs").then(|| fs::write(&file, &text).unwrap());
        None
    });
    stop(&mut server).ends("principal_revoked");
    assert!(chronicle.commands().is_empty());
}

#[test]
fn a_policy_expires_with_no_edit() {
    let (_chronicle, deployment) = incident();
    let mut server = deployment.launch(allowing());
    deployment.write(amended(json!({ "ExpiresAt": in_seconds(1) })));
    eventually("the expiry", || verdict(&mut server) == "policy_expired");
    server.call("list_jobs", json!({})).ends("ok");
}

#[test]
fn an_edit_to_read_only_is_a_brake_that_no_flag_overrides() {
    let (_chronicle, deployment) = incident();
    deployment.write(allowing());
    let mut server = Client::launch(deployment.command().args(["--profile", "Mutation"]));
    for (profile, expected) in [("ReadOnly", "policy_invalid"), ("ReadOnly", "policy_invalid"), ("Mutation", "dry_run")]
    {
        deployment.write(merged(allowing(), json!({ "Profile": profile })));
        assert_eq!(verdict(&mut server), expected);
    }
}
