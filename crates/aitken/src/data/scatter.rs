//! Reads a text file as blocks of whole records, out of order.
//!
//! A block starts at the first record end after a round offset, and stops where the next starts.
//! Both ends are found by one function, so every byte is in exactly one block.

use std::ops::Range;
use std::sync::Arc;

use super::Opening;
use super::blocks::{BLOCK_RECORDS, BlockOrder};
use super::breaks::Breaks;
use super::input::Positional;
use super::lines::count_lines;
use crate::error::{Error, Result};

const FIRST_WINDOW: usize = 1 << 10;

/// A guess at the end of a record looks this far for a clue, and gives up at the second bound.
const CLUE_WINDOW: usize = 4 << 20;
const MAX_WINDOW: usize = 256 << 20;

/// Where some text starts: at a line, in the order of reading, or at a byte of its file.
#[derive(Clone, Copy)]
pub(super) enum Start {
    Line(u64),
    Offset(u64),
}

/// The order in which a file is read: as it lies, or by blocks.
#[derive(Clone, Default)]
pub(crate) struct Plan(Option<Arc<Blocks>>);

struct Blocks {
    opening: Opening,
    breaks: Breaks,
    size: u64,
    /// Up to here, the file was read in order.
    head: u64,
    block_bytes: u64,
}

impl Plan {
    /// `head` is absent if the text is not the file's own bytes.
    pub(super) fn new(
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
        });
        Self(blocks.filter(|blocks| blocks.head < blocks.size).map(Arc::new))
    }

    pub(super) fn start(&self) -> Option<Scatter> {
        let blocks = self.0.clone()?;
        let count = (blocks.size - blocks.head).div_ceil(blocks.block_bytes);
        let order = BlockOrder::new(count, blocks.opening.seed);
        Some(Scatter { blocks, order, begun: false, bytes: Vec::new(), given: 0 })
    }

    /// Gives an error the number of a line, which lies `lines` after the start of some text.
    pub fn place(&self, error: Error, start: Start, lines: u64) -> Error {
        match (start, &self.0) {
            (Start::Offset(offset), Some(blocks)) => error
                .at_line(lines + 1)
                .map_line(|line| Some(blocks.lines_before(offset).ok()? + line)),
            (Start::Offset(_), None) => error,
            (Start::Line(first), _) => self.locate(error.at_line(first + lines)),
        }
    }

    /// Gives an error the true number of its line, in place of its number in the order of reading.
    /// That takes a count of the lines before it, so it is for few errors only.
    pub fn locate(&self, error: Error) -> Error {
        match self.start() {
            Some(scatter) => error.map_line(|line| scatter.true_line(line).ok().flatten()),
            None => error,
        }
    }
}

impl Blocks {
    /// Where block `index` starts.
    fn boundary(&self, file: &Positional, index: u64) -> Result<u64> {
        let offset = self.head + index * self.block_bytes;
        let mut bytes = Vec::new();
        while offset + (bytes.len() as u64) < self.size {
            let have = bytes.len();
            if have >= MAX_WINDOW {
                return Err(Error::data("a record further on is longer than 256 MiB")
                    .remedy("check the line ends, and put a blank line after each sentence"));
            }
            let want = ((2 * have).max(FIRST_WINDOW) as u64).min(self.size - offset);
            bytes.resize(want as usize, 0);
            file.read(offset + have as u64, &mut bytes[have..])?;
            let must = bytes.len() >= CLUE_WINDOW || offset + want == self.size;
            if let Some(end) = self.breaks.guess(&bytes, must) {
                return Ok(offset + end as u64);
            }
        }
        Ok(self.size)
    }

    fn lines_before(&self, offset: u64) -> Result<u64> {
        let (file, mut bytes) = (self.opening.input.positional()?, vec![0; 1 << 20]);
        let (mut lines, mut after_cr) = (0, false);
        for start in (0..offset).step_by(bytes.len()) {
            bytes.truncate((offset - start).min(1 << 20) as usize);
            file.read(start, &mut bytes)?;
            lines += count_lines(&bytes) - u64::from(after_cr && bytes[0] == b'\n');
            after_cr = bytes.ends_with(b"\r");
        }
        Ok(lines)
    }
}

/// The bytes of a file from the end of its head on, in the order of a [`Plan`].
pub(super) struct Scatter {
    blocks: Arc<Blocks>,
    order: BlockOrder,
    /// Whether the rest of the head's last record has been read.
    begun: bool,
    bytes: Vec<u8>,
    given: usize,
}

impl Scatter {
    /// Reads the next block into `bytes`, and returns where it lies.
    fn advance(&mut self) -> Result<Option<Range<u64>>> {
        let (blocks, begun) = (&*self.blocks, std::mem::replace(&mut self.begun, true));
        let file = blocks.opening.input.positional()?;
        let range = match begun.then(|| self.order.next()) {
            None => blocks.head..blocks.boundary(&file, 0)?,
            Some(Some(index)) => {
                blocks.boundary(&file, index)?..blocks.boundary(&file, index + 1)?
            }
            Some(None) => return Ok(None),
        };
        self.bytes.resize(range.end.checked_sub(range.start).ok_or_else(bad_guess)? as usize, 0);
        file.read(range.start, &mut self.bytes)?;
        if range.end == blocks.size && !range.is_empty() {
            // The last record may lack its end, and now another follows it.
            self.bytes.extend_from_slice(b"\n\n");
        }
        Ok(Some(range))
    }

    /// Reads the next block that is not empty into `bytes`, and returns where it starts.
    fn load(&mut self) -> Result<Option<u64>> {
        loop {
            let whole = self.begun && matches!(self.blocks.breaks, Breaks::Rows { .. });
            let Some(range) = self.advance()? else { return Ok(None) };
            self.blocks.opening.count.add(range.end - range.start);
            self.given = 0;
            // If any boundary lies in a quoted cell, the first that does leaves a quote open.
            if whole && self.blocks.breaks.last(&self.bytes).unwrap_or(0) != self.bytes.len() {
                return Err(bad_guess());
            } else if !range.is_empty() {
                return Ok(Some(range.start));
            }
        }
    }

    /// Whether the next bytes are the start of a block.
    pub fn is_between_blocks(&self) -> bool {
        self.begun && self.given == self.bytes.len()
    }

    /// Swaps the next block for `out`, and returns where it starts in the file.
    pub fn take(&mut self, out: &mut Vec<u8>) -> Result<Option<u64>> {
        let Some(start) = self.load()? else { return Ok(None) };
        std::mem::swap(out, &mut self.bytes);
        self.given = self.bytes.len();
        Ok(Some(start))
    }

    pub fn read(&mut self, out: &mut [u8]) -> Result<usize> {
        if self.given == self.bytes.len() {
            self.load()?;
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
