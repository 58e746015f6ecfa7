//! Splits a heavy example into copies of about the mean weight, which a shuffle spreads out.
//!
//! One long step is no substitute for many short ones: it overshoots, or is damped to less than its
//! weight. Copies at most double the work of a pass, since their number is rounded from
//! weight / mean.
//!
//! A step must stay in proportion to its example's weight, or the optimum moves. So step sizes and
//! damping are those of the usual weight, Σw² / Σw. An example of weight 0 adds no label, feature,
//! statistic or step. Optimisers other than `psa`, `sgd` and `adagrad`, and the paper's preset,
//! only multiply an example's gradient by its weight.

use bytemuck::{Pod, Zeroable};

use crate::model::options::{Method, Settings};

/// An example that is this many times as heavy as the mean is split.
pub(crate) const HEAVY_RATIO: f64 = 1.5;

/// This bounds the memory and the time that one wild weight can take in a long stream.
const MAX_COPIES: f64 = 65_536.0;

/// Whether heavy examples are split under these settings. They stay whole while a cut-off is
/// chosen, since the prediction for a copy is not honest once another copy has been learned.
pub(crate) fn splits_heavy_examples(settings: &Settings) -> bool {
    (!settings.is_exact() || settings.optimizer == Method::Muon) && !settings.threshold.is_chosen()
}

/// One of the equal parts that an example is learned in.
#[derive(Clone, Copy)]
pub(crate) struct Portion {
    /// The share of the example's weight.
    pub share: f32,
    /// Whether the example is counted with another of its copies.
    pub is_repeat: bool,
}

impl Portion {
    pub const WHOLE: Self = Self { share: 1.0, is_repeat: false };

    pub fn one_of(copies: u32, is_repeat: bool) -> Self {
        Self { share: (copies as f32).recip(), is_repeat }
    }
}

/// The mean weight of some examples.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct MeanWeight {
    sum: f64,
    count: f64,
}

impl MeanWeight {
    #[inline]
    pub fn add(&mut self, weight: f32) {
        self.sum += f64::from(weight);
        self.count += 1.0;
    }

    /// The number of copies to make of an example that has been added.
    #[inline]
    pub fn copies(&self, weight: f32) -> u32 {
        let scaled = f64::from(weight) * self.count;
        if scaled > HEAVY_RATIO * self.sum {
            ((scaled / self.sum).round().min(MAX_COPIES) as u32).max(1)
        } else {
            1
        }
    }
}
