//! Weighted sums of each feature's values, which give its mean and its scale.

use crate::model::params::Feature;
use crate::model::state_stream::StateStream;

/// A feature that is mostly zero has at least this share of its other values' size for its scale.
/// Its deviation alone would leave the weight of a rare feature almost without a penalty.
const LEAST_SCALE: f64 = 0.2;

/// Two sums that differ by less than this share are the same but for rounding.
const ROUNDING: f64 = 1e-9;

#[derive(Clone, Default)]
pub(super) struct Moments {
    /// For each feature: Σ w x, Σ w x², and Σ w over the rows in which x is not zero.
    pub sums: Vec<f64>,
    pub squares: Vec<f64>,
    pub presences: Vec<f64>,
}

/// The squared scale of a feature, and whether its only values are 0 and 1.
#[derive(Clone, Copy)]
pub(super) struct Scale {
    pub squared: f64,
    pub is_indicator: bool,
}

impl Moments {
    pub fn all_mut(&mut self) -> [&mut Vec<f64>; 3] {
        [&mut self.sums, &mut self.squares, &mut self.presences]
    }

    #[inline(always)]
    pub fn add_sparse(&mut self, features: &[Feature], weight: f64) {
        let known = self.sums.len();
        let [sums, squares, presences] = self.all_mut().map(|all| &mut all[..known]);
        for feature in features {
            let (at, value) = (feature.row as usize, f64::from(feature.value));
            sums[at] += weight * value;
            squares[at] += weight * value * value;
            presences[at] += weight;
        }
    }

    /// Adds a value to each of the first features.
    #[inline(always)]
    pub fn add_dense(&mut self, values: &[f32], weight: f64) {
        let [sums, squares, presences] = self.all_mut().map(|all| &mut all[..values.len()]);
        for (at, &value) in values.iter().enumerate() {
            let value = f64::from(value);
            sums[at] += weight * value;
            squares[at] += weight * value * value;
            presences[at] += if value == 0.0 { 0.0 } else { weight };
        }
    }

    /// 1 / Σ w x² of a feature.
    #[inline(always)]
    pub fn inverse_squares(&self, feature: u32) -> f64 {
        (self.squares[feature as usize] + f64::MIN_POSITIVE).recip()
    }

    /// The scale of a feature whose values have had `origin` subtracted, in rows of this total
    /// weight. It is 1 for an indicator, and else about the deviation.
    #[inline]
    pub fn scale(&self, feature: usize, origin: f64, weight: f64, is_centred: bool) -> Scale {
        let (sum, squares) = (self.sums[feature], self.squares[feature]);
        let is_indicator = (origin == 0.0 || origin == 1.0)
            && (squares - (1.0 - 2.0 * origin) * sum).abs() <= ROUNDING * squares
            && (squares - self.presences[feature]).abs() <= ROUNDING * squares;
        if is_indicator || squares <= 0.0 {
            return Scale { squared: 1.0, is_indicator };
        }
        let spread = if is_centred { squares - sum * sum / weight } else { squares };
        let presence = self.presences[feature].clamp(ROUNDING * weight, weight);
        let squared = match spread > ROUNDING * squares {
            true => (spread / weight).max(LEAST_SCALE * LEAST_SCALE * spread / presence),
            // The intercept does the work of a constant, however small that is.
            false => (squares / weight).max(1.0),
        };
        Scale { squared, is_indicator }
    }

    pub fn save_or_load(&mut self, features: usize, stream: &mut StateStream) {
        self.all_mut().into_iter().for_each(|all| stream.finite_list(all, features));
    }
}
