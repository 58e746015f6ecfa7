//! Scores of predictions against the truth.

mod sequences;
mod tags;

use std::collections::BTreeMap;

pub(crate) use sequences::SequenceScorer;
use serde::Serialize;
pub(crate) use tags::{SpanTag, joins};

/// Precision, recall and F1, as fractions. One that is undefined is 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Scores {
    /// The share of predictions that are right.
    pub precision: f64,
    /// The share of the truth that was found.
    pub recall: f64,
    /// The harmonic mean of the two.
    pub f1: f64,
    /// How many spans or tokens the truth has.
    pub support: u64,
}

/// How well a model labels some data.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// Sentences scored.
    pub examples: u64,
    /// Tokens scored.
    pub tokens: u64,
    /// The share of tokens whose label is right.
    pub accuracy: f64,
    /// Whether the tags mark spans, so that the scores below count spans and not tokens.
    pub spans: bool,
    /// Over all spans together, or else the mean over the labels.
    #[serde(flatten)]
    pub overall: Scores,
    /// For each type of span, or else for each label.
    pub labels: BTreeMap<String, Scores>,
    /// Token counts, by true label and then by predicted label.
    pub confusion: BTreeMap<String, BTreeMap<String, u64>>,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    right: u64,
    predicted: u64,
    actual: u64,
}

fn ratio(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

impl Counts {
    fn scores(self) -> Scores {
        Scores {
            precision: ratio(self.right, self.predicted),
            recall: ratio(self.right, self.actual),
            f1: ratio(2 * self.right, self.predicted + self.actual),
            support: self.actual,
        }
    }
}
