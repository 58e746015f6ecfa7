//! The pinball loss with its corner rounded, so that Newton's method can minimise it.
//!
//! ```text
//! ½ (√(r² + h²) − h) + (½ − Q) r          r = score − label
//! ```
//!
//! The width h is a small share of the residuals' [spread](crate::model::linear::tracked::Tracked),
//! so the minimum is very near that of the pinball loss. The curvature that rows to come will
//! have is the density of the residuals at zero. Few rows lie within h, so a summary estimates that
//! density over a wider window.

use crate::learn::linear::sample::weighted_quantile;
use crate::model::linear::tracked::SPREAD_QUANTILE;

/// h over the spread, for each share of the rows that lies in the smaller tail. With tied labels,
/// the rounding costs a share of the loss that is about this large.
const CORNER: f64 = 0.01;

/// The window over the spread, for each root of that share. About a sixth of the rows lie within it
/// at the median, and half as many as the tail has at the 99th percentile.
const WINDOW: f64 = 0.15;

/// Every row has at least this share of the bend whose parabola is lowest at its label. A feature
/// whose rows all lie far from the corner would otherwise take an endless step.
const LEAST_BEND: f64 = 0.05;

/// That share starts at 1, and has halved once the smaller tail has this many rows for each weight.
const SETTLING_ROWS: f64 = 0.1;

/// Row by row, a score is uncertain by about the spread over the root of the rows for each weight.
/// The corner and the window are at least these shares of that, so that early rows all teach something.
const UNCERTAIN_CORNER: f64 = 0.1;
const UNCERTAIN_WINDOW: f64 = 0.5;

/// Row by row, no solve checks a step, so a row far from the corner has at least this share of that
/// bend. All bends are then scaled down, since too much curvature would leave early errors in place.
const ROW_BY_ROW_LEAST_BEND: f64 = 0.5;
const ROW_BY_ROW_BEND_FACTOR: f64 = 0.6;

/// A block is first solved with a corner this many times as wide, and then with ever narrower ones.
pub(super) const FIRST_WIDENING: f64 = 216.0;
pub(super) const NARROWING: f64 = 6.0;

/// Where nearly all labels are tied, their residuals vanish with h. The spread is therefore at least
/// a share of a higher quantile: the share, and the quantile.
const LEAST_SPREAD: (f64, f64) = (0.01, 0.995);

#[derive(Clone, Copy)]
pub(super) struct Pinball {
    pub quantile: f64,
    pub spread: f64,
    corner: f64,
    window: f64,
    least_bend: f64,
    bend_factor: f64,
}

impl Pinball {
    #[inline(always)]
    pub fn new(quantile: f64, spread: f64) -> Self {
        let corner = CORNER * quantile.min(1.0 - quantile) * spread;
        Self { quantile, spread, corner, window: corner, least_bend: LEAST_BEND, bend_factor: 1.0 }
    }

    fn tail(self) -> f64 {
        self.quantile.min(1.0 - self.quantile)
    }

    /// The loss as a summary takes it, at weights that rest on this many rows for each.
    #[inline(always)]
    pub fn for_summary(self, rows_per_weight: f64) -> Self {
        let unsettled = SETTLING_ROWS / (SETTLING_ROWS + self.tail() * rows_per_weight);
        let uncertainty = self.spread / (1.0 + rows_per_weight).sqrt();
        let corner = self.corner.max(UNCERTAIN_CORNER * uncertainty);
        let window =
            (WINDOW * self.tail().sqrt() * self.spread).max(UNCERTAIN_WINDOW * uncertainty);
        Self { corner, window, least_bend: LEAST_BEND.max(unsettled), ..self }
    }

    /// Like [`Self::for_summary`], for a row that is learned as it comes.
    #[inline(always)]
    pub fn row_by_row(self, rows_per_weight: f64) -> Self {
        let loss = self.for_summary(rows_per_weight);
        let least_bend = loss.least_bend.max(ROW_BY_ROW_LEAST_BEND);
        Self { least_bend, bend_factor: ROW_BY_ROW_BEND_FACTOR, ..loss }
    }

    /// The variance of the slopes at the minimum.
    pub fn slope_variance(self) -> f64 {
        self.quantile * (1.0 - self.quantile)
    }

    /// The variance of the slopes over the mean bend, if the residuals were normal. It stands where
    /// the squared loss has the variance of its residuals, and a few wild labels do not change it.
    pub fn dispersion(self) -> f64 {
        self.slope_variance().sqrt() * self.spread
    }

    /// The mean bend, under the same assumption.
    pub fn usual_bend(self) -> f64 {
        self.slope_variance() / self.dispersion().max(1e-30)
    }

    /// The loss of a residual, its slope and its bend.
    #[inline(always)]
    pub fn of(self, residual: f64) -> (f64, f64, f64) {
        let [near, wide] = [self.corner, self.window].map(|h| (residual * residual + h * h).sqrt());
        if near == 0.0 {
            return (0.0, 0.0, 0.0);
        }
        let tilt = 0.5 - self.quantile;
        let side = if residual < 0.0 { self.quantile } else { 1.0 - self.quantile };
        let bend = ((self.window / wide).powi(2) / 2.0 + self.least_bend * side) / wide;
        let bend = bend * self.bend_factor;
        ((near - self.corner) / 2.0 + tilt * residual, residual / near / 2.0 + tilt, bend)
    }
}

/// The spread of the residuals of some rows, each with its score, target and weight.
pub(super) fn spread_of(sample: &[(f64, f32, f64)]) -> f64 {
    let size =
        |&(score, target, weight): &(f64, f32, f64)| ((score - f64::from(target)).abs(), weight);
    let mut sizes: Vec<_> = sample.iter().map(size).collect();
    let least = LEAST_SPREAD.0 * weighted_quantile(&mut sizes, LEAST_SPREAD.1);
    match weighted_quantile(&mut sizes, SPREAD_QUANTILE).max(least) {
        0.0 => sizes.last().map_or(0.0, |largest| LEAST_SPREAD.0 * largest.0),
        spread => spread,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::linear::regression_losses::pinball;

    #[test]
    fn the_rounded_loss_has_the_slope_of_its_differences_and_stays_near_the_pinball() {
        for quantile in [0.01, 0.5, 0.9] {
            let loss = Pinball::new(quantile, 100.0);
            for residual in [-30.0, -0.02, 0.0, 0.3, 7.0] {
                let (value, slope, bend) = loss.of(residual);
                let difference = (loss.of(residual + 1e-6).0 - loss.of(residual - 1e-6).0) / 2e-6;
                assert!((slope - difference).abs() < 1e-6 && bend > 0.0);
                assert!((value - pinball(residual, quantile).0).abs() <= loss.corner / 2.0);
            }
        }
    }
}
