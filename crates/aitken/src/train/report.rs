//! What a run tells its caller, during it and after it.

use serde::{Deserialize, Serialize};

use crate::merge::Shards;
use crate::tape::MAX_COUNT;

/// News from a run in progress.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// A batch of examples has been learned.
    Progress(Progress),
    /// The state of an online optimiser. These come at ever longer intervals.
    Snapshot(Snapshot),
    /// With `--passes auto`, the mean loss per label of the held-out examples after this many passes.
    HeldOut(u32, f64),
    /// A batch optimiser has moved.
    Iteration(Iteration),
    /// A checkpoint has been saved, whose model has learned from this many examples.
    Checkpoint(u64),
    /// Something that the user should know, and that does not stop the run.
    Warning(String),
}

/// How far a run has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The pass under way, from 1. It is 0 while the data is read for several.
    pub pass: u32,
    /// Examples learned from, over all passes.
    pub examples: u64,
    /// The share of the whole run that is done. A pipe has none.
    pub fraction: Option<f64>,
    /// The progressive loss so far.
    pub loss: f64,
    /// The labels that it is a mean over.
    pub tokens: u64,
}

/// A point on the learning curve of an online optimiser.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Snapshot {
    /// Examples learned from, over all passes.
    pub examples: u64,
    /// The mean loss per label since the last snapshot, each taken before learning from it.
    pub loss: f64,
    /// The 5th, 25th, 50th, 75th and 95th percentiles of the step sizes of the latest updates.
    pub step_sizes: [f64; 5],
}

/// One iteration of a batch optimiser.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Iteration {
    /// Its number, from 1.
    pub number: u32,
    /// The summed loss and the penalties.
    pub objective: f64,
    /// The length of the weights.
    pub weight_norm: f64,
    /// The length of the gradient.
    pub gradient_norm: f64,
    /// The weights that are not zero.
    pub active_weights: u64,
    /// The points that its line search tried.
    pub trials: u32,
    /// The step that the search chose.
    pub step: f64,
}

/// The summary of a finished run.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Examples in one pass.
    pub examples: u64,
    /// Tokens in one pass.
    pub tokens: u64,
    /// Records that one pass left out. With `examples`, they make up all that were read.
    pub skipped: u64,
    /// How many of those are rows of a table that are empty or repeat its header. The rest are bad.
    pub blank: u64,
    /// Passes made.
    pub passes: u32,
    /// The mean training loss per token in the first pass, each taken before learning from it.
    /// For a batch optimiser, that of the final weights.
    pub progressive_loss: f64,
    /// For a batch optimiser, the summed loss and the penalties at the final weights.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objective: Option<f64>,
    /// Whether a request to stop ended a run with checkpoints.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stopped: bool,
    /// The optimiser's name.
    pub optimizer: String,
    /// How the data was read, in words.
    pub input: String,
}

/// Sums over all that a model has learned from. It stores them, for `--resume` to go on from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Totals {
    /// Examples, counted again in each pass, and counted once.
    pub steps: u64,
    pub examples: u64,
    /// Labels predicted, and the squared lengths of their inputs.
    pub labels: u64,
    pub input_norm: f64,
    /// How much more than 1 the labels' examples weighed.
    #[serde(default)]
    pub extra_weight: f64,
}

impl Totals {
    /// Counts the labels of an example.
    #[inline]
    pub fn add(&mut self, outcome: super::Outcome) {
        self.labels += outcome.labels;
        self.input_norm += outcome.input_norm;
        self.extra_weight += (f64::from(outcome.weight) - 1.0) * outcome.labels as f64;
    }

    /// The mean weight of an example, or 1 until one has weighed anything.
    pub fn mean_weight(&self) -> f64 {
        let mean = 1.0 + self.extra_weight / self.labels.max(1) as f64;
        if mean > 1e-12 { mean } else { 1.0 }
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
        }
    }

    /// Whether training could go on from these, as it must from a stored model's.
    pub fn is_valid(&self) -> bool {
        self.steps.max(self.examples).max(self.labels) < MAX_COUNT && self.input_norm >= 0.0
    }
}
