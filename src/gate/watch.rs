//! Logs at once that an edit took effect, or broke the policy. Enforcement never waits for this.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::Gate;

/// Lets a save finish, so that its first half is not reported as a broken file.
const SETTLE: Duration = Duration::from_millis(50);

pub fn watch(gate: Arc<Gate>) {
    // A watch on the file itself goes deaf once another is renamed over it.
    let Some(folder) = gate.policy().file().and_then(|file| file.parent()).map(ToOwned::to_owned) else { return };
    let watching = move || -> notify::Result<()> {
        let (sender, events) = mpsc::channel();
        let mut watcher = RecommendedWatcher::new(sender, Config::default().with_event_kinds(EventKindMask::CORE))?;
        watcher.watch(&folder, RecursiveMode::NonRecursive)?;
        while events.recv().is_ok() {
            std::thread::sleep(SETTLE);
            events.try_iter().for_each(drop);
            gate.policy().read();
        }
        Ok(())
    };
    let report =
        |error: notify::Error| tracing::info!("edits will be logged by the next call, not at once: {:?}", error.kind);
    std::thread::Builder::new().name("watch".into()).spawn(move || watching().map_err(report)).ok();
}
