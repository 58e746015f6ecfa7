//! Splits the line of a token into cells, and detects what separates them.

use crate::io::rows::cells::{Dialect, Quotes};
use crate::model::error::Result;
use crate::model::metrics::{is_prefix_tag, is_tag};
use crate::model::records::layout::Separator;
use crate::model::records::sentence::Span;

impl Separator {
    /// Detects whether spaces, tabs or both separate the cells of these lines.
    pub(super) fn detect(lines: &[&str]) -> Self {
        let tabbed = || lines.iter().filter(|line| has_inner_tab(line));
        if tabbed().all(|line| Self::Tabs.count(line) == Self::Blanks.count(line)) {
            return Self::Either;
        }
        let (by_blanks, by_tabs) = (Self::Blanks.usual_count(lines), Self::Tabs.usual_count(lines));
        if by_blanks != by_tabs && by_blanks.1 >= by_tabs.1 { Self::Blanks } else { Self::Tabs }
    }

    /// The commonest number of cells, and how many lines have it. The earliest wins a tie.
    pub(super) fn usual_count(self, lines: &[&str]) -> (usize, usize) {
        let mut tally: Vec<(usize, usize)> = Vec::new();
        for count in lines.iter().map(|line| self.count(line)) {
            match tally.iter_mut().find(|entry| entry.0 == count) {
                Some(entry) => entry.1 += 1,
                None => tally.push((count, 1)),
            }
        }
        tally.into_iter().rev().max_by_key(|entry| entry.1).unwrap_or_default()
    }

    /// Like [`Self::usual_count`], but a last label may hold spaces.
    pub(super) fn usual_columns(self, lines: &[&str]) -> (usize, usize) {
        let usual = self.usual_count(lines);
        if usual.1 == lines.len() {
            return usual;
        }
        let ends_in_tag =
            |line: &&str| line.split_ascii_whitespace().next_back().is_some_and(is_tag);
        let columns =
            self.usual_count(&Vec::from_iter(lines.iter().copied().filter(ends_in_tag))).0;
        let fits = |line: &&&str| {
            self.count(line) == columns || self.spaced_label(line, columns).is_some()
        };
        let agreeing = lines.iter().filter(fits).count();
        if columns > 1 && agreeing > usual.1 { (columns, agreeing) } else { usual }
    }

    /// Where the label lies in a line such as `Oslo B-Place Name`, which has more words than the
    /// file has columns. The label must start as a tag does, so that no token is taken for one.
    pub(super) fn spaced_label(self, line: &str, columns: usize) -> Option<Span> {
        if self.delimiter().is_some() || columns < 2 {
            return None;
        }
        let mut spans = Vec::new();
        self.split_at_blanks(line.as_bytes(), 0, &mut spans);
        let words = spans.get(columns - 1..).filter(|words| words.len() > 1)?;
        let label = [words[0][0], words[words.len() - 1][1]];
        let is_one_label = is_prefix_tag(slice(line, words[0]))
            && !words[1..].iter().any(|&word| is_tag(slice(line, word)))
            && !slice(line, label).contains('\t');
        is_one_label.then_some(label)
    }

    /// The number of a line's cells, or 0 if a quote in it is not closed.
    pub(super) fn count(self, line: &str) -> usize {
        if let Some(dialect) = self.dialect() {
            return dialect.split(line, |_, _| Ok(())).unwrap_or(0);
        }
        let mut spans = Vec::new();
        self.split_at_blanks(line.as_bytes(), 0, &mut spans);
        spans.len()
    }

    /// The cells of a line, or none if a quote in it is not closed.
    pub(super) fn cells(self, line: &str) -> Vec<String> {
        let (mut spans, mut unquoted) = (Vec::new(), String::new());
        if self.split(line, 0, &mut spans, (line.len(), &mut unquoted)).is_err() {
            return Vec::new();
        }
        let text = [line, &unquoted].concat();
        spans.into_iter().map(|span| slice(&text, span).to_owned()).collect()
    }

    /// The cells of a line in a file of so many columns, if it has that many.
    pub(super) fn row(self, line: &str, columns: usize) -> Option<Vec<String>> {
        let mut cells = self.cells(line);
        if cells.len() != columns {
            let label = slice(line, self.spaced_label(line, columns)?);
            cells.truncate(columns - 1);
            cells.push(label.to_owned());
        }
        Some(cells)
    }

    fn dialect(self) -> Option<Dialect> {
        let quotes = if self == Self::Tsv { Quotes::Either } else { Quotes::Quote };
        self.delimiter().map(|delimiter| Dialect { delimiter, quotes, columns: 0 })
    }

    /// Adds the spans of the cells of a line that starts at `offset` in its sentence. A cell that
    /// differs from how it is written is added to `unquoted`, which will follow at `end`.
    #[inline]
    pub(super) fn split(
        self,
        line: &str,
        offset: usize,
        cells: &mut Vec<Span>,
        (end, unquoted): (usize, &mut String),
    ) -> Result<()> {
        let Some(dialect) = self.dialect() else {
            self.split_at_blanks(line.as_bytes(), offset, cells);
            return Ok(());
        };
        let add = |_, cell: &str| {
            let within = cell.as_ptr().addr().wrapping_sub(line.as_ptr().addr());
            let start = if within < line.len() { offset + within } else { end + unquoted.len() };
            if within >= line.len() {
                unquoted.push_str(cell);
            }
            cells.push([start as u32, (start + cell.len()) as u32]);
            Ok(())
        };
        dialect.split(line, add).map(drop)
    }

    #[inline]
    fn split_at_blanks(self, line: &[u8], offset: usize, cells: &mut Vec<Span>) {
        let before = cells.len();
        let (mut start, mut spaces, mut tabs) = (0, false, false);
        let mut push = |start: usize, end: usize| {
            if start < end {
                cells.push([(offset + start) as u32, (offset + end) as u32]);
            }
        };
        for (at, &byte) in line.iter().enumerate() {
            if byte == b' ' || byte == b'\t' {
                (spaces, tabs) = (spaces | (byte == b' '), tabs | (byte == b'\t'));
                push(start, at);
                start = at + 1;
            }
        }
        push(start, line.len());
        let inner_tab = || tabs && line.trim_ascii_end().contains(&b'\t');
        if spaces && (self == Self::Tabs || (self == Self::Either && inner_tab())) {
            cells.truncate(before);
            split_at_tabs(line.trim_ascii_end(), offset, cells);
        }
    }
}

pub(super) fn slice(text: &str, [start, end]: Span) -> &str {
    &text[start as usize..end as usize]
}

/// Whether a tab stands between other text.
pub(super) fn has_inner_tab(line: &str) -> bool {
    line.trim_matches([' ', '\t']).contains('\t')
}

/// Spaces around a cell are dropped, unless they are the whole cell.
fn split_at_tabs(line: &[u8], mut offset: usize, cells: &mut Vec<Span>) {
    for cell in line.split(|&byte| byte == b'\t') {
        let lead = cell.iter().position(|&byte| byte != b' ').unwrap_or(0);
        let end = cell.iter().rposition(|&byte| byte != b' ').map_or(cell.len(), |last| last + 1);
        if lead < end {
            cells.push([(offset + lead) as u32, (offset + end) as u32]);
        }
        offset += cell.len() + 1;
    }
}
