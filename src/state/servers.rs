//! Which servers are running, and on which settings file. A terminal does not see a client's settings.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::State;
use crate::base::{Json, private};
use crate::settings::Profile;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Server {
    pub pid: u32,
    pub file: Option<PathBuf>,
    pub profile: Profile,
    pub principal: Option<String>,
    /// Whether its environment holds a part of the policy, which no edit of the file can override.
    pub has_fixed_policy: bool,
    pub has_fixed_grants: bool,
}

/// The server counts as running while this holds its lock, which the system releases however the process ends.
pub struct Presence {
    path: PathBuf,
    _lock: File,
}

impl Drop for Presence {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}

impl State {
    pub fn announce(&self, server: &Server) -> io::Result<Presence> {
        let folder = self.servers_folder()?;
        private::create_folder(&folder)?;
        // It gets its name only once it is locked, so that nobody clears it away as stale.
        let mut draft = tempfile::Builder::new().prefix("").suffix(".new").tempfile_in(&folder)?;
        draft.write_all(Json::of(server).as_str().as_bytes())?;
        draft.as_file().lock_shared()?;
        let path = draft.path().with_extension("json");
        Ok(Presence { _lock: draft.persist(&path)?, path })
    }

    /// Also clears away the notes of servers that were killed.
    pub fn running_servers(&self) -> Vec<Server> {
        let entries = self.servers_folder().and_then(fs::read_dir).into_iter().flatten().flatten();
        let notes =
            entries.map(|entry| entry.path()).filter(|path| path.extension().is_some_and(|ending| ending == "json"));
        let mut servers: Vec<_> = notes.filter_map(|path| running_server(&path)).collect();
        servers.sort_by_key(|server| server.pid);
        servers
    }

    fn servers_folder(&self) -> io::Result<PathBuf> {
        Ok(self.directory().map_err(io::Error::other)?.join("servers"))
    }
}

fn running_server(note: &Path) -> Option<Server> {
    if File::open(note).ok()?.try_lock().is_ok() {
        fs::remove_file(note).ok();
        return None;
    }
    serde_json::from_slice(&fs::read(note).ok()?).ok()
}
