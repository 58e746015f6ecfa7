//! Standardises the dense features: z = (x − mean) / deviation. A missing value becomes 0.

use crate::options::Settings;

/// The deviation is taken to be at least the largest distance from the mean over this. A feature
/// that is nearly always the same would otherwise be huge where it is not.
pub(super) const REACH: f32 = 10.0;

/// The means and factors are worked out again after this many rows, and after each of the first.
const REFRESH: u64 = 128;

/// For each feature: how many values it had, their sum and that of their squares, the least and
/// the largest.
const PLANES: usize = 5;

pub(in crate::linear) struct DenseScaling {
    sums: [Vec<f64>; 3],
    extremes: [Vec<f32>; 2],
    rows: u64,
    enabled: bool,
    /// Without an intercept, a shift would change the model, so the mean is taken to be 0.
    centred: bool,
    means: Vec<f32>,
    pub factors: Vec<f32>,
}

impl DenseScaling {
    pub fn new(width: usize, settings: &Settings) -> Self {
        Self {
            sums: [(); 3].map(|()| vec![0.0; width]),
            extremes: [f32::MAX, f32::MIN].map(|start| vec![start; width]),
            rows: 0,
            enabled: settings.scaling,
            centred: settings.intercept,
            means: vec![0.0; width],
            factors: vec![f32::from(!settings.scaling); width],
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let extremes = self.extremes.iter().flatten().map(|&value| f64::from(value));
        self.sums.iter().flatten().copied().chain(extremes).flat_map(f64::to_le_bytes).collect()
    }

    pub fn from_bytes(bytes: &[u8], width: usize, settings: &Settings) -> Option<Self> {
        let values = || bytes.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes));
        let sound = bytes.len() == 8 * PLANES * width && values().all(f64::is_finite);
        let (mut scaling, mut values) = (sound.then(|| Self::new(width, settings))?, values());
        scaling.sums.iter_mut().flatten().zip(&mut values).for_each(|(to, from)| *to = from);
        scaling.extremes.iter_mut().flatten().zip(values).for_each(|(to, from)| *to = from as f32);
        scaling.refresh();
        Some(scaling)
    }

    #[inline(always)]
    pub fn observe(&mut self, values: &[f32]) {
        if !self.enabled || values.is_empty() {
            return;
        }
        let ([counts, sums, squares], [least, largest]) = (&mut self.sums, &mut self.extremes);
        let sums = counts.iter_mut().zip(sums).zip(squares);
        for (((count, sum), square), &x) in sums.zip(values) {
            let (present, x) = if x.is_nan() { (0.0, 0.0) } else { (1.0, f64::from(x)) };
            (*count, *sum, *square) = (*count + present, *sum + x, *square + x * x);
        }
        for ((least, largest), &x) in least.iter_mut().zip(largest).zip(values) {
            *least = if x < *least { x } else { *least };
            *largest = if x > *largest { x } else { *largest };
        }
        self.rows += 1;
        if self.rows < REFRESH || self.rows.is_multiple_of(REFRESH) {
            self.refresh();
        }
    }

    pub fn refresh(&mut self) {
        let ([counts, sums, squares], [least, largest]) = (&self.sums, &self.extremes);
        for at in (0..counts.len()).filter(|&at| counts[at] > 0.0) {
            let mean = if self.centred { sums[at] / counts[at] } else { 0.0 };
            let reach = (f64::from(largest[at]) - mean).max(mean - f64::from(least[at]));
            let variance = squares[at] / counts[at] - mean * mean;
            let deviation = variance.max((reach / f64::from(REACH)).powi(2)).sqrt();
            let varies = deviation > 1e-30 && (least[at] < largest[at] || !self.centred);
            self.means[at] = mean as f32;
            self.factors[at] = if varies { deviation.recip() as f32 } else { 0.0 };
        }
    }

    #[inline(always)]
    pub fn apply(&self, values: &[f32], limit: f32, out: &mut [f32]) {
        let scales = self.means.iter().zip(&self.factors);
        for ((out, x), (mean, factor)) in out.iter_mut().zip(values).zip(scales) {
            let z = (x - mean) * factor;
            *out = if z.is_nan() { 0.0 } else { z.clamp(-limit, limit) };
        }
    }
}
