//! The penalties on the weights, and the choice of the default one.
//!
//! The default is ½ λ ‖θ‖² on standardised numbers and on raw indicators, with one λ for each of the
//! two groups. λ is moved toward the value that makes the data likeliest:
//!
//! ```text
//! γ = Σ (1 − λ [H⁻¹]ᵢᵢ)          λ ← γ σ² / ‖θ‖²
//! ```
//!
//! γ is the number of weights that the data determines, and σ² is the variance of a regressor's
//! residuals, or 1. A classifier's λ is at least 1, as in scikit-learn's logistic regression.
//! D. MacKay, "Bayesian Interpolation", 1992.

use super::hessian::Inverse;
use super::loss::RowLoss;
use super::sampling::draw;
use super::summary::Summary;
use crate::model::linear::model::Linear;
use crate::model::options::Loss;

/// λ for a classifier's intercept, which keeps it finite while all rows have one class.
const INTERCEPT_RIDGE: f64 = 0.01;

/// The least λ over the weight of all rows. It keeps duplicate columns apart in 64 bits.
const LEAST_RIDGE: f64 = 1e-12;

/// The range of λ for a regressor's indicators. Below it, a tail of rare ones converges slowly.
const INDICATOR_RIDGES: (f64, f64) = (1.0 / 4096.0, 4096.0);

/// With this many rows for each weight, a classifier's λ is 1 unless the data asks for the second
/// number. The choice leans toward large values where the classes are nearly separable.
const MANY_ROWS_PER_WEIGHT: f64 = 8.0;
const LEAST_RAISED_RIDGE: f64 = 4.0;

/// With fewer rows, the search starts from the λ that gives the scores this variance. A weak penalty
/// on many weights is slow to solve, and far from the best.
const FIRST_SCORE_VARIANCE: f64 = 16.0;

/// The choice of λ counts this many imaginary weights of the size 1, so that it stays moderate
/// where the data says little.
const PRIOR_WEIGHTS: f64 = 2.0;

/// Beside this many of a regressor's indicators, the imaginary weights are only as large as the noise.
/// As large as the labels, they would outweigh hundreds of words that explain nothing.
const MANY_INDICATORS: f64 = 64.0;

/// A stronger λ is not worth another solve if it would shrink the weights by less than this share.
const LEAST_SHRINKAGE: f64 = 0.02;

/// The density of normal labels at their 95th percentile, times their deviation.
const QUANTILE_CURVATURE: f64 = 0.1;

/// Up to this many weights γ is exact. With more it is estimated from a few random vectors.
const MAX_EXACT_WEIGHTS: usize = 128;
const PROBES: u64 = 6;

pub(super) struct Penalty {
    /// The user's λ on the summed loss, and on each row's. If both are 0, the default applies.
    given: [f64; 2],
    l1: f64,
    /// Whether the user's penalties apply to scaled features.
    is_scaled: bool,
    is_centred: bool,
    is_regression: bool,
    loss: Option<Loss>,
    origins: Vec<f64>,
}

/// The penalty on one feature's weights: ½ ridge θ² + l1 |θ|.
#[derive(Clone, Copy)]
pub(super) struct Charge {
    pub ridge: f64,
    pub l1: f64,
    /// The feature's place in [`Summary::strengths`]. The intercept has none.
    group: Option<usize>,
}

impl Penalty {
    pub fn of(model: &Linear) -> Self {
        let settings = &model.settings;
        Self {
            given: [2.0 * settings.l2, settings.lambda],
            l1: settings.l1,
            is_scaled: settings.scaling,
            is_centred: settings.intercept,
            is_regression: model.targets.origin.is_some(),
            loss: settings.loss,
            origins: model.schema.origins.clone(),
        }
    }

    /// Whether a step between two solves is safe. It needs no corner, and bends of at most 1.
    pub fn allows_short_steps(&self) -> bool {
        !self.has_l1() && !matches!(self.loss, Some(Loss::Poisson | Loss::Quantile))
    }

    fn has_l1(&self) -> bool {
        self.l1 > 0.0
    }

    /// A factor on the default penalty, so that weights which sum to 1 do not leave it all the say.
    fn unit(summary: &Summary) -> f64 {
        summary.mean_weight().min(1.0)
    }

    /// Another factor on it, for the losses whose curvature depends on the units of the labels. It
    /// is about the curvature of one row, so that a λ means the same under every loss.
    #[inline]
    fn curvature(&self, summary: &Summary) -> f64 {
        let (sum, weight) = (summary.sums.label_squares, summary.sums.weight);
        match self.loss {
            Some(Loss::Poisson) if sum > 0.0 => sum / weight,
            Some(Loss::Quantile) if sum > 0.0 => QUANTILE_CURVATURE * (weight / sum).sqrt(),
            _ => 1.0,
        }
    }

    #[inline]
    pub fn charge(&self, summary: &Summary, feature: u32) -> Charge {
        let (feature, weight) = (feature as usize, summary.sums.weight);
        let curvature = self.curvature(summary);
        let least = (LEAST_RIDGE * weight * curvature).max(f64::MIN_POSITIVE.sqrt());
        if feature == self.origins.len() {
            let own = if self.is_regression { 0.0 } else { INTERCEPT_RIDGE * Self::unit(summary) };
            return Charge { ridge: own.max(least), l1: 0.0, group: None };
        }
        let origin = self.origins.get(feature).copied().unwrap_or(0.0);
        let scale = summary.moments.scale(feature, origin, weight, self.is_centred);
        let (group, users) =
            (usize::from(scale.is_indicator), if self.is_scaled { scale.squared } else { 1.0 });
        let ridge = match self.given[0] + self.given[1] * weight {
            0.0 => summary.strengths[group] * Self::unit(summary) * curvature * scale.squared,
            given => given * users,
        };
        let l1 = if self.has_l1() { self.l1 * users.sqrt() } else { 0.0 };
        Charge { ridge: ridge.max(least * scale.squared), l1, group: Some(group) }
    }

    /// Whether the default's strengths are due to be chosen again, as they are each time that the
    /// rows double. If so, a regressor with enough rows starts from least squares: a strong penalty
    /// can hide the signal in the difference of two columns, and so confirm itself.
    pub fn begin_tuning(&self, summary: &mut Summary) -> bool {
        let weight = summary.sums.weight;
        if self.given != [0.0; 2] || weight < 2.0 * summary.tuned_at {
            return false;
        }
        let (rows, columns) = (weight / Self::unit(summary), (summary.dense() - 1) as f64);
        let has_few_rows = rows < MANY_ROWS_PER_WEIGHT * columns * summary.outputs as f64;
        if !self.is_regression && summary.tuned_at == 0.0 && has_few_rows {
            summary.strengths[0] = (columns / FIRST_SCORE_VARIANCE).max(1.0).log2().floor().exp2();
        }
        summary.tuned_at = weight;
        if self.is_regression && rows > 2.0 * summary.dense() as f64 {
            summary.strengths[0] = 0.0;
        }
        true
    }

    /// Better strengths for weights that are optimal under the `charges` of these `features`, or `None` if the
    /// present ones will do. `inverse` is that of the penalised Hessian.
    pub fn tune(
        &self,
        summary: &Summary,
        (weights, loss, row_loss): (&[f64], f64, RowLoss),
        (features, charges): (&[u32], &[Charge]),
        inverse: &Inverse,
    ) -> Option<[f64; 2]> {
        let (outputs, unit) = (summary.outputs, Self::unit(summary));
        let (rows, curvature) = (summary.sums.weight / unit, self.curvature(summary));
        let present = summary.strengths.map(|strength| strength.max(LEAST_RIDGE * rows));
        let (mut counts, mut squares) = ([0.0; 2], [0.0; 2]);
        let mut count = |charge: &Charge, weights: &[f64]| {
            let Some(group) = charge.group else { return };
            let own: f64 = weights.iter().map(|weight| weight * weight).sum();
            counts[group] += outputs as f64;
            squares[group] += own * charge.ridge / (unit * curvature * present[group]);
        };
        charges.iter().zip(weights.chunks(outputs)).for_each(|(charge, own)| count(charge, own));
        let mut shrunk = shrunk_weights(charges, outputs, inverse);
        let mut is_counted = vec![false; summary.features()];
        features.iter().for_each(|&feature| is_counted[feature as usize] = true);
        for feature in (0..).zip(is_counted).filter(|pair| !pair.1).map(|pair| pair.0) {
            let (charge, span) = (self.charge(summary, feature), summary.span(feature));
            count(&charge, &summary.weights[span.clone()]);
            let shares =
                summary.diagonal[span].iter().map(|own| charge.ridge / (own + charge.ridge));
            shrunk[charge.group.unwrap_or(0)] += shares.sum::<f64>();
        }
        let determined = [0, 1].map(|group| (counts[group] - shrunk[group]).max(0.0));
        let freedom = rows - 1.0 - determined[0] - determined[1];
        // Rows that the weights could fit whatever their labels say nothing of the noise.
        if self.is_regression && freedom < 1.0 {
            return None;
        }
        let variance = 2.0 * loss.max(0.0) / unit / freedom;
        let label_square = summary.sums.label_squares / unit / rows;
        let (noise, usual_square) = match row_loss {
            RowLoss::Residual { .. } => (variance, label_square),
            RowLoss::Poisson { .. } => (variance / curvature, 1.0),
            RowLoss::Quantile(own) => (own.dispersion() / curvature, label_square),
            RowLoss::Logistic | RowLoss::Noisy { .. } => (1.0, (2.0 * summary.log_sharpness).exp()),
        };
        let least = (-2.0 * summary.log_sharpness).exp();
        let has_many_rows = rows > MANY_ROWS_PER_WEIGHT * (determined[0] + determined[1]);
        let chosen = [0, 1].map(|group| {
            let is_crowd = self.is_regression && group == 1 && counts[group] >= MANY_INDICATORS;
            let usual_square = if is_crowd { usual_square.min(noise) } else { usual_square };
            let best = (determined[group] + PRIOR_WEIGHTS) * noise
                / (squares[group] + PRIOR_WEIGHTS * usual_square);
            // The weights of a tail that is not being solved make the choice lean that way too.
            let is_doubtful = has_many_rows || (group == 1 && charges.len() < summary.features());
            let best = match (self.is_regression, group) {
                (false, _) if is_doubtful && best < LEAST_RAISED_RIDGE * least => least,
                (false, _) => best.max(least),
                (true, 0) => best.max(LEAST_RIDGE * rows),
                (true, _) => best.clamp(INDICATOR_RIDGES.0, INDICATOR_RIDGES.1),
            };
            let change = best / present[group];
            let matters = change * shrunk[group] > LEAST_SHRINKAGE * counts[group];
            // Whole powers of two keep rounding errors from changing the choice.
            match counts[group] > 0.0
                && (change <= 0.5 || (change >= std::f64::consts::SQRT_2 && matters))
            {
                true => best.log2().round().exp2(),
                false => summary.strengths[group],
            }
        });
        (chosen != summary.strengths).then_some(chosen)
    }
}

/// Σ λ [H⁻¹]ᵢᵢ for each group: the number of weights that the penalty determines.
fn shrunk_weights(charges: &[Charge], outputs: usize, inverse: &Inverse) -> [f64; 2] {
    let count = charges.len() * outputs;
    let is_exact = count <= MAX_EXACT_WEIGHTS;
    let mut sums = [0.0; 2];
    for probe in 0..if is_exact { count as u64 } else { PROBES } {
        let entry = |at: u64| match is_exact {
            true => f64::from(at == probe),
            false => (PROBES as f64).sqrt().recip().copysign(draw(at * PROBES + probe) - 0.5),
        };
        let roots = charges.iter().flat_map(|own| std::iter::repeat_n(own.ridge.sqrt(), outputs));
        let vector: Vec<f64> = (0..).zip(roots).map(|(at, root)| root * entry(at)).collect();
        let mut solved = vector.clone();
        inverse.apply(&mut solved);
        for (at, (a, b)) in vector.iter().zip(&solved).enumerate() {
            charges[at / outputs].group.into_iter().for_each(|group| sums[group] += a * b);
        }
    }
    sums
}
