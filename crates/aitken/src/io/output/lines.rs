//! The predictions and the log, which grow while a run goes on.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::origin::Origin;

use super::Output;
use super::kind::{OutputKind, whole_lines};
use super::lock::OutputLock;
use super::replace::Replacement;
use crate::model::error::{Error, Result};

/// A `Mark` holds a hash of this many bytes before its position.
const MARKED_BYTES: u64 = 4 << 10;

/// The length of the predictions file when a checkpoint was saved.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Mark {
    length: u64,
    hash: u64,
}

impl Mark {
    fn at(path: &Path, length: u64) -> io::Result<Self> {
        let (mut file, mut bytes) = (File::open(path)?, vec![0; length.min(MARKED_BYTES) as usize]);
        file.seek(SeekFrom::Start(length - bytes.len() as u64))?;
        file.read_exact(&mut bytes)?;
        Ok(Self { length, hash: xxh3_64(&bytes) })
    }

    fn fits(self, path: &Path) -> bool {
        self.length > 0 && Self::at(path, self.length).is_ok_and(|found| found == self)
    }
}

/// Where lines go.
pub(crate) enum LineOutput<'a> {
    Stream(Box<dyn Write + 'a>),
    File(Box<LineFile>),
}

/// Lines that would replace others wait in a temporary file until the run has something to save.
/// So a run that fails leaves the old file as it was.
pub(crate) struct LineFile {
    lock: OutputLock,
    /// The origin attribute to write, for a file of predictions.
    origin: Option<Origin>,
    /// Whether it replaces lines that a run added after the checkpoint, and then finished.
    cuts_finished_run: bool,
    /// The bytes at the start of the old file that stay.
    kept: u64,
    /// The bytes that this run has written.
    written: u64,
    /// Whether lines go to the path at once, without waiting for [`LineOutput::commit`].
    is_prompt: bool,
    waiting: Option<Replacement>,
    /// The open file, once the lines have been committed to the path.
    committed: Option<File>,
}

/// What a resumed run knows about the lines that earlier runs wrote.
pub(crate) struct Earlier<'a> {
    pub mark: Option<Mark>,
    /// How many examples the model has learned from.
    pub examples: u64,
    /// Whether the model could have printed a line.
    pub is_own_line: &'a dyn Fn(&str) -> bool,
}

impl LineOutput<'_> {
    /// Checks the output, and leaves any file there as it is for now. A resumed run adds to it.
    /// Somebody may be waiting for the lines of a run that `is_live`.
    pub fn open(output: Output, earlier: Option<Earlier>, is_live: bool) -> Result<Self> {
        if let Some(stream) = output.standard_stream() {
            return Ok(Self::Stream(stream));
        }
        if output.is_stream() {
            let opened = File::options().write(true).open(&output.path);
            let failed = |error| Error::io("open it", &error).in_file(output.path.display());
            return Ok(Self::Stream(Box::new(opened.map_err(failed)?)));
        }
        output.check_access()?;
        let mark = earlier.as_ref().and_then(|own| own.mark).filter(|mark| mark.fits(&output.path));
        let origin = Origin::of(&output.path);
        output.check_kind(|start| {
            let lines = whole_lines(start);
            let are_own = |own: &Earlier| lines.iter().all(|line| (own.is_own_line)(line));
            mark.is_some()
                || (origin != Origin::Foreign
                    && !lines.is_empty()
                    && earlier.as_ref().is_some_and(are_own))
        })?;
        let length = output.path.metadata().map_or(0, |old| old.len());
        let (kept, can_be_repeated) = match (&earlier, mark) {
            // Lines after the mark are for examples that the checkpoint has not learned.
            (Some(_), Some(mark)) => (mark.length, true),
            (Some(earlier), None) => match origin {
                Origin::Unfinished { examples, offset }
                    if examples == earlier.examples && offset <= length =>
                {
                    (offset, true)
                }
                _ => (length, output.kind == OutputKind::Log),
            },
            (None, _) => (0, length == 0),
        };
        let examples = earlier.as_ref().map_or(0, |earlier| earlier.examples);
        Ok(Self::File(Box::new(LineFile {
            origin: (output.kind == OutputKind::Predictions)
                .then_some(Origin::Unfinished { examples, offset: kept }),
            cuts_finished_run: mark.is_some() && origin == Origin::Finished && kept < length,
            lock: OutputLock::of_checked(output)?,
            kept,
            written: 0,
            is_prompt: is_live || can_be_repeated,
            waiting: None,
            committed: None,
        })))
    }

    /// Writes whole lines.
    pub fn write(&mut self, lines: &[u8]) -> io::Result<()> {
        match self {
            _ if lines.is_empty() => Ok(()),
            Self::Stream(stream) => stream.write_all(lines).and_then(|()| stream.flush()),
            Self::File(file) => file.write(lines),
        }
    }

    pub fn cuts_finished_run(&self) -> bool {
        matches!(self, Self::File(file) if file.cuts_finished_run)
    }

    /// Notes that the run has ended, after its last commit.
    pub fn finish(&self) {
        if let Self::File(file) = self
            && file.origin.is_some()
        {
            Origin::Finished.write(file.lock.target());
        }
    }

    /// Writes all lines so far to the path and syncs them. For a file, returns its end mark.
    pub fn commit(&mut self) -> io::Result<Option<Mark>> {
        let Self::File(file) = self else { return Ok(None) };
        file.commit()?.sync_data()?;
        Mark::at(file.lock.target(), file.kept + file.written).map(Some)
    }
}

impl LineFile {
    fn write(&mut self, lines: &[u8]) -> io::Result<()> {
        let mut file = match (&self.committed, &mut self.waiting) {
            (Some(file), _) => file,
            (None, Some(waiting)) => waiting.file(),
            (None, waiting) => waiting.insert(self.lock.replacement()?).file(),
        };
        file.write_all(lines)?;
        self.written += lines.len() as u64;
        if self.is_prompt { self.commit().map(drop) } else { Ok(()) }
    }

    fn commit(&mut self) -> io::Result<&File> {
        let file = match (self.committed.take(), self.waiting.take()) {
            (Some(file), _) => file,
            (None, waiting) => {
                let waiting = waiting.map_or_else(|| self.lock.replacement(), Ok)?;
                let is_empty = self.lock.target().metadata().is_ok_and(|old| old.len() == 0);
                // The attribute comes before the lines, since the run may be killed at any moment.
                let note = |path: &Path| self.origin.iter().for_each(|origin| origin.write(path));
                if self.kept > 0 || is_empty {
                    note(self.lock.target());
                    self.append(&waiting)?
                } else {
                    note(waiting.path());
                    waiting.commit()?
                }
            }
        };
        Ok(self.committed.insert(file))
    }

    /// Copies the waiting lines to the end of what stays of the old file.
    fn append(&self, waiting: &Replacement) -> io::Result<File> {
        let mut file = File::options().write(true).open(self.lock.target())?;
        file.set_len(self.kept)?;
        file.seek(SeekFrom::End(0))?;
        let mut lines = waiting.file();
        lines.rewind()?;
        io::copy(&mut lines, &mut file)?;
        Ok(file)
    }
}
