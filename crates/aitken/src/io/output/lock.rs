//! A lock on an output file that a run rewrites repeatedly.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use super::Output;
use super::replace::{Replacement, SUFFIX, destination, folder};
use crate::model::error::{Error, Result};

/// The lock keeps runs from undoing each other's work. It is a file beside the output, since the
/// output itself is replaced.
pub(crate) struct OutputLock {
    output: Output,
    target: PathBuf,
    _lock: File,
}

/// The file name prefix of the lock and of unfinished files.
fn prefix(target: &Path) -> String {
    format!(".{}.aitken-", target.file_name().unwrap_or_default().to_string_lossy())
}

fn lock_path(target: &Path) -> PathBuf {
    folder(target).join(prefix(target) + "lock")
}

fn taken(path: &Path) -> Error {
    Error::io("save it", &io::Error::other("another run is writing there"))
        .in_file(path.display())
        .remedy("stop that run, or give another name")
}

impl OutputLock {
    /// Fails if another run has locked the path.
    pub(super) fn check_free(path: &Path) -> Result<()> {
        match File::open(lock_path(&destination(path))).map(|lock| lock.try_lock_shared()) {
            Ok(Err(TryLockError::WouldBlock)) => Err(taken(path)),
            _ => Ok(()),
        }
    }

    /// Checks the output and locks it.
    pub fn new(output: Output) -> Result<Self> {
        output.check()?;
        Self::of_checked(output)
    }

    /// Locks an output that has been checked, and removes unfinished files left by a killed run.
    pub(super) fn of_checked(output: Output) -> Result<Self> {
        let target = destination(&output.path);
        let lock = File::create(lock_path(&target))
            .map_err(|error| Error::io("lock it", &error).in_file(output.path.display()))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(taken(&output.path)),
            // Some network file systems have no locks.
            Err(TryLockError::Error(_)) => {}
            Ok(()) => {
                let prefix = prefix(&target);
                for entry in folder(&target).read_dir().into_iter().flatten().flatten() {
                    let name = entry.file_name().to_string_lossy().into_owned();
                    if name.starts_with(&prefix) && name.ends_with(SUFFIX) {
                        let _ = std::fs::remove_file(entry.path());
                    }
                }
            }
        }
        Ok(Self { output, target, _lock: lock })
    }

    pub(super) fn target(&self) -> &Path {
        &self.target
    }

    pub fn folder(&self) -> &Path {
        folder(&self.target)
    }

    pub(super) fn replacement(&self) -> io::Result<Replacement> {
        Replacement::new(&self.target, &prefix(&self.target))
    }

    /// Replaces the file with what `fill` writes. After any failure, the old file is still there.
    pub fn replace(&self, fill: impl FnOnce(&File) -> io::Result<()>) -> Result<()> {
        let write = || {
            let replacement = self.replacement()?;
            fill(replacement.file())?;
            replacement.commit().map(drop)
        };
        write().map_err(|error| self.output.write_error(&error))
    }
}

impl Drop for OutputLock {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(lock_path(&self.target));
    }
}
