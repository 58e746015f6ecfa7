//! The scores of a model that has only a weight for each number, as an ONNX graph in 32 bits. Its
//! input is one matrix of the user's own values.

use super::onnx::{Attribute, Element, Graph, Value};
use crate::model::key::Key;
use crate::model::linear::model::Linear;
use crate::model::linear::unscaled::Unscaled;
use crate::model::options::RowFormat;
use crate::model::params::NO_ROW;

fn narrowed(values: &[f64]) -> Vec<f32> {
    values.iter().map(|&value| value as f32).collect()
}

/// The first `width` columns of a matrix of any width, with zeros where it lacks them, and the rest.
fn split_columns(graph: &mut Graph, input: &Value, width: usize) -> [Value; 2] {
    let shape = graph.apply("Shape", &[input]);
    // One more column keeps the rest from being empty.
    let (wanted, zeros) = (graph.integers(&[0, width as i64 + 1]), graph.integers(&[0, 0]));
    let lacking = graph.apply("Sub", &[&wanted, &shape]);
    let after = graph.apply("Max", &[&lacking, &zeros]);
    let pads = graph.apply_with("Concat", &[&zeros, &after], &[("axis", Attribute::Number(0))]);
    let padded = graph.apply("Pad", &[input, &pads]);
    [[0, width as i64], [width as i64, i64::MAX]].map(|bounds| {
        let [start, end, axis] = [bounds[0], bounds[1], 1].map(|number| graph.integers(&[number]));
        graph.apply("Slice", &[&padded, &start, &end, &axis])
    })
}

impl Linear {
    /// Adds the input, and returns a matrix with each row's score for each output.
    pub(super) fn matrix_scores(&self, graph: &mut Graph, model: &Unscaled) -> Value {
        let (width, any_width) = (model.means.len(), self.schema.format == RowFormat::Libsvm);
        let input = graph.input("features", Element::Float, &[(!any_width).then_some(width)]);
        match any_width {
            true => self.sparse_scores(graph, &input, model),
            false => self.dense_scores(graph, &input, model),
        }
    }

    fn centred(graph: &mut Graph, input: &Value, model: &Unscaled) -> Value {
        // Origins and means are subtracted separately, since their sum would lose precision.
        let shifts = [&narrowed(&model.origins), &model.means];
        let shifts = shifts.into_iter().filter(|shift| shift.iter().any(|&value| value != 0.0));
        shifts.fold(input.clone(), |value, shift| graph.combine("Sub", &value, shift))
    }

    /// The scores of centred values. Where the `input` has a sentinel, its own weight applies.
    fn weighted(
        &self,
        graph: &mut Graph,
        [input, centred]: [&Value; 2],
        model: &Unscaled,
    ) -> Value {
        let shape = [model.means.len(), model.outputs];
        let mut centred = centred.clone();
        let mut constants = graph.floats(&[model.outputs], narrowed(&model.intercepts));
        // Each round deals with one sentinel of each column. No value equals NaN.
        for round in 0..model.sentinels.iter().map(Vec::len).max().unwrap_or(0) {
            let values = model.sentinels.iter().map(|own| own.get(round).copied());
            let (codes, rows): (Vec<_>, Vec<_>) =
                values.map(|own| own.unwrap_or((f64::NAN, NO_ROW))).unzip();
            let found = graph.combine("Equal", input, &narrowed(&codes));
            let zero = graph.floats(&[], [0.0]);
            centred = graph.apply("Where", &[&found, &zero, &centred]);
            let found = graph.cast(&found, Element::Float);
            let weights = rows.iter().flat_map(|&row| self.sparse_weights(row));
            let weights = graph.floats(&shape, weights.map(|weight| weight as f32));
            constants = graph.apply("Gemm", &[&found, &weights, &constants]);
        }
        let weights = graph.floats(&shape, narrowed(&model.weights));
        graph.apply("Gemm", &[&centred, &weights, &constants])
    }

    /// NaN is a missing value, which has a weight of its own in a table.
    fn dense_scores(&self, graph: &mut Graph, input: &Value, model: &Unscaled) -> Value {
        let (missing, zero) = (graph.apply("IsNaN", &[input]), graph.floats(&[], [0.0]));
        let centred = Self::centred(graph, input, model);
        let centred = graph.apply("Where", &[&missing, &zero, &centred]);
        let scores = self.weighted(graph, [input, &centred], model);
        if !self.schema.is_table() {
            return scores;
        }
        graph.note("features", &self.schema.dense[..]);
        let row = |name| self.names.vocabulary.find(Key::of(format!("{name}=").as_bytes()).hash);
        let weights = self.schema.dense.iter().flat_map(|name| self.sparse_weights(row(name)));
        let weights = graph.floats(&[model.means.len(), model.outputs], weights.map(|w| w as f32));
        let missing = graph.cast(&missing, Element::Float);
        graph.apply("Gemm", &[&missing, &weights, &scores])
    }

    /// Features that the model lacks have no weight, but count in the length of a document.
    fn sparse_scores(&self, graph: &mut Graph, input: &Value, model: &Unscaled) -> Value {
        graph.note("first_index", model.first_index);
        let [known, unknown] = split_columns(graph, input, model.means.len());
        let centred = Self::centred(graph, &known, model);
        let scores = self.weighted(graph, [&known, &centred], model);
        if !self.scaling.unit_rows {
            return scores;
        }
        let new = [self.scaling.sparse.factors()(NO_ROW)];
        let squares = [(known, &model.factors[..]), (unknown, &new)].map(|(values, factors)| {
            let scaled = graph.combine("Mul", &values, factors);
            graph.apply_with("ReduceSumSquare", &[&scaled], &[("axes", Attribute::List(&[1]))])
        });
        let rest = graph.floats(&[], [self.scaling.intercept.powi(2).max(f32::MIN_POSITIVE)]);
        let sum = graph.apply("Sum", &[&squares[0], &squares[1], &rest]);
        let length = graph.apply("Sqrt", &[&sum]);
        graph.apply("Div", &[&scores, &length])
    }
}
