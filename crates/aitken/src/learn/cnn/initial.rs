//! The random weights that a net starts from.

use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::{Rng, SeedableRng};
use xxhash_rust::xxh3::xxh3_64;

use crate::model::cnn::plan::{Plan, Table};
use crate::model::cnn::spec::{Item, Window};
use crate::model::params::{Params, RowId};

/// Adds the rows that the tables lack. Biases are 0, and weights are uniform, with a third of the
/// variance that would keep the size of the signal from layer to layer: small ones learn faster.
pub(crate) fn fill_weights(plan: &Plan, tables: &mut [Params], seed: u64, centre: bool) {
    for (index, (table, params)) in plan.tables.iter().zip(tables).enumerate() {
        let gain = if table.feeds_relu { 2.0 } else { 1.0 };
        let bound = if table.is_frozen() { 0.0 } else { (gain / table.fan_in as f32).sqrt() };
        for row in params.claimed().count()..table.rows {
            let key = [seed, index as u64, row as u64].map(u64::to_le_bytes);
            let mut random = Pcg64Mcg::seed_from_u64(xxh3_64(key.as_flattened()));
            let slot = params.claim(row as RowId);
            params.row_mut(slot).weights[..table.weights]
                .fill_with(|| bound * (random.next_u32() as i32 as f32 / i32::MAX as f32));
            if table.biases == 0 {
                start_as_identity(table, params.row_mut(slot).weights);
            } else if centre && plan.is_centred(index) {
                centre_units(&mut params.row_mut(slot).weights[..table.weights], table.fan_in);
            }
        }
    }
}

/// Makes a convolution below a normalisation pass its channels on as they are, in its first maps.
/// A deep net then starts as a shallow one, and learns as fast.
fn start_as_identity(table: &Table, weights: &mut [f32]) {
    let Item::Conv { maps, window: Window { size: [height, width], .. }, .. } = table.item else {
        return;
    };
    let channels = table.fan_in / (height * width);
    let centre = (height / 2 * width + width / 2) * channels;
    for (tap, row) in weights[..table.weights].chunks_mut(maps).enumerate() {
        for (map, weight) in row.iter_mut().enumerate().take(channels) {
            *weight = f32::from(tap == centre + map);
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
