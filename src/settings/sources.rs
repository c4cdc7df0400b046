//! Where settings come from. The environment and the flags are fixed; the file can be read again.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::chronicle::ADDRESS_VARIABLE;
use super::layers::{self, Content, Entry, Layer, Origin};
use super::{Fault, Faults, Profile, SECTION, Section, Settings, file};
use crate::base::{mask, token};

#[derive(Clone, Debug)]
pub struct Sources {
    file: Option<PathBuf>,
    environment: Layer,
    flags: Layer,
}

/// What the file itself says, whatever overrides it.
#[derive(Clone, Copy, Debug, Default)]
pub struct InFile {
    pub has_section: bool,
    pub says_read_only: bool,
}

impl Sources {
    pub fn new(file: Option<PathBuf>, variables: impl IntoIterator<Item = (String, String)>) -> Result<Self, Faults> {
        Ok(Self {
            // Not canonical: a link must be followed anew on each read, as a ConfigMap swaps it.
            file: file.map(|path| std::path::absolute(&path).unwrap_or(path)),
            environment: Layer::of_environment(variables.into_iter())?,
            flags: Layer { origin: Origin::Flag, entries: Vec::new() },
        })
    }

    /// The named file or else one in the usual places, and this process's environment.
    pub fn of_process(named_file: Option<PathBuf>) -> Result<Self, Faults> {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        Self::new(
            named_file.or_else(file::discover),
            std::env::vars_os().map(|(name, value)| (text(name), text(value))),
        )
    }

    /// Overrides the setting at `path`, such as `Profile`.
    #[must_use]
    pub fn with_flag(mut self, path: &str, value: impl Into<String>) -> Self {
        self.flags.entries.push(Entry { path: path.to_owned(), content: Content::Text(value.into()) });
        self
    }

    /// The file alone, as an edit of it must see it.
    pub fn of_file(path: PathBuf) -> Result<Self, Faults> {
        Self::new(Some(path), [])
    }

    /// Whether a variable sets this path, or one below it.
    pub fn has_in_environment(&self, path: &str) -> bool {
        self.environment.entries.iter().any(|entry| entry.path.to_lowercase().starts_with(&path.to_lowercase()))
    }

    /// Differs between servers on one file whose environments point them at different backends.
    pub fn digest_of_addresses(&self) -> Option<String> {
        let is_address = |path: &str| ["connectionstring", "address", "context"].iter().any(|key| path.ends_with(key));
        let given = self.environment.entries.iter().filter_map(|entry| match &entry.content {
            Content::Text(text) => Some((entry.path.to_lowercase(), text.clone())).filter(|(path, _)| is_address(path)),
            _ => None,
        });
        let given = given.chain(std::env::var(ADDRESS_VARIABLE).map(|text| (ADDRESS_VARIABLE.into(), text)));
        let addresses: BTreeSet<_> =
            given.map(|(path, text)| format!("{path} {}\n", mask::credentials(&text))).collect();
        (!addresses.is_empty()).then(|| token::sha256_hex(String::from_iter(addresses)))
    }

    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// The file's bytes, or `None` if there is no file to read.
    pub fn read_file(&self) -> Result<Option<Vec<u8>>, Fault> {
        self.file().map(file::read).transpose()
    }

    pub fn load(&self) -> Result<Settings, Faults> {
        self.bind(self.read_file()?.as_deref())
    }

    pub fn load_leniently(&self) -> Result<(Settings, Faults), Faults> {
        self.bind_leniently(self.read_file()?.as_deref())
    }

    /// The settings that hold if the file has these bytes.
    pub fn bind(&self, file_bytes: Option<&[u8]>) -> Result<Settings, Faults> {
        let (settings, faults) = self.bind_leniently(file_bytes)?;
        faults.or(settings)
    }

    /// Leaves out faulty values, so that a report can go on to the faults of what remains. Never enforce the result.
    pub fn bind_leniently(&self, file_bytes: Option<&[u8]>) -> Result<(Settings, Faults), Faults> {
        let file = file_bytes.map(file::parse).transpose()?;
        let root = layers::merge(&file.iter().chain([&self.environment, &self.flags]).collect::<Vec<_>>())?;
        let (settings, mut notes) = Section::read_root(&root, self.file().and_then(Path::parent), Settings::read);
        let entries = file.iter().flat_map(|file| &file.entries);
        let in_file = InFile {
            has_section: entries.clone().next().is_some(),
            says_read_only: entries.clone().any(|entry| {
                entry.path.eq_ignore_ascii_case("Profile")
                    && entry.content == Content::Text(Profile::ReadOnly.to_string())
            }),
        };
        if file.is_some() && !in_file.has_section {
            notes.warnings.push(Fault::of_file(format!("has no {SECTION} section")));
        }
        notes.faults.0.dedup();
        notes.origins.dedup();
        let mut settings =
            Settings { in_file, warnings: notes.warnings, origins: notes.origins, known: notes.known, ..settings };
        settings.warnings.extend(settings.mixed_grants());
        Ok((settings, notes.faults))
    }
}
