//! Detects that the data has changed, by a rise in the error on examples not yet learned from.
//!
//! The error is taken in blocks. With z a block's distance from the lowest mean of the earlier ones,
//! in their deviations, the sum S ← max(0, S + z − k) sounds the alarm when it passes a bound.
//! E. Page, "Continuous Inspection Schemes", 1954.

use bytemuck::{Pod, Zeroable};

use super::objective::Outcome;

const BLOCK_EXAMPLES: f64 = 256.0;

/// The blocks before there is a deviation, and before the mean is steady enough to have a lowest.
const FEW_BLOCKS: f64 = 8.0;
const MANY_BLOCKS: f64 = 256.0;

/// Half a mistake in a block. Without it, a model that never errs would be alarmed by a few.
const LEAST_DEVIATION: f64 = 0.002;

/// k, the bound, and the most that one block counts for.
const SLACK: f64 = 1.0;
const ALARM: f64 = 12.0;
const REACH: f64 = 5.0;

/// A change too slow for an alarm would still leave old averages stale, so no row's clock runs
/// much past this many examples.
pub(crate) const HORIZON: u64 = 1 << 17;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Detector {
    /// The current block's number of examples, number of labels, and summed error.
    examples: f64,
    labels: f64,
    error: f64,
    /// The earlier blocks' count, their mean error, and the variance between neighbours.
    blocks: f64,
    mean: f64,
    lowest: f64,
    variance: f64,
    last: f64,
    sum: f64,
    /// The examples since the clocks were last set back.
    age: f64,
}

impl Detector {
    pub fn see(&mut self, outcome: Outcome, error: f64) {
        self.examples += f64::from(outcome.examples);
        self.labels += outcome.labels as f64;
        self.error += error;
    }

    /// After a step: the most updates that a row may be left with, if the clocks are to go back.
    pub fn verdict(&mut self) -> Option<u64> {
        if self.examples < BLOCK_EXAMPLES {
            return None;
        }
        let mut error = std::mem::take(&mut self.error) / std::mem::take(&mut self.labels);
        self.age += std::mem::take(&mut self.examples);
        if self.blocks >= FEW_BLOCKS {
            let deviation = self.variance.sqrt().max(LEAST_DEVIATION);
            error = error.min(self.lowest + REACH * deviation);
            self.sum = (self.sum + (error - self.lowest) / deviation - SLACK).max(0.0);
        }
        if self.sum > ALARM {
            *self = Self::default();
            return Some(0);
        }
        self.add(error);
        (self.age >= HORIZON as f64).then(|| {
            self.age = 0.0;
            HORIZON
        })
    }

    /// The mean and the variance lean to the latest blocks, since the error falls in early learning.
    /// A plain variance would take that fall for noise.
    fn add(&mut self, error: f64) {
        self.blocks += 1.0;
        let share = 1.0 / self.blocks.min(MANY_BLOCKS);
        let square = if self.blocks > 1.0 { (error - self.last).powi(2) / 2.0 } else { 0.0 };
        self.variance += (2.0 * share).min(1.0) * (square - self.variance);
        self.mean += (4.0 * share).min(1.0) * (error - self.mean);
        self.lowest =
            if self.blocks > MANY_BLOCKS { self.lowest.min(self.mean) } else { self.mean };
        self.last = error;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Random;

    /// The first example after which the alarm sounds, where each is wrong with the given chance.
    fn alarm(seed: u64, examples: usize, chance: impl Fn(usize) -> f32) -> Option<usize> {
        let (mut detector, mut random) = (Detector::default(), Random::new(seed));
        (0..examples).find(|&at| {
            let is_wrong = random.signed().abs() < chance(at);
            detector.see(Outcome { examples: 1, labels: 1, ..Outcome::default() }, is_wrong.into());
            detector.verdict() == Some(0)
        })
    }

    #[test]
    fn a_jump_and_a_creep_are_noticed_but_noise_is_not() {
        for (seed, usual) in (0..).zip([0.0, 0.001, 0.03, 0.3]) {
            assert_eq!(alarm(seed, 3_000_000, |_| usual), None, "{usual}");
            let jump = alarm(seed, 200_000, |at| if at < 100_000 { usual } else { 0.5 });
            assert!(matches!(jump, Some(100_000..102_000)), "{usual}: {jump:?}");
            assert!(alarm(seed, 2_000_000, |at| usual + at as f32 / 2e7).is_some(), "{usual}");
        }
    }
}
