//! An edit of the settings file, and the report of which running servers it reached.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use super::document::Document;
use super::output::{CAUTION, GOOD, print_json, say, shown};
use super::{Error, Exit, Options};
use crate::base::text::printable;
use crate::settings::{Authorization, Faults, Profile, SECTION, Settings, Sources, file};
use crate::state::State;
use crate::state::servers::Server;

pub struct SettingsEdit {
    sources: Sources,
    path: PathBuf,
    document: Document,
    is_blank: bool,
    /// What the operator should know besides.
    pub notes: Vec<String>,
}

/// What an edit has done.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Saved {
    file: PathBuf,
    reached: Vec<Server>,
    not_reached: Vec<Server>,
    needs_restart: Vec<u32>,
    notes: Vec<String>,
}

impl SettingsEdit {
    /// The file that a server started with these options would read. It is created if need be.
    pub fn open(options: &Options) -> Result<Self, Error> {
        let path = options.config.clone().or_else(file::discover).or_else(file::users_own);
        let path = std::path::absolute(path.ok_or_else(|| Error::message("name the settings file with --config"))?)?;
        let document = Document::open(&path)?;
        let is_blank = !path.exists() || file::decode(&file::read(&path)?).trim().is_empty();
        let edit = Self { sources: Sources::of_file(path.clone())?, document, path, is_blank, notes: Vec::new() };
        if is_blank && !edit.servers()?.0.is_empty() {
            // They deny while it is so. A new file would lack what the old one restricted.
            return Err(Error::message(format!(
                "{} is empty or missing under a running server; restore it first",
                shown(&edit.path)
            )));
        }
        Ok(edit)
    }

    pub fn require_existing(&self) -> Result<(), Error> {
        if self.is_blank {
            Err(Error::message(format!(
                "{} is empty or missing; name the settings file with --config",
                shown(&self.path)
            )))
        } else {
            Ok(())
        }
    }

    /// The running servers that read this file, and the others.
    pub fn servers(&self) -> Result<(Vec<Server>, Vec<Server>), Faults> {
        let sources = Sources::of_process(Some(self.path.clone()))?;
        let state = State::new(sources.bind_leniently(Some(self.document.text().as_bytes()))?.0.state);
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        Ok(state
            .running_servers()
            .into_iter()
            .partition(|server| server.file.as_deref().map(real) == Some(real(&self.path))))
    }

    /// What the file says by itself, with the edits so far, and its faults.
    pub fn settings(&self) -> Result<(Settings, Faults), Faults> {
        self.sources.bind_leniently(Some(self.document.text().as_bytes()))
    }

    /// The same, for an edit that must not build on a faulty file.
    pub fn sound_settings(&self) -> Result<Settings, Faults> {
        self.settings().and_then(|(settings, faults)| faults.or(settings))
    }

    /// `path` is below our section.
    pub fn set(&self, path: &str, value: impl Into<Value>) -> Result<(), Error> {
        self.document.set(&keys(path), value.into())
    }

    pub fn append(&self, path: &str, value: impl Into<Value>) -> Result<(), Error> {
        let (settings, _) = self.settings()?;
        let index = |given: &str| given.strip_prefix(path)?.split(':').nth(1)?.parse::<usize>().ok();
        let last = settings.origins.iter().filter_map(|(given, _)| index(given)).max();
        self.document.append(&keys(path), value.into(), last.map(|last| last + 1))
    }

    /// `needs` is the profile that a server must have started with for the edit to matter.
    pub fn save(mut self, options: &Options, needs: Option<Profile>) -> Result<Saved, Error> {
        self.document.save()?;
        let (reached, not_reached) = self.servers()?;
        let is_able = |server: &&Server| needs.is_none_or(|profile| server.profile == profile);
        let needs_restart = if reached.iter().any(|server| is_able(&server)) {
            Vec::new()
        } else {
            reached.iter().map(|server| server.pid).collect()
        };
        for server in reached.iter().filter(|server| server.has_fixed_policy) {
            self.notes.push(format!(
                "server {} also takes a part of its policy from its environment, which overrides the file",
                server.pid
            ));
        }
        if options.config.is_none() && reached.is_empty() && not_reached.iter().any(|server| server.file.is_some()) {
            self.notes.push("to reach another server, repeat this with --config and its file".into());
        }
        Ok(Saved { file: self.path, reached, not_reached, needs_restart, notes: self.notes })
    }
}

/// For a value that a script may have left unset.
pub fn not_blank(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("it is blank") } else { Ok(text.to_owned()) }
}

/// Refuses to give a revoked principal something that would seem to work.
pub fn require_unrevoked(policy: &Authorization, principal: &str) -> Result<(), Error> {
    let advice = "take it out of Authorization:RevokedPrincipals first, if that is meant";
    if policy.revokes(principal) { Err(Error::message(format!("{principal} is revoked; {advice}"))) } else { Ok(()) }
}

fn keys(path: &str) -> Vec<&str> {
    SECTION.split(':').chain(path.split(':')).collect()
}

impl Saved {
    /// `done` is a sentence without its end, such as "Revoked support".
    pub fn report(&self, done: &str, options: &Options) -> Result<Exit, Error> {
        if options.json {
            print_json(self)?;
            return Ok(Exit::Done);
        }
        say!("{GOOD}{}{GOOD:#} in {}", printable(done), shown(&self.file))?;
        for server in &self.reached {
            if self.needs_restart.contains(&server.pid) {
                say!(
                    "  {CAUTION}restart{CAUTION:#} {} in the Mutation profile for this to take effect",
                    describe(server)
                )?;
            } else {
                say!("  reached {}: in force from its next call", describe(server))?;
            }
        }
        if self.reached.is_empty() {
            say!("  {CAUTION}This reached no running server.{CAUTION:#} It holds for those that start on this file.")?;
        }
        for server in &self.not_reached {
            say!(
                "  did not reach {}, which reads {}",
                describe(server),
                server.file.as_deref().map_or("no file".into(), shown)
            )?;
        }
        self.notes.iter().try_for_each(|note| say!("  {CAUTION}note:{CAUTION:#} {}", printable(note)))?;
        Ok(Exit::Done)
    }
}

fn describe(server: &Server) -> String {
    let principal = server.principal.iter().map(|principal| format!(", {}", printable(principal))).collect::<String>();
    format!("server {} ({}{principal})", server.pid, server.profile)
}
