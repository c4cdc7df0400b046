//! The design-time tools and the prompts, through the real binary.

mod ad_hoc;
mod catalog;
mod prompts;
mod scaffold;
mod system;
mod trace;

use serde_json::Value;
use sluice::demo::chronicle::Registration;
use sluice::demo::chronicle::shop::STORE;

use crate::chronicle::rig::{Rig, column};

impl Rig {
    /// Replaces the store's event types with these, and leaves it no consumers.
    fn register(&self, types: impl IntoIterator<Item = (impl Into<String>, Value)>) {
        let mut world = self.chronicle.world();
        let store = world.store(STORE);
        store.event_types = types
            .into_iter()
            .map(|(id, schema)| Registration { id: id.into(), generation: 1, schema: schema.to_string() })
            .collect();
        (store.observers, store.projections, store.read_models) = Default::default();
        store.namespaces.values_mut().for_each(|namespace| namespace.observers.clear());
    }
}

/// Names that mean something to C# or to Mermaid.
const HOSTILE: [&str; 24] = [
    "class",
    "Equals",
    "Guid",
    "All",
    "a b",
    "a-b",
    "A_b",
    "9 lives",
    "",
    " ",
    "\"]; click n0 call x()",
    "*/ } //",
    "line\nbreak\u{2028}",
    "%%{init: {}}%%",
    "<img src=x>",
    "`md`",
    "end",
    "direction TB",
    "back\\slash",
    "__arglist",
    "ßörsen",
    "🎁",
    "\u{1b}[31m",
    "Clone",
];

/// Leaves generated text where `.ci/design` can hand it to the real compiler and the real Mermaid.
fn keep(name: &str, text: &str) {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("design");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join(name), text).unwrap();
}
