//! Scores of a classifier and of a regressor, counted as the examples stream past.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::{Confusion, Evaluation};
use crate::model::classes::Classes;
use crate::model::decision::Rule;
use crate::model::error::Result;

/// The log loss clamps probabilities to at least this, so that it stays finite.
const LEAST_PROBABILITY: f64 = 1e-15;

/// Scores that agree in their first 13 binary digits tie in the AUC, which bounds its memory.
const DROPPED_BITS: u32 = 11;

/// The part of one example's probabilities that the metrics need.
#[derive(Clone, Copy)]
pub(crate) struct Verdict {
    predicted: u32,
    /// The probability of the true class.
    probability: f32,
    /// Both probabilities, if there are two classes.
    pair: Option<[f32; 2]>,
}

impl Verdict {
    /// `probabilities` has one for each of the model's `classes`.
    pub fn new(classes: &Classes, label: &str, probabilities: &[f32], rule: Rule) -> Self {
        Self {
            predicted: rule.pick(probabilities) as u32,
            probability: classes
                .find_for_scoring(label)
                .map_or(0.0, |class| probabilities[class as usize]),
            pair: probabilities.try_into().ok(),
        }
    }
}

pub(crate) struct ClassScorer {
    /// The model's classes, followed by any that occur only in the true labels.
    classes: Classes,
    known: usize,
    confusion: HashMap<(u32, u32), u64>,
    log_loss: f64,
    /// With two classes: for each score of the first class, the number of examples of each class.
    ranks: BTreeMap<i32, [u64; 2]>,
}

impl ClassScorer {
    pub fn new(classes: &Classes) -> Self {
        let (confusion, ranks) = (HashMap::new(), BTreeMap::new());
        Self { classes: classes.clone(), known: classes.len(), confusion, log_loss: 0.0, ranks }
    }

    pub fn add(&mut self, label: &str, verdict: Verdict) -> Result<()> {
        let known = self.classes.find_for_scoring(label);
        let actual = known.map_or_else(|| self.classes.intern(label), Ok)?;
        *self.confusion.entry((actual, verdict.predicted)).or_default() += 1;
        self.log_loss -= f64::from(verdict.probability).max(LEAST_PROBABILITY).ln();
        if let (Some([first, second]), 0 | 1) = (verdict.pair, actual) {
            let odds = (f64::from(first) / f64::from(second)).ln() as f32;
            let size = (odds.abs().to_bits() >> DROPPED_BITS) as i32;
            let rank = if odds < 0.0 { -size } else { size };
            self.ranks.entry(rank).or_default()[actual as usize] += 1;
        }
        Ok(())
    }

    /// The chance that an example of the first class outranks one of the second. Ties count half.
    fn auc(&self) -> Option<f64> {
        let (mut firsts, mut seconds, mut wins) = (0.0, 0.0, 0.0);
        for counts in self.ranks.values() {
            let [first, second] = counts.map(|count| count as f64);
            wins += first * (seconds + second / 2.0);
            (firsts, seconds) = (firsts + first, seconds + second);
        }
        (self.known == 2 && firsts * seconds > 0.0).then(|| wins / (firsts * seconds))
    }

    pub fn finish(self) -> Evaluation {
        let name = |class: u32| self.classes.names()[class as usize].clone();
        let mut confusion = Confusion::new();
        for (&(actual, predicted), &count) in &self.confusion {
            confusion.entry(name(actual)).or_default().insert(name(predicted), count);
        }
        let examples = self.confusion.values().sum();
        Evaluation {
            auc: self.auc(),
            log_loss: Some(self.log_loss / (examples as f64).max(1.0)),
            ..Evaluation::of_labels(examples, confusion)
        }
    }
}

#[derive(Default)]
pub(crate) struct NumberScorer {
    examples: u64,
    squares: f64,
}

impl NumberScorer {
    pub fn add(&mut self, actual: f64, predicted: f64) {
        self.examples += 1;
        self.squares += (actual - predicted).powi(2);
    }

    pub fn finish(self) -> Evaluation {
        let (examples, mse) = (self.examples, self.squares / self.examples.max(1) as f64);
        Evaluation { examples, mse: Some(mse), rmse: Some(mse.sqrt()), ..Evaluation::default() }
    }
}
