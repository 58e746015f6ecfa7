//! One step of AdaGrad with a step size for each row (Duchi, Hazan and Singer 2011).
//!
//! ```text
//! Gⱼ  ← Gⱼ + xⱼ² ‖e‖²                    e is the negative gradient of the scores
//! wⱼₖ ← wⱼₖ + η xⱼ eₖ / √(G₀ + Gⱼ)
//! ```
//!
//! A common feature soon has small steps, which does the work of idf with no count of documents.
//! The constants were chosen on held-out parts of four sets of text.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::example::Example;
use super::loss::Rivals;
use crate::model::kernels::padded;
use crate::model::key::Key;
use crate::model::linear::model::Linear;
use crate::model::linear::score_histogram::Prediction;
use crate::model::linear::sparsemax::inputs::Inputs;
use crate::model::params::{Changes, LabelRows, LabelWeight};

/// η and G₀.
const STEP_SIZE: f32 = 0.45;
const FIRST_SQUARES: f32 = 0.03;

/// By how much more than sparsemax's own 1 the right class should win.
const MARGIN: f64 = 0.3;

/// A row takes a rival as a new label only for a weight below this. That halves the rows' lengths.
/// A new row takes none, since most features never come again.
const LEAST_NEGATIVE: f32 = -0.04;

/// Once a model has this many features, a new n-gram that is not a word gets a row one time in so
/// many (McMahan et al. 2013). One that keeps coming soon has its row, and most others never do.
const MANY_FEATURES: usize = 1 << 20;
const ADMITTED_ONE_IN: u64 = 8;

/// The memory that steps reuse.
#[derive(Default)]
pub(super) struct Stepper {
    inputs: Inputs,
    /// The scores, which are all 0 between two examples.
    scores: Vec<f32>,
    /// The number of weights that the scores have come from.
    weights_read: usize,
    right: Vec<LabelWeight>,
    rivals: Rivals,
    errors: Vec<LabelWeight>,
    probabilities: Vec<f32>,
}

pub(super) fn table(model: &mut Linear) -> &mut LabelRows {
    &mut model.sparse_weights.as_mut().expect("the model has sparse weights").rows
}

impl Stepper {
    /// Scores an example. [`Self::loss`] must follow.
    pub fn score(&mut self, model: &mut Linear, example: &Example) {
        let named = example.values.iter().enumerate();
        let named = named.map(|(at, &value)| (Key::of(example.name(at)).hash, value));
        self.inputs.fill(model, example.texts(), named, example.numbers);
        self.scores.resize(padded(model.labels().len()), 0.0);
        let table = table(model);
        table.prefetch(&self.inputs.known);
        self.weights_read = table.add_scores(&self.inputs.known, &mut self.scores);
    }

    /// Fits the probabilities to the scores of an example that the weights have not seen.
    pub fn probe(&mut self, model: &mut Linear, labels: &[u32], weight: f32) {
        let (scores, tracked) = (&self.scores[..model.targets.classes.len()], &mut model.tracked);
        match &mut tracked.label_curve {
            Some(curve) => curve.update(scores, labels, weight.into()),
            None => {
                let gold = labels[0] as usize;
                tracked.calibration.update(scores, gold, weight.into(), &mut self.probabilities);
            }
        }
    }

    /// Counts the scores of an example that the weights have not seen toward any cut-off.
    pub fn count_for_cut_off(&mut self, model: &mut Linear, example: &Example) {
        let Some(class) = model.watched_class() else { return };
        let prediction = Prediction {
            scores: &self.scores[..model.targets.classes.len()],
            target: example.labels[0] as usize,
            weight: example.weight,
            rows_taken: model.totals.steps,
        };
        model.tracked.count(class, prediction, false, &mut self.probabilities);
    }

    /// Finds the errors of the scores, sets the scores back to 0, and returns the loss.
    pub fn loss(&mut self, model: &mut Linear, labels: &[u32]) -> f32 {
        let Self { scores, right, rivals, errors, .. } = self;
        let (is_set, classes) = (model.schema.multi_label, model.labels().len());
        let margin =
            if is_set { 0.0 } else { model.settings.linear_margin.unwrap_or(MARGIN) as f32 };
        right.clear();
        for &label in labels {
            let score = std::mem::replace(&mut scores[label as usize], f32::NEG_INFINITY);
            right.push(LabelWeight { label, weight: score - margin });
        }
        rivals.reset((!is_set).then(|| right[0].weight));
        if classes <= self.weights_read {
            (0..).zip(&scores[..classes]).for_each(|(label, &score)| rivals.offer(label, score));
            scores.fill(0.0);
        } else {
            // Only the classes in the features' rows have a score, and the others are not visited.
            let (table, mut scored) = (table(model), labels.len());
            labels.iter().for_each(|&label| scores[label as usize] = 0.0);
            for feature in &self.inputs.known {
                table.for_each_label(feature.row, |label| {
                    let score = std::mem::take(&mut scores[label as usize]);
                    if score != 0.0 {
                        scored += 1;
                        rivals.offer(label, score);
                    }
                });
            }
            rivals.offer_unscored(classes - scored);
        }
        if is_set {
            rivals.squared_hinges(right, errors)
        } else {
            rivals.sparsemax(right[0], errors)
        }
    }

    /// Moves the weights by the errors, for an example with this weight. Only then do its new
    /// features get their rows.
    pub fn update(&mut self, model: &mut Linear, example: &Example, weight: f32) {
        if self.errors.is_empty() {
            return;
        }
        let (vocabulary, step) = (&mut model.names.vocabulary, model.totals.steps);
        let known = vocabulary.len();
        let admits = |hash: u64| {
            known < MANY_FEATURES
                || xxh3_64_with_seed(&hash.to_le_bytes(), step).is_multiple_of(ADMITTED_ONE_IN)
        };
        self.inputs.intern(vocabulary, example.texts(), |at| example.name(at), admits);
        let (rows, classes) = (vocabulary.len(), model.labels().len());
        let squares: f32 = self.errors.iter().map(|error| error.weight * error.weight).sum();
        let (table, changes) = (table(model), Changes::new(&self.errors));
        table.cover(rows);
        for feature in &self.inputs.known {
            let (value, sum) = (weight * feature.value, table.state_mut(feature.row));
            *sum += value * value * squares;
            let factor = STEP_SIZE * value / (FIRST_SQUARES + *sum).sqrt();
            let least = if (feature.row as usize) < known { LEAST_NEGATIVE } else { f32::MIN };
            table.add(feature.row, (factor, changes), least, classes);
        }
    }
}
