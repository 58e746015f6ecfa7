//! The seam with the `parquet` library: it gets the bytes of an input, and its failures become ours.

use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, BufReader, Read};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Once};

use bytes::Bytes;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use crate::io::input::Input;
use crate::model::error::{Error, Result};

/// Only the headers of pages are read as a stream, and most are shorter than this.
const HEADER_BYTES: usize = 1 << 10;

/// The bytes of an input that can be read at any offset, by many threads at once.
#[derive(Clone)]
pub(crate) struct FileBytes {
    pub input: Arc<Input>,
    pub size: u64,
}

impl FileBytes {
    fn read_at(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        self.input.positional().and_then(|file| file.read(offset, out)).map_err(io::Error::other)
    }
}

impl Length for FileBytes {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for FileBytes {
    type T = BufReader<FileRest>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        let rest = FileRest { file: self.clone(), offset: start.min(self.size) };
        Ok(BufReader::with_capacity(HEADER_BYTES, rest))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        if start.checked_add(length as u64).is_none_or(|end| end > self.size) {
            return Err(ParquetError::EOF("a page lies beyond the end of the file".into()));
        }
        let mut bytes = vec![0; length];
        self.read_at(start, &mut bytes)?;
        Ok(bytes.into())
    }
}

/// The bytes of a file from an offset on.
pub(crate) struct FileRest {
    file: FileBytes,
    offset: u64,
}

impl Read for FileRest {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = (self.file.size - self.offset).min(buffer.len() as u64) as usize;
        self.file.read_at(self.offset, &mut buffer[..count])?;
        self.offset += count as u64;
        Ok(count)
    }
}

pub(crate) fn damaged(detail: impl Display) -> Error {
    let detail = detail.to_string();
    // The library puts the kinds of its errors before their causes.
    let detail = detail.rsplit("rror: ").next().unwrap_or_default();
    Error::data(format!("this Parquet file is damaged, cut short or encrypted ({detail})"))
        .remedy("copy or write the file again, without encryption")
}

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Runs work on a file's contents. The library panics on some damaged files, and here that is an
/// error like any other. Panics elsewhere still reach the program's own hook.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_GUARDED.get() {
                earlier(info);
            }
        }));
    });
    let was_guarded = IS_GUARDED.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    IS_GUARDED.set(was_guarded);
    result.unwrap_or_else(|_| Err(damaged("its parts contradict each other")))
}
