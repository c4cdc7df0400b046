//! Finds the settings file and turns it into entries, as .NET would.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use jsonc_parser::ast::Value;
use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::{CollectOptions, ParseOptions};

use super::layers::{Content, Entry, Layer, Origin, below_section, is_above_section};
use super::{Fault, Faults};
use crate::base::text::printable;

pub const FILE_NAME: &str = "appsettings.json";
const MAX_BYTES: u64 = 4 << 20;
const MAX_DEPTH: usize = 64;
const MAX_ENTRIES: usize = 100_000;

/// JSON with comments and trailing commas, and no other liberty.
pub const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// The file beside the executable, else the user's own. Never the working directory, where an agent can write.
pub fn discover() -> Option<PathBuf> {
    let beside_executable = std::env::current_exe().ok().map(|executable| executable.with_file_name(FILE_NAME));
    beside_executable.into_iter().chain(users_own()).find(|path| path.symlink_metadata().is_ok())
}

pub fn users_own() -> Option<PathBuf> {
    dirs::config_dir().map(|folder| folder.join("sluice").join(FILE_NAME))
}

/// Whether the working directory has a file that its author may believe to be in force.
pub fn is_in_working_directory() -> bool {
    read(Path::new(FILE_NAME)).ok().and_then(|bytes| parse(&bytes).ok()).is_some_and(|layer| !layer.entries.is_empty())
}

pub fn read(path: &Path) -> Result<Vec<u8>, Fault> {
    let unreadable = |error: std::io::Error| {
        Fault::of_file(format!("cannot be read at {}: {error}", printable(&path.to_string_lossy())))
    };
    // Asked before opening, since opening a pipe would block.
    let metadata = path.metadata().map_err(unreadable)?;
    if !metadata.is_file() {
        return Err(Fault::of_file("is not a regular file"));
    }
    let mut bytes = Vec::new();
    if metadata.len() <= MAX_BYTES {
        bytes.reserve_exact(metadata.len() as usize + 1);
        File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)).map_err(unreadable)?;
    }
    if metadata.len().max(bytes.len() as u64) > MAX_BYTES {
        return Err(Fault::of_file("is larger than 4 MiB"));
    }
    Ok(bytes)
}

/// UTF-8, or UTF-16 if a byte order mark says so.
pub fn decode(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

pub(super) fn parse(bytes: &[u8]) -> Result<Layer, Faults> {
    let text = decode(bytes);
    let parsed = jsonc_parser::parse_to_ast(&text, &CollectOptions::default(), &SYNTAX).map_err(|error| {
        let (line, column) = (error.line_display(), error.column_display());
        match error.kind() {
            ParseErrorKind::NestingDepthExceeded => too_deep(),
            _ if text.contains('\0') => Fault::of_file("is not UTF-8, nor UTF-16 with a byte order mark"),
            kind => Fault::of_file(format!(
                "is not JSON at line {line}, column {column}: {}",
                kind.to_string().to_lowercase()
            )),
        }
    })?;
    let mut flattened = Flattened::default();
    match &parsed.value {
        Some(root @ Value::Object(_)) => flattened.add(root, "", 1)?,
        Some(_) => return Err(Fault::of_file("must hold one JSON object").into()),
        None => return Err(Fault::of_file("is empty").into()),
    }
    flattened.faults.or(Layer { origin: Origin::File, entries: flattened.entries })
}

fn too_deep() -> Fault {
    Fault::of_file(format!("nests more than {MAX_DEPTH} levels deep"))
}

#[derive(Default)]
struct Flattened {
    entries: Vec<Entry>,
    paths: HashSet<String>,
    faults: Faults,
}

impl Flattened {
    fn add(&mut self, value: &Value<'_>, path: &str, depth: usize) -> Result<(), Fault> {
        let (children, content): (Vec<_>, _) = match value {
            Value::Object(object) => (
                object.properties.iter().map(|property| (property.name.as_str().to_owned(), &property.value)).collect(),
                Content::Nothing,
            ),
            Value::Array(array) => (
                array.elements.iter().enumerate().map(|(index, element)| (index.to_string(), element)).collect(),
                Content::EmptyList,
            ),
            Value::StringLit(text) => (Vec::new(), Content::Text(text.value.to_string())),
            Value::NumberLit(number) => (Vec::new(), Content::Text(number.value.to_owned())),
            Value::BooleanLit(flag) => (Vec::new(), Content::Text(flag.value.to_string())),
            Value::NullKeyword(_) => (Vec::new(), Content::Nothing),
        };
        if depth > MAX_DEPTH && matches!(value, Value::Object(_) | Value::Array(_)) {
            return Err(too_deep());
        }
        if children.is_empty() {
            return self.add_leaf(path, content);
        }
        let is_ours = is_above_section(path) || below_section(path).is_some();
        let mut keys = HashSet::new();
        for (key, child) in children {
            // Another section's paths are never used, and only its depth matters.
            let child_path = match (is_ours, path) {
                (false, _) => "-".to_owned(),
                (true, "") => key.clone(),
                (true, _) => format!("{path}:{key}"),
            };
            let ours = below_section(&child_path).or(is_above_section(&child_path).then_some(""));
            match ours {
                Some(ours) if ours.len() > super::layers::MAX_PATH_BYTES => {
                    return Err(Fault::at(ours, "is too long a key"));
                }
                Some(ours) if !keys.insert(key.to_lowercase()) => self.repeated(ours),
                _ => self.add(child, &child_path, depth + 1)?,
            }
        }
        Ok(())
    }

    fn add_leaf(&mut self, path: &str, content: Content) -> Result<(), Fault> {
        let Some(path) = below_section(path) else { return Ok(()) };
        if path.split(':').count() > MAX_DEPTH {
            return Err(too_deep());
        }
        if self.paths.len() + self.faults.0.len() >= MAX_ENTRIES {
            return Err(Fault::of_file(format!("has more than {MAX_ENTRIES} values in our section")));
        }
        if self.paths.insert(path.to_lowercase()) {
            self.entries.push(Entry { path: path.to_owned(), content });
        } else {
            self.repeated(path);
        }
        Ok(())
    }

    fn repeated(&mut self, path: &str) {
        self.faults.0.push(Fault::at(path, "is given twice; keep one"));
    }
}
