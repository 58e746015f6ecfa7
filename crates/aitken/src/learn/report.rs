//! The events that a run reports while it trains, and its final report.

use serde::Serialize;

use crate::model::cut_off::CutOff;
use crate::model::inspection::ColumnRole;

/// An event from a run in progress.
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

/// The callback that receives the events of a run.
pub(crate) type Observer<'a> = &'a mut dyn FnMut(Event);

/// How far a run has come.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Progress {
    /// The current pass, from 1. It is 0 while the data is being cached or copied.
    pub pass: u32,
    /// Examples learned from, over all passes.
    pub examples: u64,
    /// The share of the whole run that is done. A pipe has none.
    pub fraction: Option<f64>,
    /// The progressive loss so far.
    pub loss: f64,
    /// The number of labels that `loss` is a mean over.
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
    /// The iteration's number, from 1.
    pub number: u32,
    /// The summed loss and the penalties.
    pub objective: f64,
    /// The Euclidean norm of the weights.
    pub weight_norm: f64,
    /// The Euclidean norm of the gradient.
    pub gradient_norm: f64,
    /// The number of weights that are not zero.
    pub active_weights: u64,
    /// The number of points that the line search tried.
    pub trials: u32,
    /// The step that the search chose.
    pub step: f64,
}

/// The trees of a model that was trained with `--nonlinear`.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Nonlinear {
    /// The number of trees. It is 0 if they did not help.
    pub trees: usize,
    /// Their leaves, each of which is a cross of binned columns.
    pub leaves: usize,
    /// The pairs of levels of large categories that have a weight of their own.
    pub crossed_levels: usize,
    /// The share of the loss that this run's trees took off on held-out rows, if it has tried any.
    pub held_out_gain: Option<f64>,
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
    /// How many skipped records are empty table rows, repeated headers, totals, or have a sentinel
    /// as their label. The rest are malformed.
    pub blank: u64,
    /// Passes made.
    pub passes: u32,
    /// The mean training loss per token in the first pass, each taken before learning from it.
    /// For a batch optimiser, that of the final weights, and for Newton's method by blocks, that of
    /// each block after its solve. If `nonlinear` has added trees to blocks, that of held-out rows.
    pub progressive_loss: f64,
    /// For a batch optimiser or Newton's method by blocks, the summed loss and the penalties at the final weights.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objective: Option<f64>,
    /// With `--nonlinear`, what that has added.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nonlinear: Option<Nonlinear>,
    /// Without `--nonlinear`, a share of the loss that it would take off at the least, where a
    /// glance at the first rows shows one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nonlinear_gain: Option<f64>,
    /// Whether a request to stop ended a run with checkpoints.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stopped: bool,
    /// The optimiser's name.
    pub optimizer: String,
    /// How the data was read, in words.
    pub input: String,
    /// The columns of a linear model's table.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<ColumnRole>,
    /// The cut-off that `--threshold` has stored in a linear model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cut_off: Option<CutOff>,
}
