//! The Poisson and pinball losses of one prediction, as training and evaluation both take them.

/// Half the Poisson deviance of a count, where the model expects `mean`.
#[inline]
pub(crate) fn half_deviance(mean: f64, count: f64) -> f64 {
    let mean = mean.max(f64::MIN_POSITIVE);
    if count > 0.0 {
        (count * (count / mean).min(f64::MAX).ln() + (mean - count)).max(0.0)
    } else {
        mean
    }
}

/// The pinball loss of a residual, which is the prediction less the label, and its slope.
#[inline]
pub(crate) fn pinball(residual: f64, quantile: f64) -> (f64, f64) {
    let slope = match residual {
        0.0 => 0.0,
        ..0.0 => -quantile,
        _ => 1.0 - quantile,
    };
    (slope * residual, slope)
}
