//! The scores of a model of a table, as an ONNX graph.
//!
//! The graph takes the steps of prediction in their order, and rounds where prediction rounds, so a
//! value on the edge of a bin falls on the same side. `cells` turns the inputs into a matrix of
//! numbers and some one-hot groups of features. `sentinels` and `crosses` add further groups. The
//! linear weights and the `trees` then read the matrix and the groups.

mod calendar;
mod cells;
mod crosses;
mod known;
mod lookup;
mod sentinels;
mod spellings;
mod trees;

use self::cells::Cells;
pub(super) use self::cells::Inputs;
use self::known::KnownFeatures;
use self::lookup::OneHot;
use super::onnx::{Element, Graph, Value};
use crate::model::error::Result;
use crate::model::exchange::ExportFormat;
use crate::model::key::Key;
use crate::model::linear::example::{DENSE, INTERCEPT, outputs};
use crate::model::linear::model::Linear;
use crate::model::linear::scorer::MAX_SCORE;
use crate::model::linear::unscaled::MAX_WEIGHTS;
use crate::model::params::{NO_ROW, RowId};

/// Adds the inputs, and returns a matrix of floats with each row's score for each output.
pub(super) fn scores(graph: &mut Graph, model: &Linear, inputs: Inputs) -> Result<Value> {
    if model.weights(model.names.vocabulary.len()) > MAX_WEIGHTS {
        return Err(ExportFormat::Onnx
            .cannot_hold(format!("more than {MAX_WEIGHTS} weights"))
            .remedy("train with a smaller --max-memory, or export to compact"));
    }
    let outputs = outputs(model.labels().len());
    let known = KnownFeatures::new(model);
    let Cells { mut numbers, groups: by_column, zeros } =
        Cells::read(graph, model, &known, inputs)?;
    let of_sentinels = match &mut numbers {
        Some(numbers) => sentinels::replace(graph, &model.schema, &known, numbers),
        None => Vec::new(),
    };
    let of_crosses = crosses::groups(graph, &model.schema, &known, numbers.as_ref(), &by_column);
    let groups = Vec::from_iter(by_column.iter().flatten().chain(&of_sentinels));

    let mut terms = Vec::new();
    for group in groups.iter().copied().chain(&of_crosses) {
        terms.push(group_scores(graph, model, group));
    }
    for ensemble in &model.trees.ensembles {
        let features =
            trees::Features { numbers: numbers.as_ref(), groups: &groups, zeros: &zeros };
        terms.extend(trees::scores(graph, ensemble, &model.schema, outputs, features));
    }
    let mut sum = graph.doubles(&[outputs], model.sparse_weights(INTERCEPT));
    if let Some(numbers) = &numbers {
        let term = number_scores(graph, model, numbers);
        sum = graph.apply("Add", &[&sum, &term]);
    }
    for term in &terms {
        let term = graph.cast(term, Element::Double);
        sum = graph.apply("Add", &[&sum, &term]);
    }
    let scores = graph.cast(&sum, Element::Float);
    Ok(clip(graph, &scores, MAX_SCORE))
}

fn clip(graph: &mut Graph, floats: &Value, limit: f32) -> Value {
    let [low, high] = [-limit, limit].map(|bound| graph.floats(&[], [bound]));
    graph.apply("Clip", &[floats, &low, &high])
}

/// The weights of each row's feature in a group, as floats.
fn group_scores(graph: &mut Graph, model: &Linear, group: &OneHot) -> Value {
    let find = |name: &str| model.names.vocabulary.find(Key::of(name.as_bytes()).hash);
    let rows = group.table(NO_ROW, find);
    let weights = rows.iter().flat_map(|&row| model.sparse_weights(row));
    let shape = [rows.len(), outputs(model.labels().len())];
    let weights = graph.floats(&shape, weights.map(|weight| weight as f32));
    graph.apply("Gather", &[&weights, &group.index])
}

/// The weighted sums of the standardised numbers, as doubles. A missing number counts as the mean.
fn number_scores(graph: &mut Graph, model: &Linear, numbers: &Value) -> Value {
    let scaling = &model.scaling.dense;
    let centred = graph.combine("Sub", numbers, &scaling.means);
    let scaled = graph.combine("Mul", &centred, &scaling.factors);
    let is_missing = graph.apply("IsNaN", &[&scaled]);
    let zero = graph.floats(&[], [0.0]);
    let scaled = graph.apply("Where", &[&is_missing, &zero, &scaled]);
    let clipped = clip(graph, &scaled, scaling.limit());
    let clipped = graph.cast(&clipped, Element::Double);
    let (width, outputs) = (model.schema.width(), outputs(model.labels().len()));
    let of_column = |at: usize| {
        (0..outputs as RowId).map(move |row| f64::from(model.tables[DENSE].row(row)[at]))
    };
    let weights = graph.doubles(&[width, outputs], (0..width).flat_map(of_column));
    graph.apply("MatMul", &[&clipped, &weights])
}
