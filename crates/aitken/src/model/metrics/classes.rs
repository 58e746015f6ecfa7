//! Scores of a classifier and of a regressor, counted as the examples stream past.

use hashbrown::HashMap;

use super::ranking::Ranking;
use super::{Confusion, Diagnostics, Evaluation};
use crate::model::classes::{Classes, MAX_SPARSE_CLASSES};
use crate::model::decision::Rule;
use crate::model::error::Result;
use crate::model::records::label_sets::{is_set, members};

/// The log loss clamps probabilities to at least this, so that it stays finite.
const LEAST_PROBABILITY: f64 = 1e-15;

/// The label that a prediction is compared with. Of a set, that is the predicted one, or else the first.
fn scored_label<'a>(classes: &Classes, label: &'a str, predicted: u32) -> &'a str {
    if !is_set(label) {
        return label;
    }
    let right = members(label).find(|own| classes.find_for_scoring(own) == Some(predicted));
    right.or(members(label).next()).unwrap_or(label)
}

/// The part of one example's probabilities that the metrics need.
#[derive(Clone, Copy)]
pub(crate) struct Verdict {
    pub predicted: u32,
    /// The probabilities of the predicted class and of the true one.
    pub confidence: f32,
    pub probability: f32,
    /// Both probabilities, if there are two classes.
    pair: Option<[f32; 2]>,
}

impl Verdict {
    /// `probabilities` has one for each of the model's `classes`.
    pub fn new(classes: &Classes, label: &str, probabilities: &[f32], rule: Rule) -> Self {
        let predicted = rule.pick(probabilities);
        Self {
            predicted: predicted as u32,
            confidence: probabilities[predicted],
            probability: classes
                .find_for_scoring(scored_label(classes, label, predicted as u32))
                .map_or(0.0, |class| probabilities[class as usize]),
            pair: probabilities.try_into().ok(),
        }
    }
}

pub(crate) struct ClassScorer {
    /// The model's classes, followed by any that occur only in the true labels.
    classes: Classes,
    /// If the model has two classes, the one that is looked for.
    positive: Option<usize>,
    confusion: HashMap<(u32, u32), u64>,
    log_loss: f64,
    ranking: Ranking,
    diagnostics: Diagnostics,
}

impl ClassScorer {
    pub fn new(classes: &Classes, positive: Option<&str>) -> Self {
        let positive = positive.filter(|_| classes.len() == 2).and_then(|own| classes.find(own));
        Self {
            classes: classes.clone(),
            positive: positive.map(|class| class as usize),
            confusion: HashMap::new(),
            log_loss: 0.0,
            ranking: Ranking::default(),
            diagnostics: Diagnostics::default(),
        }
    }

    /// Counts an example, and returns whether the prediction is right.
    pub fn add(&mut self, label: &str, verdict: Verdict) -> Result<bool> {
        let label = scored_label(&self.classes, label, verdict.predicted);
        let known = self.classes.find_for_scoring(label);
        let actual =
            known.map_or_else(|| self.classes.intern_among(label, MAX_SPARSE_CLASSES), Ok)?;
        *self.confusion.entry((actual, verdict.predicted)).or_default() += 1;
        self.log_loss -= f64::from(verdict.probability).max(LEAST_PROBABILITY).ln();
        let is_right = actual == verdict.predicted;
        match (verdict.pair.zip(self.positive), actual) {
            (Some((pair, positive)), 0 | 1) => {
                let is_positive = actual as usize == positive;
                self.ranking.add(pair[positive], pair[1 - positive], is_positive);
                self.diagnostics.calibrate(pair[positive], is_positive);
            }
            (Some(_), _) => {}
            (None, _) => self.diagnostics.calibrate(verdict.confidence, is_right),
        }
        Ok(is_right)
    }

    pub fn finish(self) -> Evaluation {
        let name = |class: u32| self.classes.names()[class as usize].clone();
        let mut confusion = Confusion::new();
        for (&(actual, predicted), &count) in &self.confusion {
            confusion.entry(name(actual)).or_default().insert(name(predicted), count);
        }
        let examples = self.confusion.values().sum();
        Evaluation {
            auc: self.ranking.auc(),
            average_precision: self.ranking.average_precision(),
            positive_class: self.positive.map(|class| name(class as u32)),
            diagnostics: Diagnostics { ranking: self.ranking.coarse(), ..self.diagnostics },
            log_loss: Some(self.log_loss / (examples as f64).max(1.0)),
            ..Evaluation::of_labels(examples, confusion)
        }
    }
}

#[derive(Default)]
pub(crate) struct NumberScorer {
    examples: u64,
    squares: f64,
    absolutes: f64,
    /// The mean of the labels, and the sum of their squared distances from it. Welford's method
    /// keeps both accurate, however far the labels are from zero.
    mean: f64,
    spread: f64,
    diagnostics: Diagnostics,
}

impl NumberScorer {
    /// Both numbers are counted from the model's origin.
    pub fn add(&mut self, actual: f64, predicted: f64) {
        self.diagnostics.sample(self.examples, [predicted, actual]);
        self.examples += 1;
        self.squares += (actual - predicted).powi(2);
        self.absolutes += (actual - predicted).abs();
        let distance = actual - self.mean;
        self.mean += distance / self.examples as f64;
        self.spread += distance * (actual - self.mean);
    }

    pub fn finish(mut self, origin: f64) -> Evaluation {
        let (examples, count) = (self.examples, self.examples.max(1) as f64);
        let mse = self.squares / count;
        let r2 = match self.spread > 0.0 {
            true => 1.0 - self.squares / self.spread,
            false => f64::from(self.squares == 0.0),
        };
        self.diagnostics.predictions.iter_mut().flatten().for_each(|value| *value += origin);
        self.diagnostics.label_deviation = Some((self.spread / count).sqrt());
        Evaluation {
            examples,
            mse: Some(mse),
            rmse: Some(mse.sqrt()),
            mae: Some(self.absolutes / count),
            r2: (examples > 1).then_some(r2),
            diagnostics: self.diagnostics,
            ..Evaluation::default()
        }
    }
}
