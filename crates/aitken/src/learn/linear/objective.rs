//! The loss of a linear model, and its gradient.

use super::curvature::Hessian;
use super::label_runs::LabelRuns;
use crate::learn::objective::{Objective, Outcome};
use crate::learn::previews::ClassPreviews;
use crate::model::kernels::{Simd, prefetch_to_write, vectorised};
use crate::model::linear::example::{DENSE, Example, SPARSE, outputs, row_width};
use crate::model::linear::regression_losses::{half_deviance, pinball};
use crate::model::linear::score_histogram::Prediction;
use crate::model::linear::targets::MAX_LOG_COUNT;
use crate::model::linear::tracked::Tracked;
use crate::model::options::{Curvature, Loss, Method, Settings, Threshold};
use crate::model::params::{Feature, Gradient, Params};
use crate::model::totals::Totals;

/// For the default optimiser, a classifier's error this small is not worth an update.
const TOLERANCE: f32 = 0.003;

/// Huber's δ over the median size of a residual. It is 1.345 deviations of a normal one.
pub(super) const DELTA_PER_MEDIAN: f32 = 2.0;

/// A damped step on a count far above its prediction may move the score about this much further
/// than to the count's logarithm. Newton's step would have no bound there.
const COUNT_OVERSHOOT: f64 = 1.0;

impl crate::learn::objective::Example for Example {
    /// With the parsers there are more threads than cores, so each must last through a wait.
    const BUNDLES_IN_FLIGHT: usize = 32;

    fn size(&self) -> usize {
        self.sparse.len() + self.dense.len() / 2
    }

    fn count(&self) -> u64 {
        (!self.is_repeat).into()
    }

    #[inline(always)]
    fn prefetch_for_reuse(&self) {
        self.sparse.iter().step_by(8).take(32).for_each(prefetch_to_write);
        self.sparse.last().into_iter().for_each(prefetch_to_write);
    }

    fn is_weightless(&self) -> bool {
        self.is_weightless
    }
}

pub(crate) struct LinearObjective {
    loss: Loss,
    margin: f32,
    delta: Option<f32>,
    quantile: f64,
    /// What is added to a regressor's score, and the second derivative of its last row's loss.
    pub origin: f64,
    bend: f32,
    /// Under the Poisson loss without mini-batches, the decrease that a full step on the last row
    /// would predict, over its loss.
    count_reach: Option<f64>,
    /// See [`Settings::is_exact`].
    exact: bool,
    /// Whether steps are scaled for the size of the inputs, and whether probabilities are fitted.
    scales_steps: bool,
    calibrates: bool,
    drifts: bool,
    threshold: Threshold,
    pub tracked: Tracked,
    /// Present if the rows come in their own order, and the steps may be adapted to that.
    pub label_runs: Option<LabelRuns>,
    /// Present if predictions are wanted.
    pub previews: Option<ClassPreviews>,
    /// The sum of the weights of the examples probed, and their number.
    pub probed: [f64; 2],
    /// The calibration's factor after the last row that was new.
    first_pass_factor: f64,
    scores: Vec<f32>,
    error: Vec<f32>,
    /// The dense table's rows, and those that the gradient touches.
    outputs: Vec<Feature>,
    wrong: Vec<Feature>,
    hessian: Hessian,
}

impl LinearObjective {
    pub fn new(settings: &Settings, tracked: Tracked) -> Self {
        let loss = settings.loss.unwrap_or(Loss::SmoothHinge);
        let margin = settings.linear_margin.unwrap_or(loss.usual_margin()) as f32;
        let is_optimal = settings.is_plain() || settings.optimizer == Method::SecondOrder;
        Self {
            loss,
            margin,
            delta: settings.delta.map(|delta| delta as f32),
            quantile: settings.quantile,
            origin: 0.0,
            bend: 0.0,
            count_reach: (settings.batch_size == 1).then_some(1.0),
            exact: settings.is_exact(),
            scales_steps: !settings.is_paper(),
            calibrates: !(is_optimal && loss == Loss::Logistic && margin == 0.0),
            drifts: settings.drift,
            threshold: settings.threshold,
            tracked,
            label_runs: (settings.shuffle_seed().is_none() && !settings.is_exact())
                .then(LabelRuns::default),
            previews: None,
            probed: [0.0; 2],
            first_pass_factor: 1.0,
            scores: Vec::new(),
            error: Vec::new(),
            outputs: Vec::new(),
            wrong: Vec::new(),
            hessian: Hessian::default(),
        }
    }

    /// A score for each class, or a regressor's one.
    fn score_averages(&mut self, example: &Example, tables: &[Params]) {
        vectorised!(simd => example.score::<_, true>(simd, tables, &mut self.scores));
        self.scores.resize(example.classes.max(1), 0.0);
    }

    /// Passes the row to the calibration, if a probe is due.
    #[inline(always)]
    fn probe(&mut self, example: &Example, tables: &[Params]) {
        if example.classes < 2
            || !self.calibrates
            || !self.tracked.calibration.wants_probe(example.sparse.len())
        {
            return;
        }
        self.score_averages(example, tables);
        self.probed = [self.probed[0] + f64::from(example.weight), self.probed[1] + 1.0];
        let weight = f64::from(example.weight) * self.probed[1] / self.probed[0].max(1e-30);
        self.tracked.calibration.update(
            &self.scores,
            example.target as usize,
            weight,
            &mut self.error,
        );
    }

    /// Counts the prediction for a new row toward the cut-off, if one is to be chosen.
    #[inline(always)]
    fn count_for_cut_off(&mut self, example: &Example, tables: &[Params], totals: &Totals) {
        let Some(class) = example.watched_class else { return };
        self.score_averages(example, tables);
        let (target, weight) = (example.target as usize, example.row_weight);
        let prediction =
            Prediction { scores: &self.scores, target, weight, rows_taken: totals.steps };
        self.tracked.count(class.into(), prediction, self.drifts, &mut self.error);
    }

    /// Huber's δ. Unless the user sets it, it tracks the residuals by a small factor per example.
    fn delta(&mut self, residual: f32) -> f32 {
        self.tracked.follow_residual(residual);
        self.delta.unwrap_or(DELTA_PER_MEDIAN * self.tracked.residual)
    }

    /// The loss of a regressor's score, and its slope.
    #[inline(always)]
    fn of_number(&mut self, score: f32, target: f32) -> (f64, f32) {
        let residual = score - target;
        match self.loss {
            Loss::Poisson => {
                self.tracked.follow_count(target);
                let (mean, count) = (self.expected_count(score), f64::from(target));
                self.bend = mean as f32;
                let (value, gap) = (half_deviance(mean, count), (mean - count).abs());
                if let Some(reach) = &mut self.count_reach {
                    // Newton's step is linear in the count, so damping toward it adds no bias.
                    let decrease = (gap * gap / mean).min(value + COUNT_OVERSHOOT * gap);
                    *reach = if value > 0.0 { decrease / value } else { 1.0 };
                }
                (value, (mean - count) as f32)
            }
            Loss::Quantile => {
                // A regressor's factors are all 1, so their sum counts the rows.
                self.tracked.follow_spread(residual.into(), self.tracked.factors);
                let (value, slope) = pinball(residual.into(), self.quantile);
                (value, slope as f32)
            }
            loss => {
                let (value, slope) = loss.of(residual, self.delta(residual));
                self.bend = f32::from(slope == residual);
                (value, slope)
            }
        }
    }

    fn expected_count(&self, score: f32) -> f64 {
        (self.origin + f64::from(score)).min(MAX_LOG_COUNT).exp()
    }

    /// The inverse of the loss's usual curvature, for a loss that has it in the units of its labels.
    fn inverse_curvature(&self, totals: &Totals) -> f64 {
        let Tracked { count_sum, slopes, spread, .. } = self.tracked;
        match self.loss {
            // Rare or scattered counts are far above their mean, and need steps that suit their own size.
            Loss::Poisson if count_sum > 0.0 => {
                (count_sum / totals.labels as f64 + slopes / count_sum).recip()
            }
            Loss::Poisson => (-self.origin).exp(),
            Loss::Quantile if spread > 0.0 => {
                spread / (self.quantile * (1.0 - self.quantile)).sqrt()
            }
            _ => 1.0,
        }
    }

    #[inline(always)]
    fn add_gradient<S: Simd>(
        &mut self,
        simd: S,
        example: &Example,
        tables: &[Params],
        sinks: &mut [Gradient],
    ) -> f64 {
        example.score::<_, false>(simd, tables, &mut self.scores);
        self.error.resize(self.scores.len(), 0.0);
        let (loss, gold) = (self.loss, example.target as usize);
        let value = match example.classes {
            _ if !self.scores.iter().fold(true, |all, score| all & score.is_finite()) => f64::NAN,
            0 => {
                let (value, slope) = self.of_number(self.scores[0], example.target);
                self.error[0] = slope;
                // One wild expected count would otherwise shorten all later steps.
                let most =
                    if loss == Loss::Poisson { self.tracked.largest_count } else { f64::MAX };
                self.tracked.slopes += f64::from(slope).min(most).powi(2);
                value
            }
            1 | 2 => {
                let sign = if gold == 0 { -1.0 } else { 1.0 };
                let (value, slope) = loss.of(self.margin + sign * self.scores[0], 0.0);
                self.error[0] = sign * slope;
                value
            }
            all => {
                loss.of_classes(simd, &mut self.scores, (gold, all), self.margin, &mut self.error)
            }
        };
        if example.weight == 0.0 || !sinks[SPARSE].takes(simd, &self.error) {
            return value;
        }
        if !example.sparse.is_empty() {
            sinks[SPARSE].add(simd, &example.sparse, &self.error, example.weight * example.factor);
        }
        if !example.dense.is_empty() {
            let tolerance = self.tolerance();
            let errors = (0..).zip(&self.error).filter(|(_, error)| error.abs() > tolerance);
            self.wrong.clear();
            self.wrong
                .extend(errors.map(|(row, error)| Feature { row, value: example.weight * error }));
            sinks[DENSE].push(&self.wrong, example.dense.len()).copy_from_slice(&example.dense);
        }
        value
    }
}

impl Objective for LinearObjective {
    type Example = Example;

    fn tolerance(&self) -> f32 {
        if self.exact || self.loss.is_regression() { 0.0 } else { TOLERANCE }
    }

    fn damps(&self) -> bool {
        !self.exact
    }

    fn max_decrease(&self, loss: f64, _: u32) -> f64 {
        match self.loss {
            Loss::Poisson => self.count_reach.unwrap_or(1.0) * loss,
            // Shorter steps near the corner would cut its steep side most, and so favour the median.
            Loss::Quantile => 2.0 * loss + self.tracked.spread,
            _ => 2.0 * loss,
        }
    }

    fn prepare(&mut self, example: &Example, tables: &mut [Params]) {
        tables[SPARSE].widen(row_width(example.classes));
        let new = self.outputs.len()..outputs(example.classes);
        self.outputs.extend(new.map(|row| Feature { row: row as u32, value: 1.0 }));
    }

    fn rows<'a>(
        &'a self,
        example: &'a Example,
        table: usize,
    ) -> impl Iterator<Item = &'a [Feature]> {
        std::iter::once(if table == SPARSE { &example.sparse[..] } else { &self.outputs })
    }

    fn anticipate<'a>(&self, upcoming: &'a [Example]) -> &'a [Feature] {
        // An example has lain in the shuffle buffer for a long time.
        upcoming.get(3).inspect(|later| later.prefetch());
        // One example's step is too short for the weights of the next to arrive.
        upcoming.get(1).map_or(&[], |later| &later.sparse)
    }

    fn preview(&mut self, example: &Example, tables: &[Params]) {
        if let Some(mut previews) = self.previews.take() {
            self.score_averages(example, tables);
            match self.loss.is_regression() {
                true if previews.known == 0 => previews.values.push(f32::NAN),
                true => previews.values.push(self.scores[0]),
                false => {
                    let cut_off = (self.threshold, example.cut_off_class.map(usize::from));
                    previews.add_by_cut_off(&self.scores, cut_off, &mut self.tracked);
                }
            }
            self.previews = Some(previews);
        }
    }

    fn on_first_visit(&mut self, example: &Example, tables: &[Params], totals: &Totals) {
        self.preview(example, tables);
        self.count_for_cut_off(example, tables, totals);
        if let Some(previews) = &mut self.previews {
            previews.known = example.classes.max(1);
        }
        self.probe(example, tables);
        self.first_pass_factor = self.tracked.calibration.inverse_temperature;
    }

    /// Further passes make the weights grow. They also fit these rows too well, so the rows may
    /// show that the model is overconfident, but not that it is underconfident.
    fn on_later_visit(&mut self, example: &Example, tables: &[Params]) {
        self.probe(example, tables);
        let inverse_temperature = &mut self.tracked.calibration.inverse_temperature;
        *inverse_temperature = inverse_temperature.min(self.first_pass_factor);
    }

    fn gradient(
        &mut self,
        example: &Example,
        tables: &[Params],
        sinks: &mut [Gradient],
    ) -> Outcome {
        let loss = vectorised!(simd => self.add_gradient(simd, example, tables, sinks));
        let sizes = [example.sparse.len() as f32, example.norms[DENSE]];
        for table in [SPARSE, DENSE] {
            self.tracked.norms[table] += f64::from(example.norms[table]);
            self.tracked.sizes[table] += f64::from(sizes[table]);
        }
        if let Some(runs) = &mut self.label_runs {
            runs.see(example);
        }
        self.tracked.factors += f64::from(example.factor);
        let input_norm = f64::from(example.norms[SPARSE] + example.norms[DENSE]);
        let loss = if input_norm.is_finite() { loss * f64::from(example.weight) } else { f64::NAN };
        Outcome { loss, examples: 1, labels: 1, input_norm, weight: example.weight }
    }

    /// The averaged weights' error. The latest weights adapt to drift, which would hide their lag.
    fn error(&mut self, example: &Example, tables: &[Params], totals: &Totals) -> Option<f64> {
        self.score_averages(example, tables);
        if example.classes == 0 {
            let (score, target) = (self.scores[0], example.target);
            let residual = match self.loss {
                Loss::Poisson => self.expected_count(score) - f64::from(target),
                _ => f64::from(score - target),
            };
            let unit = match self.loss {
                Loss::Quantile if self.tracked.spread > 0.0 => self.tracked.spread,
                _ => self.loss_unit(totals).sqrt(),
            };
            return Some(residual.abs() / unit);
        }
        let gold = self.scores[example.target as usize];
        Some(self.scores.iter().any(|&score| score > gold).into())
    }

    fn forget(&mut self) {
        self.tracked.honest_scores.clear();
    }

    /// A step moves a score in proportion to the squared length of the input. The two tables share
    /// the step by the roots of their numbers of features, so that few are not drowned by many.
    fn step_scale(&self, table: usize, totals: &Totals) -> f64 {
        let Tracked { norms, sizes, .. } = &self.tracked;
        if !self.scales_steps || norms[table] == 0.0 {
            return 1.0;
        }
        let share = sizes[table].sqrt() / (sizes[SPARSE].sqrt() + sizes[DENSE].sqrt());
        let scale = self.loss.step_factor() * share * totals.labels as f64 / norms[table];
        let scale = scale * self.inverse_curvature(totals);
        self.label_runs.as_ref().map_or(scale, |runs| scale / runs.run_length())
    }

    fn loss_unit(&self, totals: &Totals) -> f64 {
        let mean = self.tracked.slopes / totals.labels as f64;
        if mean > 1e-30 { mean } else { 1.0 }
    }

    fn curvature(
        &mut self,
        wanted: Curvature,
        example: &Example,
        tables: &[Params],
        sinks: &mut [Gradient],
    ) {
        self.hessian.set(self.loss, example, &self.error, self.bend);
        vectorised!(simd => self.hessian.add(simd, wanted, example, tables, sinks));
    }

    fn fork(&self) -> Self {
        let Self { loss, margin, delta, quantile, origin, exact, .. } = *self;
        Self {
            loss,
            margin,
            delta,
            quantile,
            origin,
            exact,
            ..Self::new(&Settings::default(), self.tracked.clone())
        }
    }

    fn dense_input<'a>(&self, example: &'a Example) -> &'a [f32] {
        &example.dense
    }

    fn columns(&self, example: &Example, table: usize) -> usize {
        if table == SPARSE { outputs(example.classes) } else { example.dense.len() }
    }
}
