//! Long texts that many collectors have in common, each kept once.

use std::collections::HashSet;
use std::sync::Arc;

use super::report::{Effective, Report};

/// Of all effective configurations and lists of components.
const MAX_BYTES: usize = 256 * 1024 * 1024;

#[derive(Default)]
pub struct Texts {
    known: HashSet<Arc<str>>,
    bytes: usize,
}

impl Texts {
    /// Points the report at the copies that are already kept. With no room left, it loses its texts.
    pub fn share(&mut self, report: &mut Report) {
        if self.bytes >= MAX_BYTES {
            report
                .effective
                .iter_mut()
                .for_each(|it| *it = Effective::not_kept("the hub holds too many configurations"));
            report.components.iter_mut().for_each(|components| components.names = None);
        }
        let files = report.effective.iter_mut().flat_map(|effective| &mut effective.files).map(|(_, text)| text);
        for text in files.chain(report.components.iter_mut().flat_map(|list| &mut list.names)) {
            match self.known.get(text) {
                Some(known) => *text = known.clone(),
                None => {
                    self.bytes += text.len();
                    self.known.insert(text.clone());
                }
            }
        }
    }

    pub fn drop_unused(&mut self) {
        self.known.retain(|text| Arc::strong_count(text) > 1);
        self.bytes = self.known.iter().map(|text| text.len()).sum();
    }
}
