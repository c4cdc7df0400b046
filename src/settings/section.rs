//! Reads typed values from the merged tree, and notes every fault on the way.

use std::cell::RefCell;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use secrecy::SecretString;
use strum::VariantNames;

use super::layers::{Content, Node, Origin};
use super::{Fault, Faults};
use crate::base::clock::Timestamp;
use crate::base::names;

/// Keys whose misspelt or misplaced twin at the top of our section is a fault, not a warning.
const GUARDS: [&str; 4] = ["Authorization", "Authorization:RevokedPrincipals", "Authorization:Reads", "Redact"];

/// What reading the tree has turned up so far.
#[derive(Default)]
pub(super) struct Notes {
    pub faults: Faults,
    pub warnings: Vec<Fault>,
    pub origins: Vec<(String, Origin)>,
    pub known: Vec<String>,
}

/// One object of the settings. A key that nobody asks for is reported as unknown.
pub struct Section<'a> {
    node: &'a Node,
    path: String,
    asked: Vec<&'static str>,
    notes: &'a RefCell<Notes>,
    file_folder: Option<&'a Path>,
}

impl<'a> Section<'a> {
    pub(super) fn read_root<T>(
        root: &Node,
        file_folder: Option<&Path>,
        read: impl FnOnce(&mut Section<'_>) -> T,
    ) -> (T, Notes) {
        let notes = RefCell::default();
        let value = Section { node: root, path: String::new(), asked: Vec::new(), notes: &notes, file_folder }
            .into_object(read);
        (value, notes.into_inner())
    }

    /// Notes a fault of `key`, or of the section itself if `key` is empty. `cause` continues the sentence
    /// that the path begins, and quotes no value.
    pub fn fault(&self, key: &str, cause: impl Into<String>) {
        self.notes.borrow_mut().faults.0.push(Fault::at(&self.path_of(key), cause));
    }

    pub fn warn(&self, key: &str, cause: impl Into<String>) {
        self.notes.borrow_mut().warnings.push(Fault::at(&self.path_of(key), cause));
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn has(&mut self, key: &'static str) -> bool {
        self.child(key).is_some()
    }

    /// Exactly as written, even if blank.
    pub fn verbatim(&mut self, key: &'static str) -> Option<String> {
        self.child(key)?.into_text()
    }

    /// `None` if it is absent or blank.
    pub fn text(&mut self, key: &'static str) -> Option<String> {
        self.verbatim(key).filter(|text| !text.trim().is_empty())
    }

    pub fn secret(&mut self, key: &'static str) -> Option<SecretString> {
        self.text(key).map(SecretString::from)
    }

    /// `parse`'s error continues the sentence that the path begins, and quotes no value.
    pub fn parsed<T, E: Display>(&mut self, key: &'static str, parse: impl FnOnce(&str) -> Result<T, E>) -> Option<T> {
        parse(self.text(key)?.trim()).map_err(|cause| self.fault(key, cause.to_string())).ok()
    }

    pub fn flag(&mut self, key: &'static str) -> Option<bool> {
        self.parsed(key, |text| text.to_ascii_lowercase().parse().map_err(|_| "must be true or false"))
    }

    pub fn number<T: FromStr + PartialOrd + Display>(
        &mut self,
        key: &'static str,
        range: RangeInclusive<T>,
    ) -> Option<T> {
        let cause = || format!("must be a whole number from {} to {}", range.start(), range.end());
        self.parsed(key, |text| {
            // Some programs write every number as a double.
            let whole = text.strip_suffix(".0").unwrap_or(text);
            whole.parse().ok().filter(|number| range.contains(number)).ok_or_else(cause)
        })
    }

    pub fn time(&mut self, key: &'static str) -> Option<Timestamp> {
        self.parsed(key, str::parse)
    }

    pub fn choice<T: FromStr + VariantNames>(&mut self, key: &'static str) -> Option<T> {
        let choice = self.verbatim(key)?.parse();
        choice.map_err(|_| self.fault(key, format!("must be one of {}", T::VARIANTS.join(", ")))).ok()
    }

    /// A relative path in the file starts at the file's folder, since a client picks the working directory.
    pub fn file_path(&mut self, key: &'static str) -> Option<PathBuf> {
        let is_from_file = self.child(key)?.node.origin == Some(Origin::File);
        let path = PathBuf::from(self.text(key)?);
        if let (Ok(rest), Some(home)) = (path.strip_prefix("~"), dirs::home_dir()) {
            return Some(home.join(rest));
        }
        Some(self.file_folder.filter(|_| is_from_file).unwrap_or(Path::new("")).join(path))
    }

    pub fn section<T>(&mut self, key: &'static str, read: impl FnOnce(&mut Section<'_>) -> T) -> Option<T> {
        Some(self.child(key)?.into_object(read))
    }

    /// A list of objects, in the order of their indexes. `None` if the key is absent.
    pub fn list<T>(&mut self, key: &'static str, mut read: impl FnMut(&mut Section<'_>) -> T) -> Option<Vec<T>> {
        Some(self.child(key)?.into_items().into_iter().map(|item| item.into_object(&mut read)).collect())
    }

    /// A list of texts, exactly as written.
    pub fn texts(&mut self, key: &'static str) -> Vec<String> {
        let items = self.child(key).map(Self::into_items).unwrap_or_default();
        let text = |item: Section<'_>| {
            if item.node.content == Content::Nothing && item.node.children.is_empty() {
                item.fault("", "must be text");
            }
            item.into_text()
        };
        items.into_iter().filter_map(text).collect()
    }

    /// An object whose keys the user chooses, such as the names of services.
    pub fn named<T>(&mut self, key: &'static str, mut read: impl FnMut(&mut Section<'_>) -> T) -> Vec<(String, T)> {
        let Some(parent) = self.child(key).filter(|parent| parent.is_container("an object")) else { return Vec::new() };
        parent.children().map(|child| (child.node.key.clone(), child.into_object(&mut read))).collect()
    }

    fn child(&mut self, key: &'static str) -> Option<Section<'a>> {
        self.asked.push(key);
        self.notes.borrow_mut().known.push(self.path_of(key));
        self.node.children.get(&key.to_lowercase()).map(|node| self.at(node, key))
    }

    fn children(&self) -> impl Iterator<Item = Section<'a>> {
        self.node.children.values().map(|node| self.at(node, &node.key))
    }

    fn at(&self, node: &'a Node, key: &str) -> Section<'a> {
        Section { node, path: self.path_of(key), asked: Vec::new(), notes: self.notes, file_folder: self.file_folder }
    }

    fn path_of(&self, key: &str) -> String {
        let separator = if self.path.is_empty() || key.is_empty() { "" } else { ":" };
        [&self.path, separator, key].concat()
    }

    fn into_text(self) -> Option<String> {
        let cause = match &self.node.content {
            _ if !self.node.children.is_empty() => "must be a single value, not a list or an object",
            Content::EmptyList => "must be a single value, not a list",
            Content::Nothing => return None,
            // Left by bytes that are not UTF-8. A name that only looks right could lose a revocation.
            Content::Text(text) if text.contains(char::REPLACEMENT_CHARACTER) => {
                "has a character that is not UTF-8; save the file as UTF-8"
            }
            Content::Text(text) => {
                self.notes.borrow_mut().origins.extend(self.node.origin.map(|origin| (self.path.clone(), origin)));
                return Some(text.clone());
            }
        };
        self.fault("", cause);
        None
    }

    fn is_container(&self, kind: &str) -> bool {
        match (&self.node.content, self.node.children.is_empty()) {
            (Content::Text(_), false) => {
                self.fault("", "has both a value and children, which is ambiguous; give it in one form")
            }
            (Content::Text(text), true) if !text.is_empty() => {
                self.fault("", format!("must be {kind}, not a single value"))
            }
            _ => return true,
        }
        false
    }

    fn into_items(self) -> Vec<Section<'a>> {
        let index = |item: &Section<'_>| item.node.key.parse::<u32>().ok();
        let mut items: Vec<_> = if self.is_container("a list") { self.children().collect() } else { Vec::new() };
        if items.iter().any(|item| index(item).is_none()) {
            self.fault("", "must be a list, not an object");
            items.clear();
        }
        items.sort_by_key(index);
        items
    }

    fn into_object<T>(mut self, read: impl FnOnce(&mut Section<'_>) -> T) -> T {
        self.is_container("an object");
        let value = read(&mut self);
        let is_known = |key: &str| self.asked.iter().any(|asked| asked.eq_ignore_ascii_case(key));
        for key in self.node.children.values().map(|child| &child.key).filter(|key| !is_known(key)) {
            let resembles = |guard: &&str| {
                strsim::normalized_damerau_levenshtein(
                    &key.to_lowercase(),
                    &guard.rsplit(':').next().unwrap_or_default().to_lowercase(),
                ) >= 0.8
            };
            if let Some(meant) = GUARDS.into_iter().find(resembles).filter(|_| self.path.is_empty()) {
                self.fault(key, format!("is not a known setting, and would restrict nothing; write {meant}"));
                continue;
            }
            let nearest = names::nearest(key, &self.asked).into_iter().next().unwrap_or_default();
            let cause = format!("is not a known setting; the nearest is {nearest}");
            // A misspelt policy key could leave a revocation or a restriction without effect.
            if self.path.starts_with("Authorization") { self.fault(key, cause) } else { self.warn(key, cause) }
        }
        value
    }
}
