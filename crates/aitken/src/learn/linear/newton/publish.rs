//! Turns a summary into the scaled weights that a model's file has, and that prediction reads.

use super::moments::Moments;
use super::penalty::Penalty;
use super::summary::{IN_TAIL, Summary};
use crate::model::kernels::prefetch;
use crate::model::linear::example::{DENSE, INTERCEPT, SPARSE, row_width};
use crate::model::linear::model::Linear;
use crate::model::live::LiveWeights;
use crate::model::params::{NO_ROW, Params, RowId};

/// A summary with what it takes to read its weights.
pub(super) struct Fit {
    pub summary: Summary,
    pub penalty: Penalty,
    /// Each dense feature's centre and factor in the model, as last published.
    scales: Vec<(f64, f64)>,
    /// Rows have come since the summary was solved, and have at most this many values.
    pub unsolved_length: Option<f64>,
}

impl Fit {
    pub fn new(model: &Linear, summary: Summary) -> Self {
        Self { summary, penalty: Penalty::of(model), scales: Vec::new(), unsolved_length: None }
    }

    /// A feature's weights for its raw values. Between two solves, those in the head take a step on
    /// the rows that have come, which is too short to overshoot however the features are correlated.
    #[inline]
    pub fn weights(&self, feature: u32) -> impl Iterator<Item = f64> {
        let summary = &self.summary;
        let is_stepped =
            summary.places[feature as usize] != IN_TAIL && self.penalty.allows_short_steps();
        let (ridge, step) =
            self.unsolved_length.filter(|_| is_stepped).map_or((0.0, 0.0), |length| {
                let ridge = self.penalty.charge(summary, feature).ridge;
                (ridge, (length * summary.moments.squares[feature as usize] + ridge).recip())
            });
        summary.span(feature).map(move |at| {
            let weight = summary.weights[at];
            weight
                - step * (summary.gradient[at] + ridge * weight)
                - summary.set_aside.get(at).unwrap_or(&0.0)
        })
    }

    /// Gives the model the scales of its dense features. A missing value counts as the centre, so a
    /// column that has had one is centred where training put it.
    pub fn publish_scales(&mut self, model: &mut Linear) {
        let (summary, settings) = (&self.summary, &model.settings);
        let (moments, weight) = (&summary.moments, summary.sums.weight.max(f64::MIN_POSITIVE));
        self.scales.clear();
        for at in 0..summary.dense() - 1 {
            let (mean, square) = (moments.sums[at] / weight, moments.squares[at] / weight);
            let centre =
                if settings.intercept && summary.has_missing[at] == 0 { mean } else { 0.0 };
            let spread = (square - centre * centre).max(1e-9 * square).sqrt();
            let scaling = &mut model.scaling.dense;
            scaling.fix(at, summary.sums.rows, [mean, square], centre, spread);
            self.scales.push((scaling.means[at].into(), scaling.factors[at].into()));
        }
    }

    /// Fills the model's tables, and what a resumed run under another optimiser starts from.
    pub fn publish(&mut self, model: &mut Linear) {
        self.publish_scales(model);
        let (summary, first) = (&self.summary, self.scales.len());
        let count = |feature: usize| summary.moments.presences[feature] / summary.mean_weight();
        let widths = [row_width(model.labels().len()), model.tables[DENSE].width()];
        let rows = [model.names.vocabulary.len(), if first > 0 { summary.outputs } else { 0 }];
        for table in [SPARSE, DENSE] {
            let mut params = Params::new(widths[table]);
            for row in 0..rows[table] {
                let slot = params.claim(row as RowId);
                let out = params.row_mut(slot);
                self.copy_row(table, row as RowId, out.weights);
                let updates = if table == SPARSE { count(first + row) } else { summary.sums.rows };
                *out.updates = updates.ceil() as u64;
            }
            model.tables[table] = params;
        }
        model.tables[SPARSE].intercept = Some(INTERCEPT);
        let (labels, rows) = (model.totals.labels as f64, summary.sums.rows.max(1.0));
        let sparse = first..summary.features();
        let squares = summary.moments.squares[sparse.clone()].iter().sum::<f64>();
        let tracked = &mut model.tracked;
        tracked.factors = labels;
        tracked.sizes = [sparse.map(count).sum::<f64>() / rows * labels, first as f64 * labels];
        tracked.norms = [squares / summary.mean_weight() / rows * labels, tracked.sizes[DENSE]];
        if model.targets.origin.is_some() {
            let mut square = 2.0 * summary.sums.loss.max(0.0) / summary.mean_weight() / rows;
            if let Some(quantile) = model.settings.predicted_quantile() {
                square = quantile * (1.0 - quantile);
            } else if model.settings.predicts_counts() {
                let mean = summary.sums.label_squares / summary.mean_weight() / rows;
                (square, tracked.count_sum) = (square * mean, mean * labels);
            }
            tracked.slopes = square * labels;
        }
    }
}

impl LiveWeights for Fit {
    fn copy_row(&self, table: usize, row: RowId, out: &mut [f32]) {
        let first = self.scales.len() as u32;
        if table == DENSE {
            for ((feature, &(_, factor)), out) in (0..).zip(&self.scales).zip(out) {
                let weight = self.weights(feature).nth(row as usize).filter(|_| factor > 0.0);
                *out = weight.map_or(0.0, |weight| (weight / factor) as f32);
            }
        } else if row != INTERCEPT {
            out.iter_mut().zip(self.weights(first + row)).for_each(|(out, own)| *out = own as f32);
        } else {
            let mut sums: Vec<f64> = self.weights(first).collect();
            for (feature, &(centre, _)) in (0..).zip(&self.scales) {
                sums.iter_mut()
                    .zip(self.weights(feature))
                    .for_each(|(sum, own)| *sum += own * centre);
            }
            out.iter_mut().zip(sums).for_each(|(out, sum)| *out = sum as f32);
        }
    }

    /// A row that is predicted is often learned next, so this loads what learning needs too.
    fn prefetch(&self, rows: &[RowId]) {
        let summary = &self.summary;
        let Moments { sums, squares, presences } = &summary.moments;
        for &row in rows.iter().filter(|&&row| row != NO_ROW) {
            let feature = self.scales.len() + row as usize;
            prefetch(&summary.places[feature]);
            [sums, squares, presences].iter().for_each(|all| prefetch(&all[feature]));
            [&summary.weights, &summary.gradient, &summary.diagonal]
                .iter()
                .for_each(|all| prefetch(&all[feature * summary.outputs]));
        }
    }

    /// Nothing is pruned, so this is never used.
    fn typical_weight(&self) -> f32 {
        0.0
    }
}
