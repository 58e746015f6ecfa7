//! Every file that the library, the command or Python writes is opened here.
//!
//! An output replaces only a file of its own kind, never an input, and only once the new content
//! is on the disk. `docs/reference/output.md` gives these rules to users.

mod kind;
mod lines;
mod lock;
mod origin;
mod replace;

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

pub use kind::OutputKind;
pub(crate) use kind::is_printed_number;
pub(crate) use lines::{Earlier, LineOutput, Mark};
pub(crate) use lock::OutputLock;
use replace::{Replacement, destination, folder};
use same_file::Handle;

use crate::model::error::{Error, Result};
use crate::model::file::ModelFile;

/// A path that is to be written, with the kind of file that goes there.
#[derive(Clone, Debug)]
pub struct Output {
    path: PathBuf,
    kind: OutputKind,
    /// The file that training resumed from. It is the only checkpoint that may be replaced.
    resumed: Option<PathBuf>,
}

/// Checks that a model could be saved at `path`, and changes nothing there. Call it before long work.
pub fn check_output(path: impl AsRef<Path>) -> Result<()> {
    Output::new(path, OutputKind::Model).check_access()
}

/// The identity of a regular file. Other files are not opened, since that would use up a named pipe.
fn identity(path: &Path) -> Option<Handle> {
    path.is_file().then(|| Handle::from_path(path).ok()).flatten()
}

fn is_same_file(first: &Path, second: &Path) -> bool {
    identity(first).is_some_and(|first| Some(first) == identity(second))
}

/// The identity of a standard stream that has been redirected to or from a regular file.
fn redirected(stream: io::Result<Handle>) -> Option<Handle> {
    stream.ok().filter(|handle| handle.as_file().metadata().is_ok_and(|found| found.is_file()))
}

fn is_dash(path: &Path) -> bool {
    path.as_os_str() == "-"
}

impl Output {
    /// For a log or predictions, the path `-` is standard output.
    pub fn new(path: impl AsRef<Path>, kind: OutputKind) -> Self {
        Self { path: path.as_ref().to_owned(), kind, resumed: None }
    }

    /// Names the file that training resumed from, which may be replaced even if it is a checkpoint.
    pub fn resumed_from(self, resumed: Option<&Path>) -> Self {
        Self { resumed: resumed.map(Path::to_owned), ..self }
    }

    fn refusal(&self, cause: String, remedy: &str) -> Error {
        Error::usage(cause).in_file(self.path.display()).remedy(remedy)
    }

    /// Whether it is a pipe or a device, which holds nothing that could be lost.
    fn is_stream(&self) -> bool {
        self.path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
    }

    /// Refuses to write over one of `inputs`, under any name. The input `-` is standard input.
    pub fn check_inputs(&self, inputs: &[&Path]) -> Result<()> {
        let own =
            if is_dash(&self.path) { redirected(Handle::stdout()) } else { identity(&self.path) };
        let Some(own) = own else { return Ok(()) };
        for &input in inputs {
            let other = if is_dash(input) { redirected(Handle::stdin()) } else { identity(input) };
            if other.as_ref() == Some(&own) {
                let cause = format!("the {} would overwrite this input", self.kind);
                return Err(Error::usage(cause)
                    .in_file(input.display())
                    .remedy(format!("write the {} to another file", self.kind)));
            }
        }
        Ok(())
    }

    /// Refuses to share a file with another output of the same run.
    pub fn check_apart_from(&self, other: &Self) -> Result<()> {
        let is_shared = destination(&self.path) == destination(&other.path)
            || is_same_file(&self.path, &other.path);
        if is_shared && !is_dash(&self.path) && !self.is_stream() && !self.is_standard_stream() {
            let cause = format!("the {} would overwrite the {}", self.kind, other.kind);
            return Err(self.refusal(cause, "give each its own file"));
        }
        Ok(())
    }

    /// Whether lines go to the file behind standard output or error, as with `/dev/stdout`.
    fn is_standard_stream(&self) -> bool {
        self.kind.is_lines() && self.standard_stream().is_some()
    }

    fn standard_stream(&self) -> Option<Box<dyn Write>> {
        let own = identity(&self.path);
        if is_dash(&self.path) || (own.is_some() && own == redirected(Handle::stdout())) {
            return Some(Box::new(io::stdout()));
        }
        (own.is_some() && own == redirected(Handle::stderr())).then(|| Box::new(io::stderr()) as _)
    }

    /// Checks that the file could be written, and changes nothing. Call it before long work.
    pub fn check(&self) -> Result<()> {
        if self.kind.may_be_stream() && self.is_stream() {
            return Ok(());
        }
        self.check_access()?;
        self.check_kind(|_| false)
    }

    fn check_access(&self) -> Result<()> {
        let (path, kind) = (&self.path, self.kind);
        let refuse = |error: Error, remedy: &str| Err(error.in_file(path.display()).remedy(remedy));
        if is_dash(path) {
            let cause = format!("the {kind} cannot go to standard output");
            return Err(Error::usage(cause).remedy("give a file name"));
        }
        if path.is_dir()
            || path.to_string_lossy().ends_with(std::path::is_separator)
            || path.file_name().is_none()
        {
            return refuse(Error::data("this is a folder, not a file"), "add a file name");
        }
        if self.is_stream() {
            return refuse(Error::data("this is not a regular file"), "give a file name");
        }
        let target = destination(path);
        if target.is_symlink() {
            return refuse(Error::data("this link leads in a circle"), "give another name");
        }
        // A rename would replace even a file that is protected from writing.
        if let Err(error) = File::options().write(true).open(path)
            && error.kind() != io::ErrorKind::NotFound
        {
            return refuse(Error::io("replace it", &error), "allow writing, or give another name");
        }
        match Replacement::new(&target, replace::PREFIX) {
            Ok(_) => OutputLock::check_free(path),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let missing = if path.is_symlink() { folder(&target) } else { folder(path) };
                let cause = format!("the folder {} does not exist", missing.display());
                let error = Error::io("save it", &io::Error::new(error.kind(), cause));
                refuse(error, "create it, or give another name")
            }
            Err(error) => refuse(Error::io("write in its folder", &error), "give another name"),
        }
    }

    /// Refuses a file of another kind. `is_own` may accept further files by their first bytes.
    fn check_kind(&self, is_own: impl FnOnce(&[u8]) -> bool) -> Result<()> {
        let found = kind::Found::at(&self.path)
            .map_err(|error| Error::io("read it", &error).in_file(self.path.display()))?;
        let Some(found) = found else { return Ok(()) };
        let is_resumed = self.resumed.as_ref().is_some_and(|own| is_same_file(own, &self.path));
        if found.is_checkpoint && !is_resumed {
            let cause = "this is a checkpoint, and replacing it would lose its training state";
            let remedy = format!(
                "go on from it with `aitken train --resume {}`; or else remove it, or give another name",
                self.path.display()
            );
            return Err(self.refusal(cause.into(), &remedy));
        }
        if self.kind.may_replace(&found.start, origin::Origin::of(&self.path))
            || is_own(&found.start)
        {
            return Ok(());
        }
        let cause = format!("this file {}, so it is not replaced", self.kind.other_file());
        Err(self.refusal(cause, "give another name, or remove the file first"))
    }

    /// Writes the whole file. After any failure, what was at the path is still there.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        self.check()?;
        // An empty file holds nothing to lose, and whoever made it may still have it open.
        let written = match self.path.metadata() {
            Ok(_) if self.is_stream() => std::fs::write(&self.path, bytes),
            Ok(old) if old.len() == 0 => fill(&self.path, bytes).inspect_err(|_| {
                let _ = File::create(&self.path);
            }),
            _ => self.staged(bytes).and_then(Replacement::commit).map(drop),
        };
        written.map_err(|error| self.write_error(&error))
    }

    /// Like [`Self::write`], but a program that has the old file open reads the new content from it.
    /// Until that is all there, a complete copy lies beside it.
    pub fn write_in_place(&self, bytes: &[u8]) -> Result<()> {
        if !self.path.metadata().is_ok_and(|old| old.is_file() && old.len() > 0) {
            return self.write(bytes);
        }
        self.check()?;
        let write = || {
            let copy = self.staged(bytes)?;
            copy.file().sync_all()?;
            fill(&self.path, bytes).or_else(|_| copy.commit().map(drop))
        };
        write().map_err(|error| self.write_error(&error))
    }

    fn staged(&self, bytes: &[u8]) -> io::Result<Replacement> {
        let replacement = Replacement::new(&destination(&self.path), replace::PREFIX)?;
        replacement.file().write_all(bytes)?;
        Ok(replacement)
    }

    fn write_error(&self, error: &io::Error) -> Error {
        Error::io(&format!("save the {}", self.kind), error)
            .in_file(self.path.display())
            .remedy("check the free space; any file that was there is unchanged")
    }
}

/// Gives an existing file this content, and keeps its identity.
fn fill(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::options().write(true).open(path)?;
    file.write_all(bytes)?;
    let length = file.stream_position()?;
    file.set_len(length)?;
    file.sync_all()
}

impl ModelFile {
    /// Writes the file atomically: after any failure, what was at `path` is still there. It replaces
    /// only another model, and a checkpoint only if this model's training resumed from it.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let output = Output::new(path, OutputKind::of_model(&self.bytes));
        output.resumed_from(self.resumed.as_deref()).write(&self.bytes)
    }
}
