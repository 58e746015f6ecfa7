//! Standardises the dense features: z = (x − mean) / deviation. A missing value becomes 0.
//!
//! A change of scale changes what the weights so far mean. So an outlier counts in the statistics
//! only as a large value would, and a settled scale is kept unless it turns out far wrong.

use super::LARGEST;
use crate::model::options::Settings;
use crate::model::shards::Shards;
use crate::model::state_stream::StateStream;

/// Once a feature has had `FEW` values, its statistics clip a value to this many deviations.
const REACH: f32 = 30.0;
const FEW: f64 = 32.0;

/// The scales are recomputed every this many rows, and after each of the first rows.
const REFRESH: u64 = 128;

/// From this many values on, a scale changes only if the mean is off by a deviation, or the
/// deviation by a factor of two.
const SETTLED: f64 = 1024.0;

pub(crate) struct DenseScaling {
    /// For each feature: how many values it had, and the sums of x, of x² and of |x|.
    sums: [Vec<f64>; 4],
    pub means: Vec<f32>,
    pub factors: Vec<f32>,
    /// For each feature, the distance from the mean at which the statistics clip a value.
    reaches: Vec<f32>,
    rows: u64,
    enabled: bool,
    /// Whether means are subtracted. Without an intercept, a shift would change the model.
    centred: bool,
}

impl DenseScaling {
    pub fn new(width: usize, settings: &Settings) -> Self {
        Self {
            sums: [(); 4].map(|()| vec![0.0; width]),
            means: vec![0.0; width],
            factors: vec![f32::from(!settings.scaling); width],
            reaches: vec![f32::MAX; width],
            rows: 0,
            enabled: settings.scaling,
            centred: settings.intercept,
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let scales = self.means.iter().chain(&self.factors).map(|&value| f64::from(value));
        scales.chain(self.sums.iter().flatten().copied()).flat_map(f64::to_le_bytes).collect()
    }

    pub fn from_bytes(bytes: &[u8], width: usize, settings: &Settings) -> Option<Self> {
        let values = || bytes.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes));
        let sound = bytes.len() == 8 * 6 * width && values().all(f64::is_finite);
        let (mut scaling, mut values) = (sound.then(|| Self::new(width, settings))?, values());
        let scales = scaling.means.iter_mut().chain(&mut scaling.factors);
        scales.zip(&mut values).for_each(|(to, from)| *to = from as f32);
        scaling.sums.iter_mut().flatten().zip(values).for_each(|(to, from)| *to = from);
        (0..width).for_each(|at| scaling.set_reach(at));
        Some(scaling)
    }

    /// Saves or loads the state, except for the sums, which are in the model file.
    pub fn save_or_load(&mut self, stream: &mut StateStream) {
        stream.counter(&mut self.rows);
        [&mut self.means, &mut self.factors, &mut self.reaches]
            .into_iter()
            .for_each(|own| stream.slice(own));
    }

    /// A feature's sums, had its origin been higher by `shift`. The sum of |x| is unchanged.
    pub fn sums_about(&self, at: usize, shift: f64) -> [f64; 4] {
        let [count, sum, squares, sizes] = self.sums.each_ref().map(|sums| sums[at]);
        [count, sum - count * shift, squares - 2.0 * shift * sum + count * shift * shift, sizes]
    }

    /// Merges the models' statistics. `of` gives a model's sums for one of the merged features.
    pub fn merged<T>(
        width: usize,
        settings: &Settings,
        all: &Shards<T>,
        of: impl Fn(&T, usize) -> Option<[f64; 4]>,
    ) -> Self {
        let mut merged = Self::new(width, settings);
        for (part, sums) in merged.sums.iter_mut().enumerate() {
            (0..width).for_each(|at| sums[at] = all.total(|own| Some(of(own, at)?[part])));
        }
        merged.refresh(true);
        merged
    }

    #[inline(always)]
    pub fn observe(&mut self, values: &[f32]) {
        if !self.enabled || values.is_empty() {
            return;
        }
        let [counts, sums, squares, sizes] =
            self.sums.each_mut().map(|sums| &mut sums[..values.len()]);
        let (means, reaches) = (&self.means[..values.len()], &self.reaches[..values.len()]);
        for (at, &x) in values.iter().enumerate() {
            let (low, high) = (means[at] - reaches[at], means[at] + reaches[at]);
            let x = if x < low { low } else { x };
            let x = if x > high { high } else { x };
            let (present, x) = if x.is_nan() { (0.0, 0.0) } else { (1.0, f64::from(x)) };
            counts[at] += present;
            sums[at] += x;
            squares[at] += x * x;
            sizes[at] += x.abs();
        }
        self.rows += 1;
        if self.rows < REFRESH || self.rows.is_multiple_of(REFRESH) {
            self.refresh(false);
        }
    }

    /// Sets a feature's statistics from those of `count` rows, and scales it as given.
    pub fn fix(
        &mut self,
        at: usize,
        count: f64,
        [mean, square]: [f64; 2],
        centre: f64,
        spread: f64,
    ) {
        if self.enabled {
            let means = [1.0, mean, square, square.sqrt()];
            self.sums.iter_mut().zip(means).for_each(|(sums, mean)| sums[at] = count * mean);
            let factor = if spread > 1e-30 { spread.recip() } else { 0.0 };
            (self.means[at], self.factors[at]) = (centre as f32, factor as f32);
        }
    }

    fn set_reach(&mut self, at: usize) {
        let known = self.sums[0][at] >= FEW && self.factors[at] > 0.0;
        self.reaches[at] = if known { REACH / self.factors[at] } else { f32::MAX };
    }

    /// Recomputes the scales. With `fresh` (nothing learned yet), settled ones may change too.
    pub fn refresh(&mut self, fresh: bool) {
        for at in 0..self.means.len() {
            let [count, sum, squares, sizes] = self.sums.each_ref().map(|sums| sums[at]);
            let mean = if self.centred { sum / count } else { 0.0 };
            let variance = squares / count - mean * mean;
            if !(variance > 1e-60 && variance > 1e-12 * mean * mean) {
                continue;
            }
            // A nearly constant feature would be scaled to huge values in its rare other rows. This
            // floor is a tenth of its usual size there, and far below other features' deviations.
            let deviation = variance.sqrt().max(0.1 * variance * count / sizes);
            let (old_mean, old_factor) = (f64::from(self.means[at]), f64::from(self.factors[at]));
            let fits = (0.5..2.0).contains(&(deviation * old_factor))
                && (mean - old_mean).abs() < deviation;
            if fresh || count < SETTLED || !fits {
                (self.means[at], self.factors[at]) = (mean as f32, deviation.recip() as f32);
                self.set_reach(at);
            }
        }
    }

    /// The size at which a scaled value is clipped.
    #[inline(always)]
    pub fn limit(&self) -> f32 {
        if self.enabled { LARGEST } else { f32::MAX }
    }

    #[inline(always)]
    pub fn apply(&self, values: &[f32], out: &mut [f32]) {
        let scales = self.means.iter().zip(&self.factors);
        let limit = self.limit();
        for ((out, x), (mean, factor)) in out.iter_mut().zip(values).zip(scales) {
            let z = (x - mean) * factor;
            *out = if z.is_nan() { 0.0 } else { z.clamp(-limit, limit) };
        }
    }
}
