//! A linear model as an ONNX graph, whose input is a dense matrix of the user's own values.

use super::onnx::{Attribute, Element, Graph, Value};
use crate::model::error::{Result, quoted};
use crate::model::exchange::ExportFormat;
use crate::model::file::ModelFile;
use crate::model::key::Key;
use crate::model::linear::model::Linear;
use crate::model::linear::targets::MAX_LOG_COUNT;
use crate::model::linear::unscaled::Unscaled;
use crate::model::options::RowFormat;
use crate::model::params::NO_ROW;
use crate::model::records::schema::Role;

const FORMAT: ExportFormat = ExportFormat::Onnx;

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

/// Each code of a column that is both numbers and categories takes a few nodes of the graph.
const MAX_CODES: usize = 512;

impl Linear {
    pub(crate) fn to_onnx(&self) -> Result<ModelFile> {
        self.refuse_words()?;
        let model = self.unscaled(FORMAT)?;
        let (width, any_width) = (model.means.len(), self.schema.format == RowFormat::Libsvm);
        let (mut graph, input) = Graph::new("features", &[(!any_width).then_some(width)]);
        let scores = match any_width {
            true => self.sparse_scores(&mut graph, &input, &model),
            false => self.dense_scores(&mut graph, &input, &model),
        };
        match self.targets.origin {
            Some(origin) => {
                let to = [("to", Attribute::Number(Element::Double as i64))];
                let (wide, origin) =
                    (graph.apply_with("Cast", &[&scores], &to), graph.double(origin));
                let (sum, shape) = (graph.apply("Add", &[&wide, &origin]), graph.integers(&[-1]));
                let mut value = graph.apply("Reshape", &[&sum, &shape]);
                if self.settings.predicts_counts() {
                    let most = graph.double(MAX_LOG_COUNT);
                    value = graph.apply("Min", &[&value, &most]);
                    value = graph.apply("Exp", &[&value]);
                }
                graph.output("value", &value, Element::Double, &[]);
            }
            None => self.classify(&mut graph, scores),
        }
        Ok(ModelFile::new(graph.finish()?, model.weights.len() as u64))
    }

    fn refuse_words(&self) -> Result<()> {
        if !self.schema.column_crosses.is_empty() {
            let remedy = "train without --cross, or export to compact";
            return Err(FORMAT.cannot_hold("crosses of columns").remedy(remedy));
        }
        let is_words =
            |role| matches!(role, Role::Category | Role::Mixed | Role::Text | Role::Time);
        let what = match self.schema.columns.iter().find(|column| is_words(column.role)) {
            Some(column) => {
                format!("the categories, text or times of column {}", quoted(&column.name))
            }
            None if self.schema.format == RowFormat::Vw => "Vowpal Wabbit's named features".into(),
            None if self.schema.format == RowFormat::Fasttext => "text".into(),
            None if self.schema.is_table() && self.schema.width() == 0 => "no features".into(),
            None if self.codes().len() > MAX_CODES => format!("more than {MAX_CODES} codes"),
            None => return Ok(()),
        };
        Err(FORMAT
            .cannot_hold(what)
            .remedy("train on numbers alone, with --numbers for any codes, or export to compact"))
    }

    fn centred(graph: &mut Graph, input: &Value, model: &Unscaled) -> Value {
        // Origins and means are subtracted separately, since their sum would lose precision.
        let shifts = [&narrowed(&model.origins), &model.means];
        let shifts = shifts.into_iter().filter(|shift| shift.iter().any(|&value| value != 0.0));
        shifts.fold(input.clone(), |value, shift| graph.combine("Sub", &value, shift))
    }

    /// The scores of centred values. Where the `input` has a sentinel or a code, its own weight applies.
    fn weighted(
        &self,
        graph: &mut Graph,
        [input, centred]: [&Value; 2],
        model: &Unscaled,
    ) -> Value {
        let shape = [model.means.len(), model.outputs];
        let mut centred = centred.clone();
        let mut constants = graph.floats(&[model.outputs], narrowed(&model.intercepts));
        for (all, replaces_value) in [(&model.sentinels, true), (&model.codes, false)] {
            // Each round deals with one value of each column. No value equals NaN.
            for round in 0..all.iter().map(Vec::len).max().unwrap_or(0) {
                let values = all.iter().map(|own| own.get(round).copied());
                let (codes, rows): (Vec<_>, Vec<_>) =
                    values.map(|own| own.unwrap_or((f64::NAN, NO_ROW))).unzip();
                let found = graph.combine("Equal", input, &narrowed(&codes));
                if replaces_value {
                    let zero = graph.floats(&[], [0.0]);
                    centred = graph.apply("Where", &[&found, &zero, &centred]);
                }
                let to = [("to", Attribute::Number(Element::Float as i64))];
                let found = graph.apply_with("Cast", &[&found], &to);
                let weights = rows.iter().flat_map(|&row| self.sparse_weights(row));
                let weights = graph.floats(&shape, weights.map(|weight| weight as f32));
                constants = graph.apply("Gemm", &[&found, &weights, &constants]);
            }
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
        let to = [("to", Attribute::Number(Element::Float as i64))];
        let missing = graph.apply_with("Cast", &[&missing], &to);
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

    fn classify(&self, graph: &mut Graph, mut scores: Value) {
        if self.labels().len() == 2 {
            scores = graph.combine("Mul", &scores, &[1.0, 0.0]);
        }
        let mut logits =
            graph.combine("Mul", &scores, &[self.tracked.calibration.inverse_temperature as f32]);
        if self.one_against_rest {
            // log σ(x) = −softplus(−x).
            for operator in ["Neg", "Softplus", "Neg"] {
                logits = graph.apply(operator, &[&logits]);
            }
        }
        let noise = self.tracked.calibration.noise as f32;
        if noise > 0.0 {
            let sure = graph.apply("Softmax", &[&logits]);
            let kept = graph.combine("Mul", &sure, &[1.0 - 2.0 * noise]);
            let chances = graph.combine("Add", &kept, &[noise]);
            logits = graph.apply("Log", &[&chances]);
        }
        graph.classify(&scores, &logits, self.labels());
    }
}
