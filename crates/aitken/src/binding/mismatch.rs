//! The warnings for data in memory that cannot be what a model has learned from.

use crate::model::any::{Model, ModelRef};
use crate::model::converter::Converter;
use crate::model::error::Error;
use crate::model::linear::mismatch::{LEAST_SAMPLE, MismatchCheck};
use crate::model::metrics::Evaluation;
use crate::model::records::block::Block;
use crate::model::records::examples::Examples;
use crate::model::view::View;
use crate::model::warning_groups::grouped;

/// The sample is converted once more than the other rows, so it takes a small share of them.
const ROWS_PER_SAMPLED: usize = 32;
const SAMPLE_SIZES: [usize; 2] = [32, 128];

/// The numbers of the rows to check, out of `count`. There are none if the model cannot judge so few.
pub fn mismatch_sample(view: View, count: usize) -> Option<Vec<usize>> {
    let size = (count / ROWS_PER_SAMPLED).clamp(SAMPLE_SIZES[0], SAMPLE_SIZES[1]).min(count);
    let is_checked = matches!(view.model, ModelRef::Linear(_)) && count >= LEAST_SAMPLE;
    is_checked.then(|| (0..size).map(|at| at * count / size).collect())
}

/// The warnings for a sample of rows. Any error in them is left to their scoring.
pub fn mismatch_warnings(view: View, sample: &Block) -> Vec<String> {
    let mut converter = Converter::default();
    let (ModelRef::Linear(linear), Ok(Examples::Rows(rows))) =
        (view.model, converter.convert(view.model, sample, false))
    else {
        return Vec::new();
    };
    let mut check = MismatchCheck::new(linear);
    check.add(rows);
    grouped(check.warnings().iter().map(Error::on_one_line))
}

/// A warning if most of the true labels of an evaluation are unknown to its model.
pub fn unknown_labels(model: &Model, evaluation: &Evaluation) -> Option<String> {
    evaluation.unknown_labels(model.labels()).map(|warning| warning.on_one_line())
}
