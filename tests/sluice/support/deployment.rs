//! A settings file and a home folder, from which servers and commands are run.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use sluice::base::clock::Timestamp;
use tempfile::TempDir;

use super::{Client, PATIENCE, confinement, within};

pub const PRINCIPAL: &str = "night-shift-agent";

/// The binary under test. `SLUICE` names another.
pub fn binary() -> PathBuf {
    std::env::var_os("SLUICE")
        .map_or_else(|| env!("CARGO_BIN_EXE_sluice").into(), |path| std::path::absolute(path).unwrap())
}

pub fn in_seconds(seconds: i64) -> String {
    let span = Duration::from_secs(seconds.unsigned_abs());
    (if seconds < 0 { Timestamp::now().minus(span) } else { Timestamp::now().plus(span) }).to_string()
}

pub fn grant(store: &str, namespace: &str, operations: &[&str], targets: &[&str]) -> Value {
    json!({ "Principal": PRINCIPAL, "EventStore": store, "Namespace": namespace, "Operations": operations, "Targets": targets })
}

/// The settings of a Mutation deployment with these grants.
pub fn mutation(grants: impl IntoIterator<Item = Value>) -> Value {
    let grants: Vec<_> = grants.into_iter().collect();
    json!({ "Profile": "Mutation", "Authorization": { "Principal": PRINCIPAL, "ExpiresAt": in_seconds(3600), "Grants": grants } })
}

/// Objects merge at every depth, and any other value of `over` wins.
pub fn merged(base: Value, over: Value) -> Value {
    match (base, over) {
        (Value::Object(mut base), Value::Object(over)) => {
            for (key, value) in over {
                let slot = base.entry(key).or_insert(Value::Null);
                *slot = merged(slot.take(), value);
            }
            base.into()
        }
        (_, over) => over,
    }
}

pub struct Deployment {
    home: TempDir,
    base: Value,
}

/// How a command ended.
#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Deployment {
    /// `base` holds the settings that every version of the file has, such as a backend's address.
    pub fn new(base: Value) -> Self {
        let home = TempDir::new().unwrap();
        let defaults = json!({
            "UseCliConfiguration": false,
            "StateDirectory": home.path().join("state"),
            "Limits": { "ReadsPerMinute": 100_000_000, "ChangesPerMinute": 100_000_000 },
        });
        let deployment = Self { home, base: merged(defaults, base) };
        for folder in ["settings", "work"] {
            std::fs::create_dir(deployment.home().join(folder)).unwrap();
        }
        deployment.write(json!({}));
        deployment
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn file(&self) -> PathBuf {
        self.home().join("settings/appsettings.json")
    }

    /// The whole file, for these settings over the base.
    pub fn text(&self, settings: Value) -> String {
        format!("{:#}", json!({ "Cratis": { "Chronicle": { "Mcp": merged(self.base.clone(), settings) } } }))
    }

    pub fn write(&self, settings: Value) {
        std::fs::write(self.file(), self.text(settings)).unwrap();
    }

    /// `sluice` under the cap on memory, with this file, this home, and nothing else from the environment.
    pub fn command(&self) -> Command {
        self.command_through(&[])
    }

    /// The same, started by a program that takes the binary as its last argument.
    pub fn command_through(&self, starter: &[&str]) -> Command {
        let before =
            confinement::memory_cap().into_iter().map(OsString::from).chain(starter.iter().map(OsString::from));
        let mut words = before.chain([binary().into()]);
        let mut command = Command::new(words.next().unwrap());
        let kept = std::env::vars_os()
            .filter(|(name, _)| ["PATH", "SYSTEMROOT"].iter().any(|kept| name.eq_ignore_ascii_case(kept)));
        command
            .args(words)
            .env_clear()
            .envs(kept)
            .env("HOME", self.home())
            .env("SLUICE_CONFIG", self.file())
            .current_dir(self.home().join("work"));
        command
    }

    /// Writes these settings and starts a server on them.
    pub fn launch(&self, settings: Value) -> Client {
        self.write(settings);
        Client::launch(&mut self.command())
    }

    /// Runs a subcommand to its end. With no arguments, a server whose stdin is closed.
    pub fn run(&self, arguments: &[&str]) -> Finished {
        Finished::of(self.command().args(arguments))
    }
}

impl Finished {
    pub fn of(command: &mut Command) -> Self {
        let process = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let output = within(PATIENCE, process.id(), || process.wait_with_output()).unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    /// On either stream.
    #[track_caller]
    pub fn says(&self, expected: &str) -> &Self {
        assert!(
            self.stdout.contains(expected) || self.stderr.contains(expected),
            "expected {expected} in {}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn omits(&self, unexpected: &str) -> &Self {
        assert!(
            !self.stdout.contains(unexpected) && !self.stderr.contains(unexpected),
            "did not expect {unexpected} in {}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {}{}", self.stdout, self.stderr))
    }
}
