//! How well the probabilities of two classes rank the examples.

use std::collections::BTreeMap;

use super::diagnostics::ProbabilityBin;

/// Scores that agree in their first 13 binary digits tie, which bounds the memory.
const DROPPED_BITS: u32 = 11;

/// The curve of precision against recall has a point for each such share of the examples, and of
/// the positive ones.
const CURVE_STEPS: u64 = 200;

/// The examples of each log odds of the positive class.
#[derive(Default)]
pub(super) struct Ranking(BTreeMap<i32, ProbabilityBin>);

impl Ranking {
    /// `positive` and `negative` are the probabilities of the two classes.
    pub fn add(&mut self, positive: f32, negative: f32, is_positive: bool) {
        let odds = (f64::from(positive) / f64::from(negative)).ln() as f32;
        let size = (odds.abs().to_bits() >> DROPPED_BITS) as i32;
        let own = ProbabilityBin {
            examples: 1,
            hits: is_positive.into(),
            probabilities: positive.into(),
        };
        self.0.entry(if odds < 0.0 { -size } else { size }).or_default().absorb(own);
    }

    fn total(&self) -> ProbabilityBin {
        let mut total = ProbabilityBin::default();
        self.0.values().for_each(|&bin| total.absorb(bin));
        total
    }

    /// The chance that a positive example outranks a negative one. Ties count half.
    pub fn auc(&self) -> Option<f64> {
        let (mut positives, mut negatives, mut wins) = (0.0, 0.0, 0.0);
        for bin in self.0.values() {
            let (positive, negative) = (bin.hits as f64, (bin.examples - bin.hits) as f64);
            wins += positive * (negatives + negative / 2.0);
            (positives, negatives) = (positives + positive, negatives + negative);
        }
        (positives * negatives > 0.0).then(|| wins / (positives * negatives))
    }

    /// The mean, over the positive examples, of the precision among all that rank as high or higher.
    pub fn average_precision(&self) -> Option<f64> {
        let (mut above, mut sum) = (ProbabilityBin::default(), 0.0);
        for &bin in self.0.values().rev() {
            above.absorb(bin);
            sum += bin.hits as f64 * above.hits as f64 / above.examples as f64;
        }
        (above.hits > 0).then(|| sum / above.hits as f64)
    }

    /// The examples in some hundreds of bins, highest first.
    pub fn coarse(&self) -> Vec<ProbabilityBin> {
        let (total, mut bins) = (self.total(), Vec::<ProbabilityBin>::new());
        let has_room = |bin: &&mut ProbabilityBin| {
            bin.examples * CURVE_STEPS < total.examples
                && bin.hits * CURVE_STEPS < total.hits.max(1)
        };
        for &bin in self.0.values().rev() {
            match bins.last_mut().filter(has_room) {
                Some(last) => last.absorb(bin),
                None => bins.push(bin),
            }
        }
        bins
    }
}
