//! Where the rows of a table end, given that a quoted cell may hold line ends.
//!
//! A stray quote at the start of a cell would take all lines up to the next quote into that cell.
//! So a quote opens no cell if its own line and one that it would take in both look like whole rows,
//! and either it is never properly closed or the table is a TSV file with no other need of quotes.

use memchr::{memchr, memchr_iter, memchr2, memchr3, memrchr2};

use super::line_ends::{is_line_end, line_end, past};

/// The shape of a table whose cells may be quoted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    pub delimiter: u8,
    /// How many cells a row has, or 0 if that is not known yet.
    pub columns: usize,
    /// Whether a quote may be plain text even where it is properly closed.
    pub may_ignore_quotes: bool,
    /// Whether a backslash in a quoted cell escapes the next character, as Spark and R write it.
    pub has_backslashes: bool,
}

/// How a slice of bytes is aligned with the rows of its table.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    /// The bytes start at a row, and more may follow.
    Open,
    /// The bytes start at a row, and end at the end of a row.
    Whole,
    /// The bytes start anywhere, and more may follow.
    Window,
}

impl Grid {
    /// The offset after the quote that closes the cell opened at `at`. Two quotes stand for one.
    #[inline]
    pub(crate) fn closing_quote(self, bytes: &[u8], mut at: usize) -> Option<usize> {
        loop {
            let quote = at + 1 + memchr(b'"', &bytes[at + 1..])?;
            let backslashes = || bytes[at..quote].iter().rev().take_while(|&&byte| byte == b'\\');
            if self.has_backslashes && backslashes().count() % 2 == 1 {
                at = quote;
            } else if bytes.get(quote + 1) == Some(&b'"') {
                at = quote + 1;
            } else {
                return Some(quote + 1);
            }
        }
    }

    /// Whether nothing but spaces stands between a closing quote and the end of its cell.
    pub(crate) fn ends_cell(self, bytes: &[u8], close: usize) -> bool {
        let next = bytes[close..].iter().find(|&&byte| byte != b' ' || byte == self.delimiter);
        next.is_none_or(|&byte| byte == self.delimiter || is_line_end(byte))
    }

    /// Whether some lines have a quote that is not one of a pair, and so could close a cell.
    pub(crate) fn may_close_cell(self, lines: &[u8]) -> bool {
        let is_odd_run = |run: &[u8]| run[0] == b'"' && run.len() % 2 == 1;
        memchr(b'"', lines).is_some()
            && (self.has_backslashes || lines.chunk_by(|a, b| a == b).any(is_odd_run))
    }

    /// Whether a quote at `at` has nothing but spaces before it in its cell.
    pub(crate) fn starts_cell(self, bytes: &[u8], at: usize) -> bool {
        let before = &bytes[..at];
        let last = before.iter().rfind(|&&byte| byte != b' ');
        last.is_none_or(|&byte| byte == self.delimiter || is_line_end(byte))
            || before.ends_with("\u{feff}".as_bytes())
    }

    /// Whether one line has the delimiters of a whole row. Quoted cells may hold further ones.
    pub(crate) fn is_row(self, line: &[u8]) -> bool {
        let cells = memchr_iter(self.delimiter, line).count() + 1;
        let may_have_more = self.delimiter != b'\t' && line.contains(&b'"');
        self.columns > 1 && (cells == self.columns || (may_have_more && cells > self.columns))
    }

    /// The end of the row that goes on at `at`, outside any quoted cell.
    pub(crate) fn row_end(self, bytes: &[u8], mut at: usize, extent: Extent) -> Option<usize> {
        loop {
            at += memchr3(b'\n', b'\r', b'"', &bytes[at..])?;
            match bytes[at] {
                b'"' if self.starts_cell(bytes, at) => {
                    let close = self.closing_quote(bytes, at);
                    let cell = &bytes[at..close.unwrap_or(bytes.len())];
                    if let Some(length) = memchr2(b'\n', b'\r', cell)
                        && self.is_stray(bytes, at + length, close, extent)?
                    {
                        return Some(past(bytes, at + length));
                    }
                    at = close?;
                }
                b'"' => at += 1,
                _ => return Some(past(bytes, at)),
            }
        }
    }

    /// Whether a quote that is still open at the line end `end` opens no cell after all. `close`
    /// follows any quote that would close it. `None` asks for more bytes.
    #[cold]
    fn is_stray(
        self,
        bytes: &[u8],
        end: usize,
        close: Option<usize>,
        extent: Extent,
    ) -> Option<bool> {
        let is_malformed =
            close.map_or(extent == Extent::Whole, |close| !self.ends_cell(bytes, close));
        if is_malformed == self.may_ignore_quotes {
            return Some(is_malformed);
        }
        let start = memrchr2(b'\n', b'\r', &bytes[..end]).map(|before| before + 1);
        let is_cut = start.is_none() && extent == Extent::Window;
        if !is_cut && !self.is_row(&bytes[start.unwrap_or(0)..end]) {
            return Some(false);
        }
        let mut next = past(bytes, end);
        while next < close.unwrap_or(bytes.len()) {
            let is_last = extent == Extent::Whole;
            let line = &bytes[next..line_end(bytes, next).or(is_last.then_some(bytes.len()))?];
            // With two columns, text that is indented by a tab would pass for a row.
            let is_indented = self.columns == 2 && line.starts_with(b"\t");
            if self.is_row(line) && !is_indented {
                return Some(true);
            }
            next += line.len();
        }
        // If nothing follows, its line is all that the row could be.
        (close.is_some() || is_malformed).then(|| bytes[end..].trim_ascii().is_empty())
    }
}
