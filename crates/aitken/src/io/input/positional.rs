//! Reads an input at any offset.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use super::{Input, Origin};
use crate::io::recording::Stream;
use crate::io::selection::Excerpt;
use crate::model::error::{Error, Result};

/// An input that can be read at any offset.
pub(crate) enum Positional<'a> {
    File(Arc<File>),
    Memory(&'a [u8]),
    Excerpt(Box<Positional<'a>>, &'a Excerpt),
}

/// Reads a range of a file that other readers share, by a function that reads at an offset.
struct FileRange<F>(F, std::ops::Range<u64>);

impl<F: Fn(u64, &mut [u8]) -> io::Result<()>> Read for FileRange<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(read_exact, range) = self;
        let count = (range.end - range.start).min(buffer.len() as u64) as usize;
        read_exact(range.start, &mut buffer[..count])?;
        range.start += count as u64;
        Ok(count)
    }
}

impl Positional<'_> {
    /// The first `size` bytes of a file, whatever else reads it meanwhile.
    pub fn stream(file: Arc<File>, size: u64) -> Stream {
        let file = Positional::File(file);
        Box::new(FileRange(move |at, out: &mut [u8]| file.read_exact(at, out), 0..size))
    }

    /// Fills `out`, which must lie within the size that the input had when it was opened.
    pub fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        self.read_exact(offset, out).map_err(|error| {
            Error::io("read it", &error)
                .remedy("check that the file does not change during the run")
        })
    }

    fn read_exact(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        match self {
            Self::Memory(bytes) => (&bytes[offset as usize..]).read_exact(out),
            Self::Excerpt(whole, excerpt) => {
                excerpt.read(offset, out, &|at, out| whole.read_exact(at, out))
            }
            #[cfg(unix)]
            Self::File(file) => std::os::unix::fs::FileExt::read_exact_at(&**file, out, offset),
            #[cfg(not(unix))]
            Self::File(file) => {
                // Threads may share the file, and with it its position.
                static TURN: std::sync::Mutex<()> = std::sync::Mutex::new(());
                let _turn = TURN.lock();
                io::Seek::seek(&mut &**file, io::SeekFrom::Start(offset))
                    .and_then(|_| (&**file).read_exact(out))
            }
        }
    }
}

impl Input {
    /// Opens the input for reading at any offset. The input must have a size.
    pub(crate) fn positional(&self) -> Result<Positional<'_>> {
        self.open_positional().map_err(|error| Error::io("open it", &error))
    }

    fn open_positional(&self) -> io::Result<Positional<'_>> {
        Ok(match &self.origin {
            Origin::Memory(bytes) => Positional::Memory(bytes),
            Origin::File(path) => Positional::File(File::open(path)?.into()),
            Origin::Temporary(file, _) => Positional::File(file.clone()),
            Origin::Excerpt(whole, excerpt) => {
                Positional::Excerpt(whole.open_positional()?.into(), excerpt)
            }
            Origin::Stdin | Origin::Recorded(_) | Origin::Replay(..) => {
                return Err(io::ErrorKind::NotSeekable.into());
            }
        })
    }

    /// The first `size` bytes, which are read by their offsets.
    pub(super) fn positional_stream(&self, size: u64) -> Stream {
        let input = self.clone();
        let read = move |at, out: &mut [u8]| input.open_positional()?.read_exact(at, out);
        Box::new(FileRange(read, 0..size))
    }
}
