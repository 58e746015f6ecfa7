//! How a table separates its cells, and how that is detected from its first lines.

use std::borrow::Cow;
use std::cmp::Ordering;

use memchr::{memchr_iter, memchr2, memmem};

use crate::io::breaks::{Breaks, records};
use crate::io::grid::Grid;
use crate::io::sentence_column::is_empty_row;
use crate::model::error::{Error, Result, quoted};
use crate::model::options::RowFormat;

/// The delimiter is detected from this many rows.
const SAMPLE_ROWS: usize = 200;

/// Bars are the delimiter only if they cut this many of those rows evenly.
const EVEN_ROWS: usize = SAMPLE_ROWS * 9 / 10;

/// A header is looked for under this many rows of a title.
const TITLE_ROWS: usize = 50;

#[derive(Clone, Copy)]
pub(crate) struct Dialect {
    /// The cell separator. A space stands for any run of blanks.
    pub delimiter: u8,
    pub quotes: Quotes,
    /// How many cells a row has, or 0 if that is not known yet.
    pub columns: usize,
}

/// What a double quote at the start of a cell means. Many TSV files hold quotes as plain text.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Quotes {
    Text,
    /// A quote opens a quoted cell.
    Quote,
    /// A quote opens a quoted cell, unless that would be malformed or would swallow other cells.
    Either,
    /// A quote opens a quoted cell, in which a backslash escapes a quote or a backslash.
    Backslash,
}

impl Dialect {
    /// The dialect with this delimiter that suits the first rows.
    pub fn with(delimiter: u8, text: &[u8]) -> Self {
        let quoted = Self { delimiter, quotes: Quotes::Quote, columns: 0 };
        let quoted = Self { columns: quoted.usual_count(text).0, ..quoted };
        if let Some(escaped) = quoted.with_backslashes(text) {
            return escaped;
        } else if !delimiter.is_ascii_whitespace() {
            return quoted;
        }
        if quoted.rows(text).take(SAMPLE_ROWS).any(|row| row.is_err()) {
            return Self { quotes: Quotes::Text, ..quoted };
        }
        // Only a program that quotes its cells doubles a quote, or writes a line that is no row.
        let either = Self { quotes: Quotes::Either, ..quoted };
        let needs_quotes = |record: &[u8]| {
            record.windows(2).any(|pair| pair == b"\"\"") || memchr2(b'\n', b'\r', record).is_some()
        };
        let mut sample = records(text, either.breaks()).take(SAMPLE_ROWS);
        if delimiter == b' ' || sample.any(|record| needs_quotes(&text[record])) {
            quoted
        } else {
            either
        }
    }

    /// This dialect with backslashes as escapes, if the text shows that it has them. A cell may also
    /// just end in a backslash, as a Windows path does.
    fn with_backslashes(self, text: &[u8]) -> Option<Self> {
        memmem::find(text, br#"\""#)?;
        let escaped = Self { quotes: Quotes::Backslash, ..self };
        let escaped = Self { columns: escaped.usual_count(text).0, ..escaped };
        let closes = |dialect: Self, at: usize| {
            let grid = dialect.grid();
            grid.closing_quote(text, at).is_some_and(|close| grid.ends_cell(text, close))
        };
        let needs_escapes = |at: usize| {
            self.grid().starts_cell(text, at) && closes(escaped, at) && !closes(self, at)
        };
        let is_better = match escaped.usual_count(text).1.cmp(&self.usual_count(text).1) {
            Ordering::Equal => memchr_iter(b'"', text).any(needs_escapes),
            order => order.is_gt(),
        };
        let has_plain_quotes = || escaped.rows(text).take(SAMPLE_ROWS).any(|row| row.is_err());
        (is_better && !(self.delimiter.is_ascii_whitespace() && has_plain_quotes()))
            .then_some(escaped)
    }

    /// The dialect that cuts these rows most evenly. `format` is the user's choice, if any.
    pub fn detect(text: &[u8], format: Option<RowFormat>) -> Self {
        // In a tie the later delimiter wins. Commas between digits may be decimal marks.
        let is_digit = |at: usize| text.get(at).is_some_and(u8::is_ascii_digit);
        let is_mark = |at: usize| is_digit(at.wrapping_sub(1)) && is_digit(at + 1);
        let body = records(text, Breaks::Lines).nth(1).map_or(0, |second| second.start);
        let mut commas = memchr_iter(b',', text).skip_while(|&at| at < body);
        let all = if commas.all(is_mark) { b" ,|;\t" } else { b" |;,\t" };
        let delimiters = match format {
            Some(RowFormat::Tsv) => &all[4..],
            Some(_) => &all[1..4],
            None => all,
        };
        let dialect = |&delimiter: &u8| Self::with(delimiter, text);
        // Blanks come last, since the cells of other tables hold them too.
        let evenness = |dialect: &Self| {
            let (cells, rows) = dialect.usual_count(text);
            let is_parted = |row: Vec<String>| row.iter().skip(1).any(|cell| !cell.is_empty());
            let sample = || dialect.rows(text).take(SAMPLE_ROWS);
            // A wrong dialect sees more rows, where quoted cells hold line ends.
            let share = rows * SAMPLE_ROWS / sample().count().max(1);
            // Bars also separate the items of a list within one cell.
            let is_likely = dialect.delimiter != b'|' || share >= EVEN_ROWS;
            (
                cells > 1 && is_likely && sample().flatten().any(is_parted),
                dialect.delimiter != b' ',
                share,
            )
        };
        delimiters.iter().map(dialect).max_by_key(evenness).expect("there is a delimiter")
    }

    /// The commonest number of cells, and how many of the first rows have it.
    pub fn usual_count(self, text: &[u8]) -> (usize, usize) {
        let rows = self.rows(text).take(SAMPLE_ROWS);
        let counts: Vec<usize> = rows.flatten().map(|row| row.len()).collect();
        let tally =
            |&count: &usize| (count, counts.iter().filter(|&&other| other == count).count());
        let tallies = counts.iter().rev().map(tally);
        tallies.max_by_key(|&(cells, rows)| (rows, cells > 1)).unwrap_or_default()
    }

    /// How many rows come before the first that is mostly filled. They are a title, if that is a header.
    pub fn title_rows(self, text: &[u8]) -> usize {
        let count = self.usual_count(text).0;
        let is_full = |row: Vec<String>| {
            row.len() == count && 2 * row.iter().filter(|cell| !cell.is_empty()).count() > count
        };
        self.rows(text).take(TITLE_ROWS).position(|row| row.is_ok_and(is_full)).unwrap_or(0)
    }

    /// Whether a row has delimiters and nothing else, as a spreadsheet's empty one has.
    #[inline]
    pub fn is_empty(self, record: &[u8]) -> bool {
        is_empty_row(record, self.delimiter)
    }

    /// A row without the empty cells past `count` that tabs at the end of its line have made.
    pub fn unpadded(self, mut row: Vec<String>, count: usize) -> Vec<String> {
        if self.delimiter == b'\t' && row.iter().skip(count).all(String::is_empty) {
            row.truncate(count);
        }
        row
    }

    pub fn grid(self) -> Grid {
        let Self { delimiter, quotes, columns } = self;
        let (may_ignore_quotes, has_backslashes) =
            (quotes == Quotes::Either, quotes == Quotes::Backslash);
        Grid { delimiter, columns, may_ignore_quotes, has_backslashes }
    }

    pub fn breaks(self) -> Breaks {
        let has_line_ends = self.quotes != Quotes::Text && self.delimiter != b' ';
        if has_line_ends { Breaks::Rows(self.grid()) } else { Breaks::Lines }
    }

    /// The cells of each row of some text.
    pub fn rows(self, text: &[u8]) -> impl Iterator<Item = Result<Vec<String>>> {
        records(text, self.breaks()).map(move |record| {
            let (record, mut cells) = (String::from_utf8_lossy(&text[record]), Vec::new());
            self.split(&record, |_, cell| {
                cells.push(cell.to_owned());
                Ok(())
            })?;
            Ok(cells)
        })
    }

    /// Calls `visit` with the number and text of each cell, and returns their count. Spaces around
    /// a cell are dropped.
    #[inline(always)]
    pub fn split(
        self,
        record: &str,
        mut visit: impl FnMut(usize, &str) -> Result<()>,
    ) -> Result<usize> {
        let record = match self.delimiter {
            b' ' => record.trim_ascii(),
            b'\t' => record,
            _ => record.trim_ascii_end(),
        };
        let (bytes, mut at) = (record.as_bytes(), 0);
        let skip_spaces = |at: usize| at + bytes[at..].iter().take_while(|&&b| b == b' ').count();
        for index in 0.. {
            at = skip_spaces(at);
            let is_quoted = self.quotes != Quotes::Text && bytes.get(at) == Some(&b'"');
            if is_quoted && let Some((cell, end)) = self.quoted_cell(record, at)? {
                at = end;
                visit(index, &cell)?;
            } else {
                let rest = &bytes[at..];
                let length = memchr::memchr(self.delimiter, rest).unwrap_or(rest.len());
                visit(index, record[at..at + length].trim_ascii_end())?;
                at += length;
            }
            if at == bytes.len() {
                return Ok(index + 1);
            }
            at += 1;
        }
        unreachable!("a record has an end")
    }

    /// The cells of a record with the blanks around them, and without only their quoting. In a
    /// malformed record, a quote that is not closed is plain text.
    pub fn verbatim(self, record: &str) -> Vec<String> {
        let record = if self.delimiter == b' ' { record.trim_ascii() } else { record };
        let (mut cells, mut at) = (Vec::new(), 0);
        while at <= record.len() {
            let start = record.len() - record[at..].trim_start_matches(' ').len();
            let is_quoted = self.quotes != Quotes::Text && record[start..].starts_with('"');
            let quoted =
                is_quoted.then(|| self.quoted_cell(record, start).ok()).flatten().flatten();
            let (cell, end) = if let Some((text, end)) = quoted {
                let whole = record[start..end].trim_ascii_end();
                let inner = &whole[1..whole.len() - 1];
                let first = inner.len() - inner.trim_ascii_start().len();
                let last = first + inner.trim_ascii().len();
                ([&inner[..first], &text, &inner[last..]].concat(), end)
            } else {
                let from = if self.delimiter == b' ' { start } else { at };
                let cell =
                    record[from..].split(char::from(self.delimiter)).next().unwrap_or_default();
                (cell.to_owned(), from + cell.len())
            };
            cells.push(cell);
            at = end + 1;
        }
        cells
    }

    /// For a cell that starts with a quote at `at`: its text, and its end. `None` if the quote is
    /// plain text.
    #[inline(always)]
    fn quoted_cell(self, record: &str, at: usize) -> Result<Option<(Cow<'_, str>, usize)>> {
        let bytes = record.as_bytes();
        let ends = self.grid().closing_quote(bytes, at).and_then(|close| {
            let spaces = bytes[close..].iter().take_while(|&&byte| byte == b' ').count();
            let end = if self.delimiter == b' ' { close } else { close + spaces };
            bytes.get(end).is_none_or(|&byte| byte == self.delimiter).then_some((close, end))
        });
        let Some((close, end)) = ends else { return self.unclosed_cell(record, at) };
        let cell = record[at + 1..close - 1].trim_ascii();
        let joins_cells =
            || bytes[at..close].contains(&self.delimiter) && self.grid().is_row(bytes);
        let cell = match self.quotes {
            Quotes::Either if joins_cells() => return Ok(None),
            Quotes::Backslash if cell.contains(['"', '\\']) => unescaped(cell).into(),
            _ if cell.contains('"') => cell.replace("\"\"", "\"").into(),
            _ => cell.into(),
        };
        Ok(Some((cell, end)))
    }

    #[inline(never)]
    fn unclosed_cell(self, record: &str, at: usize) -> Result<Option<(Cow<'_, str>, usize)>> {
        match self.quotes {
            Quotes::Text | Quotes::Either => Ok(None),
            // The first escaped quote of a file may come after the rows that showed its dialect.
            Quotes::Quote => Self { quotes: Quotes::Backslash, ..self }.quoted_cell(record, at),
            Quotes::Backslash => Err(bad_quote(&record[at..])),
        }
    }
}

/// The text of a quoted cell in which a backslash escapes a quote or a backslash.
fn unescaped(cell: &str) -> String {
    let (mut characters, mut text) = (cell.chars().peekable(), String::with_capacity(cell.len()));
    while let Some(first) = characters.next() {
        let escaped =
            characters.next_if(|&next| matches!([first, next], ['\\' | '"', '"'] | ['\\', '\\']));
        text.push(escaped.unwrap_or(first));
    }
    text
}

#[cold]
fn bad_quote(cell: &str) -> Error {
    Error::data(format!("the quoted cell {} is not closed where it ends", quoted(cell)))
        .remedy("put the whole cell in quotes, and write a quote within it as two")
}
