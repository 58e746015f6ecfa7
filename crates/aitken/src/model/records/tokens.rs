//! A sentence that a program passes in memory.

use super::layout::{Layout, NO_LABEL, Separator};
use super::sentence::Sentence;
use crate::model::error::{Error, Result, counted};
use crate::model::options::Format;

/// A sentence under construction. Its tokens all have attributes, or all have columns.
#[derive(Clone, Default)]
pub struct Tokens {
    /// The sentence so far. Each token's first cell is its label.
    pub(crate) sentence: Sentence,
    has_columns: bool,
}

impl Tokens {
    /// Longer text would not fit the offsets of the cells.
    pub const MAX_BYTES: usize = 1 << 30;

    /// Values of attributes beyond this would overflow the scores, which are 32-bit.
    pub const MAX_VALUE: f32 = 1e12;

    /// The label of a token that has not been annotated.
    pub const UNKNOWN_LABEL: &str = NO_LABEL;

    /// Clears the tokens, to start the sentence with this index in the data, from 0.
    pub fn reset(&mut self, number: usize, weight: f32) {
        let Sentence { text, cells, tokens, values, .. } = &mut self.sentence;
        text.clear();
        cells.clear();
        tokens.clear();
        values.clear();
        (self.sentence.line, self.sentence.weight, self.has_columns) =
            (number as u64, weight, false);
    }

    /// Copies the tokens of `other`, and keeps this sentence's index and weight.
    pub fn copy_from(&mut self, other: &Self) {
        self.sentence.copy_tokens_from(&other.sentence);
        self.has_columns = other.has_columns;
    }

    /// Gives a token another label.
    pub fn relabel(&mut self, token: usize, label: &str) {
        let cell = self.sentence.tokens[token][0] as usize;
        self.sentence.cells[cell] = self.sentence.append(label);
    }

    /// Starts a token. Outside training, the label is not read.
    #[inline]
    pub fn token(&mut self, label: &str) {
        self.sentence.tokens.push([self.sentence.cells.len() as u32, 0]);
        self.attribute(&[label], 1.0);
    }

    /// Gives the last token the attribute whose name is these parts, joined.
    #[inline]
    pub fn attribute(&mut self, parts: &[&str], value: f32) {
        let Sentence { text, cells, values, .. } = &mut self.sentence;
        let start = text.len() as u32;
        parts.iter().for_each(|part| text.push_str(part));
        cells.push([start, text.len() as u32]);
        values.push(value);
    }

    /// Gives the last token a further column. The first holds its word.
    pub fn column(&mut self, text: &str) {
        self.has_columns = true;
        self.attribute(&[text], 1.0);
    }

    /// Ends each name and label at any NUL in it, as a program in C would.
    pub fn cut_at_nul(&mut self) {
        let Sentence { text, cells, .. } = &mut self.sentence;
        if memchr::memchr(0, text.as_bytes()).is_some() {
            for [start, end] in cells {
                let cut = text[*start as usize..*end as usize].find('\0');
                *end = cut.map_or(*end, |cut| *start + cut as u32);
            }
        }
    }

    /// A token's attributes, with their values.
    pub fn attributes(&self, token: usize) -> impl Iterator<Item = (&str, f32)> {
        self.sentence.attributes(token)
    }

    /// The number of tokens.
    pub fn count(&self) -> usize {
        self.sentence.len()
    }

    /// The length of the sentence's text, in bytes.
    pub fn bytes(&self) -> usize {
        self.sentence.text.len()
    }

    /// The layout of training data that starts with this sentence, which has a token.
    pub(crate) fn layout(&self) -> Layout {
        let inputs = self.sentence.attributes(0).count();
        let (format, label) =
            if self.has_columns { (Format::Columns, inputs) } else { (Format::Crfsuite, 0) };
        let separator = if self.has_columns { Separator::default() } else { Separator::Tabs };
        Layout::new(format, label + 1, label, separator)
    }

    /// The first column of each token, if the tokens have columns.
    pub(crate) fn words(&self) -> impl Iterator<Item = &str> {
        (0..self.count()).filter(|_| self.has_columns).map(|token| self.sentence.cell(token, 1))
    }

    pub(crate) fn labels(&self) -> impl Iterator<Item = &str> {
        (0..self.count()).map(|token| self.sentence.cell(token, 0))
    }

    /// Overwrites `out` with the sentence, whose cells lie where a file of this layout has them.
    pub(crate) fn arrange(
        &self,
        layout: &Layout,
        normalize: bool,
        out: &mut Sentence,
    ) -> Result<()> {
        out.copy_tokens_from(&self.sentence);
        out.weight = self.sentence.weight;
        if self.count() > 0 && self.has_columns == (layout.format == Format::Crfsuite) {
            return Err(match self.has_columns {
                true => Error::data("these tokens are words, but the model reads attributes")
                    .remedy("give each token as a dict or a list of features, as in training"),
                false => Error::data("these tokens are attributes, but the model reads words")
                    .remedy("give each token as a string or a tuple of strings, as in training"),
            });
        }
        if self.has_columns {
            Self::arrange_columns(out, layout)?;
        }
        if normalize {
            out.normalize();
        }
        Ok(())
    }

    /// A token has all columns but the label, in their order, or else only the inputs, word first.
    fn arrange_columns(sentence: &mut Sentence, layout: &Layout) -> Result<()> {
        let (blank, inputs) = (sentence.append("_"), layout.inputs());
        let Sentence { cells, tokens, .. } = sentence;
        let mut arranged = Vec::with_capacity(tokens.len() * layout.columns);
        for token in 0..tokens.len() {
            let end = tokens.get(token + 1).map_or(cells.len(), |next| next[0] as usize);
            let (own, start) = (&cells[tokens[token][0] as usize..end], arranged.len());
            if own.len() == layout.columns || (layout.is_ragged && own.len() > layout.columns) {
                arranged.extend_from_slice(&own[..layout.columns]);
                arranged[start..=start + layout.label].rotate_left(1);
            } else if own.len() == inputs.len() + 1 {
                arranged.resize(start + layout.columns, blank);
                for (column, &cell) in std::iter::once(&layout.label).chain(&inputs).zip(own) {
                    arranged[start + column] = cell;
                }
            } else {
                let (found, wanted) = (counted(own.len() - 1, "column"), inputs.len());
                return Err(Error::data(format!("token {token} has {found}, not {wanted}"))
                    .remedy("give every token the same columns, and leave its label out"));
            }
            tokens[token][0] = start as u32;
        }
        *cells = arranged;
        Ok(())
    }
}
