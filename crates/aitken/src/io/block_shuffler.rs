//! Reads a text file as blocks of whole records, out of order.
//!
//! A block starts at the first record end after a round offset, and stops where the next starts.
//! Both ends are found by one function, so every byte is in exactly one block.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::blocks::{BLOCK_RECORDS, BlockOrder};
use super::breaks::{Breaks, MAX_SENTENCE_LINES, too_long};
use super::grid::Grid;
use super::input::Positional;
use super::interleaver::Opening;
use super::line_ends::{count_lines, is_line_end};
use super::row_ends::{RowEnds, has_irregular_rows, lines_before};
use crate::model::error::{Error, Result};

/// The record terminator that is appended to the last block of a file.
const ADDED_END: &[u8] = b"\n\n";

const FIRST_WINDOW: usize = 1 << 10;

/// How many bytes are searched for a clue to a record's end, and the limit for giving up.
const CLUE_WINDOW: usize = 4 << 20;
const MAX_WINDOW: usize = 256 << 20;

/// Where a piece of text starts in its input.
#[derive(Clone, Copy)]
pub(crate) enum Start {
    /// At a line, in the order of reading.
    Line(u64),
    /// In a block that has yet to be read, by [`ReadOrder::load`].
    Block(u64),
    /// At a byte of its file.
    Offset(u64),
}

/// The order in which a file is read: sequentially, or by shuffled blocks.
#[derive(Clone, Default)]
pub(crate) struct ReadOrder(Option<Arc<Blocks>>);

struct Blocks {
    opening: Opening,
    breaks: Breaks,
    size: u64,
    /// The offset up to which the file was read sequentially.
    head: u64,
    block_bytes: u64,
    /// The usual length of a record at the start of the file.
    record_bytes: usize,
    /// The start of each block, in a table whose quoted cells could mislead a guess.
    checked_starts: OnceLock<Result<Option<Vec<u64>>>>,
}

impl ReadOrder {
    /// `head` is absent if the text is not the file's own bytes.
    pub(crate) fn new(
        opening: &Opening,
        head: Option<u64>,
        breaks: Breaks,
        record_bytes: usize,
    ) -> Self {
        let block_bytes = (record_bytes * BLOCK_RECORDS).clamp(FIRST_WINDOW, opening.block_bytes);
        let blocks = opening.seed.and(opening.input.size()).zip(head).map(|(size, head)| Blocks {
            opening: opening.clone(),
            breaks,
            size,
            head,
            block_bytes: block_bytes as u64,
            record_bytes,
            checked_starts: OnceLock::new(),
        });
        Self(blocks.filter(|blocks| blocks.head < blocks.size).map(Arc::new))
    }

    pub(crate) fn start(&self) -> Option<BlockShuffler> {
        let blocks = self.0.clone()?;
        let count = (blocks.size - blocks.head).div_ceil(blocks.block_bytes);
        let order = BlockOrder::new(count, blocks.opening.seed).share(blocks.opening.input.share);
        Some(BlockShuffler {
            blocks,
            order,
            begun: false,
            bytes: Vec::new(),
            start: 0,
            given: 0,
            is_unended: false,
        })
    }

    /// Reads a block into `out`, if the text is in one. Any thread can do that.
    pub(crate) fn load(&self, start: Start, out: &mut Vec<u8>) -> Result<Start> {
        match (start, &self.0) {
            (Start::Block(index), Some(blocks)) => {
                Ok(Start::Offset(blocks.read(Some(index), out)?.start))
            }
            _ => Ok(start),
        }
    }

    /// Whether some text, as it was loaded, ends with a last line that has no line end in its file.
    pub(crate) fn lacks_line_end(&self, start: Start, text: &[u8]) -> bool {
        match (start, &self.0) {
            (Start::Offset(offset), Some(blocks)) => {
                offset + text.len() as u64 > blocks.size && was_unended(text)
            }
            _ => text.last().is_some_and(|&last| !is_line_end(last)),
        }
    }

    /// Adds a line number to an error. The line is `lines` lines after `start`.
    pub(crate) fn place(&self, error: Error, start: Start, lines: u64) -> Error {
        match (start, &self.0) {
            (Start::Offset(offset), Some(blocks)) => error
                .at_line(lines + 1)
                .map_line(|line| Some(blocks.lines_before(offset).ok()? + line)),
            (Start::Line(first), _) => self.locate(error.at_line(first + lines)),
            _ => error,
        }
    }

    /// Gives an error the true number of its line, in place of its number in the order of reading.
    /// That takes a count of the lines before it, so it is for few errors only.
    pub fn locate(&self, error: Error) -> Error {
        match self.start() {
            Some(shuffler) => error.map_line(|line| shuffler.true_line(line).ok().flatten()),
            None => error,
        }
    }
}

/// Whether the last block of a file ended in the middle of a line.
fn was_unended(block: &[u8]) -> bool {
    let own = block.strip_suffix(ADDED_END).unwrap_or(block);
    own.last().is_some_and(|&last| !is_line_end(last))
}

impl Blocks {
    /// The offset at which block `index` starts.
    fn boundary(&self, file: &Positional, index: u64) -> Result<u64> {
        self.search(file, index, false).map(|found| found.unwrap_or(self.size))
    }

    /// Like `boundary`. With `lazy`, returns `None` for an empty block that lies within one line.
    /// That keeps a long line from being searched again for each of its blocks.
    fn search(&self, file: &Positional, index: u64, lazy: bool) -> Result<Option<u64>> {
        match self.checked_starts(file)? {
            Some(starts) => Ok(Some(starts.get(index as usize).copied().unwrap_or(self.size))),
            None => self.guess(file, index, lazy),
        }
    }

    fn checked_starts(&self, file: &Positional) -> Result<Option<&[u64]>> {
        let Breaks::Rows(grid) = self.breaks else { return Ok(None) };
        let starts = self.checked_starts.get_or_init(|| {
            let is_needed = grid.has_backslashes
                || has_irregular_rows(file, self.head..self.size, self.record_bytes)?;
            is_needed.then(|| self.check_starts(file, grid)).transpose()
        });
        starts.as_ref().map(Option::as_deref).map_err(Error::clone)
    }

    /// Reads the whole table once, and moves each guess that lies within a row to that row's end.
    fn check_starts(&self, file: &Positional, grid: Grid) -> Result<Vec<u64>> {
        let mut rows = RowEnds::new(file, grid, self.head..self.size);
        let start = |index: u64| {
            if rows.position() >= self.head + (index + 1) * self.block_bytes {
                // The whole block lies within one long row.
                return Ok(rows.position());
            }
            rows.advance_to(self.guess(file, index, false)?.unwrap_or(self.size))
        };
        (0..(self.size - self.head).div_ceil(self.block_bytes)).map(start).collect()
    }

    /// Like `search`, from the bytes after the block's round offset alone.
    fn guess(&self, file: &Positional, index: u64, lazy: bool) -> Result<Option<u64>> {
        let lazy = lazy && !matches!(self.breaks, Breaks::Rows(_));
        let offset = self.head + index * self.block_bytes;
        let mut bytes = Vec::new();
        while offset + (bytes.len() as u64) < self.size {
            let have = bytes.len();
            if lazy && have as u64 >= self.block_bytes && Breaks::Lines.last(&bytes).is_none() {
                return Ok(None);
            } else if self.breaks.are_of_sentences() && count_lines(&bytes) > MAX_SENTENCE_LINES + 1
            {
                return Err(too_long());
            } else if have >= MAX_WINDOW {
                return Err(Error::data("a record further on is longer than 256 MiB")
                    .remedy("check the line ends, and put a blank line after each sentence"));
            }
            let want = ((2 * have).max(FIRST_WINDOW) as u64).min(self.size - offset);
            bytes.resize(want as usize, 0);
            file.read(offset + have as u64, &mut bytes[have..])?;
            let must = bytes.len() >= CLUE_WINDOW || offset + want == self.size;
            if let Some(end) = self.breaks.guess(&bytes, must) {
                return Ok(Some(offset + end as u64));
            }
        }
        Ok(Some(self.size))
    }

    /// Overwrites `out` with a block, or with the rest of the head's last record, and returns
    /// its byte range in the file.
    fn read(&self, index: Option<u64>, out: &mut Vec<u8>) -> Result<Range<u64>> {
        let file = self.opening.input.positional()?;
        let range = match index {
            None if self.opening.input.share.is_some_and(|[from, _]| from > 0.0) => {
                self.head..self.head
            }
            None => self.head..self.boundary(&file, 0)?,
            Some(index) => match self.search(&file, index, true)? {
                Some(start) => start..self.boundary(&file, index + 1)?,
                None => self.head..self.head,
            },
        };
        out.resize(range.end.checked_sub(range.start).ok_or_else(bad_guess)? as usize, 0);
        file.read(range.start, out)?;
        if range.end == self.size && !range.is_empty() {
            // The last record may lack its end, and now another follows it.
            out.extend_from_slice(ADDED_END);
        }
        // If any boundary lies in a quoted cell, the first that does leaves a quote open.
        if let Breaks::Rows(grid) = self.breaks
            && index.is_some()
            && self.checked_starts(&file)?.is_none()
            && let Some(row) = self.breaks.open_row(out).map(|row| range.start + row as u64)
            // So does a stray quote, which spoils only its own row.
            && RowEnds::new(&file, grid, row..self.size).advance_to(range.end)? != range.end
        {
            let line = lines_before(&file, row)? + 1;
            return Err(bad_guess().noting(format_args!("its row starts on line {line}")));
        }
        Ok(range)
    }

    fn lines_before(&self, offset: u64) -> Result<u64> {
        lines_before(&self.opening.input.positional()?, offset)
    }
}

/// The bytes of a file from the end of its head on, in the order of a [`ReadOrder`].
pub(crate) struct BlockShuffler {
    blocks: Arc<Blocks>,
    order: BlockOrder,
    /// Whether the rest of the head's last record has been read.
    begun: bool,
    /// The present block, its offset in the file, and how much of it has been returned.
    bytes: Vec<u8>,
    start: u64,
    given: usize,
    /// Whether `bytes` is the last block of a file that has no line end after its last line.
    is_unended: bool,
}

impl BlockShuffler {
    /// Reads the next block into `bytes`, and returns where it lies.
    fn advance(&mut self) -> Result<Option<Range<u64>>> {
        let index = std::mem::replace(&mut self.begun, true).then(|| self.order.next());
        if index == Some(None) {
            return Ok(None);
        }
        self.blocks.read(index.flatten(), &mut self.bytes).map(Some)
    }

    /// The offset in the file of the end of the bytes that have been returned.
    pub fn offset(&self) -> u64 {
        self.start + self.given as u64
    }

    /// Whether the next bytes are the start of a block.
    pub fn is_between_blocks(&self) -> bool {
        self.begun && self.given == self.bytes.len()
    }

    /// If the current block ends in the middle of a line: how many of its bytes have been returned
    /// after that line.
    pub fn given_after_unended_line(&self) -> Option<usize> {
        self.is_unended.then(|| (self.given + ADDED_END.len()).checked_sub(self.bytes.len()))?
    }

    /// Passes over the next block, for the caller to read.
    pub fn take(&mut self) -> Option<Start> {
        let index = self.order.next()?;
        self.blocks.opening.count.add(self.blocks.block_bytes);
        Some(Start::Block(index))
    }

    /// `line` is the number of the next line. An error in a table names its own.
    pub fn read(&mut self, out: &mut [u8], line: u64) -> Result<usize> {
        let is_table = matches!(self.blocks.breaks, Breaks::Rows(_));
        let locate = |error: Error| if is_table { error } else { error.at_line(line) };
        while self.given == self.bytes.len() {
            let Some(range) = self.advance().map_err(locate)? else { return Ok(0) };
            self.blocks.opening.count.add(range.end - range.start);
            (self.start, self.given) = (range.start, 0);
            self.is_unended = range.end == self.blocks.size && was_unended(&self.bytes);
        }
        let count = out.len().min(self.bytes.len() - self.given);
        out[..count].copy_from_slice(&self.bytes[self.given..][..count]);
        self.given += count;
        Ok(count)
    }

    fn true_line(mut self, line: u64) -> Result<Option<u64>> {
        let Some(rest) = self.advance()? else { return Ok(None) };
        let mut read = self.blocks.lines_before(rest.end)?;
        if line <= read || rest.end == self.blocks.size {
            return Ok(Some(line));
        }
        while let Some(range) = self.advance()? {
            let lines = count_lines(&self.bytes);
            if line <= read + lines {
                return Ok(Some(self.blocks.lines_before(range.start)? + line - read));
            }
            read += lines;
        }
        Ok(None)
    }
}

fn bad_guess() -> Error {
    Error::data("a quoted cell is not closed where the table was to be split")
        .remedy("give --shuffle off, which finds any open quote, and can read cells of any length")
}
