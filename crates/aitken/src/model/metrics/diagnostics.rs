//! What a report draws besides the scores. Each part has a bounded size.

/// Probabilities are compared with outcomes in this many bins of equal width.
const CALIBRATION_BINS: usize = 10;

/// A scatter plot shows this many examples at most.
pub(super) const SAMPLED_EXAMPLES: usize = 1000;

/// Examples that a model has given about the same probability.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ProbabilityBin {
    /// The number of examples.
    pub examples: u64,
    /// The number of those in which the label came true.
    pub hits: u64,
    /// The sum of their probabilities.
    pub probabilities: f64,
}

impl ProbabilityBin {
    pub(super) fn absorb(&mut self, other: Self) {
        self.examples += other.examples;
        self.hits += other.hits;
        self.probabilities += other.probabilities;
    }

    /// The mean probability of the examples.
    pub fn mean(&self) -> f64 {
        self.probabilities / self.examples as f64
    }
}

/// The data of an evaluation's charts. What does not apply to the model is empty.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Diagnostics {
    /// With two classes, the examples in order of the positive one's probability, highest first.
    pub ranking: Vec<ProbabilityBin>,
    /// The examples by tenths of probability: that of the positive class if there is one, and else
    /// that of the answer. A CRF has them for its tokens, if its mistakes were asked for.
    pub calibration: [ProbabilityBin; CALIBRATION_BINS],
    /// In regression, the predictions and the labels of a random sample of the examples.
    pub predictions: Vec<[f64; 2]>,
    /// In regression, the standard deviation of the labels. It is the RMSE of their own mean.
    pub label_deviation: Option<f64>,
    /// The Poisson deviance of the labels' own mean, or the pinball loss of their own quantile.
    pub constant_loss: Option<f64>,
    /// The quantile that the model predicts.
    pub quantile: Option<f64>,
}

impl Diagnostics {
    pub(crate) fn calibrate(&mut self, probability: f32, is_hit: bool) {
        let bin = ((probability * CALIBRATION_BINS as f32) as usize).min(CALIBRATION_BINS - 1);
        let (hits, probabilities) = (is_hit.into(), probability.into());
        self.calibration[bin].absorb(ProbabilityBin { examples: 1, hits, probabilities });
    }

    /// Offers an example to the reservoir sample, after `seen` others.
    pub(super) fn sample(&mut self, seen: u64, point: [f64; 2]) {
        if self.predictions.len() < SAMPLED_EXAMPLES {
            return self.predictions.push(point);
        }
        let place = xxhash_rust::xxh3::xxh3_64(&seen.to_le_bytes()) % (seen + 1);
        if let Some(replaced) = self.predictions.get_mut(place as usize) {
            *replaced = point;
        }
    }

    /// The diagnostics of all folds together.
    pub(super) fn pooled(folds: &[&Self]) -> Self {
        let mut all = Self::default();
        for fold in folds {
            all.ranking.extend(&fold.ranking);
            all.calibration.iter_mut().zip(fold.calibration).for_each(|(all, own)| all.absorb(own));
            all.predictions.extend(&fold.predictions);
        }
        all.ranking.sort_by(|a, b| b.mean().total_cmp(&a.mean()));
        let stride = all.predictions.len().div_ceil(SAMPLED_EXAMPLES).max(1);
        all.predictions = all.predictions.into_iter().step_by(stride).collect();
        let mean = |of: fn(&Self) -> Option<f64>| {
            Some(folds.iter().map(|fold| of(fold)).sum::<Option<f64>>()? / folds.len() as f64)
        };
        all.label_deviation = mean(|fold| fold.label_deviation);
        all.constant_loss = mean(|fold| fold.constant_loss);
        all.quantile = folds.first().and_then(|fold| fold.quantile);
        all
    }
}
