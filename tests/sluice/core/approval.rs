//! Approval by a second person.

use std::fs;
use std::sync::Barrier;

use ring::digest::{SHA256, digest};
use ring::signature::Ed25519KeyPair;
use serde_json::{Value, json};
use sluice::demo::chronicle::{Fault, Simulator, shop};
use ssh_key::private::Ed25519Keypair;
use ssh_key::public::{KeyData, SkEd25519};
use ssh_key::{Algorithm, HashAlg, LineEnding, PrivateKey, PublicKey, Signature, SshSig};

use super::{amended, database, incident, job, job_grant, stop, trail};
use crate::support::{Answer, Client, Deployment, Finished, PRINCIPAL, eventually, merged};

const NAMESPACE: &str = "sluice-approval";
const APPROVER: &str = "second-person";

fn key(seed: u8) -> PrivateKey {
    Ed25519Keypair::from_seed(&[seed; 32]).into()
}

fn sign(key: &PrivateKey, namespace: &str, document: &str) -> String {
    key.sign(namespace, HashAlg::Sha512, document.as_bytes()).unwrap().to_pem(LineEnding::LF).unwrap()
}

/// Of two grants that match, only one asks for approval.
fn requiring(name: &str, key: &PublicKey) -> Value {
    let grants = [job_grant(), merged(job_grant(), json!({ "Approval": "Required" }))];
    amended(json!({ "Grants": grants, "Approvers": [{ "Name": name, "PublicKey": key.to_openssh().unwrap() }] }))
}

/// A stop that waits for approval.
struct Proposed {
    chronicle: Simulator,
    deployment: Deployment,
    server: Client,
    id: String,
    document: String,
}

impl Proposed {
    fn new() -> Self {
        let (chronicle, deployment) = incident();
        let mut server = deployment.launch(requiring(APPROVER, key(1).public_key()));
        let id =
            stop(&mut server).ends("pending_approval").says("Running").json["actionId"].as_str().unwrap().to_owned();
        let document = deployment.run(&["approvals", "export", &id, "-o", "-"]).exits(0).stdout.clone();
        Self { chronicle, deployment, server, id, document }
    }

    fn approved() -> Self {
        let proposed = Self::new();
        proposed.import(&sign(&key(1), NAMESPACE, &proposed.document)).exits(0).says(APPROVER);
        proposed
    }

    fn import(&self, signature: &str) -> Finished {
        fs::write(self.deployment.home().join("work/signature"), signature).unwrap();
        self.deployment.run(&["approvals", "import", &self.id, "signature"])
    }

    fn ask(&mut self, tool: &str) -> Answer {
        self.server.call(tool, json!({ "actionId": self.id }))
    }

    #[track_caller]
    fn cannot_run(&mut self, code: &str, reason: &str) {
        self.ask("actions_run").ends(code).says(reason);
        assert!(self.chronicle.commands().is_empty());
    }

    fn tamper(&self, assignments: &str, value: &str) {
        database(&self.deployment).execute(&format!("UPDATE proposals SET {assignments}"), [value]).unwrap();
    }
}

#[test]
fn a_call_only_proposes_and_runs_once_after_approval() {
    let mut proposed = Proposed::new();
    proposed.cannot_run("refused", "waits for approval");
    assert_eq!(proposed.deployment.run(&["approvals", "--json"]).json()[0]["arguments"], json!({ "jobId": job() }));
    proposed.deployment.run(&["approvals"]).says(&proposed.id).says("pending");
    proposed.deployment.run(&["approvals", "show", &proposed.id]).says(PRINCIPAL).says(&job()).says("Replaying");
    proposed.import(&sign(&key(1), NAMESPACE, &proposed.document).replace('\n', "\r\n")).exits(0);
    proposed.ask("actions_get_status").says(r#""status":"approved""#);
    proposed.ask("actions_run").ends("changed");
    proposed.ask("actions_run").ends("refused");
    proposed.server.call("actions_list_mine", json!({})).says(r#""status":"finished""#).says(r#""note":"changed""#);
    assert_eq!(proposed.chronicle.commands().len(), 1);
    let records = trail(&proposed.deployment);
    let sending = records.iter().find(|record| record["outcome"] == "sending").unwrap();
    assert_eq!([&sending["tool"], &sending["actionId"], &sending["approver"]], ["stop_job", &proposed.id, APPROVER]);
}

#[test]
fn a_dry_run_says_that_approval_is_needed_and_proposes_nothing() {
    let mut proposed = Proposed::new();
    proposed.server.call("stop_job", json!({ "jobId": job(), "dryRun": true })).says(r#""needsApproval":true"#);
    assert_eq!(proposed.server.call("actions_list_mine", json!({})).items().len(), 1);
}

#[test]
fn only_a_listed_second_persons_signature_of_this_proposal_counts() {
    let mut proposed = Proposed::new();
    let document = proposed.document.clone();
    for (signature, reason) in [
        ("approved".to_owned(), "not an SSH signature"),
        (sign(&key(2), NAMESPACE, &document), "Authorization:Approvers"),
        (sign(&key(1), "git", &document), "does not match"),
        (sign(&key(1), NAMESPACE, &document.replace("stop_job", "resume_job")), "does not match"),
    ] {
        proposed.import(&signature).exits(1).says(reason);
        proposed.tamper("status = 'approved', signature = ?1", &signature);
        proposed.cannot_run("refused", reason);
        proposed.tamper("status = ?1", "pending");
    }
    proposed.deployment.write(requiring(&PRINCIPAL.to_uppercase(), key(1).public_key()));
    proposed.import(&sign(&key(1), NAMESPACE, &document)).exits(1).says("second person");
}

#[test]
fn editing_an_approved_proposal_gains_nothing() {
    let mut proposed = Proposed::approved();
    proposed.tamper("document = ?1", &proposed.document.replace("stop_job", "resume_job"));
    proposed.cannot_run("refused", "does not match");

    proposed.tamper("document = ?1", &proposed.document);
    proposed.chronicle.inject_once("StopJob", Fault::Drop);
    proposed.ask("actions_run").ends("outcome_unknown");
    proposed.tamper("status = ?1", "approved");
    proposed.ask("actions_run").ends("refused").says("runs only once");
    assert_eq!(proposed.chronicle.commands().len(), 1);
}

#[test]
fn a_preview_that_was_doctored_before_signing_does_not_run() {
    let mut proposed = Proposed::new();
    let doctored = proposed.document.replace("Stops the", "Only looks at the");
    proposed.tamper("document = ?1", &doctored);
    proposed.import(&sign(&key(1), NAMESPACE, &doctored)).exits(0);
    proposed.cannot_run("refused", "since the preview");
}

#[test]
fn a_proposal_lasts_fifteen_minutes_by_its_signed_text() {
    let mut proposed = Proposed::new();
    let parsed: Value = serde_json::from_str(&proposed.document).unwrap();
    let [from, until] = ["proposedAt", "expiresAt"].map(|field| parsed[field].as_str().unwrap());
    assert_eq!(until.parse::<sluice::base::clock::Timestamp>().unwrap().since(from.parse().unwrap()).as_secs(), 900);
    let expired = proposed.document.replace(until, from);
    proposed.tamper("document = ?1", &expired);
    proposed.tamper("status = 'approved', signature = ?1", &sign(&key(1), NAMESPACE, &expired));
    proposed.cannot_run("refused", "expired");
}

#[test]
fn running_repeats_every_check() {
    let mut proposed = Proposed::approved();
    for (change, code, reason) in [
        (json!({ "RevokedPrincipals": [PRINCIPAL] }), "principal_revoked", "actions_run"),
        (
            json!({ "Grants": [merged(job_grant(), json!({ "Targets": ["another"] }))] }),
            "not_authorized",
            "actions_run",
        ),
        (json!({ "Approvers": [] }), "refused", "Authorization:Approvers"),
        (json!({ "RevokedPrincipals": [APPROVER] }), "refused", "revoked"),
        (
            json!({ "Principal": "other", "Grants": [merged(job_grant(), json!({ "Principal": "other" }))] }),
            "not_found",
            "No action",
        ),
    ] {
        proposed.deployment.write(merged(requiring(APPROVER, key(1).public_key()), json!({ "Authorization": change })));
        proposed.cannot_run(code, reason);
    }
    proposed.deployment.write(requiring(APPROVER, key(1).public_key()));
    proposed.chronicle.world().namespace(shop::STORE, shop::NAMESPACE).job(shop::STUCK_JOB).unwrap().details =
        shop::RARE.into();
    proposed.cannot_run("refused", "since the preview");
}

#[test]
fn what_was_approved_for_one_deployment_does_not_run_on_another() {
    let mut proposed = Proposed::approved();
    let copy = proposed.deployment.home().join("copy.json");
    fs::copy(proposed.deployment.file(), &copy).unwrap();
    for arguments in [&["--demo"][..], &["--config", copy.to_str().unwrap()]] {
        proposed.server = Client::launch(proposed.deployment.command().args(arguments));
        proposed.cannot_run("not_found", "No action");
    }
    let elsewhere = super::variables(&json!({ "ConnectionString": proposed.chronicle.connection_string() + "/" }));
    proposed.server = Client::launch(proposed.deployment.command().envs(elsewhere));
    proposed.cannot_run("not_found", "No action");
}

#[test]
fn a_rejection_is_final_and_reaches_the_agent() {
    let mut proposed = Proposed::approved();
    proposed.deployment.run(&["reject", &proposed.id, "--reason", "not during the sale"]).exits(0);
    proposed.ask("actions_get_status").says("rejected").says("not during the sale");
    proposed.import(&sign(&key(1), NAMESPACE, &proposed.document)).exits(1);
    proposed.cannot_run("refused", "rejected");
    proposed.tamper("status = 'approved', signature = ?1", &sign(&key(1), NAMESPACE, &proposed.document));
    proposed.cannot_run("refused", "rejected");
}

#[test]
fn of_eight_processes_that_race_one_writes() {
    let proposed = Proposed::approved();
    // The job looks the same to all of them, so only the gate can tell them apart.
    proposed.chronicle.inject("StopJob", Fault::Status(tonic::Code::Unavailable));
    let (start, deployment, id) = (Barrier::new(8), &proposed.deployment, &proposed.id);
    let run = || {
        let mut server = Client::launch(&mut deployment.command());
        server.call("list_jobs", json!({}));
        start.wait();
        server.call("actions_run", json!({ "actionId": id })).ending().to_owned()
    };
    let endings = std::thread::scope(|scope| [(); 8].map(|()| scope.spawn(run)).map(|racer| racer.join().unwrap()));
    assert_eq!(endings.iter().filter(|ending| *ending == "refused").count(), 7, "{endings:?}");
    assert_eq!(proposed.chronicle.commands().len(), 1);
}

#[test]
fn an_action_whose_process_died_mid_write_does_not_run_again() {
    let mut proposed = Proposed::approved();
    proposed.chronicle.inject_once("StopJob", Fault::Hang);
    proposed.server.begin_call("actions_run", json!({ "actionId": proposed.id }));
    eventually("the write", || proposed.chronicle.hanging() == 1);
    proposed.server = Client::launch(&mut proposed.deployment.command());
    proposed.ask("actions_run").ends("refused").says("started");
    assert_eq!(proposed.chronicle.commands().len(), 1);
}

#[test]
fn a_hardware_key_counts_only_if_it_was_touched() {
    let mut proposed = Proposed::new();
    let public = KeyData::SkEd25519(SkEd25519::new(Ed25519Keypair::from_seed(&[3; 32]).public, "ssh:"));
    proposed.deployment.write(requiring(APPROVER, &public.clone().into()));
    // What such a device signs: its application, a byte of flags, a counter, and the message.
    let signed_with = |flags: u8| {
        let (trailer, message) = (
            [flags, 0, 0, 0, 1],
            SshSig::signed_data(NAMESPACE, HashAlg::Sha512, proposed.document.as_bytes()).unwrap(),
        );
        let covered = [digest(&SHA256, b"ssh:").as_ref(), &trailer, digest(&SHA256, &message).as_ref()].concat();
        let signature =
            [Ed25519KeyPair::from_seed_unchecked(&[3; 32]).unwrap().sign(&covered).as_ref(), &trailer].concat();
        SshSig::new(
            public.clone(),
            NAMESPACE,
            HashAlg::Sha512,
            Signature::new(Algorithm::SkEd25519, signature).unwrap(),
        )
        .unwrap()
        .to_pem(LineEnding::LF)
        .unwrap()
    };
    proposed.import(&signed_with(0)).exits(1).says("without being touched");
    proposed.import(&signed_with(1)).exits(0);
    proposed.ask("actions_run").ends("changed");
}

#[test]
fn approve_refuses_a_key_that_needs_no_person() {
    let mut proposed = Proposed::new();
    key(1).write_openssh_file(&proposed.deployment.home().join("work/key"), LineEnding::LF).unwrap();
    proposed.deployment.run(&["approve", &proposed.id, "--key", "key"]).exits(1).says("no passphrase");
    proposed.cannot_run("refused", "waits for approval");
}

#[test]
fn proposals_are_listed_newest_first_a_page_at_a_time() {
    let mut proposed = Proposed::new();
    let mut ids = vec![json!(proposed.id)];
    for _ in 0..4 {
        // Their order is by the millisecond.
        std::thread::sleep(std::time::Duration::from_millis(2));
        ids.insert(0, stop(&mut proposed.server).omits("Nobody").json["actionId"].clone());
    }
    let listed = proposed.server.all_items("actions_list_mine", json!({ "limit": 2 }));
    assert_eq!(listed.iter().map(|action| action["actionId"].clone()).collect::<Vec<_>>(), ids);
}

#[test]
fn both_sides_are_told_when_nobody_can_approve() {
    let mut proposed = Proposed::new();
    proposed.deployment.write(super::with_grant(json!({ "Approval": "Required" })));
    stop(&mut proposed.server).ends("pending_approval").says("Nobody can approve");
    proposed.deployment.run(&["approve", &proposed.id]).exits(1).says("Approvers is empty");
}

#[test]
fn the_trail_shows_a_decision_under_whoever_made_it() {
    let Proposed { deployment, id, .. } = Proposed::approved();
    Finished::of(deployment.command().args(["reject", &id]).envs([("USER", "operator"), ("USERNAME", "operator")]))
        .exits(0);
    let shown = deployment.run(&["audit", "--tool", "approvals"]);
    let lines = shown.omits("no tool").stdout.lines();
    assert_eq!(
        lines.map(|line| line.split_whitespace().skip(2).collect::<Vec<_>>().join(" ")).collect::<Vec<_>>(),
        [(APPROVER, "approved"), ("operator", "rejected")]
            .map(|(who, what)| format!("{who} approvals {what} {id} proposed by {PRINCIPAL}"))
    );
}
