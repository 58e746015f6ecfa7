//! The one typed batch that every format and every caller gives to a learner or a scorer.

use super::images::Images;
use super::rows::Rows;
use super::sentence::Sentence;
use crate::model::error::Error;

/// A sentence, with its error if it is malformed.
#[derive(Default)]
pub(crate) struct CheckedSentence {
    pub sentence: Sentence,
    pub error: Option<Error>,
}

/// Some parsed examples. A malformed one keeps its place, and holds its error.
#[derive(Clone, Copy)]
pub(crate) enum Examples<'a> {
    Rows(&'a Rows),
    Sentences(&'a [CheckedSentence]),
    Images(&'a Images),
}

impl<'a> Examples<'a> {
    pub fn len(self) -> usize {
        match self {
            Self::Rows(rows) => rows.len(),
            Self::Sentences(sentences) => sentences.len(),
            Self::Images(images) => images.len(),
        }
    }

    #[inline(always)]
    pub fn error(self, index: usize) -> Option<&'a Error> {
        match self {
            Self::Rows(rows) => rows.heads[index].error.as_ref(),
            Self::Sentences(sentences) => sentences[index].error.as_ref(),
            Self::Images(images) => images.errors[index].as_ref(),
        }
    }

    /// The index and the error of the first bad example.
    pub fn first_error(self) -> Option<(usize, Error)> {
        (0..self.len()).find_map(|at| Some((at, self.error(at)?.clone())))
    }

    /// The index that an example had in its block in memory, before any were left out.
    pub fn index_in_block(self, index: usize) -> usize {
        if let Self::Rows(rows) = self { rows.heads[index].at } else { index }
    }

    /// The number of records that the screen for wild values has left out.
    pub fn left_out(self) -> u64 {
        if let Self::Rows(rows) = self { rows.left_out } else { 0 }
    }

    /// The label of a row or an image.
    pub fn label(self, index: usize) -> &'a str {
        match self {
            Self::Rows(rows) => rows.row(index).label,
            Self::Images(images) => &images.labels[index],
            Self::Sentences(_) => "",
        }
    }

    /// The noun that messages use for a bad example.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Rows(_) => "row",
            Self::Sentences(_) => "sentence",
            Self::Images(_) => "faulty image",
        }
    }
}
