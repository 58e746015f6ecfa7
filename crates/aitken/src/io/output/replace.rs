//! Replacing a file so that its path holds either all of the old content or all of the new.

use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// How the name of a temporary file starts, unless its path is locked.
pub(super) const PREFIX: &str = ".aitken-";
pub(super) const SUFFIX: &str = ".tmp";

/// The longest chain of symbolic links that Linux follows.
const MAX_LINKS: usize = 40;

/// The file that a path leads to, whether or not it exists. So a link is written through.
pub(super) fn destination(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(target) = path.read_link() else { break };
        path = folder(&path).join(target);
    }
    match (folder(&path).canonicalize(), path.file_name()) {
        (Ok(folder), Some(name)) => folder.join(name),
        _ => path,
    }
}

pub(super) fn folder(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A temporary file beside its target. It is removed unless it is committed.
pub(crate) struct Replacement {
    temporary: NamedTempFile,
    target: PathBuf,
}

impl Replacement {
    /// Creates a file named with `prefix`, with the owner and permissions of any file at `target`.
    pub(super) fn new(target: &Path, prefix: &str) -> io::Result<Self> {
        // Unlike the default for temporary files, this respects the user's umask.
        let create = |path: &Path| File::create_new(path);
        let temporary = tempfile::Builder::new()
            .prefix(prefix)
            .suffix(SUFFIX)
            .make_in(folder(target), create)?;
        if let Ok(old) = target.metadata() {
            copy_owner(&old, temporary.as_file());
            temporary.as_file().set_permissions(old.permissions())?;
        }
        Ok(Self { temporary, target: target.to_owned() })
    }

    pub fn file(&self) -> &File {
        self.temporary.as_file()
    }

    /// The path of the temporary file.
    pub(super) fn path(&self) -> &Path {
        self.temporary.path()
    }

    /// Syncs the file, renames it to its target, and syncs the folder. The file stays open.
    pub fn commit(self) -> io::Result<File> {
        self.file().sync_all()?;
        let file = self.temporary.persist(&self.target)?;
        // Windows and some network file systems cannot sync a folder, and the file is in place.
        let _ = File::open(folder(&self.target)).and_then(|folder| folder.sync_all());
        Ok(file)
    }
}

/// Only root may give a file away. Other users keep the group, if they belong to it.
#[cfg(unix)]
fn copy_owner(old: &Metadata, new: &File) {
    use std::os::unix::fs::{MetadataExt, fchown};
    if fchown(new, Some(old.uid()), Some(old.gid())).is_err() {
        let _ = fchown(new, None, Some(old.gid()));
    }
}

#[cfg(not(unix))]
fn copy_owner(_: &Metadata, _: &File) {}
