//! The data, parsed once: blocks of records, in memory up to `--cache`, and beyond that in a
//! temporary file that has no name and so outlives no run.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

use super::cache_record::{CacheRecord, RecordWriter};
use crate::model::error::{Error, Result};
use crate::model::options::Settings;

/// A block ends with the record that takes it past this many words.
const BLOCK_WORDS: usize = 1 << 14;

enum Place {
    Memory(Box<[u32]>),
    File { offset: u64 },
}

pub(crate) struct CacheBlock {
    /// The number of its first record.
    pub first: u64,
    pub words: usize,
    place: Place,
}

#[derive(Default)]
pub(crate) struct Cache {
    pub blocks: Vec<CacheBlock>,
    records: u64,
    /// The bytes that may still go into memory.
    room: u64,
    file: Mutex<Option<File>>,
    /// The block that is being written, and the number of its first record.
    open: Vec<u32>,
    first: u64,
}

fn failure(error: io::Error) -> Error {
    Error::io("keep the parsed data in a temporary file", &error)
        .remedy("point TMPDIR at a folder with room for the data, or raise --cache")
}

impl Cache {
    pub fn new(settings: &Settings) -> Self {
        Self { room: u64::from(settings.cache) * 1_000_000, ..Self::default() }
    }

    /// Adds the record that `write` produces. Returns whether it produced one.
    pub fn push(&mut self, write: impl FnOnce(RecordWriter) -> Result<bool>) -> Result<bool> {
        let at = self.open.len();
        self.open.push(0);
        let written = write(RecordWriter(&mut self.open));
        if let Ok(true) = written {
            self.open[at] = (self.open.len() - at - 1) as u32;
            self.records += 1;
        } else {
            self.open.truncate(at);
        }
        written
    }

    pub fn has_full_block(&self) -> bool {
        self.open.len() >= BLOCK_WORDS
    }

    /// Closes the block that is being written, so that it can be read.
    pub fn end_block(&mut self) -> Result<()> {
        let mut words = std::mem::take(&mut self.open);
        if !words.is_empty() {
            let place = self.store(&words).map_err(failure)?;
            let first = std::mem::replace(&mut self.first, self.records);
            self.blocks.push(CacheBlock { first, words: words.len(), place });
        }
        words.clear();
        self.open = words;
        Ok(())
    }

    fn store(&mut self, words: &[u32]) -> io::Result<Place> {
        if let Some(room) = self.room.checked_sub(size_of_val(words) as u64) {
            self.room = room;
            return Ok(Place::Memory(words.into()));
        }
        let file = match self.file.get_mut().unwrap_or_else(PoisonError::into_inner) {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        let offset = file.stream_position()?;
        file.write_all(bytemuck::cast_slice(words)).map(|()| Place::File { offset })
    }

    /// The number of records.
    pub fn len(&self) -> u64 {
        self.records
    }

    pub fn read<'a>(&'a self, block: &'a CacheBlock) -> Result<Cow<'a, [u32]>> {
        let offset = match &block.place {
            Place::Memory(words) => return Ok(Cow::Borrowed(words)),
            Place::File { offset } => *offset,
        };
        let mut words = vec![0; block.words];
        let file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let mut file = file.as_ref().expect("a block lies in the file");
        file.seek(SeekFrom::Start(offset))
            .and_then(|_| file.read_exact(bytemuck::cast_slice_mut(&mut words)))
            .map_err(failure)?;
        Ok(Cow::Owned(words))
    }
}

/// The record that starts at this word of a block.
pub(crate) fn record_at(words: &[u32], start: usize) -> CacheRecord<'_> {
    CacheRecord(&words[start + 1..][..words[start] as usize])
}

/// Where each record of a block starts.
pub(crate) fn starts(words: &[u32]) -> impl Iterator<Item = usize> {
    let next =
        |&start: &usize| Some(start + 1 + words[start] as usize).filter(|&at| at < words.len());
    std::iter::successors(Some(0), next)
}
