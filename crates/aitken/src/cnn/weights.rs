//! A net's tables of weights: how they start, and their bytes in a file.

use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::{Rng, SeedableRng};
use xxhash_rust::xxh3::xxh3_64;

use super::plan::Plan;
use crate::params::{Params, RowId};
use crate::tape::MAX_COUNT;

pub(super) fn empty(plan: &Plan) -> Vec<Params> {
    plan.tables.iter().map(|table| Params::new(table.width)).collect()
}

/// Adds the rows that the tables lack. Biases are 0, and weights are uniform, with a third of the
/// variance that would keep the size of the signal from layer to layer: small ones learn faster.
pub(super) fn fill(plan: &Plan, tables: &mut [Params], seed: u64, centre: bool) {
    for (index, (table, params)) in plan.tables.iter().zip(tables).enumerate() {
        let gain = if table.feeds_relu { 2.0 } else { 1.0 };
        let bound = (gain / table.fan_in as f32).sqrt();
        for row in params.claimed().count()..table.rows {
            let key = [seed, index as u64, row as u64].map(u64::to_le_bytes);
            let mut random = Pcg64Mcg::seed_from_u64(xxh3_64(key.as_flattened()));
            let slot = params.claim(row as RowId);
            params.row_mut(slot).weights[..table.weights]
                .fill_with(|| bound * (random.next_u32() as i32 as f32 / i32::MAX as f32));
            if centre && plan.is_centred(index) {
                centre_units(&mut params.row_mut(slot).weights[..table.weights], table.fan_in);
            }
        }
    }
}

/// Makes the weights of each unit sum to zero. A row's units are interleaved.
fn centre_units(row: &mut [f32], fan_in: usize) {
    let units = row.len() / fan_in;
    for unit in 0..units {
        let mean = row[unit..].iter().step_by(units).sum::<f32>() / fan_in as f32;
        row[unit..].iter_mut().step_by(units).for_each(|weight| *weight -= mean);
    }
}

/// A copy for a compact model. Each table's weights become multiples of a power of two that is
/// from a 16th to an 8th of their root mean square, so the smallest become 0. Biases stay.
pub(super) fn rounded(plan: &Plan, tables: &[Params]) -> Vec<Params> {
    let mut copies = empty(plan);
    for ((table, params), copy) in plan.tables.iter().zip(tables).zip(&mut copies) {
        let rows = 0..table.rows as RowId;
        let weights = rows.clone().flat_map(|row| &params.row(row)[..table.weights]);
        let squares: f64 = weights.map(|&weight| f64::from(weight).powi(2)).sum();
        let size = (squares / (table.rows * table.weights) as f64).sqrt().max(1e-30);
        let step = (size / 8.0).log2().floor().exp2() as f32;
        for row in rows {
            let slot = copy.claim(row);
            let to = copy.row_mut(slot);
            to.weights.copy_from_slice(params.row(row));
            to.weights[..table.weights]
                .iter_mut()
                .for_each(|w| *w = (*w / step).round() * step + 0.0);
            *to.updates = params.updates(row);
        }
    }
    copies
}

/// The weights as bytes, unless one is not finite.
pub(super) fn pack(plan: &Plan, tables: &[Params]) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(4 * plan.weights());
    for (table, params) in plan.tables.iter().zip(tables) {
        for weight in (0..table.rows).flat_map(|row| &params.row(row as RowId)[..table.used()]) {
            bytes.extend(weight.is_finite().then(|| weight.to_le_bytes())?);
        }
    }
    Some(bytes)
}

/// The inverse of [`pack`], with each table's count of updates, unless they do not fit the plan.
pub(super) fn unpack(plan: &Plan, bytes: &[u8], updates: &[u64]) -> Option<Vec<Params>> {
    let mut values = bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
    let fits = bytes.len() == 4 * plan.weights()
        && values.clone().all(f32::is_finite)
        && updates.len() == plan.tables.len()
        && updates.iter().all(|&count| count < MAX_COUNT);
    let mut tables = fits.then(|| empty(plan))?;
    for ((table, params), &updates) in plan.tables.iter().zip(&mut tables).zip(updates) {
        for row in 0..table.rows {
            let slot = params.claim(row as RowId);
            let row = params.row_mut(slot);
            row.weights[..table.used()].fill_with(|| values.next().unwrap_or(0.0));
            *row.updates = updates;
        }
    }
    Some(tables)
}
