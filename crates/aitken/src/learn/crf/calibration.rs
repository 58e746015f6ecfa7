//! Learns how much to flatten the scores, so that a probability of 0.9 is right nine times in ten.
//!
//! A margin makes scores overconfident, by a factor that depends on the data. So some sentences are
//! labelled before they are learned from, and the factor takes a Newton step toward the value at
//! which the mean probability of the likeliest label equals the accuracy. No weight depends on it.

use serde::{Deserialize, Serialize};

use crate::model::crf::sequence::Sequence;
use crate::model::crf::states::UNKNOWN;
use crate::model::totals::Totals;

/// Every sentence is probed until there have been this many, and then one in `STRIDE`.
const PROBE_ALL: u64 = 256;
const STRIDE: u64 = 8;

/// Unequal weights make the evidence noisier, so then all sentences are probed for this many tokens.
const PROBE_ALL_WEIGHTED: u64 = 1 << 16;

/// The nth probe counts in proportion to nᵖ, since it is the last weights that matter.
const POWER: f64 = 3.0;

/// Damps the steps while there is little evidence, as this many doubtful tokens would.
const PRIOR_SLOPE: f64 = 4.0;

const MIN_INVERSE_TEMPERATURE: f64 = 0.2;

#[derive(Serialize, Deserialize)]
pub(crate) struct Calibration {
    #[serde(rename = "sharpness")]
    inverse_temperature: f64,
    sentences: u64,
    probes: f64,
    /// How fast the summed confidence of recent probes rises with log inverse temperature.
    slope: f64,
    #[serde(skip)]
    by_label: Vec<f32>,
}

impl Calibration {
    pub fn new(inverse_temperature: f32) -> Self {
        Self {
            inverse_temperature: inverse_temperature.into(),
            sentences: 0,
            probes: 0.0,
            slope: 0.0,
            by_label: Vec::new(),
        }
    }

    /// The factor on all scores.
    pub fn inverse_temperature(&self) -> f32 {
        self.inverse_temperature as f32
    }

    /// Counts a sentence that is new to the model, and returns whether to probe it.
    pub fn wants_probe(&mut self, totals: &Totals) -> bool {
        self.sentences += 1;
        let are_weights_unequal = totals.usual_weight() > 1.01 * totals.mean_weight();
        (are_weights_unequal && totals.labels < PROBE_ALL_WEIGHTED)
            || self.sentences <= PROBE_ALL
            || self.sentences.is_multiple_of(STRIDE)
    }

    /// Updates the inverse temperature from a sentence's `marginals` at its present value, which
    /// are the states of a token with their probabilities.
    pub fn update<I: Iterator<Item = (usize, f32)>>(
        &mut self,
        sequence: &Sequence,
        marginals: impl Fn(usize) -> I,
        totals: &Totals,
    ) {
        let (chain, mut gap, mut slope) = (&sequence.chain, 0.0, 0.0);
        for (token, &gold) in sequence.gold.iter().enumerate().filter(|pair| *pair.1 != UNKNOWN) {
            self.by_label.clear();
            chain.add_by_label(marginals(token), &mut self.by_label);
            let top = self.by_label.iter().copied().fold(0.0, f32::max);
            let right = self.by_label[usize::from(chain.labels[usize::from(gold)])] == top;
            let rivals = self.by_label.iter().filter(|&&p| p > 1e-4);
            gap += f64::from(top) - f64::from(right);
            slope += f64::from(top * rivals.map(|p| p * (top / p).ln()).sum::<f32>());
        }
        let is_first = totals.labels == 0;
        let weight = if is_first { 1.0 } else { f64::from(sequence.weight) / totals.mean_weight() };
        let (gap, slope) = (weight * gap, weight * slope);
        self.probes += 1.0;
        self.slope = self.slope * (1.0 - 1.0 / self.probes).powf(POWER) + slope;
        let step = (-gap / (self.slope + PRIOR_SLOPE)).clamp(-0.2, 0.2);
        self.inverse_temperature =
            (self.inverse_temperature * step.exp()).clamp(MIN_INVERSE_TEMPERATURE, 1.0);
    }
}
