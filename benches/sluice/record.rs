//! Sluice's own record: what auditing costs, and the tools that read the trail and run approved changes.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use sluice::base::Scope;
use sluice::demo::chronicle::{Release, Simulator, shop};
use sluice::settings::StateSettings;
use sluice::state::audit::Record;
use sluice::state::{Journal, State};
use ssh_key::private::Ed25519Keypair;
use ssh_key::{HashAlg, LineEnding, PrivateKey};

use crate::chronicle::{deployment, granted};
use crate::compare::{Servers, Timing, compare, tool_table};
use crate::measure::{Prepared, median, medians, row, table};
use crate::support::{Deployment, PRINCIPAL, merged};

const RUNS: usize = 21;

pub fn run() {
    let mut states = [(1_000, 10), (1_000_000, 100)].map(|(records, proposals)| Filled::new(records, proposals));
    tool_table();
    for (label, arguments) in [
        ("describe_permissions", json!({})),
        ("audit_query", json!({})),
        ("audit_query, denials", json!({ "onlyDenied": true })),
        ("actions_list_mine", json!({})),
    ] {
        compare(label, arguments, &mut states, |state, request| state.servers.time(request, &mut || {}));
    }
    compare("actions_get_status", json!({}), &mut states, |state, _| {
        let request = Prepared::call("actions_get_status", state.propose("stop_job"));
        state.servers.time(&request, &mut || {})
    });
    compare("actions_run", json!({}), &mut states, |state, _| state.run_approved());
    auditing(&states[0].deployment);
}

fn journal(deployment: &Deployment, folder: &str) -> Journal {
    let settings = StateSettings { directory: Some(deployment.home().join(folder)), audit_retention: Duration::MAX };
    Journal::new(State::new(settings))
}

fn write_reads(journal: &Journal, count: u32) {
    for _ in 0..count {
        journal.note(Record {
            principal: Some(PRINCIPAL.into()),
            scope: Some(Scope::new(shop::STORE, shop::NAMESPACE)),
            ..Record::new("bench 1".into(), "list_jobs".into(), "ok")
        });
    }
    journal.flush().unwrap();
}

/// Auditing cannot be switched off, so its whole work is timed by itself: noting each record, and writing it.
fn auditing(deployment: &Deployment) {
    let journal = journal(deployment, "audit");
    table(&["Reads in a batch", "Auditing, for each read"]);
    for batch in [10, 500] {
        let [time] = medians(200, [&mut || write_reads(&journal, batch)]);
        row(&[&batch, &format!("{:.1} µs", time.as_secs_f64() * 1e6 / f64::from(batch))]);
    }
}

/// Servers whose state database has a trail and proposals, and whose changes need this key's approval.
struct Filled {
    servers: Servers,
    key: PrivateKey,
    deployment: Deployment,
    _chronicle: Simulator,
}

impl Filled {
    fn new(records: u32, proposals: u32) -> Self {
        let chronicle = Simulator::start(Release::V19, shop::incident()).unwrap();
        let (deployment, key) = (deployment(&chronicle), PrivateKey::from(Ed25519Keypair::from_seed(&[1; 32])));
        let journal = journal(&deployment, "state");
        (0..records / 500).for_each(|_| write_reads(&journal, 500));
        let approvers = json!([{ "Name": "second-person", "PublicKey": key.public_key().to_openssh().unwrap() }]);
        let mut settings =
            merged(granted(&["stop_job", "resume_job"]), json!({ "Authorization": { "Approvers": approvers } }));
        settings["Authorization"]["Grants"][0]["Approval"] = "Required".into();
        let mut filled =
            Self { servers: Servers::start(&deployment, settings), key, deployment, _chronicle: chronicle };
        for _ in 0..proposals {
            let id = filled.propose("stop_job")["actionId"].as_str().unwrap().to_owned();
            filled.deployment.run(&["reject", &id]).exits(0);
        }
        filled
    }

    /// Gives the arguments that name the proposal.
    fn propose(&mut self, tool: &str) -> Value {
        let proposed = self.servers.stdio.call(tool, json!({ "jobId": shop::STUCK_JOB }));
        json!({ "actionId": proposed.ends("pending_approval").json["actionId"] })
    }

    fn approved(&mut self, tool: &str) -> Prepared {
        let action = self.propose(tool);
        let id = action["actionId"].as_str().unwrap();
        let document = self.deployment.run(&["approvals", "export", id, "-o", "-"]).exits(0).stdout.clone();
        let signature = self.key.sign("sluice-approval", HashAlg::Sha512, document.as_bytes()).unwrap();
        std::fs::write(self.deployment.home().join("work/signature"), signature.to_pem(LineEnding::LF).unwrap())
            .unwrap();
        self.deployment.run(&["approvals", "import", id, "signature"]).exits(0);
        Prepared::call("actions_run", action)
    }

    /// Real changes, each of which can run only once: a job is stopped over stdio, and resumed over HTTP.
    fn run_approved(&mut self) -> Timing {
        let mut time = |tool, send: fn(&Prepared, &mut Servers) -> String| {
            let (request, started) = (self.approved(tool), Instant::now());
            let answer = send(&request, &mut self.servers);
            assert!(answer.contains(r#""outcome":"changed""#), "{answer}");
            started.elapsed()
        };
        let runs = (0..RUNS).map(|_| {
            let stopping = time("stop_job", |request, servers| request.ask(&mut servers.stdio));
            (stopping, time("resume_job", |request, servers| request.post(&mut servers.http)))
        });
        let (stdio, http) = runs.unzip();
        Timing { direct: Duration::ZERO, stdio: median(stdio), http: median(http) }
    }
}
