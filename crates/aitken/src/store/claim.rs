//! One run's hold on the path of its checkpoints.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::output::{check_writable, destination, folder, replace};
use super::{ModelFile, State};
use crate::error::{Error, Result};

/// The lock keeps runs from undoing each other's work. The file is sound without it, since each
/// save is written under a name of its own and then renamed.
pub(crate) struct Claim {
    path: PathBuf,
    target: PathBuf,
    /// How the names of the lock and of unfinished saves start.
    prefix: String,
    _lock: File,
}

fn prefix(target: &Path) -> String {
    format!(".{}.aitken-", target.file_name().unwrap_or_default().to_string_lossy())
}

fn lock_of(target: &Path) -> PathBuf {
    folder(target).join(prefix(target) + "lock")
}

fn taken(path: &Path) -> Error {
    Error::io("save it", &io::Error::other("another run is saving checkpoints there"))
        .in_file(path.display())
        .remedy("stop that run, or give -o another name")
}

/// Checks that a model could be saved at `path`, and changes nothing there. Call it before long work.
pub fn check_output(path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    check_writable(path)?;
    match File::open(lock_of(&destination(path))).map(|lock| lock.try_lock_shared()) {
        Ok(Err(TryLockError::WouldBlock)) => Err(taken(path)),
        _ => Ok(()),
    }
}

impl Claim {
    /// Removes what a killed run has left there.
    pub fn new(path: &Path) -> Result<Self> {
        check_writable(path)?;
        let target = destination(path);
        let (prefix, lock) = (prefix(&target), File::create(lock_of(&target)));
        let lock = lock.map_err(|error| Error::io("lock it", &error).in_file(path.display()))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(taken(path)),
            // Some network file systems have no locks.
            Err(TryLockError::Error(_)) => {}
            Ok(()) => {
                let entries = folder(&target).read_dir().into_iter().flatten().flatten();
                for entry in entries {
                    let name = entry.file_name().to_string_lossy().into_owned();
                    if name.starts_with(&prefix) && name.ends_with(".tmp") {
                        let _ = std::fs::remove_file(entry.path());
                    }
                }
            }
        }
        Ok(Self { path: path.to_owned(), target, prefix, _lock: lock })
    }

    pub fn folder(&self) -> &Path {
        folder(&self.target)
    }

    pub fn save(&self, model: &ModelFile, state: &mut State) -> Result<()> {
        replace(&self.path, &self.prefix, |file| {
            file.write_all(model.bytes()).and_then(|()| state.copy_to(file))
        })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(lock_of(&self.target));
    }
}
