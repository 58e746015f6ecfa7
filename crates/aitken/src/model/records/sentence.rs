//! One sentence: the user's own lines, and the cells found in them.

use std::ops::Range;

use unicode_normalization::{IsNormalized, is_nfc_quick};

use crate::model::state_stream::StateStream;
use crate::model::unicode::UnicodeNormalization;

/// Where a cell lies in [`Sentence::text`].
pub(crate) type Span = [u32; 2];

/// How a sentence was written.
#[derive(Clone, Debug, Default)]
pub(crate) enum Form {
    /// One token a line.
    #[default]
    Lines,
    /// A list of tokens in one record.
    List,
    /// Raw text, which stands in [`Sentence::text`] in place of the lines.
    Text(Box<Passage>),
}

/// Where the tokens and any true spans lie in a raw text.
#[derive(Clone, Debug, Default)]
pub(crate) struct Passage {
    pub tokens: Vec<Span>,
    /// The spans as they were given, in ascending order. They may cut tokens, and overlap.
    pub spans: Vec<Annotation>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Annotation {
    pub bytes: Span,
    pub label: Span,
}

impl Passage {
    /// The tokens that some bytes of the text touch.
    pub fn tokens_of(&self, bytes: &Range<usize>) -> Range<usize> {
        let first = self.tokens.partition_point(|place| place[1] as usize <= bytes.start);
        first..self.tokens.partition_point(|place| (place[0] as usize) < bytes.end)
    }

    /// The bytes from the start of the first of some tokens to the end of the last.
    #[inline]
    pub fn bytes_of(&self, tokens: &Range<usize>) -> Range<usize> {
        self.tokens[tokens.start][0] as usize..self.tokens[tokens.end - 1][1] as usize
    }
}

/// A run of lines up to a blank one. It may have no tokens, so that `predict` can echo comments,
/// document marks and further blank lines.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sentence {
    /// The lines, each ending in LF; then any cells that differ from how they were written.
    pub(crate) text: String,
    pub(crate) raw_len: usize,
    pub(crate) cells: Vec<Span>,
    /// For each token, its first cell and its line within the sentence.
    pub(crate) tokens: Vec<[u32; 2]>,
    /// Each cell's value, in the format that has them.
    pub(crate) values: Vec<f32>,
    /// The number of the sentence's first line.
    pub line: u64,
    /// Whether a blank line follows.
    pub closed: bool,
    /// Whether the sentence's last line ends the file without a line end.
    pub(crate) is_unended: bool,
    pub weight: f32,
    /// The file's column separator: a space or a tab.
    pub separator: u8,
    pub form: Form,
}

impl Sentence {
    /// The number of tokens.
    #[inline]
    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    /// Clears the sentence for a record, which may have a raw text.
    pub fn start_record(&mut self, text: &str) {
        text.clone_into(&mut self.text);
        self.cells.clear();
        self.tokens.clear();
        self.values.clear();
        (self.raw_len, self.weight, self.form) = (text.len(), 1.0, Form::List);
        (self.closed, self.is_unended) = (false, false);
    }

    /// The raw text and the places in it, if the sentence has come from one.
    #[inline]
    pub fn passage(&self) -> Option<(&str, &Passage)> {
        let Form::Text(passage) = &self.form else { return None };
        Some((&self.text[..self.raw_len], passage))
    }

    #[inline]
    pub fn slice(&self, [start, end]: Span) -> &str {
        &self.text[start as usize..end as usize]
    }

    #[inline]
    pub fn cell(&self, token: usize, column: usize) -> &str {
        self.slice(self.cells[self.tokens[token][0] as usize + column])
    }

    /// The cells after a token's first, with their values.
    #[inline]
    pub fn attributes(&self, token: usize) -> impl Iterator<Item = (&str, f32)> {
        let end = self.tokens.get(token + 1).map_or(self.cells.len(), |next| next[0] as usize);
        (self.tokens[token][0] as usize + 1..end)
            .map(|at| (self.slice(self.cells[at]), self.values[at]))
    }

    /// The number of a token's line in its file.
    pub fn line_of(&self, token: usize) -> u64 {
        self.line + u64::from(self.tokens[token][1])
    }

    /// The lines as they were written, each with its token if it is one.
    pub fn lines(&self) -> impl Iterator<Item = (&str, Option<usize>)> {
        let mut next = 0;
        (0..).zip(split_lines(&self.text[..self.raw_len])).map(move |(number, (_, line))| {
            let is_token = self.tokens.get(next).is_some_and(|token| token[1] == number);
            next += usize::from(is_token);
            (line, is_token.then(|| next - 1))
        })
    }

    /// The memory that a clone takes, with the allocator's overhead.
    pub fn bytes(&self) -> usize {
        let places = self.passage().map_or(0, |(_, own)| own.tokens.len() + 2 * own.spans.len());
        let spans = self.cells.len() + self.tokens.len() + places;
        size_of::<Self>() + self.text.len() + 8 * spans + 4 * self.values.len() + 96
    }

    /// Saves or loads the parts of the sentence that training needs.
    pub fn save_or_load(&mut self, stream: &mut StateStream, columns: usize) {
        let mut text = std::mem::take(&mut self.text).into_bytes();
        stream.list(&mut text);
        self.text = String::from_utf8(text).unwrap_or_default();
        stream.list(&mut self.cells);
        stream.list(&mut self.tokens);
        stream.list(&mut self.values);
        stream.value(&mut self.weight);
        let is_text = |&[start, end]: &Span| self.text.get(start as usize..end as usize).is_some();
        let firsts = || self.tokens.iter().map(|token| token[0] as usize);
        stream.require(self.cells.iter().all(is_text) && firsts().is_sorted());
        stream.require(firsts().all(|first| first + columns <= self.cells.len()));
        stream.require(columns > 1 || self.values.len() == self.cells.len());
    }

    pub(crate) fn copy_tokens_from(&mut self, other: &Self) {
        self.text.clone_from(&other.text);
        self.cells.clone_from(&other.cells);
        self.tokens.clone_from(&other.tokens);
        self.values.clone_from(&other.values);
        self.form = Form::Lines;
    }

    /// Normalises every cell to NFC, and leaves the original lines unchanged.
    pub(crate) fn normalize(&mut self) {
        if self.text.is_ascii() || is_nfc_quick(self.text.chars()) == IsNormalized::Yes {
            return;
        }
        for at in 0..self.cells.len() {
            let cell = self.slice(self.cells[at]);
            if !cell.is_ascii() && is_nfc_quick(cell.chars()) != IsNormalized::Yes {
                let composed: String = cell.nfc().collect();
                self.cells[at] = self.append(&composed);
            }
        }
    }

    /// Stores the text of a cell that differs from how it was written.
    pub(crate) fn append(&mut self, cell: &str) -> Span {
        let start = self.text.len() as u32;
        self.text.push_str(cell);
        [start, self.text.len() as u32]
    }
}

/// Each LF-ended line, with its offset.
#[inline]
pub(crate) fn split_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', text.as_bytes()).map(move |end| {
        let start = std::mem::replace(&mut start, end + 1);
        (start, &text[start..end])
    })
}
