//! Weighs the sparse features by their rarity, and evens out those that are far out of scale.
//!
//! ```text
//! x ← x · (ln(rows / rows with the feature) + 1) / scale
//! ```
//!
//! The scale is the geometric mean of all values. Dividing each feature by a scale of its own would
//! undo tf-idf, so that is done only to those that lie outside a wide band around the mean.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use crate::model::kernels::prefetch;
use crate::model::params::{Feature, NO_ROW, Pages, RowId, pack_rows};
use crate::model::shards::Shards;
use crate::model::state_stream::StateStream;

/// A feature whose values are more powers of two than this from the usual size is pulled toward it.
const BAND: f32 = 4.0;

/// A feature is scaled up only on the evidence of this many values.
const ENOUGH: u32 = 4;

/// A feature's own scale is that of its first values, which 32 bits can sum.
const SUMMED: u32 = 1 << 16;

/// Every row is counted until there have been this many values, and then one in `SAMPLE`.
const COUNT_ALL: f64 = (1 << 22) as f64;
const SAMPLE: u32 = 32;

/// After this many rows the counts have long been settled, and are left as they are.
const MAX_ROWS: u32 = 1 << 30;

/// log₂ |x|, exact at powers of two and straight between them.
#[inline(always)]
fn rough_log2(x: f32) -> f32 {
    x.abs().to_bits() as i32 as f32 / (1 << 23) as f32 - 127.0
}

/// The inverse of [`rough_log2`].
#[inline(always)]
fn rough_exp2(log: f32) -> f32 {
    // From 256 to 512, a float's low bits count in steps of 2⁻¹⁵.
    f32::from_bits((log.clamp(-100.0, 100.0) + (127.0 + 256.0)).to_bits() << 9 >> 1)
}

/// The number of rows that had a feature, and the sum of the logarithms of its values in them.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Tally {
    count: u32,
    logs: f32,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct SparseTotals {
    /// The rows counted.
    rows: u32,
    /// The number of values, and the sum of their logarithms.
    values: f64,
    logs: f64,
    /// The number of rows skipped since the last one that was counted.
    passed: u32,
}

pub(crate) struct SparseScaling {
    pub enabled: bool,
    /// A tally for each feature. The last stays zero, and stands for every feature beyond the list.
    tallies: Pages<Tally>,
    pub totals: SparseTotals,
}

impl SparseScaling {
    pub fn new(enabled: bool) -> Self {
        Self { enabled, tallies: Pages::zeroed(512), totals: SparseTotals::default() }
    }

    /// The tallies of these rows, with the sums of logarithms passed through `round`.
    pub fn to_bytes(&self, rows: &[RowId], round: fn(f32) -> f32) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(8 * rows.len());
        for tally in rows.iter().map(|&row| self.tally(row)) {
            bytes.extend_from_slice(&tally.count.to_le_bytes());
            bytes.extend_from_slice(&round(tally.logs).to_le_bytes());
        }
        bytes
    }

    pub fn from_bytes(
        bytes: &[u8],
        rows: usize,
        totals: SparseTotals,
        enabled: bool,
    ) -> Option<Self> {
        let tally = |[count, logs]: &[[u8; 4]; 2]| Tally {
            count: u32::from_le_bytes(*count),
            logs: f32::from_le_bytes(*logs),
        };
        let tallies = bytes.as_chunks().0.as_chunks().0.iter().map(tally);
        let sound = |tally: Tally| tally.count <= totals.rows && tally.logs.is_finite();
        let sound = bytes.len() == 8 * rows
            && totals.rows <= MAX_ROWS
            && totals.passed < SAMPLE
            && tallies.clone().all(sound);
        let mut scaling =
            sound.then(|| Self { enabled, tallies: Pages::zeroed(rows + 1), totals })?;
        scaling.tallies.iter_mut().zip(tallies).for_each(|(to, from)| *to = from);
        Some(scaling)
    }

    /// Saves or loads the state, except for the totals, which are in the model file.
    pub fn save_or_load(&mut self, rows: usize, stream: &mut StateStream) {
        if stream.is_reading() {
            self.tallies = Pages::zeroed(rows + 1);
        }
        self.tallies.cover(rows + 1);
        stream.slice(&mut self.tallies[..rows]);
    }

    pub fn retain(&mut self, numbers: &[RowId]) {
        pack_rows(&mut self.tallies, numbers);
    }

    /// Merges the statistics. `of` gives a model's scaling, and its row for each merged row.
    pub fn merged<T>(rows: usize, all: &Shards<T>, of: impl Fn(&T) -> (&Self, &[RowId])) -> Self {
        let total = |part: fn(&SparseTotals) -> f64| all.total(|own| Some(part(&of(own).0.totals)));
        let totals = SparseTotals {
            rows: (total(|own| own.rows.into()) as u32).min(MAX_ROWS),
            values: total(|own| own.values),
            logs: total(|own| own.logs),
            passed: 0,
        };
        let mut tallies = Pages::zeroed(rows + 1);
        for (row, merged) in tallies[..rows].iter_mut().enumerate() {
            let own = |member: &T| {
                let (scaling, rows) = of(member);
                rows.get(row).filter(|&&row| row != NO_ROW).map(|&row| scaling.tally(row))
            };
            let count =
                (all.total(|member| Some(own(member)?.count.into())) as u32).min(totals.rows);
            let parts = all.members.iter().filter_map(own);
            let (logs, summed) = parts.fold((0.0, 0.0), |(logs, summed), tally| {
                (logs + tally.logs, summed + tally.count.min(SUMMED) as f32)
            });
            *merged =
                Tally { count, logs: logs / f32::max(summed, 1.0) * count.min(SUMMED) as f32 };
        }
        Self { enabled: of(&all.members[0]).0.enabled, tallies, totals }
    }

    #[inline(always)]
    fn tally(&self, row: RowId) -> Tally {
        self.tallies[(row as usize).min(self.tallies.len() - 1)]
    }

    /// The number of rows that have been counted.
    pub fn counted_rows(&self) -> u32 {
        self.totals.rows
    }

    /// How many of the counted rows had this feature.
    pub fn count(&self, row: RowId) -> u32 {
        self.tally(row).count
    }

    /// Whether the feature occurs in more than 1% of the rows.
    pub fn is_common(&self, row: RowId) -> bool {
        self.tally(row).count > self.totals.rows / 100
    }

    /// Registers a row, and returns whether to count it in the statistics.
    #[inline(always)]
    pub fn wants_row(&mut self) -> bool {
        let totals = &mut self.totals;
        totals.passed = if totals.values < COUNT_ALL { 0 } else { (totals.passed + 1) % SAMPLE };
        self.enabled && totals.passed == 0 && totals.rows < MAX_ROWS
    }

    /// Prefetches the tallies of these rows.
    #[inline]
    pub fn prefetch(&self, rows: impl Iterator<Item = RowId>) {
        let tallies = &*self.tallies;
        rows.for_each(|row| prefetch(&tallies[(row as usize).min(tallies.len() - 1)]));
    }

    /// Counts a row, whose features are among the first `known`.
    pub fn observe(&mut self, features: &[Feature], known: usize) {
        self.tallies.cover(known + 1);
        self.prefetch(features.iter().map(|feature| feature.row));
        let (tallies, mut logs) = (&mut *self.tallies, 0.0);
        for feature in features {
            let (tally, log) = (&mut tallies[feature.row as usize], rough_log2(feature.value));
            tally.logs += if tally.count < SUMMED { log } else { 0.0 };
            tally.count += 1;
            logs += log;
        }
        self.totals.rows += 1;
        self.totals.values += features.len() as f64;
        self.totals.logs += f64::from(logs);
    }

    /// Whether the last counted row brought the row count to a power of two.
    pub fn has_doubled(&self) -> bool {
        self.totals.rows.is_power_of_two()
    }

    pub fn usual_value(&self, row: RowId) -> f32 {
        let Tally { count, logs } = self.tally(row);
        rough_exp2(logs / count.clamp(1, SUMMED) as f32)
    }

    /// The scaling factor of each feature, by row. A feature never counted is treated as seen once.
    #[inline(always)]
    pub fn factors(&self) -> impl Fn(RowId) -> f32 {
        let usual = (self.totals.logs / self.totals.values.max(1.0)) as f32;
        let (all, tallies) = (rough_log2(self.totals.rows.max(1) as f32), &*self.tallies);
        #[inline(always)]
        move |row| {
            let Tally { count, logs } = tallies[(row as usize).min(tallies.len() - 1)];
            let above = if count > 0 { logs / count.min(SUMMED) as f32 - usual } else { 0.0 };
            let scale = match above.abs() {
                ..=BAND => usual,
                _ if above < 0.0 && count < ENOUGH => usual,
                distance => usual + (2.0 * (distance - BAND)).min(distance - 1.0).copysign(above),
            };
            let rarity = (all - rough_log2(count.max(1) as f32)) * std::f32::consts::LN_2 + 1.0;
            if self.enabled { rarity * rough_exp2(-scale) } else { 1.0 }
        }
    }
}
