//! One sentence: the user's own lines, and the cells found in them.

use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

use crate::tape::Tape;

/// Where a cell lies in [`Sentence::text`].
pub(super) type Span = [u32; 2];

/// A run of lines up to a blank one. It may have no tokens, so that `predict` can echo comments,
/// document marks and further blank lines.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sentence {
    /// The lines, each ending in LF; then any cells that differ from how they were written.
    pub(super) text: String,
    pub(super) raw_len: usize,
    pub(super) cells: Vec<Span>,
    /// For each token, its first cell and its line within the sentence.
    pub(super) tokens: Vec<[u32; 2]>,
    /// Each cell's value, in the format that has them.
    pub(super) values: Vec<f32>,
    /// The number of its first line.
    pub line: u64,
    /// Whether a blank line follows.
    pub closed: bool,
    /// Whether its last line is the last of its file, and has no line end.
    pub(super) is_unended: bool,
    pub weight: f32,
    /// What its file puts between columns: a space or a tab.
    pub separator: u8,
}

impl Sentence {
    /// The number of tokens.
    #[inline]
    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    #[inline]
    fn slice(&self, [start, end]: Span) -> &str {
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
        let spans = self.cells.len() + self.tokens.len();
        size_of::<Self>() + self.text.len() + 8 * spans + 4 * self.values.len() + 96
    }

    /// What training needs of it.
    pub fn keep(&mut self, tape: &mut Tape, columns: usize) {
        let mut text = std::mem::take(&mut self.text).into_bytes();
        tape.list(&mut text);
        self.text = String::from_utf8(text).unwrap_or_default();
        tape.list(&mut self.cells);
        tape.list(&mut self.tokens);
        tape.list(&mut self.values);
        tape.value(&mut self.weight);
        let is_text = |&[start, end]: &Span| self.text.get(start as usize..end as usize).is_some();
        let firsts = || self.tokens.iter().map(|token| token[0] as usize);
        tape.require(self.cells.iter().all(is_text) && firsts().is_sorted());
        tape.require(firsts().all(|first| first + columns <= self.cells.len()));
        tape.require(columns > 1 || self.values.len() == self.cells.len());
    }

    /// Brings every cell to NFC, and leaves the lines as they are.
    pub(super) fn normalize(&mut self) {
        if self.text.is_ascii() {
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
    pub(super) fn append(&mut self, cell: &str) -> Span {
        let start = self.text.len() as u32;
        self.text.push_str(cell);
        [start, self.text.len() as u32]
    }
}

/// Each LF-ended line, with its offset.
#[inline]
pub(super) fn split_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', text.as_bytes()).map(move |end| {
        let start = std::mem::replace(&mut start, end + 1);
        (start, &text[start..end])
    })
}
