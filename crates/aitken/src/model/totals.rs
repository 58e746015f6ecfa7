//! The counts that a model keeps of its training.

use serde::{Deserialize, Serialize};

use super::shards::Shards;
use super::state_stream::MAX_COUNT;

/// Sums over all of a model's training. The model stores them, so that `--resume` can continue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Totals {
    /// `steps` counts an example in every pass, and `examples` counts it once.
    pub steps: u64,
    pub examples: u64,
    /// The number of labels predicted, and the sum of the squared norms of their inputs.
    pub labels: u64,
    pub input_norm: f64,
    /// The sum over all labels of their example's weight minus 1.
    #[serde(default)]
    pub extra_weight: f64,
    /// The sum over all labels of w (w − mean), where w is their example's weight.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub weight_scatter: f64,
    /// How many of `examples` had the weight 0. They count nowhere else.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub weightless: u64,
}

fn is_zero<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Totals {
    /// The mean weight of an example, or 1 while that mean is practically zero.
    pub fn mean_weight(&self) -> f64 {
        let mean = 1.0 + self.extra_weight / self.labels.max(1) as f64;
        if mean > 1e-12 { mean } else { 1.0 }
    }

    /// The weighted mean of the weights, Σw² / Σw: the weight of the examples that matter most.
    pub fn usual_weight(&self) -> f64 {
        let mean = self.mean_weight();
        mean + self.weight_scatter / (mean * self.labels.max(1) as f64)
    }

    /// The number of examples that have been learned from.
    pub fn learned(&self) -> u64 {
        self.examples.saturating_sub(self.weightless)
    }

    pub fn mean_input_norm(&self) -> f64 {
        self.input_norm / self.labels.max(1) as f64
    }

    pub fn merged(all: &Shards<Self>) -> Self {
        let total = |of: fn(&Self) -> f64| all.total(|own| Some(of(own)));
        Self {
            steps: total(|own| own.steps as f64) as u64,
            examples: total(|own| own.examples as f64) as u64,
            labels: total(|own| own.labels as f64) as u64,
            input_norm: total(|own| own.input_norm).max(0.0),
            extra_weight: total(|own| own.extra_weight),
            weight_scatter: total(|own| own.weight_scatter).max(0.0),
            weightless: total(|own| own.weightless as f64) as u64,
        }
    }

    /// Whether training can resume from these totals. A stored model's must be valid.
    pub fn is_valid(&self) -> bool {
        self.steps.max(self.examples).max(self.labels).max(self.weightless) < MAX_COUNT
            && self.input_norm >= 0.0
            && self.weight_scatter >= 0.0
    }
}
