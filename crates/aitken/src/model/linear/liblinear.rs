//! Imports and exports LIBLINEAR models.
//!
//! On a tie between two classes LIBLINEAR predicts the second and we predict the first, so both
//! import and export swap the two classes and negate the weights. The exception is that LIBLINEAR
//! always lists 1 before −1, so that a positive decision value means 1, and an export does too.

use super::example::{INTERCEPT, SPARSE, row_width};
use super::model::Linear;
use super::names::{INTERCEPT_NAME, Names};
use super::targets::Targets;
use super::unscaled::Unscaled;
use crate::model::classes::{Classes, MAX_CLASSES, argmax, number};
use crate::model::error::{Result, damaged, quoted};
use crate::model::exchange::ExportFormat;
use crate::model::exchange::liblinear::Contents;
use crate::model::features::Vocabulary;
use crate::model::file::ModelFile;
use crate::model::kind::Kind;
use crate::model::options::{Loss, Options, RowFormat};
use crate::model::records::schema::Schema;

/// An imported model has no update counts to show which weights have converged, so if it is
/// resumed, all steps start small.
const FIRST_STEP: f64 = 1.0;

fn swap_pair(contents: &mut Contents) {
    if contents.labels.len() == 2 {
        contents.labels.reverse();
        let weights = contents.weights.iter_mut().chain(contents.intercepts.iter_mut().flatten());
        weights.for_each(|weight| *weight = -*weight);
    }
}

impl Linear {
    pub(crate) fn from_liblinear(bytes: &[u8]) -> Result<Self> {
        let mut contents = Contents::read(bytes)?;
        swap_pair(&mut contents);
        let mut settings = Options::default().resolve(Kind::Linear, None)?;
        (settings.loss, settings.intercept) = (Some(contents.loss), contents.intercepts.is_some());
        (settings.scaling, settings.normalize) = (false, false);
        settings.eta0 = FIRST_STEP;
        let labels: Vec<_> = contents.labels.iter().map(i32::to_string).collect();
        let mut targets = Targets::new(labels.is_empty().then_some(0.0));
        if !labels.is_empty() {
            let twice = || damaged("this LIBLINEAR file has a label twice");
            targets.classes = Classes::restore(&labels, MAX_CLASSES).ok_or_else(twice)?;
            targets.counts = vec![0; labels.len()];
        }
        let schema = Schema { numeric_labels: true, ..Schema::new(RowFormat::Libsvm) };
        let mut model = Self::new(settings, schema, targets);
        model.one_against_rest = contents.loss == Loss::Logistic && labels.len() > 2;
        let (table, outputs) = (&mut model.tables[SPARSE], contents.outputs());
        table.widen(row_width(labels.len()));
        let mut fill = |row, weights: &[f64]| {
            let slot = table.claim(row);
            let row = table.row_mut(slot).weights.iter_mut();
            row.zip(weights).for_each(|(to, &from)| *to = from as f32);
        };
        fill(INTERCEPT, contents.intercepts.as_deref().unwrap_or_default());
        let mut indices = Vec::new();
        for (index, weights) in (1_u64..).zip(contents.weights.chunks(outputs)) {
            if weights.iter().any(|&weight| weight != 0.0) {
                indices.push(index.to_string());
                fill(indices.len() as u32, weights);
            }
        }
        let names = [INTERCEPT_NAME].into_iter().chain(indices.iter().map(String::as_bytes));
        let vocabulary = Vocabulary::from_names(&names.collect::<Vec<_>>())
            .ok_or_else(|| damaged("two of its features have one hash"))?;
        model.names = Names::new(vocabulary, &model.scaling.sparse);
        Ok(model)
    }

    /// Overwrites `out` with the probability of each class, and may overwrite their scores.
    #[inline(always)]
    pub(crate) fn probabilities(&self, scores: &mut [f32], out: &mut Vec<f32>) {
        if let Some(curve) = &self.tracked.label_curve {
            return curve.probabilities(scores, out);
        } else if !self.one_against_rest {
            return self.tracked.calibration.probabilities(scores, out);
        }
        let best = argmax(scores);
        // The softmax of log σ is σ over its sum, and holds where every σ would round to 0.
        scores.iter_mut().for_each(|score| *score = score.min(0.0) - (-score.abs()).exp().ln_1p());
        self.tracked.calibration.probabilities(scores, out);
        // Two large scores both have a σ of 1.
        if argmax(out) != best {
            out[best] = out[argmax(out)].next_up();
        }
    }

    /// Exports the model. Length normalisation changes no label, so it is left out. The solver is
    /// a logistic one only if LIBLINEAR's probabilities would equal ours.
    pub(crate) fn to_liblinear(&self) -> Result<ModelFile> {
        const FORMAT: ExportFormat = ExportFormat::Liblinear;
        if !matches!(self.schema.format, RowFormat::Libsvm | RowFormat::Array) {
            return Err(FORMAT
                .cannot_hold("features that have names and no numbers")
                .remedy("train on LIBSVM rows or on an array"));
        }
        if self.settings.predicts_counts() {
            let what = "--loss poisson, whose predictions are the exponentials of its scores";
            return Err(FORMAT.cannot_hold(what).remedy("export to onnx"));
        }
        if let Some(sentinel) = self.describe_sentinel() {
            return Err(FORMAT
                .cannot_hold(sentinel)
                .remedy("export to onnx, or train with --screening off"));
        }
        let labels = self.labels().iter().map(|label| {
            let whole = number(label).filter(|&value| f64::from(value as i32) == value);
            whole.map(|value| value as i32).ok_or_else(|| {
                FORMAT
                    .cannot_hold(format!("the label {}", quoted(label)))
                    .remedy("train with whole numbers of 32 bits as labels")
            })
        });
        let labels: Vec<_> = labels.collect::<Result<_>>()?;
        let Unscaled { outputs, first_index, mut weights, mut intercepts, origins, means, .. } =
            self.unscaled(FORMAT)?;
        if first_index == 0 && weights[..outputs].iter().any(|&weight| weight != 0.0) {
            return Err(FORMAT.cannot_hold("the index 0").remedy("number the features from 1"));
        }
        for ((row, origin), mean) in weights.chunks(outputs).zip(origins).zip(means) {
            let pairs = intercepts.iter_mut().zip(row);
            pairs.for_each(|(sum, weight)| *sum -= weight * (origin + f64::from(mean)));
        }
        weights.drain(..if first_index == 0 { outputs } else { 0 });
        intercepts[0] += self.targets.origin.unwrap_or(0.0);
        let logistic = self.settings.loss == Some(Loss::Logistic)
            && !self.scaling.unit_rows
            && self.tracked.calibration.noise == 0.0;
        let loss = match labels.len() {
            0 => Loss::Squared,
            classes if logistic && (classes == 2 || self.one_against_rest) => Loss::Logistic,
            _ => Loss::SquaredHinge,
        };
        if loss == Loss::Logistic {
            let inverse_temperature = self.tracked.calibration.inverse_temperature;
            weights
                .iter_mut()
                .chain(&mut intercepts)
                .for_each(|weight| *weight *= inverse_temperature);
        }
        let intercepts = self.settings.intercept.then_some(intercepts);
        let count = (weights.len() + intercepts.as_ref().map_or(0, Vec::len)) as u64;
        let mut contents = Contents { loss, labels, weights, intercepts };
        if contents.labels != [1, -1] {
            swap_pair(&mut contents);
        }
        Ok(ModelFile::new(contents.write(), count))
    }
}
