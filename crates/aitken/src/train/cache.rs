//! The data, parsed once: blocks of records, in memory up to `--cache`, and beyond that in a
//! temporary file that has no name and so outlives no run.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

use super::{Event, Pack, Progress, Record, RecordWriter};
use crate::error::{Error, Result};
use crate::options::Settings;

/// A block ends with the record that takes it past this.
const BLOCK_WORDS: usize = 1 << 14;

enum Place {
    Memory(Box<[u32]>),
    File { offset: u64 },
}

pub(super) struct Block {
    /// The number of its first record.
    pub first: u64,
    pub words: usize,
    place: Place,
}

#[derive(Default)]
pub(super) struct Cache {
    pub blocks: Vec<Block>,
    records: u64,
    /// The bytes that may still go into memory.
    room: u64,
    file: Mutex<Option<File>>,
}

fn failure(error: io::Error) -> Error {
    Error::io("keep the parsed data in a temporary file", &error)
        .remedy("point TMPDIR at a folder with room for the data, or raise --cache")
}

impl Cache {
    /// Reads all of the feed.
    pub fn load(
        feed: &mut impl Pack,
        settings: &Settings,
        observe: &mut dyn FnMut(Event),
    ) -> Result<Self> {
        let mut cache = Self { room: u64::from(settings.cache) * 1_000_000, ..Self::default() };
        let (mut words, mut warnings, mut more) = (Vec::new(), Vec::new(), true);
        while more {
            let first = cache.records;
            words.clear();
            while more && words.len() < BLOCK_WORDS {
                let at = words.len();
                words.push(0);
                more = feed.pack(RecordWriter(&mut words), &mut warnings)?;
                words[at] = (words.len() - at - 1) as u32;
                words.truncate(if more { words.len() } else { at });
                cache.records += u64::from(more);
            }
            if !words.is_empty() {
                let place = cache.keep(&words).map_err(failure)?;
                cache.blocks.push(Block { first, words: words.len(), place });
            }
            warnings.drain(..).for_each(|warning| observe(Event::Warning(warning)));
            let examples = cache.records;
            observe(Event::Progress(Progress {
                pass: 0,
                examples,
                fraction: None,
                loss: 0.0,
                tokens: 0,
            }));
            settings.watch.check()?;
        }
        Ok(cache)
    }

    fn keep(&mut self, words: &[u32]) -> io::Result<Place> {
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

    pub fn read<'a>(&'a self, block: &'a Block) -> Result<Cow<'a, [u32]>> {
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
pub(super) fn record_at(words: &[u32], start: usize) -> Record<'_> {
    Record(&words[start + 1..][..words[start] as usize])
}

/// Where each record of a block starts.
pub(super) fn starts(words: &[u32]) -> impl Iterator<Item = usize> {
    let next =
        |&start: &usize| Some(start + 1 + words[start] as usize).filter(|&at| at < words.len());
    std::iter::successors(Some(0), next)
}
