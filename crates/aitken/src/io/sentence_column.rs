//! Finds where sentences start in a file that numbers them in a column.
//!
//! A sentence starts at a line whose cell is neither empty nor that of the sentence so far. So the
//! number may stand on every line, or only on the first, as in this table:
//!
//! ```text
//! Sentence: 1,Ada,B-PER
//! ,wrote,O
//! Sentence: 2,London,B-LOC
//! ```

use memchr::memchr;

use super::grid::Grid;
use super::line_ends::line_end;

/// Whether a line has nothing but this delimiter and blanks, as a spreadsheet's empty row has.
#[inline]
pub(crate) fn is_empty_row(line: &[u8], delimiter: u8) -> bool {
    let mut cells = line.split(|&byte| byte == delimiter);
    cells.all(|cell| matches!(cell.trim_ascii(), b"" | b"\"\""))
}

/// Where a line has its sentence's number or name.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SentenceColumn {
    /// The byte between cells. A space stands for any run of blanks.
    pub delimiter: u8,
    /// Whether the file is a table. Its cells may be quoted, and its blank lines end no sentence.
    pub is_table: bool,
    pub index: usize,
}

impl SentenceColumn {
    /// The line's cell in this column, without blanks and quotes. It is empty if the line has none.
    pub fn id(self, line: &[u8]) -> &[u8] {
        if self.delimiter == b' ' {
            let mut cells = line.split(u8::is_ascii_whitespace).filter(|cell| !cell.is_empty());
            return cells.nth(self.index).unwrap_or_default();
        }
        let mut rest = line;
        for _ in 0..self.index {
            rest = rest.get(self.cell_end(rest) + 1..).unwrap_or_default();
        }
        match rest[..self.cell_end(rest)].trim_ascii() {
            [b'"', inner @ .., b'"'] | inner => inner,
        }
    }

    fn cell_end(self, cells: &[u8]) -> usize {
        let start = cells.iter().take_while(|&&byte| byte == b' ').count();
        let is_quoted = self.is_table && self.delimiter != b'\t' && cells.get(start) == Some(&b'"');
        let grid = Grid {
            delimiter: self.delimiter,
            columns: 0,
            may_ignore_quotes: false,
            has_backslashes: false,
        };
        let from = is_quoted.then(|| grid.closing_quote(cells, start)).flatten().unwrap_or(0);
        memchr(self.delimiter, &cells[from..]).map_or(cells.len(), |length| from + length)
    }

    /// The end of the sentence that has a line at `from`, if the bytes reach that far.
    pub fn sentence_end(self, bytes: &[u8], from: usize) -> Option<usize> {
        let mut first = from..line_end(bytes, from)?;
        while self.is_table && is_empty_row(&bytes[first.clone()], self.delimiter) {
            first = first.end..line_end(bytes, first.end)?;
        }
        let (mut start, own) = (first.end, self.id(&bytes[first]));
        loop {
            let end = line_end(bytes, start)?;
            let (line, id) = (&bytes[start..end], self.id(&bytes[start..end]));
            if !self.is_table && line.trim_ascii().is_empty() {
                return Some(end);
            } else if !id.is_empty() && id != own {
                return Some(start);
            }
            start = end;
        }
    }
}
