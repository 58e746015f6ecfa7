//! Parses columns: one token a line, with the same number of cells on every line.

use super::comments::Comments;
use super::sample::is_document_mark;
use super::separator::slice;
use crate::io::sentence_column::SentenceColumn;
use crate::model::error::{Error, Result, counted, quoted};
use crate::model::records::layout::Separator;
use crate::model::records::sentence::{Sentence, Span, split_lines};

pub(super) const ROWS_HINT: &str = "; tables and LIBSVM rows go to `aitken train linear`";

/// How the lines of one file become the columns of a model's layout.
#[derive(Default)]
pub(super) struct ColumnParser {
    pub separator: Separator,
    /// Whether the file has spaces between its cells, and no tabs.
    pub uses_spaces: bool,
    /// The line that names the columns. Its repeats are skipped too.
    pub header: Option<String>,
    /// The number of the line that names a file's only column. Its repeats are tokens.
    pub lone_header: Option<u64>,
    /// The number of cells on a line of this file.
    pub count: usize,
    /// The file's columns of labels and of sentences, if it has them.
    pub label: Option<usize>,
    pub sentence: Option<usize>,
    /// For each column of the layout, its place in the file. This is empty if all are in place.
    pub places: Vec<Option<usize>>,
    pub comments: Comments,
}

impl ColumnParser {
    /// The byte that `predict` puts before a label.
    pub fn delimiter(&self) -> u8 {
        self.separator.delimiter().unwrap_or(if self.uses_spaces { b' ' } else { b'\t' })
    }

    pub fn sentence_column(&self) -> Option<SentenceColumn> {
        let is_table = self.separator.delimiter().is_some();
        let delimiter = if self.separator == Separator::Blanks { b' ' } else { self.delimiter() };
        self.sentence.map(|index| SentenceColumn { delimiter, is_table, index })
    }

    /// Finds the tokens in a sentence's text. A column that the file leaves out gets empty cells.
    pub fn parse(&self, sentence: &mut Sentence) -> Result<()> {
        let Sentence { text, cells, tokens, line: first_line, .. } = sentence;
        if is_document_mark(text.as_bytes()) {
            return Ok(());
        }
        let is_tabbed = !self.uses_spaces && self.separator == Separator::Either;
        let mut unquoted = String::new();
        for (number, (offset, line)) in (0..).zip(split_lines(text)) {
            let (first, place) = (cells.len(), *first_line + u64::from(number));
            if line.is_empty()
                || self.lone_header == Some(place)
                || self.header.as_deref() == Some(line)
                || (line.starts_with('#') && self.comments.is_comment(line, tokens.is_empty()))
            {
                continue;
            }
            // In tab-separated lines a trailing tab means an empty cell; spaces must not fill it.
            let has_gap = is_tabbed && line.trim_end_matches(' ').ends_with('\t');
            let separator = if has_gap { Separator::Tabs } else { self.separator };
            let split = separator.split(line, offset, cells, (text.len(), &mut unquoted));
            split.map_err(|error| error.at_line(place))?;
            if cells.len() - first != self.count && !self.fix_count(line, offset, cells, first) {
                let error = self.wrong_count(line, cells.len() - first, *first_line == 1);
                return Err(error.at_line(place));
            }
            if !self.places.is_empty() {
                for place in &self.places {
                    cells.push(place.map_or([0, 0], |at| cells[first + at]));
                }
                cells.drain(first..first + self.count);
            }
            tokens.push([first as u32, number]);
        }
        text.push_str(&unquoted);
        Ok(())
    }

    /// Handles the lines that are right with another number of cells, which start at `first`.
    #[cold]
    fn fix_count(&self, line: &str, offset: usize, cells: &mut Vec<Span>, first: usize) -> bool {
        let end = first + self.count;
        if cells.len() == first && self.count == 1 {
            // A line of spaces that has not ended the sentence is a token.
            cells.push([offset as u32, (offset + line.len()) as u32]);
        } else if cells.len() > end && cells[end..].iter().all(|[from, to]| from == to) {
            // A spreadsheet may pad a row with empty cells.
            cells.truncate(end);
        } else if let Some(label) = self.spaced_label(line).filter(|_| cells.len() > end) {
            cells.truncate(end - 1);
            cells.push(label.map(|at| at + offset as u32));
        }
        cells.len() == end
    }

    /// The label of a line such as `Oslo B-Place Name`. If its first word is a label in its own
    /// right and the whole is not, the line has a column too many.
    fn spaced_label(&self, line: &str) -> Option<Span> {
        let is_last = self.label.is_some_and(|label| label + 1 == self.count);
        let span = self.separator.spaced_label(line, self.count).filter(|_| is_last)?;
        let label = slice(line, span);
        let start = label.split(' ').next().unwrap_or_default();
        (self.comments.is_known(label) || !self.comments.is_known(start)).then_some(span)
    }

    #[cold]
    fn wrong_count(&self, line: &str, found: usize, is_first_sentence: bool) -> Error {
        let (line, found, count) = (quoted(line), counted(found, "column"), self.count);
        let advice = match self.separator.delimiter() {
            Some(_) => "put a cell in quotes if it holds the delimiter",
            None => "separate them with tabs if a cell holds a space",
        };
        let hint = if is_first_sentence { ROWS_HINT } else { "" };
        Error::data(format!("{line} has {found}, but the other lines have {count}"))
            .remedy(format!("give every token the same columns, and {advice}{hint}"))
    }
}
