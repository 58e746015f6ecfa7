//! The random weights that a net starts from.

use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::{Rng, SeedableRng};
use xxhash_rust::xxh3::xxh3_64;

use crate::model::cnn::plan::Plan;
use crate::model::params::{Params, RowId};

/// Adds the rows that the tables lack. Biases are 0, and weights are uniform, with a third of the
/// variance that would keep the size of the signal from layer to layer: small ones learn faster.
pub(crate) fn fill_weights(plan: &Plan, tables: &mut [Params], seed: u64, centre: bool) {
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
