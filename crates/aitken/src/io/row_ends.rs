//! The true ends of a table's rows, found by reading its file in order.
//!
//! From the middle of a file they can only be guessed, and the lines of a long quoted cell may look
//! just like rows. So the guesses are checked in a file that has such cells.

use std::ops::Range;

use super::breaks::MAX_LINE_BYTES;
use super::grid::{Extent, Grid};
use super::input::Positional;
use super::line_ends::{count_lines, is_line_end, line_end};
use crate::model::error::{Error, Result};

/// A file is probed in at most this many windows, which cover at most a
/// quarter of it.
const MAX_PROBES: u64 = 64;
const PROBE_BYTES: u64 = 16 << 10;

const READ_BYTES: usize = 256 << 10;

/// Whether samples of a part of a file have a line with an odd number of quotes, or one that is far
/// longer than its usual `row_bytes`. Each of the many blocks within that would search for its end.
pub(crate) fn has_irregular_rows(
    file: &Positional,
    part: Range<u64>,
    row_bytes: usize,
) -> Result<bool> {
    if row_bytes > READ_BYTES {
        return Ok(true);
    }
    let length = part.end - part.start;
    let probes = (length / (4 * PROBE_BYTES)).clamp(1, MAX_PROBES);
    let mut bytes = vec![0; length.min(PROBE_BYTES) as usize];
    for probe in 0..probes {
        file.read(part.start + length / probes * probe, &mut bytes)?;
        if 4 * row_bytes < bytes.len() && line_end(&bytes, 0).is_none() {
            return Ok(true);
        } else if memchr::memchr(b'"', &bytes).is_none() {
            continue;
        }
        // A window may start and end in the middle of a line.
        let mut lines = bytes.split(|&byte| is_line_end(byte));
        lines.next_back();
        let is_odd = |line: &[u8]| memchr::memchr_iter(b'"', line).count() % 2 == 1;
        if lines.skip(usize::from(probe > 0)).any(is_odd) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The number of line ends before an offset.
pub(crate) fn lines_before(file: &Positional, offset: u64) -> Result<u64> {
    let (mut bytes, mut lines, mut after_cr) = (vec![0; READ_BYTES], 0, false);
    for start in (0..offset).step_by(READ_BYTES) {
        bytes.truncate((offset - start).min(READ_BYTES as u64) as usize);
        file.read(start, &mut bytes)?;
        lines += count_lines(&bytes) - u64::from(after_cr && bytes[0] == b'\n');
        after_cr = bytes.ends_with(b"\r");
    }
    Ok(lines)
}

/// Walks through the rows of a file.
pub(crate) struct RowEnds<'a> {
    file: &'a Positional<'a>,
    grid: Grid,
    size: u64,
    /// Some bytes of the file, their offset in it, and where in them the next row starts.
    bytes: Vec<u8>,
    offset: u64,
    next: usize,
}

impl<'a> RowEnds<'a> {
    /// `part` goes from the start of a row to the end of the file.
    pub fn new(file: &'a Positional, grid: Grid, part: Range<u64>) -> Self {
        Self { file, grid, size: part.end, bytes: Vec::new(), offset: part.start, next: 0 }
    }

    /// The start of the next row.
    pub fn position(&self) -> u64 {
        self.offset + self.next as u64
    }

    /// Goes on to the first row that starts at `wanted` or later, and returns its start.
    pub fn advance_to(&mut self, wanted: u64) -> Result<u64> {
        while self.position() < wanted.min(self.size) {
            let length = self.bytes.len();
            let is_last = self.offset + length as u64 == self.size;
            // A quote that is still open after the longest row is never closed.
            let is_whole = is_last || length - self.next >= MAX_LINE_BYTES;
            let extent = if is_whole { Extent::Whole } else { Extent::Open };
            match self.grid.row_end(&self.bytes, self.next, extent) {
                // At the very end, a CR may yet be followed by its LF.
                Some(end) if end < length || is_whole => self.next = end,
                None if is_last => self.next = length,
                None if is_whole => {
                    let line = lines_before(self.file, self.position())? + 1;
                    return Err(Error::data(format!(
                        "the row on line {line} is longer than 64 MiB"
                    ))
                    .remedy("check it for a quote that is never closed"));
                }
                _ => self.read_more()?,
            }
        }
        Ok(self.position())
    }

    fn read_more(&mut self) -> Result<()> {
        self.offset = self.position();
        self.bytes.drain(..std::mem::take(&mut self.next));
        let have = self.bytes.len();
        let wanted = (2 * have).clamp(READ_BYTES, MAX_LINE_BYTES) as u64;
        self.bytes.resize(wanted.min(self.size - self.offset) as usize, 0);
        self.file.read(self.offset + have as u64, &mut self.bytes[have..])
    }
}
