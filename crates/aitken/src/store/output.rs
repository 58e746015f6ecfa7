//! Writing a file so that its path holds either the old contents or all of the new.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::{Error, Result};

/// The file that a path leads to, so that a link is written through and not replaced.
pub(super) fn destination(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

pub(super) fn folder(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

const PREFIX: &str = ".aitken-";

fn temporary(path: &Path, prefix: &str) -> io::Result<NamedTempFile> {
    // Unlike the default for temporary files, this respects the user's umask.
    let create = |path: &Path| std::fs::File::create_new(path);
    tempfile::Builder::new().prefix(prefix).suffix(".tmp").make_in(folder(path), create)
}

pub(super) fn check_writable(path: &Path) -> Result<()> {
    let refuse = |error: Error, remedy: &str| Err(error.in_file(path.display()).remedy(remedy));
    let target = destination(path);
    if target.is_dir()
        || path.to_string_lossy().ends_with(std::path::is_separator)
        || path.file_name().is_none()
    {
        return refuse(
            Error::data("this is a folder, not a file"),
            "add a file name for the model",
        );
    }
    if target.exists() && !target.is_file() {
        return refuse(Error::data("this is not a regular file"), "give a file name for the model");
    }
    match temporary(&target, PREFIX) {
        Ok(_) => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let cause = format!("the folder {} does not exist", folder(path).display());
            refuse(
                Error::io("save it", &io::Error::new(error.kind(), cause)),
                "create it, or save the model elsewhere",
            )
        }
        Err(error) => refuse(Error::io("write in its folder", &error), "save the model elsewhere"),
    }
}

pub(crate) fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    check_writable(path)?;
    replace(path, PREFIX, |file| file.write_all(bytes))
}

/// The name of the temporary file starts with `prefix`.
pub(super) fn replace(
    path: &Path,
    prefix: &str,
    fill: impl FnOnce(&mut NamedTempFile) -> io::Result<()>,
) -> Result<()> {
    let target = destination(path);
    let write = || {
        let mut file = temporary(&target, prefix)?;
        if let Ok(old) = target.metadata() {
            file.as_file().set_permissions(old.permissions())?;
        }
        fill(&mut file)?;
        file.as_file().sync_all()?;
        file.persist(&target).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|error| {
        Error::io("save the model", &error)
            .in_file(path.display())
            .remedy("check the free space; any model that was there is unchanged")
    })
}
