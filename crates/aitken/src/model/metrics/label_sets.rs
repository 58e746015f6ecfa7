//! Scores of a classifier whose rows have sets of labels.

use super::{Counts, Diagnostics, Evaluation, Mistake, WorstMistakes, ratio};
use crate::model::classes::{Classes, MAX_SPARSE_CLASSES, argmax};
use crate::model::decision::pick_set;
use crate::model::error::Result;
use crate::model::records::label_sets::members;

/// The part of one row's probabilities that the metrics need.
#[derive(Clone)]
pub(crate) struct SetVerdict {
    predicted: Vec<usize>,
    /// The likeliest label, and its probability.
    first: (usize, f32),
    /// The lowest probability that any label's true state, present or absent, has been given.
    worst: f32,
}

impl SetVerdict {
    pub fn new(classes: &Classes, labels: &str, probabilities: &[f32], threshold: f32) -> Self {
        let actual: Vec<_> = members(labels).map(|own| classes.find_for_scoring(own)).collect();
        let (predicted, first) = (pick_set(probabilities, threshold), argmax(probabilities));
        let present = actual.iter().map(|own| own.map_or(0.0, |at| probabilities[at as usize]));
        let wrong = predicted.iter().filter(|&&at| !actual.contains(&Some(at as u32)));
        let worst = present.chain(wrong.map(|&at| 1.0 - probabilities[at])).fold(1.0, f32::min);
        Self { predicted, first: (first, probabilities[first]), worst }
    }
}

pub(crate) struct SetScorer {
    /// The model's labels, followed by any that only the data has, and the counts of each.
    classes: Classes,
    counts: Vec<Counts>,
    examples: u64,
    /// The rows whose likeliest label is right, and those whose whole set is.
    first_right: u64,
    all_right: u64,
    diagnostics: Diagnostics,
}

impl SetScorer {
    pub fn new(classes: &Classes) -> Self {
        let (counts, examples, first_right, all_right, diagnostics) = Default::default();
        Self { classes: classes.clone(), counts, examples, first_right, all_right, diagnostics }
    }

    /// Counts a row, which has this index in its batch, and offers it as a mistake if it is one.
    pub fn add(
        &mut self,
        (index, labels): (usize, &str),
        verdict: &SetVerdict,
        mistakes: &mut WorstMistakes,
    ) -> Result<()> {
        let mut actual = Vec::new();
        for label in members(labels) {
            let known = self.classes.find_for_scoring(label);
            let class = known
                .map_or_else(|| self.classes.intern_among(label, 2 * MAX_SPARSE_CLASSES), Ok)?;
            actual.push(class as usize);
        }
        actual.sort_unstable();
        actual.dedup();
        self.counts.resize(self.classes.len(), Counts::default());
        actual.iter().for_each(|&class| self.counts[class].actual += 1);
        for class in &verdict.predicted {
            self.counts[*class].predicted += 1;
            self.counts[*class].right += u64::from(actual.contains(class));
        }
        let (first, probability) = verdict.first;
        let is_right = actual.len() == verdict.predicted.len()
            && verdict.predicted.iter().all(|own| actual.contains(own));
        self.examples += 1;
        self.first_right += u64::from(actual.contains(&first));
        self.all_right += u64::from(is_right);
        self.diagnostics.calibrate(probability, actual.contains(&first));
        if !is_right {
            let names = |set: &[usize]| set.iter().map(|&at| &*self.classes.names()[at]).collect();
            let mistake = Mistake { label_probability: Some(verdict.worst), ..Mistake::default() };
            mistakes.offer(index, mistake, |own| {
                (own.label, own.predicted) = (names(&actual), names(&verdict.predicted));
            });
        }
        Ok(())
    }

    pub fn finish(self) -> Evaluation {
        let micro_f1 = Counts::total(self.counts.iter()).scores().f1;
        let counts = self.classes.names().iter().cloned().zip(self.counts);
        let counts = counts.filter(|(_, own)| own.actual + own.predicted > 0);
        Evaluation {
            accuracy: Some(ratio(self.all_right, self.examples)),
            precision_at_1: Some(ratio(self.first_right, self.examples)),
            micro_f1: Some(micro_f1),
            diagnostics: self.diagnostics,
            ..Evaluation::of_counts(self.examples, counts.collect())
        }
    }
}
