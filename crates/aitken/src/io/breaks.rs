//! Finds where records end in text: exactly from a record's start, or by a guess from mid-file.

use std::ops::Range;

use memchr::{memchr, memrchr2};

use super::grid::{Extent, Grid};
use super::line_ends::{is_line_end, line_end};
use super::sentence_column::SentenceColumn;
use crate::model::error::Error;

/// What ends a record.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Breaks {
    Lines,
    /// A blank line.
    Sentences,
    /// A blank line, or a new value in the column that numbers the sentences.
    Numbered(SentenceColumn),
    /// The end of a line that is not within a quoted cell.
    Rows(Grid),
}

/// The longest line, or row of a table.
pub(crate) const MAX_LINE_BYTES: usize = 64 << 20;

/// Text that is shorter than this is simply searched again when more arrives.
const LONG_RECORD_BYTES: usize = 256 << 10;

/// A stretch of this many bytes without a quote is assumed to lie outside any quoted cell.
const UNQUOTED_BYTES: usize = 4 << 10;

impl Breaks {
    pub(crate) fn are_of_sentences(self) -> bool {
        matches!(self, Self::Sentences | Self::Numbered(_))
    }

    /// Like [`Self::next`], for bytes that run to the end of the input.
    #[inline]
    pub(crate) fn next_in_whole(self, bytes: &[u8], from: usize) -> Option<usize> {
        match self {
            Self::Rows(grid) => grid.row_end(bytes, from, Extent::Whole),
            Self::Lines | Self::Sentences | Self::Numbered(_) => self.next(bytes, from),
        }
    }

    /// Where a row starts that leaves a quoted cell open, in a block that ends with a line end.
    pub(crate) fn open_row(self, block: &[u8]) -> Option<usize> {
        let Self::Rows(grid) = self else { return None };
        let whole = self.last(block).unwrap_or(0);
        let first_line = &block[whole..line_end(block, whole).unwrap_or(block.len())];
        // A stray quote is recognised by the rows after it, which the block may lack.
        let is_stray = grid.may_ignore_quotes && grid.is_row(first_line);
        (whole < block.len() && !is_stray).then_some(whole)
    }

    /// The end of the record that starts at `from`, with its line end.
    #[inline]
    pub(crate) fn next(self, bytes: &[u8], from: usize) -> Option<usize> {
        match self {
            Self::Lines => line_end(bytes, from),
            Self::Rows(grid) => grid.row_end(bytes, from, Extent::Open),
            Self::Numbered(column) => column.sentence_end(bytes, from),
            Self::Sentences => {
                let mut start = line_end(bytes, from)?;
                loop {
                    let end = line_end(bytes, start)?;
                    if bytes[start..end].iter().all(|byte| b" \t\r\n".contains(byte)) {
                        return Some(end);
                    }
                    start = end;
                }
            }
        }
    }

    /// The end of the last whole record.
    pub(crate) fn last(self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::Rows(_) if memchr(b'"', bytes).is_none() => Self::Lines.last(bytes),
            Self::Lines => memrchr2(b'\n', b'\r', bytes).map(|at| at + 1),
            _ => std::iter::successors(self.next(bytes, 0), |&end| self.next(bytes, end)).last(),
        }
    }

    /// The end of a record, in bytes that start anywhere in a file. `None` means more are needed.
    /// With `must`, the result is `None` only if no record ends in the bytes.
    pub(crate) fn guess(self, bytes: &[u8], must: bool) -> Option<usize> {
        let end = match self {
            Self::Rows(grid) => match quote_clue(bytes, grid) {
                Clue::OutsideAt(at) => grid.row_end(bytes, at, Extent::Window),
                Clue::OutsideUpTo(at) => {
                    line_end(&bytes[..at], 0).or_else(|| grid.row_end(bytes, at, Extent::Window))
                }
                Clue::None => line_end(bytes, 0).filter(|&start| {
                    let line = line_end(bytes, start).map(|end| &bytes[start..end]);
                    let cells = |line| memchr::memchr_iter(grid.delimiter, line).count() + 1;
                    must || (bytes.len() >= UNQUOTED_BYTES && line.map(cells) == Some(grid.columns))
                }),
            },
            // The first line may have lost its start.
            Self::Numbered(_) => self.next(bytes, line_end(bytes, 0)?),
            _ => self.next(bytes, 0),
        };
        // At the very end, a CR may yet be followed by its LF.
        end.filter(|&end| end < bytes.len())
    }
}

/// The search for the end of a line or a row in text that grows. A pipe delivers a long record in
/// small pieces, and searching all of it after each would take quadratic time.
#[derive(Default)]
pub(crate) struct EndSearch {
    /// The bytes that have been seen, and those up to the last line end that closed no record.
    seen: usize,
    lines: usize,
}

impl EndSearch {
    /// Like [`Breaks::last`], for text that starts with that of the previous call.
    #[inline]
    pub fn last(&mut self, breaks: Breaks, text: &[u8]) -> Option<usize> {
        let seen = std::mem::replace(&mut self.seen, text.len());
        if seen < LONG_RECORD_BYTES {
            return breaks.last(text);
        }
        let end = seen + Breaks::Lines.last(&text[seen..])?;
        let start = std::mem::replace(&mut self.lines, end);
        match breaks {
            Breaks::Rows(grid) if start > 0 && !grid.may_close_cell(&text[start..end]) => None,
            Breaks::Rows(_) | Breaks::Lines | Breaks::Sentences | Breaks::Numbered(_) => {
                breaks.last(text)
            }
        }
    }
}

/// What the quotes in a stretch of CSV say about where its quoted cells lie.
enum Clue {
    None,
    /// No quoted cell is open at this offset.
    OutsideAt(usize),
    /// No quoted cell is open anywhere before this offset.
    OutsideUpTo(usize),
}

/// Within a cell, quotes come in pairs, so only an odd run of them opens or closes one. After
/// other text it cannot open a cell, and before other text it cannot close one.
fn quote_clue(bytes: &[u8], grid: Grid) -> Clue {
    let is_text = |byte: &u8| *byte != grid.delimiter && !is_line_end(*byte);
    let mut at =
        bytes.iter().position(|byte| !b"\" \xef\xbb\xbf".contains(byte)).unwrap_or(bytes.len());
    let mut doubtful = bytes[..at].contains(&b'"');
    while let Some(start) = memchr(b'"', &bytes[at..]).map(|found| at + found) {
        at = start + bytes[start..].iter().take_while(|&&byte| byte == b'"').count();
        let Some(after) = bytes[at..].iter().find(|&&byte| byte != b' ') else { break };
        match ((at - start) % 2, grid.starts_cell(bytes, start), is_text(after)) {
            (0, ..) => {}
            (_, false, _) => return Clue::OutsideAt(at),
            (_, true, true) if doubtful => return Clue::OutsideAt(start),
            (_, true, true) => return Clue::OutsideUpTo(start),
            (_, true, false) => doubtful = true,
        }
    }
    Clue::None
}

pub(crate) const MAX_SENTENCE_LINES: u64 = 100_000;

pub(crate) fn too_long() -> Error {
    Error::data("a sentence has more than 100,000 lines or 256 MiB, as in a corpus with no breaks")
        .remedy("put a blank line after each sentence, or give --sentence")
}

/// Each record, without its line end or any byte-order mark.
pub(crate) fn all_records(text: &[u8], breaks: Breaks) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let start = Some(next).filter(|&start| start < text.len())?;
        next = breaks.next_in_whole(text, start).unwrap_or(text.len());
        let record = &text[start..next];
        let end = record.iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |at| at + 1);
        Some(start + if record.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 }..start + end)
    })
}

/// Each record that is not blank.
pub(crate) fn records(text: &[u8], breaks: Breaks) -> impl Iterator<Item = Range<usize>> {
    all_records(text, breaks).filter(|record| !text[record.clone()].trim_ascii().is_empty())
}
