//! Weighs the sparse features by their rarity, and evens out those that are far out of scale.
//!
//! ```text
//! x ← x · (ln(rows / rows with the feature) + ½) / scale
//! ```
//!
//! The scale is the geometric mean of all values. Dividing each feature by a scale of its own would
//! undo tf-idf, so one is used only as far as it takes to bring a feature within a band around that.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::LARGEST;
use crate::params::{Feature, RowId};

/// Half the width of the band, in powers of two.
const BAND: f32 = 2.0;

/// A feature is scaled up only on the evidence of this many values.
const ENOUGH: u32 = 4;

/// A feature's own scale is that of its first values, which 32 bits can sum.
const SUMMED: u32 = 1 << 16;

/// log₂ |x|, exact at powers of two and straight between them.
#[inline(always)]
fn rough_log2(x: f32) -> f32 {
    x.abs().to_bits() as i32 as f32 / (1 << 23) as f32 - 127.0
}

/// Its inverse.
#[inline(always)]
fn rough_exp2(log: f32) -> f32 {
    f32::from_bits(((log + 127.0) * (1 << 23) as f32) as i32 as u32)
}

/// The rows that had a feature, and the sum of the logarithms of its values in them.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Tally {
    count: u32,
    logs: f32,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(in crate::linear) struct SparseTotals {
    rows: u32,
    /// The number of values, and the sum of their logarithms.
    values: f64,
    logs: f64,
}

#[derive(Default)]
pub(in crate::linear) struct SparseScaling {
    tallies: Vec<Tally>,
    pub totals: SparseTotals,
}

impl SparseScaling {
    /// The tallies of these rows.
    pub fn to_bytes(&self, rows: &[RowId]) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(8 * rows.len());
        for tally in rows.iter().map(|&row| self.tally(row)) {
            bytes.extend_from_slice(&tally.count.to_le_bytes());
            bytes.extend_from_slice(&tally.logs.to_le_bytes());
        }
        bytes
    }

    pub fn from_bytes(bytes: &[u8], rows: usize, totals: SparseTotals) -> Option<Self> {
        let tally = |[count, logs]: &[[u8; 4]; 2]| Tally {
            count: u32::from_le_bytes(*count),
            logs: f32::from_le_bytes(*logs),
        };
        let tallies: Vec<_> = bytes.as_chunks().0.as_chunks().0.iter().map(tally).collect();
        let sound = |tally: &Tally| tally.count <= totals.rows && tally.logs.is_finite();
        (bytes.len() == 8 * rows && tallies.iter().all(sound)).then_some(Self { tallies, totals })
    }

    #[inline(always)]
    fn tally(&self, row: RowId) -> Tally {
        self.tallies.get(row as usize).copied().unwrap_or_default()
    }

    /// Whether the feature is in a hundredth of the rows.
    pub fn is_common(&self, row: RowId) -> bool {
        self.tally(row).count > self.totals.rows / 100
    }

    #[inline(always)]
    pub fn observe(&mut self, features: &[Feature]) {
        // After four billion rows the counts have long been settled, and are left as they are.
        let Some(rows) = self.totals.rows.checked_add(1) else { return };
        let end = features.iter().fold(0, |end, feature| end.max(feature.row + 1)) as usize;
        self.tallies.resize(self.tallies.len().max(end), Tally::default());
        let mut logs = 0.0;
        for feature in features {
            let (tally, log) = (&mut self.tallies[feature.row as usize], rough_log2(feature.value));
            tally.logs += if tally.count < SUMMED { log } else { 0.0 };
            tally.count += 1;
            logs += log;
        }
        let SparseTotals { values, logs: before, .. } = self.totals;
        let (values, logs) = (values + features.len() as f64, before + f64::from(logs));
        self.totals = SparseTotals { rows, values, logs };
    }

    /// The factor of a feature with a tally. One never seen counts as seen once.
    #[inline(always)]
    fn formula(&self) -> impl Fn(Tally) -> f32 {
        let usual = (self.totals.logs / self.totals.values.max(1.0)) as f32;
        let all = rough_log2(self.totals.rows.max(1) as f32);
        move |Tally { count, logs }| {
            let own = if count > 0 { logs / count.min(SUMMED) as f32 } else { usual };
            let scale = if own - BAND > usual { own - BAND } else { usual };
            let scale = if (count >= ENOUGH) & (own + BAND < scale) { own + BAND } else { scale };
            let rarity = (all - rough_log2(count.max(1) as f32)) * std::f32::consts::LN_2 + 0.5;
            rarity * rough_exp2(-scale.clamp(-100.0, 100.0))
        }
    }

    pub fn usual_value(&self, row: RowId) -> f32 {
        let Tally { count, logs } = self.tally(row);
        rough_exp2((logs / count.clamp(1, SUMMED) as f32).clamp(-100.0, 100.0))
    }

    pub fn factor(&self, row: RowId) -> f32 {
        self.formula()(self.tally(row))
    }

    #[inline(always)]
    pub fn apply(&self, features: &mut [Feature]) {
        let formula = self.formula();
        // The tallies are gathered first, so that the arithmetic runs in vectors.
        for features in features.chunks_mut(16) {
            let (mut tallies, mut values) = ([Tally::default(); 16], [0.0; 16]);
            for (at, feature) in features.iter().enumerate() {
                (tallies[at], values[at]) = (self.tally(feature.row), feature.value);
            }
            for at in 0..16 {
                values[at] = (values[at] * formula(tallies[at])).clamp(-LARGEST, LARGEST);
            }
            features.iter_mut().zip(values).for_each(|(feature, value)| feature.value = value);
        }
    }
}
