//! Where settings come from. The environment and the flags are fixed; the file can be read again.

use std::path::{Path, PathBuf};

use super::layers::{self, Content, Entry, Layer, Origin};
use super::{Fault, Faults, SECTION, Section, Settings, file};

#[derive(Clone, Debug)]
pub struct Sources {
    file: Option<PathBuf>,
    environment: Layer,
    flags: Layer,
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

    pub fn has_policy_in_environment(&self) -> bool {
        self.environment.entries.iter().any(|entry| entry.path.to_lowercase().starts_with("authorization"))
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
        if file.is_some_and(|file| file.entries.is_empty()) {
            notes.warnings.push(Fault::of_file(format!("has no {SECTION} section")));
        }
        notes.faults.0.dedup();
        notes.origins.dedup();
        Ok((
            Settings { warnings: notes.warnings, origins: notes.origins, known: notes.known, ..settings },
            notes.faults,
        ))
    }
}
