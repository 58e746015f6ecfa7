//! Counts honest predictions by their score and their true class, so that a cut-off can be chosen.
//!
//! A prediction is honest if the weights that made it have not learned from its row. The bins are
//! steps of the log odds of one class, so the memory does not depend on the number of rows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::calibration::Calibration;
use crate::model::options::Threshold;
use crate::model::shards::Shards;

/// The bins in one unit of log odds. A bin spans at most 0.4% of probability.
const BINS_PER_UNIT: f64 = 64.0;

/// Log odds are limited to 16 either way, where a probability of 32 bits can hardly differ from 1.
const LAST_BIN: i16 = 16 * BINS_PER_UNIT as i16 - 1;

/// A precision counts only if it rests on this many rows, since the first few may be right by luck.
const LEAST_ROWS: f64 = 10.0;

/// Under `--drift`, the counts are halved after this many rows.
const HALF_LIFE: u64 = 8192;

/// Choosing a cut-off visits every bin, so in training a choice serves one row for every so many bins.
const BINS_PER_ROW: usize = 8;

/// The weight of the rows of the watched class, the weight of the others, and the number of rows.
type Bin = [f64; 3];

/// One honest prediction.
#[derive(Clone, Copy)]
pub(crate) struct Prediction<'a> {
    /// A score for each class. Of two classes, the second scores 0.
    pub scores: &'a [f32],
    /// The row's true class.
    pub target: usize,
    /// The row's own weight, without that of its class.
    pub weight: f32,
    /// How many rows the model had taken. A prediction counts in proportion to this, since it is
    /// the last weights that matter.
    pub rows_taken: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ScoreHistogram {
    /// The class whose log odds are counted.
    class: usize,
    bins: BTreeMap<i16, Bin>,
    rows_since_halving: u64,
    /// Present if predictions are printed in training. It is stored so that a resumed run prints the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    running: Option<RunningCutOff>,
}

/// The cut-off that was last chosen in training, and the number of rows that it has decided.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct RunningCutOff {
    class: usize,
    probability: f32,
    rows: usize,
}

/// A cut-off, and what it does to the counted rows.
#[derive(Clone, Copy)]
pub(crate) struct OperatingPoint {
    pub probability: f32,
    pub precision: f64,
    pub recall: f64,
    /// The number of rows at or above the cut-off.
    rows: f64,
}

impl OperatingPoint {
    fn f1(&self) -> f64 {
        let sum = self.precision + self.recall;
        if sum > 0.0 { 2.0 * self.precision * self.recall / sum } else { 0.0 }
    }
}

impl ScoreHistogram {
    pub fn is_empty(&self) -> bool {
        self.bins.is_empty()
    }

    /// Forgets all predictions, since they say nothing of the rows after a change.
    pub fn clear(&mut self) {
        *self = Self::default();
    }

    pub fn is_valid(&self) -> bool {
        self.bins.keys().all(|bin| (!LAST_BIN..=LAST_BIN).contains(bin))
            && self.bins.values().flatten().all(|sum| (0.0..1e200).contains(sum))
    }

    /// Counts a prediction of `class`. `spare` is overwritten.
    pub fn add(
        &mut self,
        class: usize,
        prediction: Prediction,
        calibration: &Calibration,
        spare: &mut Vec<f32>,
    ) {
        let Prediction { scores, target, weight, rows_taken } = prediction;
        if class != self.class {
            *self = self.turned_to(class, scores.len());
        }
        calibration.probabilities(scores, spare);
        let own = f64::from(std::mem::take(&mut spare[class]));
        let log_odds = (own / spare.iter().copied().map(f64::from).sum::<f64>()).ln();
        let bin = ((log_odds * BINS_PER_UNIT).floor() as i16).clamp(!LAST_BIN, LAST_BIN);
        let bin = self.bins.entry(bin).or_default();
        bin[usize::from(target != class)] += f64::from(weight) * rows_taken as f64;
        bin[2] += 1.0;
    }

    /// Lets old predictions fade, for `--drift`. Call it for each row.
    pub fn fade(&mut self) {
        self.rows_since_halving = self.rows_since_halving.saturating_add(1) % HALF_LIFE;
        if self.rows_since_halving == 0 {
            self.bins.values_mut().flatten().for_each(|sum| *sum /= 2.0);
        }
    }

    /// The counts for one of so many classes. Those of two classes mirror each other, and among more
    /// classes nothing is known of another one.
    fn turned_to(&self, class: usize, classes: usize) -> Self {
        let mirrored = |(bin, &[own, others, rows]): (&i16, &Bin)| (!bin, [others, own, rows]);
        let bins = match classes {
            _ if class == self.class => self.bins.clone(),
            2 => self.bins.iter().map(mirrored).collect(),
            _ => BTreeMap::new(),
        };
        Self { class, bins, ..*self }
    }

    /// Adds the counts of several models, for the merged model's `class` among `classes`. Each
    /// histogram comes with the merged number of each of its model's classes.
    pub fn merged(all: &Shards<(&Self, &[usize])>, class: usize, classes: usize) -> Self {
        let turned = all.map(|&(own, numbers)| {
            let renumbered =
                Self { class: *numbers.get(own.class).unwrap_or(&class), ..own.clone() };
            Some(renumbered.turned_to(class, classes))
        });
        let total = |bin: i16| {
            (bin, [0, 1, 2].map(|at| turned.total(|own| Some(own.bins.get(&bin)?[at])).max(0.0)))
        };
        let used = turned.members.iter().flat_map(|own| own.bins.keys().copied());
        Self { class, bins: used.map(total).collect(), rows_since_halving: 0, running: None }
    }

    /// The cut-offs that lie halfway between the bins in use, from the highest down.
    fn operating_points(&self) -> Vec<OperatingPoint> {
        let positives: f64 = self.bins.values().map(|bin| bin[0]).sum();
        let mut bins = self.bins.iter().rev().peekable();
        let (mut points, mut sums) = (Vec::new(), Bin::default());
        while let Some((&bin, counts)) = bins.next() {
            sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
            let edge = match bins.peek() {
                Some(&(&below, _)) => f64::from(bin + below + 1) / 2.0,
                None => f64::NEG_INFINITY,
            };
            let [right, wrong, rows] = sums;
            points.extend((right > 0.0).then(|| OperatingPoint {
                probability: (1.0 + (-edge / BINS_PER_UNIT).exp()).recip() as f32,
                precision: right / (right + wrong),
                // The last sum of the positives may differ from their total by rounding.
                recall: (right / positives * (1.0 + 1e-12)).min(1.0),
                rows,
            }));
        }
        points
    }

    /// The cut-off for the next row in training: the given one, or one chosen from the rows so far.
    pub fn running_cut_off(
        &mut self,
        goal: Threshold,
        class: usize,
        classes: usize,
    ) -> Option<f32> {
        if let Threshold::Given(probability) = goal {
            return Some(probability as f32);
        }
        let most_rows = self.bins.len() / BINS_PER_ROW;
        let running = match self.running {
            Some(own) if own.class == class && own.rows < most_rows => own,
            _ => {
                let probability = self.choose(goal, class, classes)?.probability;
                RunningCutOff { class, probability, rows: 0 }
            }
        };
        self.running = Some(RunningCutOff { rows: running.rows + 1, ..running });
        Some(running.probability)
    }

    /// The cut-off for one of so many classes that meets a goal. For a precision that is out of reach,
    /// it is the most precise one. There is none if no row of the class has been counted.
    pub fn choose(&self, goal: Threshold, class: usize, classes: usize) -> Option<OperatingPoint> {
        let points = self.turned_to(class, classes).operating_points();
        let least_rows = LEAST_ROWS.min(points.last()?.rows);
        let supported = || points.iter().filter(|point| point.rows >= least_rows);
        match goal {
            Threshold::Off | Threshold::Given(_) => None,
            Threshold::F1 => points.iter().max_by(|a, b| a.f1().total_cmp(&b.f1())),
            Threshold::Recall(goal) => points.iter().find(|point| point.recall >= goal),
            Threshold::Precision(goal) => {
                // Of cut-offs with the same recall, the highest makes the fewest mistakes.
                let reaching = supported().rev().filter(|point| point.precision >= goal);
                let most_precise =
                    || supported().max_by(|a, b| a.precision.total_cmp(&b.precision));
                reaching.max_by(|a, b| a.recall.total_cmp(&b.recall)).or_else(most_precise)
            }
        }
        .copied()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The precision and the recall of the second class, counted row by row.
    fn measure(rows: &[(i8, bool, u8)], cut_off: f32) -> (f64, f64) {
        let weigh = |counts: &dyn Fn(bool, bool) -> bool| -> f64 {
            let is_above = |score: i8| (1.0 + (f32::from(score) / 9.0).exp()).recip() >= cut_off;
            let counted = rows.iter().filter(|row| counts(is_above(row.0), row.1));
            counted.map(|row| f64::from(row.2)).sum()
        };
        let right = weigh(&|is_above, is_second| is_above && is_second);
        (right / weigh(&|is_above, _| is_above), right / weigh(&|_, is_second| is_second))
    }

    proptest! {
        #[test]
        fn the_chosen_cut_off_has_the_best_f1_of_all(
            mut rows in prop::collection::vec((-40_i8..40, any::<bool>(), 1_u8..5), 1..60),
        ) {
            rows[0].1 = true;
            let mut histogram = ScoreHistogram::default();
            for &(score, is_second, weight) in &rows {
                let (scores, target) = (&[f32::from(score) / 9.0, 0.0], is_second.into());
                let prediction = Prediction { scores, target, weight: weight.into(), rows_taken: 1 };
                histogram.add(0, prediction, &Calibration::default(), &mut Vec::new());
            }
            let point = histogram.choose(Threshold::F1, 1, 2).unwrap();
            let (precision, recall) = measure(&rows, point.probability);
            prop_assert!((precision - point.precision).abs() + (recall - point.recall).abs() < 1e-9);
            for step in 0..400 {
                let (precision, recall) = measure(&rows, step as f32 / 400.0);
                let f1 = 2.0 * precision * recall / (precision + recall);
                prop_assert!(f1.is_nan() || f1 <= point.f1() + 1e-9);
            }
        }
    }
}
