//! Files and folders that only the user can open.

use std::fs::{DirBuilder, OpenOptions};
use std::io;
use std::path::Path;

/// With its parents.
pub fn create_folder(path: &Path) -> io::Result<()> {
    let mut folder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
    folder.recursive(true).create(path)
}

/// With its folder. One that exists is not opened, as closing any handle to a database drops the process's locks on it.
pub fn create_file(path: &Path) -> io::Result<()> {
    path.parent().map(create_folder).transpose()?;
    let mut file = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
    match file.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}
