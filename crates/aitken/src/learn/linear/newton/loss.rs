//! The loss of one row in 64 bits, with its first and second derivatives in the scores.
//!
//! The second derivative is given as *bends*. With one output, the bend is the derivative itself.
//! With more, the bends are the classes' probabilities p, and the Hessian is the sum over pairs of
//! classes of pₖ pₗ (eₖ − eₗ)(eₖ − eₗ)ᵀ.

use super::quantile::Pinball;
use super::summary::Summary;
use crate::learn::linear::objective::DELTA_PER_MEDIAN;
use crate::model::kernels::double::{exp_of_negative, ln_of_one_plus};
use crate::model::linear::regression_losses::half_deviance;
use crate::model::linear::targets::MAX_LOG_COUNT;
use crate::model::linear::tracked::Tracked;
use crate::model::options::{Loss, Settings};

/// A raised bend puts the minimum of a wrong row's parabola where its class wins by this much.
const WINNING_SCORE: f64 = 2.0;

/// Row by row, an expected count is trusted up to this many times the largest label. A wilder one
/// would leave a curvature in the summary that no later rows could outweigh.
const TRUSTED_COUNTS: f64 = 2.0;

#[derive(Clone, Copy)]
pub(super) enum RowLoss {
    /// Huber's loss, which with an infinite δ is the squared loss.
    Residual {
        delta: f64,
    },
    /// Half the deviance of a count, whose logarithm the score predicts. Beyond the score
    /// `trusted`, the loss goes on as a parabola.
    Poisson {
        trusted: f64,
    },
    Quantile(Pinball),
    Logistic,
    /// The logistic loss of two classes, of whose labels this share is flipped.
    Noisy {
        rate: f64,
    },
}

impl RowLoss {
    #[inline(always)]
    pub fn new(settings: &Settings, tracked: &Tracked) -> Self {
        let (median_residual, rate) = (f64::from(tracked.residual), tracked.calibration.noise);
        match settings.loss.unwrap_or(Loss::Logistic) {
            Loss::Huber => {
                let usual = (median_residual > 0.0)
                    .then_some(f64::from(DELTA_PER_MEDIAN) * median_residual);
                Self::Residual { delta: settings.delta.or(usual).unwrap_or(f64::INFINITY) }
            }
            Loss::Squared => Self::Residual { delta: f64::INFINITY },
            Loss::Poisson => Self::Poisson { trusted: MAX_LOG_COUNT },
            Loss::Quantile => Self::Quantile(Pinball::new(settings.quantile, tracked.spread)),
            _ if rate > 0.0 => Self::Noisy { rate },
            _ => Self::Logistic,
        }
    }

    /// Notes the score and the target of a regressor's row, which is the last of `rows`.
    #[inline(always)]
    pub fn follow(
        settings: &Settings,
        tracked: &mut Tracked,
        (score, target): (f64, f32),
        rows: f64,
    ) {
        match settings.loss {
            Some(Loss::Poisson) => tracked.follow_count(target),
            Some(Loss::Quantile) => tracked.follow_spread(score - f64::from(target), rows),
            _ => tracked.follow_residual((score - f64::from(target)) as f32),
        }
    }

    /// The loss for a row whose parabola goes into the summary with no solve to check it.
    #[inline(always)]
    pub fn row_by_row(self, tracked: &Tracked, summary: &Summary) -> Self {
        match self {
            Self::Poisson { .. } if tracked.largest_count > 0.0 => {
                Self::Poisson { trusted: (TRUSTED_COUNTS * tracked.largest_count).ln() }
            }
            Self::Quantile(loss) => {
                Self::Quantile(loss.row_by_row(summary.sums.rows / summary.head.len() as f64))
            }
            loss => loss,
        }
    }

    /// Whether the loss is a parabola, so that its summary is exact wherever it is taken.
    pub fn is_quadratic(self) -> bool {
        matches!(self, Self::Residual { delta: f64::INFINITY })
    }

    pub fn is_logistic(self) -> bool {
        matches!(self, Self::Logistic | Self::Noisy { .. })
    }

    /// Whether scores are logarithms, so that a step of a few units is a long one for any data.
    pub fn has_log_scores(self) -> bool {
        self.is_logistic() || matches!(self, Self::Poisson { .. })
    }

    /// The loss, slope and bend of a model with one output. Of two classes, the first has that score.
    #[inline(always)]
    pub fn of_score(self, score: f64, target: f32) -> (f64, f64, f64) {
        match self {
            Self::Residual { delta } => {
                let residual = score - f64::from(target);
                match residual.abs() {
                    // This bend is that of the parabola which touches the loss from above.
                    size if size > delta => {
                        (delta * (size - delta / 2.0), delta.copysign(residual), delta / size)
                    }
                    size => (size * size / 2.0, residual, 1.0),
                }
            }
            Self::Poisson { trusted } => {
                let (mean, count) = (score.min(trusted).exp(), f64::from(target));
                let excess = (score - trusted).max(0.0);
                let rise = excess * (mean - count + excess * mean / 2.0);
                (half_deviance(mean, count) + rise, mean - count + excess * mean, mean)
            }
            Self::Quantile(loss) => loss.of(score - f64::from(target)),
            Self::Logistic => {
                let sign = 2.0 * f64::from(target) - 1.0;
                let gap = sign * score;
                let small = exp_of_negative(-gap.abs());
                let large = (1.0 + small).recip();
                let wrong = if gap > 0.0 { large } else { small * large };
                (
                    if gap > 0.0 { gap } else { 0.0 } + ln_of_one_plus(small),
                    sign * wrong,
                    small * large * large,
                )
            }
            Self::Noisy { rate } => {
                let sign = 2.0 * f64::from(target) - 1.0;
                let small = exp_of_negative(-score.abs());
                let large = (1.0 + small).recip();
                let sure = if sign * score > 0.0 { small * large } else { large };
                let chance = rate + (1.0 - 2.0 * rate) * sure;
                let change = (1.0 - 2.0 * rate) * small * large * large;
                // The bend is the Fisher information, since the second derivative can be negative.
                (-chance.ln(), sign * change / chance, change * change / (chance * (1.0 - chance)))
            }
        }
    }

    /// The losses, slopes and bends of several rows. The logistic ones are taken side by side.
    #[inline(always)]
    pub fn of_each<const N: usize>(self, scores: &[f64; N], targets: &[f32; N]) -> [[f64; N]; 3] {
        let [mut losses, mut slopes, mut bends] = [[0.0; N]; 3];
        if let Self::Logistic = self {
            for at in 0..N {
                (losses[at], slopes[at], bends[at]) =
                    Self::Logistic.of_score(scores[at], targets[at]);
            }
        } else {
            for at in 0..N {
                (losses[at], slopes[at], bends[at]) = self.of_score(scores[at], targets[at]);
            }
        }
        [losses, slopes, bends]
    }

    /// Replaces the scores with the loss's slopes, writes the bends, and returns the loss.
    #[inline(always)]
    pub fn of_scores(self, scores: &mut [f64], target: f32, bends: &mut [f32]) -> f64 {
        if scores.len() == 1 {
            let (loss, slope, bend) = self.of_score(scores[0], target);
            (scores[0], bends[0]) = (slope, bend as f32);
            return loss;
        }
        let gold = target as usize;
        let top = scores.iter().fold(f64::MIN, |top, &score| if score > top { score } else { top });
        let gap = top - scores[gold];
        scores.iter_mut().for_each(|score| *score = exp_of_negative(*score - top));
        let share = scores.iter().sum::<f64>().recip();
        for (score, bend) in scores.iter_mut().zip(bends) {
            *score *= share;
            *bend = *score as f32;
        }
        scores[gold] -= 1.0;
        gap - share.ln()
    }

    /// A row that is confidently wrong has a slope and no curvature, so a Newton step that nothing
    /// checks would go on without end. This raises its bend. `loss` is the row's own.
    pub fn raise_bend(self, loss: f64, target: f32, slopes: &[f64], bends: &mut [f32]) {
        if let (Self::Poisson { .. }, [bend], [slope @ ..0.0]) = (self, &mut *bends, slopes) {
            // The loss over the count is less than the gap between their logarithms, by up to 1.
            *bend = bend.max((-slope / (loss / f64::from(target) + WINNING_SCORE)) as f32);
        } else if let Self::Logistic = self {
            let least = (loss + WINNING_SCORE).recip();
            match bends {
                [bend] => *bend = bend.max((least * slopes[0].abs()) as f32),
                _ => bends[target as usize] = bends[target as usize].max(least as f32),
            }
        }
    }
}

/// The diagonal of the Hessian in the scores.
#[inline(always)]
pub(super) fn own_bends(bends: &[f32], out: &mut Vec<f64>) {
    out.clear();
    match bends {
        [bend] => out.push(f64::from(*bend)),
        _ => {
            let sum: f64 = bends.iter().copied().map(f64::from).sum();
            out.extend(bends.iter().map(|&bend| f64::from(bend) * (sum - f64::from(bend))));
        }
    }
}
