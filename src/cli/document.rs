//! Edits a JSON file that a person also edits: its comments and layout stay, and a reader never sees half of it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jsonc_parser::cst::{CstInputValue, CstNode, CstRootNode};
use serde_json::Value;

use super::Error;
use super::output::shown;
use crate::base::private;
use crate::settings::file::SYNTAX;

pub struct Document {
    path: PathBuf,
    root: CstRootNode,
    had_byte_order_mark: bool,
    /// Keeps two edits at once from losing one of them.
    _lock: File,
}

impl Document {
    /// A file that is missing or empty opens as an empty object.
    pub fn open(path: &Path) -> Result<Self, Error> {
        // Through any link, so that the link stays one.
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let cannot = |error: io::Error| Error::message(format!("cannot edit {}: {error}", shown(&path)));
        let lock = lock_beside(&path).map_err(cannot)?;
        let bytes = if path.exists() { fs::read(&path).map_err(cannot)? } else { Vec::new() };
        let (text, _, is_lossy) = encoding_rs::UTF_8.decode(&bytes);
        if is_lossy {
            return Err(Error::message(format!(
                "{} is not UTF-8, and an edit would damage it; save it as UTF-8",
                shown(&path)
            )));
        }
        let root = CstRootNode::parse(&text, &SYNTAX)
            .map_err(|error| Error::message(format!("{} is not JSON: {error}", shown(&path))))?;
        root.object_value_or_create()
            .ok_or_else(|| Error::message(format!("{} does not hold a JSON object", shown(&path))))?;
        Ok(Self { had_byte_order_mark: encoding_rs::Encoding::for_bom(&bytes).is_some(), path, root, _lock: lock })
    }

    pub fn text(&self) -> String {
        self.root.to_string()
    }

    pub fn has(&self, path: &[&str]) -> bool {
        self.deepest(path).is_ok_and(|(_, rest)| rest.is_empty())
    }

    /// Sets the value at a path of keys and indexes, however the file spells that path.
    pub fn set(&self, path: &[&str], value: Value) -> Result<(), Error> {
        let (node, rest) = self.deepest(path)?;
        let nested = |keys: &[&str]| {
            input(keys.iter().rev().fold(value.clone(), |inner, key| serde_json::json!({ *key: inner })))
        };
        match (rest.split_first(), node.as_object(), node.parent().and_then(|parent| parent.as_object_prop())) {
            (Some((key, deeper)), Some(object), _) => drop(object.append(key, nested(deeper))),
            (_, _, Some(property)) if rest.is_empty() || node.as_null_keyword().is_some() => {
                property.set_value(nested(rest))
            }
            _ => {
                return Err(Error::message(format!(
                    "cannot set {}: the file has something other than an object there",
                    path.join(":")
                )));
            }
        }
        Ok(())
    }

    /// Adds to the list at `path`. `free_index` serves where that list is spelt as keys, such as `Grants:0`.
    pub fn append(&self, path: &[&str], value: Value, free_index: Option<usize>) -> Result<(), Error> {
        let (node, rest) = self.deepest(path)?;
        match (node.as_array().filter(|_| rest.is_empty()), free_index) {
            (Some(list), _) => drop(list.append(input(value))),
            (None, _) if rest.is_empty() && node.as_object().is_none() && node.as_null_keyword().is_none() => {
                return Err(Error::message(format!("cannot add to {}, which is not a list", path.join(":"))));
            }
            (None, None) => self.set(path, vec![value].into())?,
            (None, Some(index)) => self.set(&[path, &[&index.to_string()]].concat(), value)?,
        }
        Ok(())
    }

    pub fn save(&self) -> Result<(), Error> {
        let mark = if self.had_byte_order_mark { "\u{feff}" } else { "" };
        let text = self.text();
        let ending = if text.ends_with('\n') { "" } else { "\n" };
        replace(&self.path, &format!("{mark}{text}{ending}"))
            .map_err(|error| Error::message(format!("cannot write {}: {error}", shown(&self.path))))
    }

    fn deepest<'a>(&self, path: &'a [&'a str]) -> Result<(CstNode, &'a [&'a str]), Error> {
        Ok(deepest(self.root.value().ok_or_else(|| Error::message("the file is empty"))?, path))
    }
}

/// The node that gets furthest along `path`, and what is left of the path. Keys match in any case, and `a:b` is two.
fn deepest<'a>(node: CstNode, path: &'a [&'a str]) -> (CstNode, &'a [&'a str]) {
    let properties = node.as_object().map(|object| object.properties()).unwrap_or_default();
    let elements = node.as_array().map(|array| array.elements()).unwrap_or_default();
    let children = (properties.iter().filter_map(|property| Some((property.decoded_name()?, property.value()?))))
        .chain(elements.into_iter().enumerate().map(|(index, element)| (index.to_string(), element)));
    let below = children.filter_map(|(key, child)| {
        let (head, rest) = path.split_at_checked(key.split(':').count())?;
        head.join(":").eq_ignore_ascii_case(&key).then(|| deepest(child, rest))
    });
    below.min_by_key(|(_, rest)| rest.len()).unwrap_or((node, path))
}

fn input(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.into_iter().map(|(key, value)| (key, input(value))).collect())
        }
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new("."))
}

/// The file itself cannot carry the lock, as saving replaces it.
fn lock_beside(path: &Path) -> io::Result<File> {
    private::create_folder(folder_of(path))?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let lock_path = path.with_file_name(format!(".{}.sluice-lock", name.trim_start_matches('.')));
    // One that an administrator left can still be locked by reading.
    let lock = File::open(&lock_path).or_else(|_| File::create(&lock_path))?;
    lock.lock()?;
    Ok(lock)
}

fn replace(path: &Path, text: &str) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(folder_of(path))?;
    draft.write_all(text.as_bytes())?;
    if let Ok(old) = path.metadata() {
        // Renaming over a file needs no right to write it, so that right is tried first.
        File::options().append(true).open(path)?;
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only an administrator can keep the owner, but anyone in the group can keep that.
            fchown(draft.as_file(), Some(old.uid()), Some(old.gid()))
                .or_else(|_| fchown(draft.as_file(), None, Some(old.gid())))?;
        }
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(())
}
