//! A linear model as an ONNX graph: the choice of its inputs, and the answers that its scores give.

use super::onnx::{Element, Graph, Value};
use super::table::{self, Inputs};
use crate::model::decision::Rule;
use crate::model::error::{Result, quoted};
use crate::model::exchange::ExportFormat;
use crate::model::file::ModelFile;
use crate::model::linear::model::Linear;
use crate::model::linear::targets::MAX_LOG_COUNT;
use crate::model::options::RowFormat;
use crate::model::records::schema::Role;

impl Linear {
    pub(super) fn to_onnx(&self, format: ExportFormat) -> Result<ModelFile> {
        self.check_for_onnx(format)?;
        let mut graph = Graph::new();
        let inputs = self.onnx_inputs(format);
        let has_codes = self.schema.count(|role| role == Role::Coded) > 0;
        let (scores, weights) = if inputs == Inputs::Matrix && self.trees.is_empty() && !has_codes {
            let model = self.unscaled(format)?;
            (self.matrix_scores(&mut graph, &model), model.weights.len() as u64)
        } else {
            (table::scores(&mut graph, self, inputs)?, self.weights(self.names.vocabulary.len()))
        };
        match self.targets.origin {
            Some(origin) => self.regress(&mut graph, &scores, origin),
            None => self.classify(&mut graph, scores),
        }
        Ok(ModelFile::new(graph.finish()?, weights))
    }

    /// The choice rests on the options and the columns' roles, and not on whether trees were found,
    /// so that a model which is trained again keeps its inputs.
    fn onnx_inputs(&self, format: ExportFormat) -> Inputs {
        let schema = &self.schema;
        let has_words =
            schema.count(|role| matches!(role, Role::Category | Role::Mixed | Role::Time)) > 0;
        let is_crossed = self.settings.nonlinear || !schema.column_crosses.is_empty();
        if format == ExportFormat::OnnxColumns || schema.is_table() && (has_words || is_crossed) {
            Inputs::Columns
        } else {
            Inputs::Matrix
        }
    }

    fn check_for_onnx(&self, format: ExportFormat) -> Result<()> {
        let schema = &self.schema;
        let refuse = |what: &str, remedy: &str| Err(format.cannot_hold(what).remedy(remedy));
        if let Some(column) = schema.columns.iter().find(|column| column.role == Role::Text) {
            let name = quoted(&column.name);
            return refuse(
                &format!("the text of column {name}, since no standard operator finds its words"),
                &format!("train with {name} in --ignore or --categories, or export to compact"),
            );
        }
        match schema.format {
            RowFormat::Vw => {
                refuse("Vowpal Wabbit's named features", "train on a table, or export to compact")
            }
            RowFormat::Fasttext => {
                refuse("text, since no standard operator finds its words", "export to compact")
            }
            _ if self.sparse_weights.is_some() => refuse(
                "a model of row-adagrad, which has weights for only some labels of each feature",
                "for one label to a row, train with --optimizer psa; or export to compact",
            ),
            RowFormat::Libsvm if !self.trees.is_empty() => refuse(
                "the trees of --nonlinear on sparse rows",
                "train on a table or a dense array, or export to compact",
            ),
            RowFormat::Libsvm if format == ExportFormat::OnnxColumns => {
                refuse("sparse rows, which have no fixed columns", "export to onnx")
            }
            RowFormat::Libsvm => Ok(()),
            _ if schema.width() + schema.count(Role::is_feature) == 0 => {
                refuse("a model with no features", "train on at least one column")
            }
            _ => Ok(()),
        }
    }

    fn regress(&self, graph: &mut Graph, scores: &Value, origin: f64) {
        let scores = graph.column(scores, 0);
        let scores = graph.cast(&scores, Element::Double);
        let mut value = graph.combine_doubles("Add", &scores, &[origin]);
        if self.settings.predicts_counts() {
            value = graph.combine_doubles("Min", &value, &[MAX_LOG_COUNT]);
            value = graph.apply("Exp", &[&value]);
        }
        graph.output("value", &value, Element::Double, &[]);
    }

    fn classify(&self, graph: &mut Graph, mut scores: Value) {
        if self.labels().len() == 2 {
            scores = graph.combine("Mul", &scores, &[1.0, 0.0]);
        }
        let calibration = &self.tracked.calibration;
        let mut logits = graph.combine("Mul", &scores, &[calibration.inverse_temperature as f32]);
        if self.one_against_rest {
            // log σ(x) = −softplus(−x).
            for operator in ["Neg", "Softplus", "Neg"] {
                logits = graph.apply(operator, &[&logits]);
            }
        }
        let mut probabilities = graph.apply("Softmax", &[&logits]);
        let noise = calibration.noise as f32;
        if noise > 0.0 {
            let kept = graph.combine("Mul", &probabilities, &[1.0 - 2.0 * noise]);
            probabilities = graph.combine("Add", &kept, &[noise]);
        }
        if let Rule::CutOff { class, probability } =
            Rule::of(self.cut_off.as_ref(), &self.targets.classes)
        {
            // The positive class ranks above all probabilities from its cut-off on, and else below.
            let is_reached = graph.combine("GreaterOrEqual", &probabilities, &[probability]);
            let [above, below] = [2.0, -1.0].map(|rank| graph.floats(&[], [rank]));
            let rank = graph.apply("Where", &[&is_reached, &above, &below]);
            let is_positive =
                graph.booleans(&Vec::from_iter((0..self.labels().len()).map(|at| at == class)));
            scores = graph.apply("Where", &[&is_positive, &rank, &probabilities]);
        }
        graph.classify(&scores, &probabilities, self.labels());
    }
}
